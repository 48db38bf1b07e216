"""Live progress on standard error, while this process works a run."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from blackboard import Run, StorageError
from blackboard.cli.narrator import Narrator
from blackboard.cli.output import note, safe
from blackboard.cli.story import phase_text

_REFRESH_SECONDS = 0.2
_TOLD = {"done", "failed", "superseded", "skipped", "parked", "rewired"}


@contextmanager
def shown(run: Run, is_new: bool) -> Iterator[None]:
    """A line for each job that ends, and on a terminal, the state of every role below them."""
    narrator = Narrator()
    width = max(map(len, run.roles()))
    seen, is_live = 0, sys.stderr.isatty()
    stop = threading.Event()

    def report(say: Callable[[str], None]) -> None:
        nonlocal seen
        lines: dict[tuple[object, str], str] = {}
        for event in run.log(after=seen):
            seen = event["entry"]
            who, what = narrator.tell(event)
            if event["event"] in _TOLD:
                lines.pop((event.get("job"), "started"), None)  # too quick to need two lines
            if event["event"] in _TOLD or (event["event"] == "started" and not is_live):
                lines[event.get("job", who), event["event"]] = f"{who:{width}}  {what}"
        if lines:
            say("\n".join(lines.values()))

    def follow() -> None:
        while not stop.wait(_REFRESH_SECONDS):
            with suppress(StorageError):  # the worker reports it
                report(say)

    if not is_new:
        report(lambda _: None)
    with ExitStack() as stack:
        say = stack.enter_context(_live(run)) if is_live else note
        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            with suppress(StorageError):
                report(say)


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
