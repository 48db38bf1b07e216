"""The commands of the section Audit."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO, get_args

import click

from blackboard import Citation, Run, Seal, UsageError, verify_bundle
from blackboard.audit.blame import Blame
from blackboard.audit.export import Format
from blackboard.audit.findings import Verification
from blackboard.audit.impact import Affected, leading
from blackboard.cli import display, text_files, trace_tree
from blackboard.cli.actions import act
from blackboard.cli.options import (
    by_option,
    command_line,
    confirm,
    current_board,
    db_option,
    dry_run_option,
    json_option,
    on_run,
    open_board,
    short,
    yes_option,
)
from blackboard.cli.output import clock, note, result, table, to_json
from blackboard.messages.phrases import RELATIONS, counted, some
from blackboard.service import actions, reports
from blackboard.service.schemas import BlameFacts
from blackboard.worker.erasure import Erasure

_MOST_ROWS = 200
_SUFFIXES: dict[str, Format] = {
    ".html": "html",
    ".htm": "html",
    ".json": "prov-json",
    ".zip": "bundle",
}
_LONGEST_KEY = 10_000
_run_argument = click.argument("run_id", metavar="[RUN]", required=False)
_MOST_NAMED = 100  # --json has all


@click.command()
@on_run
@click.argument("ref", required=False)
@click.option("--full", is_flag=True, help="Print each prompt and reply whole.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "mermaid", "dot"], case_sensitive=False),
    default="tree",
    help="A tree with every detail, or a graph to draw.",
)
@json_option
def trace(run: Run, ref: str | None, full: bool, form: str, as_json: bool) -> None:
    if form != "tree":
        return result(getattr(run.lineage(ref), form)())
    with run.steady():
        roots = run.trace(ref)
        trees = [reports.trace_report(root, with_prompts=True) for root in roots]
    if as_json:
        result(to_json(trees[0] if ref or not roots[0].version.key else trees))
    else:
        result("\n".join(line for tree in trees for line in trace_tree.draw(tree, "", "", full)))


@click.command()
@on_run
@click.argument("ref", required=False)
@click.option("--text", help="Only the sentence that holds this, pasted from anywhere.")
@json_option
def blame(run: Run, ref: str | None, text: str | None, as_json: bool) -> None:
    with run.steady():
        found = run.blame(ref, text=text)
        if as_json:
            return result(to_json(list(map(BlameFacts.of, found))))
        is_result = found and run.version(found[0].path[-1]) in run.heads(run.goal).values()
        if text and not is_result:
            note(f"Found in {found[0].path[-1]}, which is not the run's result.\n")
        lines: list[str] = []
        for before, each in zip([None, *found], found, strict=False):
            if before is None or [*_credit(before)] != [*_credit(each)]:
                lines += ["", *_credit(each)]
            lines.append(f"    {each.sentence}")
            lines += [f"      ↳ {c.source}, {c.place}: “{c.one_line}”" for c in _cited(each)]
    result("\n".join(lines[1:])) if lines else note("It has no text.")


def _cited(found: Blame) -> list[Citation]:
    return found.citations or (_cited(found.earlier) if found.earlier else [])


def _credit(found: Blame) -> Iterator[str]:
    origin = found.origin
    who = origin.author
    if origin.is_by_person:
        who += " (a person)"
    elif origin.authenticated:
        who += f" (given as a {origin.authenticated})"
    models = f" with {', '.join(found.models)}" if found.models else ""
    through = f", through {some(found.path[1:-1])}" if len(found.path) > 2 else ""
    yield f"{origin.ref}  by {who}{models}{through}  [{found.field}]"
    for verdict in found.feedback:
        yield f"  after {verdict.ref} was {display.verdict_line(display.of_verdict(verdict))}"
    if found.is_uncertain:
        yield "  or from an erased version before it"
    if found.earlier:
        first, *rest = _credit(found.earlier)
        yield from (
            f"  copied from run {found.earlier.origin.run[:8]}, where it is from {first}",
            *rest,
        )


@click.command()
@click.argument("run_id", metavar="[RUN", required=False)
@click.argument("ref", metavar="REF]", required=False)
@click.option(
    "--file", type=click.File("rb"), help="A document, text or JSON file, in place of a version."
)
@db_option
@json_option
def impact(run_id: str | None, ref: str | None, file: BinaryIO | None, as_json: bool) -> None:
    if file and not run_id:
        found = open_board(create=False).impact(text_files.text_or_document(file))
    elif run_id and ref and not file:
        found = open_board(create=False).get(run_id).impact(ref)
    else:
        raise UsageError("Give either RUN and REF, or --file.")
    if as_json:
        result(to_json(list(map(asdict, found))))
    elif not found:
        note("No run holds that text. Only a whole text is matched, not a part or an edited copy.")
    else:
        result(affected_table(found))
        results = counted(sum(each.is_result for each in found), "finished result")
        unread = {each.run for each in found if each.relation == "unread"}
        used = [e for e in found if e.relation != "unread" and not e.team.startswith("library:")]
        runs = counted(len({each.run for each in used}), "run")
        citing = sum(each.is_result and each.relation == "cites" for each in found)
        results += f", {citing:,} citing it" if citing else ""
        note(f"\n{counted(len(used), 'version')} in {runs}, with {results}.")
        if unread:
            note(f"In {counted(len(unread), 'run')} it was only at hand, and no job read it.")


def affected_table(found: list[Affected]) -> str:
    rows = [["RUN", "TEAM", "VERSION", "BY", "STATUS", "HOW", ""]]
    shown = leading(found, _MOST_ROWS)
    for each in shown:
        place = "finished result" if each.is_result else "" if each.is_head else "replaced"
        cells = each.team, each.ref, each.author, each.status, RELATIONS[each.relation], place
        rows.append([each.run[:8], *cells])
    left = len(found) - len(shown)
    return table(rows) + (f"\nAnd {left:,} more; --json lists all." if left else "")


@click.command()
@_run_argument
@click.option("--seal", "sealed", type=click.File("rb"), help="What `seal` printed.")
@click.option("--key", type=click.File("rb"), help="The public key that must have signed it.")
@click.option("--file", type=click.File("rb"), help="Whether this is the run's approved result.")
@click.option("--bundle", type=click.Path(path_type=Path), help="A bundle, in place of the board.")
@db_option
@json_option
def verify(
    run_id: str | None,
    sealed: BinaryIO | None,
    key: BinaryIO | None,
    file: BinaryIO | None,
    bundle: Path | None,
    as_json: bool,
) -> None:
    seals = Seal.read(text_files.read_text(sealed)) if sealed else []
    pem = key.read(_LONGEST_KEY) if key else None
    if bundle and (run_id or file):
        raise UsageError("A bundle is checked whole. For one run of it, or a --file, `import` it.")
    if file and not run_id:
        raise UsageError("Name the RUN whose result the file should be.")
    if bundle:
        found = verify_bundle(bundle, seals=seals, key=pem)
    elif run_id:
        run = open_board(create=False).get(run_id)
        found = run.verify(seals=seals, key=pem, text=_path_or_text(file) if file else None)
    else:
        found = open_board(create=False).verify(seals=seals, key=pem)
    result(
        to_json({"ok": bool(found), "unaltered": found.is_unaltered, **asdict(found)})
        if as_json
        else _told(found)
    )
    if found and not seals and not as_json:
        note("Only a seal kept elsewhere can show a cut-off end or a whole rewrite: see `seal`.")
    click.get_current_context().exit(0 if found else 1)


def _path_or_text(file: BinaryIO) -> Path | str:
    path = Path(str(getattr(file, "name", "")))
    return path if path.is_file() else text_files.read_text(file)  # from a pipe


def _told(found: Verification) -> str:
    if not found:
        lines = [
            f"{'FAILED' if e.kind == 'altered' else 'STALE INDEX'}: {e}" for e in found.problems
        ]
        lines += ["There may be more."] if found.is_full() or found.is_full("index") else []
        if found.is_unaltered:
            lines.append(
                "The ledgers and the content are unaltered. To rebuild the indexes:\n"
                f"  $ {command_line('db', 'reindex')}"
            )
        return "\n".join(lines)
    entries = f"{found.entries:,} {'entry' if found.entries == 1 else 'entries'}"
    pieces = counted(found.contents, "piece")
    lines = [f"Unaltered: {counted(found.runs, 'run')}, {entries} and {pieces} of content."]
    lines += [f"Libraries and folders that were checked too: {found.libraries:,}."] * bool(
        found.libraries
    )
    lines += [f"{counted(found.pruned, 'run')} had been pruned."] if found.pruned else []
    lines += [
        f"In run {each.run}, {each.by} erased {counted(each.pieces, 'piece')} on {clock(each.at)}."
        for each in found.erasures
    ]
    return "\n".join([*lines, *found.notes])


@click.command()
@_run_argument
@click.option("--key", type=click.File("rb"), help="An Ed25519 private key in PEM, to sign with.")
@db_option
@json_option
def seal(run_id: str | None, key: BinaryIO | None, as_json: bool) -> None:
    board, pem = open_board(create=False), key.read(_LONGEST_KEY) if key else None
    seals = [board.get(run_id).seal(pem)] if run_id else board.seal(pem)
    if as_json:
        result(to_json(asdict(seals[0]) if run_id else list(map(asdict, seals))))
    elif seals:
        result("\n".join(map(str, seals)))
    note(f"Keep {'it' if len(seals) == 1 else 'these'} out of reach of the board's writers.")


@click.command()
@_run_argument
@click.option("--all", "whole", is_flag=True, help="The whole board, as a bundle.")
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(Format), case_sensitive=False),
    help="[default: by the file's ending: .html, .zip or .json]",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The file to write.")
@db_option
def export(run_id: str | None, whole: bool, form: Format | None, out: Path) -> None:
    form = form or _SUFFIXES.get(out.suffix.lower(), "bundle" if whole else None)
    if whole == bool(run_id) or (whole and form != "bundle"):
        raise UsageError("Name a RUN, or give --all for a bundle of the whole board.")
    if form is None:
        raise UsageError(f"Give --format: {', '.join(get_args(Format))}.")
    board = open_board(create=False)
    board.get(run_id).export(out, form) if run_id else board.export(out)
    note(f"Wrote {out}." + (" It holds every prompt and value." if form == "bundle" else ""))


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("ref")
@click.option("--reason", required=True, help="Why, for the record.")
@click.option("--everywhere", is_flag=True, help="In every run that holds it, under any name.")
@dry_run_option
@by_option
@db_option
@json_option
def retract(
    run_id: str,
    ref: str,
    reason: str,
    everywhere: bool,
    dry_run: bool,
    by: str | None,
    as_json: bool,
) -> None:
    run = open_board(create=False).get(run_id)
    version = run.version(ref)
    affected = run.impact(version) if everywhere else []
    effects = act(
        run, actions.Retract(ref=ref, reason=reason, everywhere=everywhere, dry_run=dry_run), by
    )
    if as_json:
        return result(to_json(effects))
    rows = [["RUN", "RETRACTS", "MAKES STALE", "WAKES", "THEN"]]
    for one in effects:
        lists = (some(names) or "-" for names in (one.retracted, one.stale, one.woken))
        rows.append([one.run[:8], *lists, one.status])
    result(table(rows))
    note("\nNothing was changed." if dry_run else "\nRecorded. Workers redo what rested on it.")
    if everywhere and not dry_run:
        lift = command_line("lift", short(run), version.ref)
        note(f"No run will take it again, until:\n  $ {lift}")
    copies = [
        f"{e.run[:8]} {e.ref}" for e in affected if e.relation == "copy" and not _is_referred(e)
    ]
    if copies:
        note(f"These are copies of what came from it, and stand: {some(copies)}")
    elif not (everywhere or version.erased):
        note(f"To see what else used it:\n  $ {command_line('impact', short(run), version.ref)}")


def _is_referred(copy: Affected) -> bool:
    """A copy that was given as a version is retracted with its origin."""
    return bool(current_board().get(copy.run).version(copy.ref).origins)


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("ref", required=False)
@click.option("--reason", default="", help="Why, for the record.")
@dry_run_option
@yes_option
@by_option
@db_option
@json_option
def erase(
    run_id: str,
    ref: str | None,
    reason: str,
    dry_run: bool,
    yes: bool,
    by: str | None,
    as_json: bool,
) -> None:
    run = open_board(create=False).get(run_id)
    if not (dry_run or yes):
        confirm(_erased(run.erase(ref, dry_run=True), run, "This would erase"))
    erasure = run.erase(ref, by=by, reason=reason, dry_run=dry_run)
    if as_json:
        return result(to_json(asdict(erasure)))
    lines = [_erased(erasure, run, "It would erase" if dry_run else "Erased")]
    for title, names in [
        ("These versions still have words of it", erasure.quoting),
        ("These came from it, and may say the same in other words", erasure.derived),
        ("These runs still hold it", erasure.runs),
        (
            "These libraries still hold it. Name one as the RUN to erase it there",
            [f"library:{each}" for each in erasure.libraries],
        ),
    ]:
        lines += [f"{title}:\n  {some(names, _MOST_NAMED, ' ')}"] if names else []
    if any(ref.startswith("source/") for ref in erasure.versions):
        lines.append("A source's own file is not touched. Delete it, or it may be read again.")
    if "://" in current_board().name and not dry_run:
        lines.append("PostgreSQL keeps deleted bytes until VACUUM FULL, and in its log.")
    if erasure.fingerprinted:
        lift = command_line("lift", short(run), erasure.fingerprinted[0])
        lines.append(
            f"{some(erasure.fingerprinted)}: retracted, so the board keeps a fingerprint, by which "
            f"it refuses the same content. To delete that:\n  $ {lift}"
        )
    result("\n".join(lines))


def _place(run: Run) -> str:
    return short(run) if ":" in short(run) else f"run {short(run)}"


def _erased(erasure: Erasure, run: Run, verb: str) -> str:
    if not erasure.pieces:
        return f"That is already erased from {_place(run)}."
    others = counted(erasure.pieces, "piece")
    return f"{verb} {some(erasure.versions)} from {_place(run)}: {others} of content in all."


@click.command()
@db_option
@json_option
def retractions(as_json: bool) -> None:
    found = open_board(create=False).retractions()
    rows = [
        [
            e.run[:8],
            e.ref,
            "every run" if e.is_everywhere else "that run",
            e.by,
            clock(e.created_at),
        ]
        for e in found
    ]
    if as_json:
        result(to_json(found))
    elif rows:
        result(table([["RUN", "VERSION", "KEPT OUT OF", "BY", "SINCE"], *rows]))
    else:
        note("The board keeps nothing out.")


@click.command()
@click.argument("run_id", metavar="RUN")
@click.argument("ref")
@click.option("--reason", default="", help="Why, for the record.")
@by_option
@db_option
def lift(run_id: str, ref: str, reason: str, by: str | None) -> None:
    open_board(create=False).lift(run_id, ref, by=by, reason=reason)
    note("Runs may be given it again. The versions that were retracted stay so.")
