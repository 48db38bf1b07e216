"""The commands that look at a board. They need none of the team's code."""

import difflib
from collections.abc import Iterator
from typing import Any, get_args

import click

from blackboard import NotFoundError, Run, Verdict, Version
from blackboard.cli import story
from blackboard.cli.narrator import UNTOLD, Narrator
from blackboard.cli.output import as_text, clock, counted, note, one_line, result, table, to_json
from blackboard.cli.shared import db_option, json_option, on_run, open_board, short
from blackboard.core.rules import RunStatus

_MOST_HEADS = 8  # of one artifact, in `status`


def _verdict_facts(verdict: Verdict) -> dict[str, Any]:
    names = ("judge", "decision", "reason", "confidence", "send_to", "ruling", "lapsed")
    return {name: getattr(verdict, name) for name in (*names, "gate", "authenticated")}


def _facts(version: Version[Any]) -> dict[str, Any]:
    names = (
        "ref",
        "author",
        "authenticated",
        "status",
        "stale",
        "withdrawn",
        "degraded",
        "confidence",
        "sha256",
        "created_at",
    )
    facts = {name: getattr(version, name) for name in names}
    return facts | {"verdicts": [_verdict_facts(verdict) for verdict in version.verdicts]}


def _standing(facts: dict[str, Any]) -> str:
    marks = [mark for mark in ("stale", "withdrawn") if facts[mark]]
    marks += [f"degraded (without {', '.join(facts['degraded'])})"] if facts["degraded"] else []
    return ", ".join([facts["status"], *marks])


def _headline(facts: dict[str, Any]) -> str:
    sure = "" if facts["confidence"] is None else f", confidence {facts['confidence']:.2f}"
    return f"{facts['ref']}  by {facts['author']}, {_standing(facts)}{sure}"


def _verdict_line(verdict: dict[str, Any]) -> str:
    marks = [mark for mark in ("ruling", "lapsed") if verdict[mark]]
    marks += [f"sent to {verdict['send_to']}"] if verdict["send_to"] else []
    marks += [f"for {verdict['gate']}"] if verdict["gate"] else []
    if verdict["gate"] or verdict["ruling"]:
        marks.append("authenticated" if verdict["authenticated"] else "name typed")
    said = f"{story.PAST[verdict['decision']]} by {verdict['judge']}"
    return said + (f" ({', '.join(marks)})" if marks else "") + story.because(verdict["reason"])


@click.command()
@click.option("--team", metavar="NAME", help="Only this team's.")
@click.option("--status", type=click.Choice(get_args(RunStatus)), help="Only those in this state.")
@click.option("--group", metavar="NAME", help="Only this group's.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", default=50, show_default=True)
@db_option
@json_option
def runs(
    team: str | None, status: RunStatus | None, group: str | None, limit: int, as_json: bool
) -> None:
    found = open_board(create=False).runs(team=team, status=status, group=group, limit=limit + 1)
    facts = [
        {"id": run.id, "team": run.team, "status": run.status, "created_at": run.created_at}
        for run in found[:limit]
    ]
    if as_json:
        result(to_json(facts))
    elif facts:
        rows = [
            [
                short(run),
                run.team,
                str(each["status"]),
                clock(run.created_at),
                one_line(run.subject, 50),
            ]
            for run, each in zip(found, facts, strict=False)
        ]
        result(table([["RUN", "TEAM", "STATUS", "STARTED", "INPUT"], *rows]))
    if not found:
        note("There are no such runs." if team or status or group else "There are no runs yet.")
    elif len(found) > limit:
        note("There are older ones. Raise --limit to see them.")


@click.command()
@on_run
@json_option
def status(run: Run, as_json: bool) -> None:
    with run.steady():
        state, roles, blockers = run.status, story.role_facts(run), run.why()
        newest: dict[str, dict[str, Version[Any]]] = {}
        for version in run.versions():
            newest.setdefault(version.artifact, {})[version.key] = version
        if as_json:
            heads = [_facts(version) for keys in newest.values() for version in keys.values()]
            about = {"id": run.id, "team": run.team, "status": state, "created_at": run.created_at}
            causes = list(map(story.blocker_facts, blockers))
            result(to_json(about | {"roles": roles, "artifacts": heads, "why": causes}))
            return
        rows = [["ARTIFACT", "STATUS", "BY", "CONFIDENCE"]]
        for artifact, keys in newest.items():
            for facts in map(_facts, list(keys.values())[:_MOST_HEADS]):
                sure = "" if facts["confidence"] is None else f"{facts['confidence']:.2f}"
                rows.append([facts["ref"], _standing(facts), facts["author"], sure])
            if len(keys) > _MOST_HEADS:
                rows.append([f"{artifact}/… ({len(keys) - _MOST_HEADS:,} more)", "", "", ""])
    heading = f"Run {run.id} of {run.team}: {state}. Started {clock(run.created_at)}."
    parts = [heading, story.role_table(roles), table(rows), story.explain(run, blockers)]
    result("\n\n".join(filter(None, parts)))


