"""The commands of the section Sources: libraries, and searching them and the board."""

import sys
from datetime import date
from typing import Any, get_args

import click

from blackboard import Board, Library, Team, UsageError, Version, internal, parsing
from blackboard.audit.outdated import Outdated
from blackboard.cli import progress, team_options, teams
from blackboard.cli.options import (
    by_option,
    command_line,
    db_option,
    json_option,
    open_board,
    together,
)
from blackboard.cli.output import clock, note, result, table, to_json
from blackboard.engine.version_status import Status
from blackboard.messages.phrases import counted, some
from blackboard.readers import libraries_among
from blackboard.service import reports
from blackboard.sources.passages import quotation
from blackboard.sources.source import Source
from blackboard.team.wiring import LIBRARY_TEAM
from blackboard.text.words import clipped
from blackboard.worker.libraries import PREFIX

_MOST_ROWS = 200

_name_argument = click.argument(
    "name", callback=lambda _, __, name: name and name.removeprefix(PREFIX)
)
_encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    help="Of the text files that are not UTF-8. [default: the likeliest]",
)
_reading_options = together(
    _encoding_option,
    click.option(
        "--embedding-model",
        metavar="NAME",
        help="From now on, search by meaning too; '' ends that.",
    ),
    click.option("--reread", is_flag=True, help="Also replace what an earlier release read."),
    by_option,
    db_option,
    json_option,
)


@click.group()
def library() -> None:
    pass


