"""The command that records how a result fared."""

from dataclasses import asdict

import click

from blackboard import Run, UsageError
from blackboard.cli import output
from blackboard.cli.shared import by_option, json_option, on_run, short
from blackboard.parsing import value_of


@click.command()
@on_run
@click.argument("figures", metavar="[FIGURE=NUMBER]...", nargs=-1)
@click.option("--text", default="", help="An editor's note.")
@by_option
@json_option
def note(run: Run, figures: tuple[str, ...], text: str, by: str | None, as_json: bool) -> None:
    if figures or text:
        run.note(text, figures=dict(map(_figure, figures)), by=by)
        output.note(f"Noted. A later brief learns from it with --lessons {short(run)}.")
    if as_json:
        return output.result(output.to_json(list(map(asdict, run.notes()))))
    for each in run.notes():
        said = [*(f"{name}={figure:,}" for name, figure in each.figures.items()), each.text]
        output.result(f"{output.clock(each.created_at)}  {each.by}  {'  '.join(said)}".rstrip())
    if not run.notes():
        output.note("It has no notes.")


def _figure(word: str) -> tuple[str, float]:
    name, equals, number = word.partition("=")
    if not equals:
        raise UsageError(f"{word!r} is no figure. Write views=1200, or give a note with --text.")
    try:
        is_share = number.endswith("%")
        kind = "number" if is_share or "." in number else "integer"
        return name + " (%)" * is_share, value_of(number.removesuffix("%"), {"type": kind}, {})
    except ValueError as error:
        raise UsageError(f"{name}: {error}.") from None
