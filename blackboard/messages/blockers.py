"""Blockers and inbox items in words, with the commands that answer them."""

import dataclasses
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from blackboard.engine import blockers
from blackboard.engine.blockers import Absence, BlockerRecord, Kind, Verb
from blackboard.engine.events import ERASED_TEXT
from blackboard.engine.redaction import WITHHELD
from blackboard.engine.views.version import time_of
from blackboard.messages.phrases import counted
from blackboard.team import schemas
from blackboard.team.budget import amount

_AT_MOST = " The next call, and any of unknown cost, are counted at their most, so less may do."
# `name` is the one that its parameters give. `by` and `text` are of its first quote.
_MESSAGES: dict[Kind, str] = {
    "cancelled": "The run was cancelled.",
    "paused": "The run was paused by {by}. {text}",
    "parent": "It has stopped with its parent, run {subject}.",
    "outdated": "The new code cannot go on with it. {text}",
    "failed": "{subject} failed: {text}",
    "skipped": "{subject} failed, and was skipped.",
    "retracted": "{subject} was retracted by {by}. {text}",
    "unfit": "{subject} does not fit the new schema of {name}.",
    "rejected": "{subject} was rejected by {by}: {text}",
    "challenged": "{subject} is challenged. {quotes}",
    "repeated": "{subject} repeats {name}, which was rejected.",
    "uncorroborated": "{subject} is approved, but by no two judges on a {name} of their own.",
}
# By the kind, or by the arbiter's decision.
_REVIEWS = {
    "escalated": "was escalated to a person",
    "persons_version": "was rejected, and only a person may change an input or a person's text",
    "no_origin": "was rejected and sent back to something that it does not come from",
    "repeated": "was rejected, and the revision came out the same",
    "limit": "was rejected, and the limit of revisions is reached",
    "same_complaint": "was escalated, because its judge made the same complaint twice running",
    "arbitrated": "has been before the arbiter",
    "approve": "was accepted by the arbiter, which cannot overrule a check made by code",
    "reject": "was rejected for good by the arbiter",
    "escalate": "was passed on to a person by the arbiter",
}
_ABSENCES = {
    "retracted": "{name} was retracted",
    "withdrawn": "it was withdrawn",
    "unwritten": "it is an input, and no one has written it",
    "lacks_input": "{name} was skipped, because there is no {missing}",
    "lacks_earlier_key": "{name} was skipped, because a key that it depends on has no result",
    "rejected": "the arbiter rejected it for good",
    "failed": "{name} failed and was skipped",
    "wrote_none": "{name} wrote none",
    "pending": "{name} has not written it",
}
_LACKS = {
    "unwritten": "no one has written",
    "withdrawn": "was withdrawn",
    "retracted": "was retracted",
}
_SILENCES = {
    "lacks_input": "cannot run without {lacks}",
    "report_retracted": "gave its verdict in a report that was retracted",
    "no_verdict": "gave no verdict on it",
    "waits": "cannot run",
}


@dataclass(frozen=True)
class Blocker:
    """One thing that stands between a run and `done`.

    Attributes:
        id: Names this very matter. A decision that is given it as `item=` is refused once the
            matter is gone or has changed.
        kind: What sort of thing it is, such as `approval`, `question` or `failed`.
        subject: The ref of a version or a question, a role, an input or a limit.
        gate: The gate that waits, if any.
        parameters: The facts behind the message, which depend on the kind. Any reasons, errors
            and questions are under `quotes`.
        actions: What would answer it, such as `approve` and `reject`.
        message: The matter in a sentence or two.
        commands: A command line for each action, but `edit` at a gate.
            Words in capitals are to be filled in.
        deadline: Seconds after which it is overdue.
        escalate_to: Whom it goes to then.
        strikes: The role at fault, and how many times in a row.
    """

    id: str
    kind: Kind
    subject: str
    gate: str
    parameters: dict[str, Any]
    actions: tuple[Verb, ...]
    message: str
    commands: tuple[str, ...]
    deadline: float | None
    escalate_to: str | None
    strikes: tuple[str, int]

    def __str__(self) -> str:
        return self.message

    @property
    def is_about_a_version(self) -> bool:
        """Whether `subject` is the ref of a version that a person should read."""
        return not {"approve", "keep", "redo", "edit"}.isdisjoint(self.actions)