@click.command()
@on_run
@click.argument("ref")
@json_option
def show(run: Run, ref: str, as_json: bool) -> None:
    with run.steady():
        version = run.version(ref)
        facts = _facts(version)
    if as_json:
        inputs = [each.ref for each in version.inputs]
        result(to_json(facts | {"inputs": inputs, "value": version.data}))
    else:
        note("\n".join([_headline(facts), *map(_verdict_line, facts["verdicts"]), ""]))
        result(as_text(version.data, front_matter=True))


@click.command()
@on_run
@json_option
def why(run: Run, as_json: bool) -> None:
    blockers = run.why()
    if as_json:
        causes = list(map(story.blocker_facts, blockers))
        result(to_json({"id": run.id, "status": run.status, "why": causes}))
    else:
        result(story.explain(run, blockers, limit=None) or f"Run {short(run)} is done.")


@click.command()
@on_run
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the run ends.")
@json_option
def log(run: Run, follow: bool, as_json: bool) -> None:
    tell = Narrator().tell

    def row(event: dict[str, Any]) -> list[str]:
        return [str(event["entry"]), clock(event["at"]), *tell(event)]

    if not follow:
        events = run.log()
        told = (row(each) for each in events if each["event"] not in UNTOLD)
        result(to_json(events) if as_json else table(told))
        return
    width = max(map(len, run.roles()))
    try:
        for event in run.follow():
            if as_json:
                result(to_json(event, indent=None))
            elif event["event"] not in UNTOLD:
                entry, when, who, what = row(event)
                result(f"{entry:3}  {when}  {who:{width}}  {what}")
    except KeyboardInterrupt:
        click.get_current_context().exit(130)


@click.command()
@on_run
@click.argument("old", metavar="REF")
@click.argument("new", metavar="REF")
@json_option
def diff(run: Run, old: str, new: str, as_json: bool) -> None:
    before, after = run.version(old), run.version(new)
    texts = [as_text(version.data).split("\n") for version in (before, after)]
    if texts[0] == texts[1]:  # the text form leaves out empty fields, and the difference in types
        texts = [to_json(version.data).split("\n") for version in (before, after)]
    lines = list(difflib.unified_diff(texts[0], texts[1], before.ref, after.ref, lineterm=""))
    if as_json:
        result(to_json({"old": before.ref, "new": after.ref, "same": not lines, "diff": lines}))
    elif lines:
        result("\n".join(lines))
    else:
        note(f"{before.ref} and {after.ref} are the same.")


@click.command()
@on_run
@click.argument("ref", required=False)
@json_option
def trace(run: Run, ref: str | None, as_json: bool) -> None:
    with run.steady():
        roots = [run.version(ref)] if ref else list(run.heads(run.goal).values())
        if not roots:
            raise NotFoundError(
                f"Run {short(run)} has no {run.goal} yet. Name a version to trace: "
                f"{story.some([version.ref for version in reversed(run.versions())])}."
            )
        seen: set[str] = set()
        trees = [_tree(root, seen) for root in roots]
    if as_json:
        result(to_json(trees[0] if ref or not roots[0].key else trees))
    else:
        result("\n".join(line for tree in trees for line in _draw(tree, "", "")))


def _tree(version: Version[Any], seen: set[str]) -> dict[str, Any]:
    """Each version is given in full once."""
    if version.ref in seen:
        return {"ref": version.ref, "repeated": True}
    seen.add(version.ref)
    first, *confirmations = version.jobs
    feedback = [_verdict_facts(verdict) | {"ref": verdict.ref} for verdict in first.feedback]
    # The outputs of one job share their inputs, which a large fan-out must not list for each.
    shared = f"job {first.number}"
    inputs = [] if first.number and shared in seen else version.inputs
    seen.add(shared)
    return _facts(version) | {
        "job": first.number or None,
        "models": sorted({call.model for call in first.calls}),
        "feedback": feedback,
        "answers": [
            {"ref": each.ref, "question": each.text, "answer": each.answer, "by": each.by}
            for each in first.answers
        ],
        "confirmed_from": [job.inputs for job in confirmations],
        "inputs": [_tree(each, seen) for each in inputs],
    }


def _draw(node: dict[str, Any], lead: str, indent: str) -> Iterator[str]:
    if "repeated" in node:
        yield f"{lead}{node['ref']}  (above)"
        return
    yield lead + _headline(node) + "".join(f", asked {model}" for model in node["models"])
    details = [_verdict_line(verdict) for verdict in node["verdicts"]]
    details += [
        f"revised after {each['ref']} was {_verdict_line(each)}" for each in node["feedback"]
    ]
    details += [
        f"{each['by']} answered {one_line(to_json(each['answer']), 80)} to"
        + story.because(each["question"])
        for each in node["answers"]
    ]
    if confirmed := node["confirmed_from"]:
        details.append(
            f"confirmed {counted(len(confirmed), 'time')}, last from {story.some(confirmed[-1])}"
        )
    for detail in details:
        yield f"{indent}{'│' if node['inputs'] else ' '} {detail}"
    for count, child in enumerate(node["inputs"], 1):
        branch, below = ("└── ", "    ") if count == len(node["inputs"]) else ("├── ", "│   ")
        yield from _draw(child, indent + branch, indent + below)