@library.command()
@_name_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_reading_options
def add(name: str, paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Read files, folders and URLs into a library. Only what has changed is read again."""
    own = open_board(create=True).library(name)
    with progress.of_stages() as report:
        done = own.add(*paths, progress=report, **options)
    result(to_json(done) if as_json else str(done))
    if done.changed:
        _point_to_sync(own)
    elif not as_json:
        note(f"To use it, give a run --sources {PREFIX}{own.name}")


@library.command("list")
@click.argument("name", required=False)
@db_option
@json_option
def list_(name: str | None, as_json: bool) -> None:
    """List the libraries, or the sources of one."""
    board = open_board(create=False)
    if name:
        refs = board.library(name.removeprefix(PREFIX)).sources()
        return result(to_json(refs) if as_json else "\n".join(refs.values()))
    found: list[dict[str, Any]] = [
        {
            "name": e.name,
            "sources": len(e.sources()),
            "embedding_model": e.embedding_model,
            "places": e.places,
        }
        for e in board.libraries()
    ]
    if as_json:
        return result(to_json(found))
    if not found:
        return note(
            f"There is none. To make one:\n  $ {command_line('library', 'add', 'NAME', 'FOLDER')}"
        )
    rows = [
        [e["name"], f"{e['sources']:,}", e["embedding_model"] or "-", some(e["places"])]
        for e in found
    ]
    result(table([["LIBRARY", "SOURCES", "EMBEDDING MODEL", "READ FROM"], *rows]))


@library.command()
@_name_argument
@click.argument("names", metavar="KEY|PATH...", nargs=-1, required=True)
@by_option
@db_option
@json_option
def remove(name: str, names: tuple[str, ...], by: str | None, as_json: bool) -> None:
    """Take sources, or a folder with its sources, out of a library. Nothing is erased."""
    own = open_board(create=False).library(name)
    done = own.remove(*names, by=by)
    result(to_json(done) if as_json else str(done))
    _point_to_sync(own)


def _point_to_sync(own: Library) -> None:
    if count := len(own.outdated()):
        sync = command_line("library", "sync", own.name)
        note(f"Results that cite what it no longer has: {count:,}. To list them:\n  $ {sync}")


@library.command()
@_name_argument
@click.option("--yes", is_flag=True, help="Bring the results up to date without asking.")
@click.option(
    "--team", "specs", metavar="TEAM", multiple=True, help="Theirs, if it is not built in."
)
@team_options.model_option
@team_options.fallback_option
@team_options.concurrency_option
@_reading_options
def sync(
    name: str,
    yes: bool,
    specs: tuple[str, ...],
    models: tuple[str, ...],
    fallback: str | None,
    concurrency: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Read what has changed, list the results that cite it, and on a yes bring them up to date."""
    named, own = list(map(teams.load, specs)), open_board(create=False).library(name)
    with progress.of_stages() as report:
        done = own.sync(progress=report, **options)
    found = own.outdated()
    if not as_json:
        result(f"{done}\n\n{_outdated_table(found)}" if found else str(done))
    is_asked = found and not (yes or as_json) and sys.stdin.isatty()
    question = f"\nBring {counted(len(found), 'result')} up to date? Sign-offs are asked for again."
    statuses = {}
    if found and (yes or (is_asked and click.confirm(question, err=True))):
        members = _teams_of(found, named)
        choice = team_options.choice_of(models, members) if models else None
        board = open_board(create=False, model=choice, fallback=fallback)
        board.library(name).refresh(found, by=options["by"])
        statuses = _work(board, found, members, concurrency)
    elif found:
        note(
            "\nNo run was changed. To update them:\n"
            f"  $ {command_line('library', 'sync', name, '--yes')}"
        )
    else:
        note("No result cites a source that has been changed, removed or retracted.")
    if as_json:
        result(to_json({"library": done, "outdated": found, "updated": statuses}))
    ends = set(statuses.values())
    click.get_current_context().exit(1 if "failed" in ends else 3 if "waiting" in ends else 0)


def _outdated_table(found: list[Outdated]) -> str:
    rows = [["RUN", "TEAM", "STATUS", "SUBJECT", "CITES"]]
    for each in found[:_MOST_ROWS]:
        cited = some([f"{key} ({fate})" for key, fate in each.sources.items()])
        rows.append([each.run[:8], each.team, each.status, clipped(each.subject, 40), cited])
    left = len(found) - _MOST_ROWS
    return table(rows) + (f"\nAnd {left:,} more; --json lists all." if left > 0 else "")


def _teams_of(found: list[Outdated], named: list[Team]) -> list[Team]:
    ready = {each.team for each in found}.intersection(teams.ready_teams())
    return [*named, *map(teams.load, sorted(ready - {team.name for team in named}))]


def _work(
    board: Board, found: list[Outdated], members: list[Team], concurrency: int
) -> dict[str, str]:
    """A team whose code or model is not here is left to a worker."""
    with team_options.heeding_signals(board):
        for team in members:
            if run_ids := [each.run for each in found if each.team == team.name]:
                note(f"Updating {counted(len(run_ids), 'run')} of {team.name}.")
                try:
                    board.work(team, run=run_ids, concurrency=concurrency)
                except UsageError as error:
                    note(str(error))
    statuses = {each.run: board.get(each.run).status for each in found}
    note(table([each.run[:8], statuses[each.run], clipped(each.subject, 60)] for each in found))
    hints = {
        "done": ("To see what changed:", "diff", "RUN", "final@1", "final@2"),
        "running": ("A worker will do the rest:", "worker", "TEAM", "--until-idle"),
        "waiting": ("To see what waits for a person:", "inbox"),
        "failed": ("To see why one has failed:", "why", "RUN"),
    }
    for said, *words in (hint for status, hint in hints.items() if status in statuses.values()):
        note(f"{said}\n  $ {command_line(*words)}")
    return dict(statuses)


@click.command()
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option(
    "--sources", metavar="PATH|library:NAME", multiple=True, help="[default: every library]"
)
@click.option("--limit", type=click.IntRange(1, 1000), default=5, show_default=True)
@_encoding_option
@db_option
@json_option
def search(
    words: tuple[str, ...],
    sources: tuple[str, ...],
    limit: int,
    encoding: str | None,
    as_json: bool,
) -> None:
    names, paths = libraries_among(sources)
    own = Source.from_paths(*map(str, paths), encoding=encoding) if paths else {}
    if paths and not names:
        board = click.get_current_context().with_resource(Board(":memory:"))
    else:
        board = open_board(create=False)
    chosen = list(map(board.library, names)) if sources else board.libraries()
    if not (chosen or own):
        raise UsageError(f"{board.name} has no library. Give --sources, or use `library add`.")
    found = internal.corpus_of(board, chosen, own).best(" ".join(words), limit)
    if as_json:
        return result(to_json(found))
    if not found:
        return note("No passage matches. Use the words that the sources would, in their language.")
    result("\n\n".join(f"{e.source}, {e.place}\n" + _indented(quotation(e)) for e in found))


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> date | None:
    return None if text is None else parsing.moment_of(text)


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--artifact", metavar="NAME", help="Such as final or source.")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--team", metavar="NAME")
@click.option("--batch", "--group", "group", metavar="NAME")
@click.option("--since", metavar="DATE|AGE", callback=_moment, help="Such as 2027-01-04, or 7d.")
@click.option("--until", metavar="DATE|AGE", callback=_moment, help="That day counts too.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, show_default=True)
@db_option
@json_option
def find(words: tuple[str, ...], limit: int, as_json: bool, **filters: Any) -> None:
    board, text = open_board(create=False), " ".join(words) or None
    found: list[Version[Any]] = board.find(text=text, limit=limit + 1, **filters)
    hits = reports.found_versions(board, found[:limit])
    if as_json:
        result(to_json(hits))
    elif hits:
        rows = [
            [
                e.library or e.run[:8] + " (a folder)" * (e.team == LIBRARY_TEAM),
                e.ref,
                e.status,
                clock(e.created_at, "%Y-%m-%d %H:%M"),
                e.group or "",
                clipped(e.subject, 50),
            ]
            for e in hits
        ]
        result(table([["RUN", "VERSION", "STATUS", "WRITTEN", "BATCH", "SUBJECT"], *rows]))
    else:
        note("No version fits." + " The words must stand together, so try fewer." * bool(text))
    if len(found) > limit:
        note(f"These are the newest {limit:,}. For more, raise --limit.")
    if text and not as_json and (first := next((e for e in hits if e.artifact != "source"), None)):
        blame = command_line("blame", first.run[:8], first.ref, "--text", text)
        note(f"To see who wrote it, and from what:\n  $ {blame}")