@dataclass(frozen=True)
class InboxItem(Blocker):
    """A blocker that waits for a person.

    Attributes:
        run: The id of its run.
        team: The name of that run's team.
        to: The gate that waits, or whom it has been escalated to. If empty, it is for anyone.
        since: When it came to the inbox.
        due_at: When its deadline passes, if it has one.
        overdue: Whether that time has come.
    """

    run: str
    team: str
    to: str
    since: datetime
    due_at: datetime | None
    overdue: bool


def content_of(records: Iterable[BlockerRecord]) -> set[bytes]:
    """Return the hashes of the content that `described` needs for these."""
    found: set[str] = set()
    for record in records:
        found.update(quote.sha256 for quote in record.quotes)
        if isinstance(record.parameters, blockers.OpenQuestion):
            found.add(record.parameters.schema)
    return set(map(bytes.fromhex, found))


def described(
    run_id: str, record: BlockerRecord, contents: Mapping[bytes, bytes], is_withheld: bool
) -> Blocker:
    """Put a blocker into words. A text that is not among `contents` has been erased."""

    def read(sha256: str, missing: object) -> Any:
        data = contents.get(bytes.fromhex(sha256))
        return missing if data is None else msgspec.json.decode(data)

    quotes = [
        (q.by, q.sha256 and (WITHHELD if is_withheld else str(read(q.sha256, ERASED_TEXT))))
        for q in record.quotes
    ]
    parameters: dict[str, Any] = msgspec.to_builtins(record.parameters) or {}
    parameters.pop("type", None)
    if "schema" in parameters:
        parameters["schema"] = read(parameters["schema"], {})
    if quotes:
        parameters["quotes"] = [{"by": by, "text": text} for by, text in quotes]
    return Blocker(
        record.id,
        record.kind,
        record.subject,
        record.gate,
        parameters,
        record.actions,
        _message(record, quotes).strip(),
        tuple(_commands(run_id, record, parameters)),
        record.deadline,
        record.escalate_to,
        record.strikes,
    )


def through_child(blocker: Blocker, theirs: list[Blocker]) -> Blocker:
    """Add to a `child` blocker what holds that child up, first what a person can answer."""
    theirs = sorted((e for e in theirs if e.kind != "parent"), key=lambda each: not each.commands)
    said = [blocker.message, *(each.message for each in theirs[:1])]
    said += [f"It has {counted(len(theirs) - 1, 'more cause')}."] if theirs[1:] else []
    if more := blocker.parameters["more"]:
        said.append(f"Another {more:,} children are open.")
    return dataclasses.replace(
        blocker,
        message=" ".join(said),
        commands=theirs[0].commands if theirs else (),
        parameters=blocker.parameters | {"blockers": theirs},
    )


def sleep_text(who: str, until: int) -> str:
    return f"{who} sleeps until {time_of(until):%Y-%m-%d %H:%M:%S} UTC."


def due_text(role: str, share: str = "") -> str:
    return f"{role} is due{share}, and needs a worker."


def stuck_text(what: str, workers: Iterable[str], since: int) -> str:
    return (
        f"{what} is stuck since {time_of(since):%Y-%m-%d %H:%M:%S} UTC: {', '.join(workers)} has "
        "died or frozen. It needs another worker."
    )


def alert_text(team: str, role: str, trouble: str, times: int, runs: int) -> str:
    what = "has failed" if trouble == "failing" else "has been rejected"
    return f"{role} of {team} {what} {times:,} times, in {counted(runs, 'run')}."


def absence_text(chain: Iterable[Absence]) -> str:
    return ": ".join(_ABSENCES[e.reason].format(name=e.name, missing=e.missing) for e in chain)


def _message(record: BlockerRecord, quotes: list[tuple[str, str]]) -> str:
    subject, (by, text) = record.subject, quotes[0] if quotes else ("", "")
    quoted = " ".join(f"{who}: {said}" for who, said in quotes)
    match record.parameters:
        case blockers.OpenQuestion(task):
            fault = f" The last answer could not be used: {quotes[1][1]}" if quotes[1:] else ""
            return f"{task} asks: {text}{fault}"
        case blockers.Retry(at, attempts):
            when = f"at {time_of(at):%H:%M:%S} UTC, for attempt {attempts + 1}"
            return f"{subject} will try again {when}, after: {text}"
        case blockers.Review(decision):
            return f"{subject} {_REVIEWS[decision or record.kind]}. {quoted}"
        case blockers.Related(name) if record.kind == "skipped":
            return f"{name} was rejected for good. {quoted}"
        case blockers.Related(name):
            return _MESSAGES[record.kind].format(subject=subject, name=name)
        case blockers.Rejection(came_out_the_same):
            text = " ".join([text.rstrip(), *(f"And by {who}: {said}" for who, said in quotes[1:])])
            text += " Its revision came out the same; `redo` starts afresh." * came_out_the_same
    said = _from_parameters(record)
    return said or _MESSAGES[record.kind].format(subject=subject, by=by, text=text, quotes=quoted)


