"""A run's events in words."""

from collections.abc import Callable, Iterator

from pydantic_core import to_json

from blackboard.engine.identity import ROLE_OF_RUN
from blackboard.engine.views.log import LogEvent
from blackboard.engine.views.version import time_of
from blackboard.messages.phrases import PAST, because, duration, some
from blackboard.team.artifact import join_key
from blackboard.team.budget import amount
from blackboard.text.words import clipped

# Told only in JSON: the call that follows says it all.
UNTOLD = ("reserved", "unreserved", "child_progressed")
_SUPERSEDED = {
    "input_changed": "an input changed",
    "input_rejected": "an input was rejected",
    "input_unverified": "an input is no longer verified",
    "input_retracted": "something that it read was retracted",
    "feedback_changed": "its feedback changed",
    "child_changed": "a child run changed",
    "case_closed": "the case is no longer open",
    "person": "a person stepped in",
    "rewired": "the run was upgraded to new code",
    "erased": "content was erased",
}
_ENDS = {
    "abandoned": ", abandoned",
    "over_budget": ", cut off by the budget",
    "stopped": ", stopped by the server",
    "erased": ", not stored",
}


class Narrator:
    """Gives each event as who did it and what they did. It must see them in order."""

    def __init__(self) -> None:
        self._jobs: dict[int, str] = {}
        self._code: dict[str, str] = {}

    def tell(self, event: LogEvent) -> tuple[str, str]:
        task, remark = join_key(event.get("role", ""), event.get("key", "")), ""
        if event["event"] == "started":
            self._jobs[event["job"]] = task
            if self._code.get(event["role"], event["code"]) != event["code"]:
                remark = ", with changed code"
            self._code[event["role"]] = event["code"]
        if "by" in event:
            known = f"authenticated: {via}" if (via := event["authenticated"]) else "typed"
            if str(via).startswith(ROLE_OF_RUN):
                known = via
            return f"{event['by']} ({known})", deed(event, task)
        return self._jobs.get(event.get("job", 0), task or "-"), deed(event, task) + remark


def deed(event: LogEvent, task: str) -> str:
    """Return what was done, without who did it. `task` is the role and key that the event names."""
    said = _DEEDS.get(event["event"], "{event} {ref}{why}")
    if callable(said):
        return said(event, task)
    return said.format(**event | {"task": task, "why": because(event.get("reason"))})


def _started(event: LogEvent, task: str) -> str:
    shared = ["a set that an earlier job had"]
    refs = [ref for need in event["inputs"] for ref in (shared if isinstance(need, int) else need)]
    feedback = ", with feedback" if "feedback" in event else ""
    return f"started on {some(refs)}{feedback}" if refs else f"started{feedback}"


def _drew(event: LogEvent, task: str) -> str:
    refs = some([each["ref"] for each in event["members"]])
    return f"{refs} was at hand, unread" if "is_unread" in event else f"first read {refs}"


def _failed(event: LogEvent, task: str) -> str:
    again = ", and will try again" if "retry_at" in event else ""
    if again and (seconds := event["retry_at"] / 1000 - event["at"].timestamp()) >= 1:
        again += f" in {duration(seconds)}"
    again = ", and is skipped" if "skipped" in event else again
    return f"failed{again}{because(event['error'], 300)}"


def _parked(event: LogEvent, task: str) -> str:
    if "question" in event:
        return f"asked a person q{event['job']}{because(event['question'])}"
    if "awaits_children" in event:
        return "waits for its children"
    if "until" in event:
        return f"sleeps until {_time(event['until'])}"
    return "was parked until the run goes on"


def _time(milliseconds: int) -> str:
    return f"{time_of(milliseconds):%Y-%m-%d %H:%M:%S} UTC"


def _opened(event: LogEvent, task: str) -> str:
    how = "".join(f", as a child of run {each['run'][:8]}" for each in event.get("parents", ()))
    how += f", on the schedule {event['schedule']}" if "schedule" in event else ""
    return f"started a run of {event['team']}{how}"


def _child_called(event: LogEvent, task: str) -> str:
    verb = "started" if "marker" in event else "updated"
    key = f" for {event['key']}" if event["key"] else ""
    return f"{verb} its child{key}, run {event['run'][:8]} of {event['team']}"


def _child_changed(event: LogEvent, task: str) -> str:
    results = some([each["ref"] for each in event.get("results", ())])
    return f"the child run {event['run'][:8]} is {event['status']}" + f", with {results}" * bool(
        results
    )


def _instructed(event: LogEvent, task: str) -> str:
    which = "other" if "replaces" in event else "more"
    return f"gave {task} {which} instructions{because(event['text'])}"


def _cleaned_up(event: LogEvent, task: str) -> str:
    if "error" in event:
        return f"could not call off its work elsewhere{because(event['error'], 300)}"
    return "called off its work elsewhere"


def _sent_back(event: LogEvent, task: str) -> str:
    work = some(event["versions"])
    return f"sent {work} back to {task}" if "by" in event else f"is to revise {work}"


def _doubted(event: LogEvent, task: str) -> str:
    refs = [each["ref"] for each in event["shortfalls"]]
    return f"did not start: {some(refs)} has less confidence than it demands"


def _returned(event: LogEvent, task: str) -> str:
    return f"got {'' if event['end'] == 'complete' else 'the error '}{_brief(event.get('result'))}"


