"""Many runs at once, beside Burr: python -m benchmarks.many_runs

Every measurement has a new process and a new database, and the contenders take turns.
"""

import asyncio
import importlib
import multiprocessing
import os
import re
import statistics
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from benchmarks.workload import STEPS
from tests import postgres

CONTENDERS = ("blackboard", "burr")


def _ways(contender: str, database: str) -> dict:
    return importlib.import_module(f"benchmarks.with_{contender}").WAYS[database]


def _measure(contender: str, way: str, database: str, url: str, runs: int) -> tuple[float, float]:
    """Steps a second, and peak memory in MB."""
    seconds = asyncio.run(_ways(contender, database)[way](url, runs))
    # Not getrusage: its peak starts from the parent's.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return runs * STEPS / seconds, int(peak[1]) * 1024 / 1e6


def _compare(database: str, new_url, runs: int, repeats: int) -> None:
    results = defaultdict(list)
    spawn = multiprocessing.get_context("spawn")
    for _ in range(repeats):
        for contender in CONTENDERS:
            for way in _ways(contender, database):
                with ProcessPoolExecutor(1, spawn) as process:
                    measured = process.submit(_measure, contender, way, database, new_url(), runs)
                    results[contender, way].append(measured.result())
    best = defaultdict(float)
    for (contender, way), measures in results.items():
        speeds, peaks = zip(*measures, strict=True)
        median = statistics.median(speeds)
        best[contender] = max(best[contender], median)
        click.echo(
            f"{database:11}{contender:11}{way:10}{median:7,.0f} steps/s "
            f"({min(speeds):,.0f} to {max(speeds):,.0f}), peak {max(peaks):.0f} MB"
        )
    click.echo(f"{database:11}ratio to Burr's fastest: {best['blackboard'] / best['burr']:.2f}\n")


@click.command()
@click.option("--runs", default=1000, show_default=True)
@click.option("--repeats", default=5, show_default=True)
def main(runs: int, repeats: int) -> None:
    os.environ.update(BURR_TELEMETRY_ENABLED="false", DO_NOT_TRACK="1")
    with tempfile.TemporaryDirectory() as folder:
        _compare("sqlite", lambda: f"{folder}/{os.urandom(4).hex()}.db", runs, repeats)
    programs = postgres.find_programs()
    if programs is None:
        raise click.ClickException("PostgreSQL's server programs are not installed.")
    with postgres.Server(programs) as server:
        _compare("postgresql", server.new_database, runs, repeats)


if __name__ == "__main__":
    main()