def _from_parameters(record: BlockerRecord) -> str:
    subject = record.subject
    match record.parameters:
        case blockers.Work(jobs, keys, workers, lost_at):
            share = f" for {jobs} of {keys} keys" if keys else ""
            if lost_at:
                return stuck_text(f"{subject}{share}", workers, lost_at)
            if workers:
                return f"{subject} is running{share}, on {', '.join(workers)}."
            return due_text(subject, share)
        case blockers.Sleep(until, jobs):
            return sleep_text(subject, until) + f" So do {jobs - 1:,} more, or longer." * (jobs > 1)
        case blockers.Child(run, team, status):
            return f"{subject} waits for its child, run {run[:8]} of {team}, which is {status}."
        case blockers.OverBudget(of, spent, needs, group):
            owner = f"the group {group}" if group else "the run"
            hint = _AT_MOST if subject in ("tokens", "money") else ""
            return (
                f"The budget of {amount(subject, of)} for {owner} has no room for the next step: "
                f"{amount(subject, spent)} spent, and that may take it to {amount(subject, needs)}."
            ) + hint
        case blockers.MissingInput() if record.kind == "emptied":
            return (
                f"No {subject} is left that is not retracted. Give the run another, or resume it "
                "to have the work done without any."
            )
        case blockers.MissingInput(role, lack):
            return f"{role} needs the input {subject}, which {_LACKS[lack]}."
        case blockers.Stale(name, is_tainted):
            what = (
                "something that it rests on is retracted"
                if is_tainted
                else "what it rests on has changed"
            )
            return f"{subject} is by {name}, and {what}."
        case blockers.MissingGoal(chain):
            return f"There is no {subject}: {absence_text(chain)}."
        case blockers.SilentJudge(judge, silence, lacks):
            why = _SILENCES[silence].format(lacks=" and ".join(lacks))
            return f"{subject} is not verified: {judge} {why}."
        case blockers.LowConfidence(role, figure, least):
            has = "an unknown confidence" if figure is None else f"a confidence of {figure:.3g}"
            return f"{subject} has {has}, and {role} demands {least:g}."
        case blockers.OpenGate(given, needed):
            who = f" ({', '.join(given)})" if given else ""
            so_far = f": {len(given)} of {needed} people so far{who}" if needed > 1 else ""
            return f"{subject} waits for the approval of {record.gate}{so_far}."
    return ""


def suggested_limit(name: str, parameters: Mapping[str, Any]) -> str:
    """Return a limit that lets a run go on, such as `money=4`."""
    unit = 100 if name == "money" else 1
    enough = math.ceil(max(2 * parameters["of"], parameters["needs"]) * unit) / unit
    return f"{name}={enough:.15g}"


def _commands(run_id: str, record: BlockerRecord, parameters: dict[str, Any]) -> Iterator[str]:
    subject, item = record.subject, ["--item", record.id]
    for verb in record.actions:
        match verb:
            case "edit" if record.gate:
                continue
            case "upgrade":
                words = ["TEAM", run_id]
            case "budget" if parameters["group"]:
                words = ["--group", parameters["group"], suggested_limit(subject, parameters)]
            case "budget":
                words = [run_id, *item, suggested_limit(subject, parameters)]
            case "retry" | "resume":
                words = [run_id, *item]
            case "answer":
                words = [run_id, subject, *item, *schemas.form(parameters["schema"])]
            case "write":
                slot = f"{subject}/KEY" if parameters["has_keys"] else subject
                words = [run_id, slot, *item, "--file", "FILE"]
            case _:
                words = [run_id, subject, *item]
                if record.gate:
                    words += ["--gate", record.gate]
                if verb == "reject":
                    words += ["--reason", "REASON"]
        yield shlex.join(["blackboard", verb, *words])
