"""A board of many versions, in runs of a hundred. Each source is shared by 50 runs."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measure import peak_megabytes
from benchmarks.waiting import command_seconds, seconds
from benchmarks.with_blackboard import Brief, Final
from blackboard import All, Artifact, Board, Team, role

_PER_RUN, _SHARING = 100, 50


class Source(Artifact):
    text: str


class Section(Artifact):
    text: str


@role
async def writer(brief: Brief, source: Source) -> dict[str, Section]:
    return {str(n): Section(text=f"Part {n} of {brief.topic}.") for n in range(_PER_RUN - 3)}


@role
async def joiner(sections: All[Section]) -> Final:
    return Final(text=" ".join(section.text for section in sections.values()))


team = Team("audited", [writer, joiner], goal=Final)


async def _fill(url, runs):
    async with Board(url) as board:
        for first in range(0, runs, _SHARING):
            source = Source(text=f"The source of the runs from {first}.")
            briefs = (Brief(topic=str(n)) for n in range(first, first + _SHARING))
            await asyncio.gather(*(board.astart(team, brief, source) for brief in briefs))
            await board.awork(team, concurrency=_SHARING)


def _verify(url):
    with Board(url) as board:
        started = time.perf_counter()
        assert board.verify()
        return {"s to verify": time.perf_counter() - started, "MB to verify": peak_megabytes()}


def audit(url, count):
    asyncio.run(_fill(url, count // _PER_RUN))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        verified = process.submit(_verify, url).result()
    with Board(url) as board:
        assert sum(each.is_result for each in board.get("last").impact("source")) == _SHARING
        return {
            "s for run.impact()": seconds(lambda: board.get("last").impact("source")),
            "s for impact": command_seconds(url, "impact", "last", "source"),
            "s for run.trace()": seconds(lambda: board.get("last").trace()),
            "s for trace": command_seconds(url, "trace", "last"),
            "s for blame": command_seconds(url, "blame", "last"),
            "s to verify one run": command_seconds(url, "verify", "last"),
            **verified,
        }
