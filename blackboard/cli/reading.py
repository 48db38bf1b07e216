"""The commands that look at a board. They need none of the team's code."""

import difflib
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from blackboard import Run, Version
from blackboard.audit import disputes
from blackboard.cli import story
from blackboard.cli.facts import headline, of_version, standing, verdict_line
from blackboard.cli.output import clock, note, result, table, to_json
from blackboard.cli.saving import check_apart, out_option, save
from blackboard.cli.shared import db_option, json_option, on_run, open_board, short
from blackboard.engine.scheduler import RunStatus
from blackboard.messages.events import UNTOLD, Narrator
from blackboard.text.citation import citations_in
from blackboard.text.prose import as_text
from blackboard.text.words import clipped

_MOST_HEADS = 8  # of one artifact, in `status`

_at_option = click.option(
    "--at", type=int, metavar="N", help="As it stood after this entry of its log."
)


@click.command()
@click.option("--team", metavar="NAME", help="Only this team's.")
@click.option("--status", type=click.Choice(get_args(RunStatus)), help="Only those in this state.")
@click.option("--group", metavar="NAME", help="Only this group's.")
@click.option("--search", metavar="WORDS", help="Only those with these words in their subject.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", default=50, show_default=True)
@db_option
@json_option
def runs(limit: int, as_json: bool, **filters: Any) -> None:
    found = [run.summary for run in open_board(create=False).runs(limit=limit + 1, **filters)]
    if as_json:
        result(to_json(found[:limit]))
    elif found:
        rows = [
            [
                each.id[:8],
                each.team,
                each.status,
                clock(each.created_at),
                clipped(each.subject, 50),
            ]
            for each in found[:limit]
        ]
        result(table([["RUN", "TEAM", "STATUS", "STARTED", "INPUT"], *rows]))
    if not found:
        note("There are no such runs." if any(filters.values()) else "There are no runs yet.")
    elif len(found) > limit:
        note("There are older ones. Raise --limit to see them.")


@click.command()
@on_run
@_at_option
@json_option
def status(now: Run, at: int | None, as_json: bool) -> None:
    run = now if at is None else now.at(at)
    moment = None if at is None else run.log(after=at - 1)[0]["at"]
    with run.steady():
        state, roles, blockers = run.status, story.role_facts(run, moment), run.why()
        newest: dict[str, dict[str, Version[Any]]] = {}
        for version in run.versions():
            newest.setdefault(version.artifact, {})[version.key] = version
        if as_json:
            heads = [of_version(version) for keys in newest.values() for version in keys.values()]
            about = {"id": run.id, "team": run.team, "status": state, "created_at": run.created_at}
            causes = list(map(story.blocker_facts, blockers))
            result(to_json(about | {"roles": roles, "artifacts": heads, "why": causes}))
            return
        rows = [["ARTIFACT", "STATUS", "BY", "CONFIDENCE", "DERIVED"]]
        for artifact, keys in newest.items():
            for facts in map(of_version, list(keys.values())[:_MOST_HEADS]):
                figures = facts["confidence"], facts["derived_confidence"]
                sure = ["" if figure is None else f"{figure:.2f}" for figure in figures]
                rows.append([facts["ref"], standing(facts), facts["author"], *sure])
            if len(keys) > _MOST_HEADS:
                rows.append([f"{artifact}/… ({len(keys) - _MOST_HEADS:,} more)", "", "", "", ""])
    then = "" if at is None else f", after entry {at}"
    heading = f"Run {run.id} of {run.team}{then}: {state}. Started {clock(run.created_at)}."
    if at is not None:  # what would have answered them then may do harm now
        blockers = [replace(blocker, commands=()) for blocker in blockers]
    parts = [heading, story.role_table(roles), table(rows), story.explain(run, blockers)]
    result("\n\n".join(filter(None, parts)))


@click.command()
@on_run
@click.argument("ref")
@_at_option
@out_option
@json_option
def show(now: Run, ref: str, at: int | None, out: Path | None, as_json: bool) -> None:
    check_apart(out)
    run = now if at is None else now.at(at)
    with run.steady():
        version = run.version(ref)
        facts = of_version(version)
    if as_json:
        result(to_json(facts | {"inputs": version.input_refs, "value": version.data}))
    else:
        note("\n".join([headline(facts), *map(verdict_line, facts["verdicts"]), ""]))
    if out:
        save(out, version.data)
    elif not as_json:
        data, cited = version.data, citations_in(version.data)
        rest = {name: each for name, each in data.items() if name != "citations"} if cited else data
        result(disputes.marked(as_text(rest, front_matter=True), version))
        if cited and (cited[0].sentence or as_text(rest) != as_text(data)):  # else they are listed
            note(
                "\n"
                + "\n".join(f"[{c.number}] {c.source}, {c.place}: “{c.one_line}”" for c in cited)
            )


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
