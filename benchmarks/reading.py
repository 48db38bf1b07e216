"""How long sources take to read: `python -m benchmarks.reading [FOLDER...]`.

It times each folder as `--sources` reads it, and then generated documents of 200 and 2,000 pages.
"""

import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from blackboard.roles.sources import intake
from tests import documents, newsroom


def seconds(path: Path) -> float:
    """The median of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        intake(path)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    sys.modules["rapidocr"] = None  # as without the `ocr` extra
    for folder in map(Path, sys.argv[1:]):
        print(f"{folder.name}: {len(list(folder.iterdir()))} files, {seconds(folder):.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in (".pdf", ".docx", ".html"):
            for count in (200, 2000):
                pages = [
                    [f"# Part {n}", *(newsroom.prose(80, 5 * n + k) for k in range(5))]
                    for n in range(count)
                ]
                path = documents.write(Path(scratch, f"{count}{suffix}"), pages)
                print(f"{suffix}, {count:,} pages: {seconds(path):.2f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
