"""Reads many files, on all cores once that is worth the start of more processes."""

import functools
import io
import itertools
import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from blackboard.documents import download, loader
from blackboard.documents.errors import UnusableError
from blackboard.errors import UsageError

_LEAST_SECONDS = 1.5  # of work that is left
_MOST_PROCESSES = 8
_AHEAD = 16  # tasks for each process, so that a slow one leaves none idle

T = TypeVar("T")
R = TypeVar("R")

Result = loader.Document | UnusableError


def read_all(files: Sequence[Path | str], encoding: str | None) -> Iterator[Result]:
    """Yield the document of each file or URL in order, or the reason why it has none."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise UsageError(f"{encoding} is not an encoding of text.") from None
    slow = {number for number, file in enumerate(files) if isinstance(file, Path)}
    seconds: list[float] = []
    for number, file in enumerate(files):
        left = len(slow) - len(seconds)
        # The first also pays for loading a library.
        if left > 2 and sum(seconds[1:]) * left > _LEAST_SECONDS * len(seconds):
            yield from _spread(files[number:], {n - number for n in slow if n >= number}, encoding)
            return
        start = time.perf_counter()
        result = _read(file, encoding)
        if number in slow:
            seconds.append(time.perf_counter() - start)
        yield result


def _spread(files: Sequence[Path | str], slow: set[int], encoding: str | None) -> Iterator[Result]:
    read = functools.partial(_read, encoding=encoding)
    with closing(on_all_cores(read, (files[number] for number in sorted(slow)))) as results:
        for number, file in enumerate(files):
            try:
                yield next(results) if number in slow else read(file)
            except BrokenExecutor:
                raise UsageError(
                    f"A reader crashed on {file}, or on a file just after it."
                ) from None


def on_all_cores(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """As `map`, in other processes. Only a few items are taken ahead of their results."""
    if (os.cpu_count() or 1) == 1 or multiprocessing.current_process().daemon:
        yield from map(function, items)
        return
    import loky  # unlike the standard pool, it does not run the program's main module again

    count = min(loky.cpu_count(), _MOST_PROCESSES)
    pool = loky.ProcessPoolExecutor(count, initializer=_leave_interrupts_to_parent)
    try:
        futures = (pool.submit(function, item) for item in items)
        started = deque(itertools.islice(futures, _AHEAD * count))
        while started:
            started.extend(itertools.islice(futures, 1))
            yield started.popleft().result()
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
