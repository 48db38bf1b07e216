"""The commands of the section Look. They need none of the team's code."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from blackboard import Run, internal
from blackboard.cli import display
from blackboard.cli.display import headline, of_version, standing, verdict_line
from blackboard.cli.options import db_option, json_option, on_run, open_board, short
from blackboard.cli.out_file import check_apart, out_option, save
from blackboard.cli.output import clock, note, result, table, to_json
from blackboard.documents.export import TAINTED
from blackboard.engine.scheduler import RunStatus
from blackboard.messages.events import UNTOLD, Narrator
from blackboard.service import reports
from blackboard.service.schemas import WholeVersion
from blackboard.text import disputes
from blackboard.text.citation import citations_in
from blackboard.text.prose import as_text
from blackboard.text.words import clipped

_MOST_HEADS = 8  # of one artifact, in `status`
_MOST_CHILDREN = 20
_at_option = click.option(
    "--at", type=int, metavar="N", help="As it stood after this entry of its log."
)


@click.command()
@click.option("--team", metavar="NAME", help="Only this team's.")
@click.option("--status", type=click.Choice(get_args(RunStatus)), help="Only those in this state.")
@click.option("--group", metavar="NAME", help="Only this group's.")
@click.option("--search", metavar="WORDS", help="Only those with these words in their subject.")
@click.option(
    "--children", is_flag=True, help="With child runs, as always with --team or --search."
)
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", default=50, show_default=True)
@db_option
@json_option
def runs(limit: int, children: bool, as_json: bool, **filters: Any) -> None:
    board, top_level = (
        open_board(create=False),
        not (children or filters["team"] or filters["search"]),
    )
    found = [run.summary for run in board.runs(limit=limit + 1, top_level=top_level, **filters)]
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
    if as_json:
        report = reports.run_report(run, now.summary, most=None)
        return result(to_json(replace(report, why=list(map(display.with_board, report.why)))))
    with run.steady():
        state, roles, blockers = run.status, reports.role_reports(run), run.why()
        rows = [["ARTIFACT", "STATUS", "BY", "CONFIDENCE", "DERIVED"]]
        for artifact in internal.artifacts_of(run):
            newest = run.versions(artifact)
            for facts in map(of_version, newest[:_MOST_HEADS]):
                figures = facts["confidence"], facts["derived_confidence"]
                sure = ["" if figure is None else f"{figure:.2f}" for figure in figures]
                rows.append([facts["ref"], standing(facts), facts["author"], *sure])
            if len(newest) > _MOST_HEADS:
                rows.append([f"{artifact}/… ({len(newest) - _MOST_HEADS:,} more)", "", "", "", ""])
    then = "" if at is None else f", after entry {at}"
    heading = f"Run {run.id} of {run.team}{then}: {state}. Started {clock(run.created_at)}."
    if parent := now.parent:
        heading += f" It is the child {now.label} of run {short(parent)}."
    if at is not None:  # what would have answered them then may do harm now
        blockers = [replace(blocker, commands=()) for blocker in blockers]
    parts = [heading, display.role_table(roles), table(rows), _child_table(now) * (at is None)]
    parts.append(display.explain(run, blockers))
    result("\n\n".join(filter(None, parts)))


def _child_table(run: Run) -> str:
    children = run.children()
    shown = sorted(children, key=lambda each: each.summary.status == "done")[:_MOST_CHILDREN]
    rows = [[e.label, short(e), e.team, e.summary.status] for e in shown]
    if more := len(children) - len(shown):
        rows.append([f"… ({more:,} more)", "", "", ""])
    return table([["CHILD", "RUN", "TEAM", "STATUS"], *rows]) if rows else ""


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
        result(to_json(WholeVersion.of(version)))
    else:
        note("\n".join([headline(facts), *map(verdict_line, facts["verdicts"]), ""]))
    if is_tainted := now.version(version.ref).tainted:  # as is known now, also with --at
        note(f"{TAINTED[0]}\n")
    if out:
        save(out, version.data, version.files, is_tainted)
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
        causes = list(map(display.with_board, blockers))
        result(to_json({"id": run.id, "status": run.status, "why": causes}))
    else:
        result(display.explain(run, blockers, limit=None) or f"Run {short(run)} is done.")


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
    found = run.diff(new, old)
    assert found
    lines = found.lines()
    if as_json:
        result(to_json(vars(found) | {"same": not lines, "diff": lines}))
    elif lines:
        result("\n".join(lines))
    else:
        note(f"{found.old} and {found.new} are the same.")
