"""Live progress on standard error, while this process works a run or a batch."""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from blackboard import BlackboardError, Board, Run, StorageError
from blackboard.cli.output import note, safe
from blackboard.messages.events import Narrator
from blackboard.messages.phrases import phase_text

_REFRESH_SECONDS = 0.2
_GROUP_REFRESH_SECONDS = 0.5
_QUIET_SECONDS = 10
_TOLD = {"done", "failed", "superseded", "skipped", "parked", "rewired", "child_changed"}


@contextmanager
def shown(run: Run, is_new: bool) -> Iterator[None]:
    """A line for each job that ends, and on a terminal, the state of every role below them."""
    narrator = Narrator()
    width = max(map(len, run.roles()))
    seen, is_live = 0, sys.stderr.isatty()

    def report(say: Callable[[str], None]) -> None:
        nonlocal seen
        lines: dict[tuple[object, str], str] = {}
        for event in run.log(after=seen):
            seen = event["entry"]
            who, what = narrator.tell(event)
            if event["event"] in _TOLD:
                lines.pop((event.get("job"), "started"), None)  # too quick to need two lines
            if event["event"] in _TOLD or (event["event"] == "started" and not is_live):
                lines[event.get("job", event.get("run", who)), event["event"]] = (
                    f"{who:{width}}  {what}"
                )
        if lines:
            say("\n".join(lines.values()))

    if not is_new:
        report(lambda _: None)
    with (
        _live(run) if is_live else nullcontext(note) as say,
        _repeating(lambda: report(say), _REFRESH_SECONDS),
    ):
        yield


@contextmanager
def _live(run: Run) -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    spinner = Spinner("dots", style="cyan")

    def roles() -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_row()
        with suppress(StorageError):
            for role, phases in run.roles().items():
                mark = spinner if phases["running"] else Text("✗" if phases["failed"] else "·")
                style = "bold" if phases["running"] else "dim"
                grid.add_row(mark, Text(role, style), Text(phase_text(phases), style))
        return grid

    console = Console(stderr=True)
    options = {"transient": True, "redirect_stdout": sys.stdout.isatty()}
    with Live(console=console, get_renderable=roles, refresh_per_second=8, **options):  # type: ignore[arg-type]
        yield lambda text: console.print(Text(safe(text)), soft_wrap=True)


@contextmanager
def of_group(
    board: Board, group: str, runs: list[Run], ended: Callable[[Run], str]
) -> Iterator[None]:
    """The line that `ended` gives for each run as it stops, and on a terminal, a bar below."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
    from rich.text import Text

    def running() -> set[str]:
        return {run.id for run in board.runs(group=group, status="running")}

    console, going = Console(stderr=True), running()
    left = [run for run in runs if run.id in going]
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    options = {"transient": True, "redirect_stdout": False, "disable": not sys.stderr.isatty()}
    bar = Progress(*columns, console=console, refresh_per_second=4, **options)  # type: ignore[arg-type]
    task = bar.add_task("", total=len(runs), completed=len(runs) - len(left))

    def report() -> None:
        going = running()
        for run in [each for each in left if each.id not in going]:
            left.remove(run)
            bar.advance(task)
            console.print(Text(safe(ended(run))), soft_wrap=True)

    with nullcontext() if bar.disable else bar, _repeating(report, _GROUP_REFRESH_SECONDS):
        yield


@contextmanager
def _repeating(report: Callable[[], None], seconds: float) -> Iterator[None]:
    """Reports from a thread of its own, and once more at the end."""
    stop = threading.Event()

    def follow() -> None:
        is_last = False
        while not is_last:
            is_last = stop.wait(seconds)
            with suppress(BlackboardError):  # the command meets it too, and says so
                report()

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def of_stages() -> Iterator[Callable[[str, int, int], None]]:
    """Give a function that shows how far a stage is: on a terminal as a bar, else now and then."""
    if not sys.stderr.isatty():
        told_at = time.monotonic()

        def tell(stage: str, done: int, total: int) -> None:
            nonlocal told_at
            if time.monotonic() - told_at > _QUIET_SECONDS:
                told_at = time.monotonic()
                note(f"{stage}: {done:,} of {total:,}")

        yield tell
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        task = functools.cache(bars.add_task)
        yield lambda stage, done, total: bars.update(task(stage), completed=done, total=total)
