"""A board of many finished runs, beside an empty one."""

import asyncio
import multiprocessing
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor

from click.testing import CliRunner

from benchmarks.measure import peak_megabytes
from benchmarks.with_blackboard import Brief, Final, one_by_one
from blackboard import Board, Team, role
from blackboard.cli import main


@role
async def closer(brief: Brief) -> Final:
    return Final(text=f"About {brief.topic}.")


team = Team("filler", [closer], goal=Final)


async def _start(url, count):
    async with Board(url) as board:
        for first in range(0, count, 1000):
            briefs = (Brief(topic=str(n)) for n in range(first, min(count, first + 1000)))
            await asyncio.gather(*(board.astart(team, brief) for brief in briefs))


def _work_off(url):
    with Board(url) as board:
        board.work(team, concurrency=200)
        assert not board.runs(status="running", limit=1)
    return peak_megabytes()


def _milliseconds(url, *words):
    """Of the command, once Python and the imports are loaded."""

    def call():
        assert CliRunner().invoke(main, [*words, "--db", url]).exit_code == 0

    return statistics.median(timeit.repeat(call, number=1, repeat=15)) * 1000


def empty(url, count):
    steps = one_by_one(url, 300)
    return steps | {
        "status ms": _milliseconds(url, "status", "last"),
        "runs ms": _milliseconds(url, "runs"),
    }


def full(url, count):
    asyncio.run(_start(url, count))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        peak = process.submit(_work_off, url).result()
    return empty(url, count) | {"MB of the worker that finished them": peak}
