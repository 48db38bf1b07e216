"""For testing a team: a scripted model in place of a server, and a clock that can be moved."""

import inspect
import json
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from blackboard.board import Board
from blackboard.errors import ModelError, UsageError
from blackboard.team.artifact import join_key
from blackboard.team.model import Model, Prompt, Reply

__all__ = ["Prompt", "Reply", "ScriptedModel", "move_clock"]

Line = BaseModel | dict[str, Any] | str | Reply | Exception
Script = list[Line] | Callable[[Prompt], Any]


class ScriptedModel(Model):
    """A model for tests, which answers each role from its own script.

    A script is a list of replies, or a function, plain or async, from a `Prompt` to a reply. A
    reply is a pydantic model, a dict, raw text, a `Reply`, or an exception to raise. It is read and
    repaired as a real one would be. As a board's model, it also replaces those that roles name.

    Args:
        scripts: By the role's name, or by `"role/key"` for one key.
        more: More scripts, by the role's name.

    Attributes:
        prompts: Every request that it has had, oldest first.
    """

    name = "scripted"
    stands_in = True

    def __init__(self, scripts: Mapping[str, Script] | None = None, /, **more: Script) -> None:
        self._scripts = {
            name: script if callable(script) else list(script)
            for name, script in {**(scripts or {}), **more}.items()
        }
        self.prompts: list[Prompt] = []

    @property
    def unused(self) -> dict[str, list[Line]]:
        """The replies that no one has asked for, by script."""
        return {name: left for name, left in self._scripts.items() if left and not callable(left)}

    async def complete(self, prompt: Prompt) -> Reply:
        """Return the next reply of the script for the job that asks.

        Args:
            prompt: The request.

        Raises:
            ModelError: The job has no script, or no reply is left.
        """
        self.prompts.append(prompt)
        job = join_key(prompt.role, prompt.key)
        script = self._scripts.get(job, self._scripts.get(prompt.role))
        if not script:
            raise ModelError(f"The script has no reply left for {job}.")
        line = script(prompt) if callable(script) else script.pop(0)
        if inspect.isawaitable(line):
            line = await line
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        if isinstance(line, BaseModel):
            return Reply(line.model_dump_json(by_alias=False))
        return Reply(line if isinstance(line, str) else json.dumps(line, ensure_ascii=False))


def move_clock(board: Board, by: timedelta) -> None:
    """Put a board's clock forward, so that sleeps end, schedules tick and deadlines pass.

    It holds for this `Board` object alone. Call `Board.work` next. What is then recorded has the
    later time, so use it only on a board that is thrown away.

    Args:
        board: An open board.
        by: How far.

    Raises:
        UsageError: `by` is no timedelta, or is negative.
    """
    if not isinstance(by, timedelta) or by < timedelta(0):
        raise UsageError(f"The clock moves forward, by a timedelta, and not by {by!r:.60}.")
    board._runtime.database.clock_shift += by.total_seconds()
