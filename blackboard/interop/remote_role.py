"""A remote A2A agent as a role."""

import itertools
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from blackboard import Artifact, BlackboardError, Context, UsageError, role
from blackboard.errors import invalid_fields
from blackboard.interop.extras import require
from blackboard.team.content import read_value
from blackboard.text.prose import main_field

_MOST_QUESTIONS = 20
_OPEN = ("submitted", "working", "input_required", "auth_required")


def remote(
    name: str,
    url: str,
    *,
    inputs: Sequence[Any],
    output: type[Artifact],
    trust: Sequence[bytes | str] | None,
    token: str | None = None,
    **options: Any,
) -> Any:
    """Make a role of a remote A2A agent.

    Each job is one task of the agent, which is sent the job's inputs and feedback. If the agent
    needs more input, a person is asked. If the run is cancelled, a worker cancels the task.

    Args:
        name: The role's name.
        url: Where the agent is.
        inputs: What the role needs: types, as in a signature.
        output: The artifact that the agent's result must fit.
        trust: Public keys in PEM, one of which must have signed the agent's card. `None` takes any.
        token: Sent as a bearer token.
        options: Those of `role`.

    Returns:
        The role, to give to a `Team`.

    Raises:
        UsageError: The extra `a2a` is not installed, or the URL is not HTTP or HTTPS.
    """
    require("a2a")
    from blackboard.interop.a2a_client import Agent

    if not url.startswith(("http://", "https://")):
        raise UsageError(f"The agent of {name} needs a URL that starts with http:// or https://.")
    agent = Agent(url, trust, token)

    async def delegate(ctx: Context, **given: Any) -> Any:
        card = await ctx.call(agent.agent_card, url=agent.shown)
        message = given | (
            {"feedback": [each.reason for each in ctx.feedback]} if ctx.feedback else {}
        )
        async with agent.session(card["card"]) as session:
            # A task that had failed before this job was retried is not taken up again.
            for attempt in itertools.count(1):
                task = await _see_through(ctx, session, message, attempt)
                if task["state"] == "completed":
                    return _value(output, task)
                if session.has_news:
                    raise BlackboardError(
                        f"Its remote task is {task['state']}. {task['text']}".strip()
                    )

    async def cancel(results: list[Any]) -> None:
        cards = [each["card"] for each in results if "card" in each]
        states = {each["id"]: each["state"] for each in results if each.get("id")}
        for task in (task for task, state in states.items() if cards and state in _OPEN):
            async with agent.session(cards[-1]) as session:
                await session.cancel_task(task)

    member = role(delegate, name=name, inputs=inputs, output=output, **options)
    member.clean_up = cancel
    return member


async def _see_through(ctx: Context, session: Any, message: Any, attempt: int) -> dict[str, Any]:
    task: dict[str, Any] = await ctx.call(session.send_message, message=message, attempt=attempt)
    for turn in range(1, _MOST_QUESTIONS + 1):
        if task["state"] in ("submitted", "working", "auth_required"):
            task = await ctx.call(session.await_task, task=task["id"], turn=turn)
        if task["state"] == "input_required":
            answer = await ctx.ask_person(str, task["text"] or "The remote agent needs more input.")
            more = {"task": task["id"], "context": task["context"]}
            task = await ctx.call(session.send_message, message=answer, attempt=attempt, **more)
        elif task["state"] == "auth_required":
            waits = f"The remote agent waits for an authorisation at its end. {task['text']}"
            if not await ctx.ask_person(bool, f"{waits.strip()} Look again (time {turn})?"):
                raise BlackboardError("A person has given up waiting for the remote agent.")
        else:
            return task
    raise BlackboardError(f"The remote agent has asked for more {_MOST_QUESTIONS} times.")


def _value(kind: type[Artifact], task: dict[str, Any]) -> Artifact:
    """Its data, else its text: as JSON, or as the output's one text."""
    candidates, problem = list(task["values"]), "it is empty"
    if not candidates and task.get("has_file"):  # any text may only say that it is attached
        problem = "it holds a file, and only text and data are read"
    elif not candidates and task["text"]:
        with suppress(ValueError):
            candidates.append(json.loads(task["text"]))
        fields = kind.model_fields.items()
        if main := main_field({name: each.annotation is str for name, each in fields}):
            candidates.append({main: task["text"]})
    for each in candidates:
        try:
            return read_value(kind, json.dumps(each).encode())
        except ValidationError as error:
            problem = invalid_fields(error)
    raise BlackboardError(f"The remote agent's result is no {kind.__name__}: {problem}.")
