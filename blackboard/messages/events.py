"""A run's events in words."""

from collections.abc import Iterator

from pydantic_core import to_json

from blackboard.engine.events import Event
from blackboard.messages.phrases import PAST, because, some
from blackboard.team.artifact import join_key
from blackboard.team.budget import amount
from blackboard.text.words import clipped

# Told only in JSON: the call that follows says it all.
UNTOLD = ("reserved", "unreserved")
_ENDS = {
    "abandoned": ", abandoned",
    "over_budget": ", cut off by the budget",
    "erased": ", not stored",
}


class Narrator:
    """Gives each event as who did it and what they did. It must see them in order."""

    def __init__(self) -> None:
        self._jobs: dict[int, str] = {}
        self._code: dict[str, str] = {}

    def tell(self, event: Event) -> tuple[str, str]:
        task, remark = join_key(event.get("role", ""), event.get("key", "")), ""
        if event["event"] == "started":
            self._jobs[event["job"]] = task
            if self._code.get(event["role"], event["code"]) != event["code"]:
                remark = ", with changed code"
            self._code[event["role"]] = event["code"]
        if "by" in event:
            known = f"authenticated: {via}" if (via := event["authenticated"]) else "typed"
            return f"{event['by']} ({known})", deed(event, task)
        return self._jobs.get(event.get("job", 0), task or "-"), deed(event, task) + remark


def deed(event: Event, task: str) -> str:
    """What was done, without who did it. `seat` is the role and key that the event names."""
    ref, reason = event.get("ref"), because(event.get("reason"))
    match event["event"]:
        case "opened":
            return f"started a run of {event['team']}"
        case "started":
            refs = [ref for need in event["inputs"] for ref in need]
            feedback = ", with feedback" if "feedback" in event else ""
            return f"started on {some(refs)}{feedback}" if refs else f"started{feedback}"
        case "called":
            return _call(event)
        case "invoked":
            return f"called {event['tool']} with {_brief(event['arguments'])}"
        case "returned":
            got = _brief(event.get("result"))
            return f"got {'' if event['end'] == 'complete' else 'the error '}{got}"
        case "parked" if "question" in event:
            return f"asked a person q{event['job']}{because(event['question'])}"
        case "parked":
            return "was parked until the run goes on"
        case "answered":
            return f"answered {ref}: {_brief(event['answer'])}"
        case "gated":
            of = f" for the {event['judges']}" if "judges" in event else ""
            return f"asked for the approval of {event['gate']}{of}"
        case "noted":
            return f"noted on {some(event['on'])}: {_brief(event['note'])}"
        case "approved":
            return f"approved {ref} for {event['gate']}{reason}"
        case "exhausted":
            whose = f"the group {event['group']}" if "group" in event else "the run"
            return f"the budget of {amount(event['limit'], event['of'])} for {whose} paused it"
        case "limited":
            limits = event["limits"].items()
            said = ", ".join(f"any {n}" if v is None else amount(n, v) for n, v in limits)
            return f"set the {'group' if 'group' in event else 'run'}'s budget to {said}"
        case "rewired":
            unfit = f"; no longer fitting: {some(event['unfit'])}" if "unfit" in event else ""
            return f"moved the run over to new code's wiring{unfit}"
        case "doubted":
            refs = [each["ref"] for each in event["shortfalls"]]
            return f"did not start: {some(refs)} has less confidence than it demands"
        case "dismissed":
            return f"dismissed the challenges to {ref}{reason}"
        case "erased" if "in" in event:
            return f"left out what has been erased from run {event['in'][:8]}"
        case "erased":
            return f"erased {ref or 'all content'} ({len(event['links'])} places){reason}"
        case "outdated":
            return f"new code cannot go on with the run{reason}"
        case "forked":
            return f"forked this run from {event['run']}, where the entries above took place"
        case "done":
            return "; ".join(_results(event)) or "wrote nothing"
        case "failed":
            again = ", and will try again" if "retry_at" in event else ""
            again = ", and is skipped" if "skipped" in event else again
            return f"failed{again}{because(event['error'], 300)}"
        case "superseded":
            return f"was superseded: {event['cause']}"
        case "released":
            return "lost its worker" if event["died"] else "was handed back by its worker"
        case "skipped":
            return "was skipped: an input is absent"
        case "sent_back":
            work = some(event["versions"])
            return f"sent {work} back to {task}" if "by" in event else f"is to revise {work}"
        case "ruled":
            role = f" for {event['gate']}" if "gate" in event else ", as a ruling"
            return f"{PAST[event['decision']]} {ref}{role}{reason}"
        case "redo":
            return f"asked for {ref or task} to be redone{reason}"
        case "retried":
            return f"retried {task}"
        case "cancelled" | "paused" | "resumed":
            return f"{event['event']} the run{reason}"
        case other:
            return f"{other} {ref}{reason}"


def _call(event: Event) -> str:
    if "reused_from" in event:
        return f"reused the reply of {event['model']} from run {event['reused_from'][:8]}"
    sent, received = (event.get(name) for name in ("input_tokens", "output_tokens"))
    tokens = "unknown" if sent is None or received is None else f"{sent} + {received}"
    money = f", {amount('money', event['money'])}" if event.get("money") else ""
    fault = "" if event["usable"] else _ENDS.get(event["end"], ", not usable")
    verb = "checked the prompt's length with" if event["end"] == "check" else "asked"
    seconds = event["milliseconds"] / 1000
    return f"{verb} {event['model']}: {tokens} tokens{money}, {seconds:.1f} s{fault}"


def _results(event: Event) -> Iterator[str]:
    outputs = [output for output in event.get("outputs", ()) if "ref" in output]
    for verb, is_new in ("wrote", True), ("confirmed", False):
        if refs := [output["ref"] for output in outputs if ("content" in output) == is_new]:
            yield f"{verb} {some(refs)}"
    for verdict in event.get("verdicts", ()):
        yield f"{PAST[verdict['decision']]} {some(verdict['on'])}{because(verdict.get('reason'))}"
    for challenge in event.get("challenges", ()):
        yield f"challenged {challenge['ref']}{because(challenge['reason'])}"


def _brief(value: object) -> str:
    return clipped(to_json(value).decode())