def _ruled(event: LogEvent, task: str) -> str:
    role = f" for {event['gate']}" if "gate" in event else ", as a ruling"
    return f"{PAST[event['decision']]} {event['ref']}{role}{because(event.get('reason'))}"


def _gated(event: LogEvent, task: str) -> str:
    of = f" for the {event['judges']}" if "judges" in event else ""
    return f"asked for the approval of {event['gate']}{of}"


def _exhausted(event: LogEvent, task: str) -> str:
    whose = f"the group {event['group']}" if "group" in event else "the run"
    return f"the budget of {amount(event['limit'], event['of'])} for {whose} paused it"


def _limited(event: LogEvent, task: str) -> str:
    said = ", ".join(f"any {n}" if v is None else amount(n, v) for n, v in event["limits"].items())
    return f"set the {'group' if 'group' in event else 'run'}'s budget to {said}"


def _rewired(event: LogEvent, task: str) -> str:
    unfit = f"; no longer fitting: {some(event['unfit'])}" if "unfit" in event else ""
    return f"moved the run over to new code's wiring{unfit}"


def _erased(event: LogEvent, task: str) -> str:
    if "in" in event:
        return f"left out what has been erased from run {event['in'][:8]}"
    what = event.get("ref", "all content")
    return f"erased {what} ({len(event['links'])} places){because(event.get('reason'))}"


def _call(event: LogEvent, task: str) -> str:
    if "reused_from" in event:
        return f"reused the reply of {event['model']} from run {event['reused_from'][:8]}"
    sent, received = (event.get(name) for name in ("input_tokens", "output_tokens"))
    tokens = "unknown" if sent is None or received is None else f"{sent} + {received}"
    money = f", {amount('money', event['money'])}" if event.get("money") else ""
    fault = "" if event["usable"] else _ENDS.get(event["end"], ", not usable")
    verb = "checked the prompt's length with" if event["end"] == "check" else "asked"
    seconds = event["milliseconds"] / 1000
    return f"{verb} {event['model']}: {tokens} tokens{money}, {seconds:.1f} s{fault}"


def _results(event: LogEvent) -> Iterator[str]:
    outputs = [output for output in event.get("outputs", ()) if "ref" in output]
    for verb, is_new in ("wrote", True), ("confirmed", False):
        if refs := [output["ref"] for output in outputs if ("content" in output) == is_new]:
            yield f"{verb} {some(refs)}"
    for verdict in event.get("verdicts", ()):
        yield f"{PAST[verdict['decision']]} {some(verdict['on'])}{because(verdict.get('reason'))}"
    for challenge in event.get("challenges", ()):
        yield f"challenged {challenge['ref']}{because(challenge['reason'])}"


def _resumed(event: LogEvent, task: str) -> str:
    without = f" without any {' or '.join(event['without'])}" if "without" in event else ""
    return f"resumed the run{without}{because(event.get('reason'))}"


def _brief(value: object) -> str:
    return clipped(to_json(value).decode())


_DEEDS: dict[str, str | Callable[[LogEvent, str], str]] = {
    "opened": _opened,
    "scheduled": "made this the schedule {name}: {cron}, in {timezone}",
    "ticked": lambda e, _: f"started run {e['run'][:8]} for {_time(e['tick'])}",
    "instructed": _instructed,
    "woke": "woke",
    "cleaned_up": _cleaned_up,
    "child_called": _child_called,
    "child_progressed": "the child run {run} has a new entry",
    "child_changed": _child_changed,
    "child_dropped": lambda e, _: f"the child run {e['run'][:8]} is no longer called",
    "parent_stopped": "the run stopped with its parent",
    "parent_resumed": "the run goes on with its parent",
    "started": _started,
    "called": _call,
    "invoked": lambda e, _: f"called {e['tool']} with {_brief(e['arguments'])}",
    "returned": _returned,
    "done": lambda e, _: "; ".join(_results(e)) or "wrote nothing",
    "drew": _drew,
    "failed": _failed,
    "parked": _parked,
    "superseded": lambda e, _: f"was superseded: {_SUPERSEDED.get(e['cause'], e['cause'])}",
    "released": lambda e, _: "lost its worker" if e["died"] else "was handed back by its worker",
    "skipped": "was skipped: an input is absent",
    "sent_back": _sent_back,
    "doubted": _doubted,
    "reserved": "reserved budget for a call",
    "unreserved": "did not send a call",
    "answered": lambda e, _: f"answered {e['ref']}: {_brief(e['answer'])}",
    "approved": "approved {ref} for {gate}{why}",
    "ruled": _ruled,
    "dismissed": "dismissed the challenges to {ref}{why}",
    "redo": lambda e, task: (
        f"asked for {e.get('ref', task)} to be redone{because(e.get('reason'))}"
    ),
    "retried": "retried {task}",
    "gated": _gated,
    "noted": lambda e, _: f"noted on {some(e['on'])}: {_brief(e['note'])}",
    **dict.fromkeys(["cancelled", "paused"], "{event} the run{why}"),
    "resumed": _resumed,
    "barred": "barred {ref} from every run",
    "lifted": "let the content of {ref} be used again{why}",
    "left_out": "{name} was left out: it is retracted, as {ref} of run {run}",
    "emptied": "no {artifact} is left that is not retracted",
    "exhausted": _exhausted,
    "limited": _limited,
    "outdated": "new code cannot go on with the run{why}",
    "rewired": _rewired,
    "forked": "forked this run from {run}, where the entries above took place",
    "erased": _erased,
    "pruned": "pruned the run",
}
