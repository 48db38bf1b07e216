"""Reads many files, on all cores once that is worth the start of more processes."""

import multiprocessing
import os
import signal
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path

from blackboard.documents import download, loader
from blackboard.documents.errors import UnusableError
from blackboard.errors import UsageError

_LEAST_SECONDS = 1.5  # of work that is left
_MOST_PROCESSES = 8

Result = loader.Document | UnusableError


def read_all(files: Sequence[Path | str], encoding: str | None) -> Iterator[Result]:
    """Yield the document of each file or URL in order, or the reason why it has none."""
    # A text file is stored as it is, so there is nothing to gain for it.
    paths = ((number, file) for number, file in enumerate(files) if isinstance(file, Path))
    slow = {number for number, path in paths if path.suffix.lower() in loader.CONVERTED}
    may_spread = (os.cpu_count() or 1) > 1 and not multiprocessing.current_process().daemon
    seconds: list[float] = []
    for number, file in enumerate(files):
        left = len(slow) - len(seconds)
        # The first also pays for loading a library.
        if may_spread and left > 2 and sum(seconds[1:]) * left > _LEAST_SECONDS * len(seconds):
            yield from _spread(files[number:], {n - number for n in slow if n >= number}, encoding)
            return
        start = time.perf_counter()
        result = _read(file, encoding)
        if number in slow:
            seconds.append(time.perf_counter() - start)
        yield result


def _spread(files: Sequence[Path | str], slow: set[int], encoding: str | None) -> Iterator[Result]:
    import loky  # unlike the standard pool, it does not run the program's main module again

    count = min(loky.cpu_count(), _MOST_PROCESSES)
    pool = loky.ProcessPoolExecutor(count, initializer=_leave_interrupts_to_parent)
    try:
        futures = {number: pool.submit(_read, files[number], encoding) for number in sorted(slow)}
        for number, file in enumerate(files):
            yield futures.pop(number).result() if number in slow else _read(file, encoding)
    except BrokenExecutor:
        raise UsageError(f"A reader crashed on {file}, or on a file just after it.") from None
    finally:
        pool.shutdown(kill_workers=True)


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _read(file: Path | str, encoding: str | None) -> Result:
    try:
        if isinstance(file, Path):
            return loader.read(file, encoding=encoding)
        got = download.download(file)
        document = loader.from_bytes(got.data, got.suffix, encoding or got.charset)
        return document._replace(address=got.address)
    except UnusableError as error:
        return error
