"""The workload on Blackboard, through its public API and with its defaults."""

import asyncio
import time

from benchmarks.workload import PAUSE, STEPS, fresh_text
from blackboard import Artifact, Board, Context, Team, role


class Brief(Artifact):
    topic: str


class Outline(Artifact):
    text: str


class Draft(Artifact):
    text: str


class ReviewReport(Artifact):
    text: str


class Final(Artifact):
    text: str


@role
async def planner(brief: Brief) -> Outline:
    await asyncio.sleep(PAUSE)
    return Outline(text=fresh_text())


@role
async def writer(outline: Outline) -> Draft:
    await asyncio.sleep(PAUSE)
    return Draft(text=fresh_text())


@role(judges=Draft)
async def reviewer(draft: Draft, ctx: Context) -> ReviewReport:
    await asyncio.sleep(PAUSE)
    if ctx.round == 1:
        ctx.reject("Again.")
    else:
        ctx.approve()
    return ReviewReport(text=fresh_text())


@role
async def publisher(draft: Draft) -> Final:
    await asyncio.sleep(PAUSE)
    return Final(text=fresh_text())


team = Team("article", [planner, writer, reviewer, publisher], goal=Final)


async def many_runs(url: str, count: int) -> float:
    async with Board(url) as board:
        started = time.perf_counter()
        briefs = [Brief(topic=f"Topic {number}") for number in range(count)]
        await asyncio.gather(*(board.astart(team, brief) for brief in briefs))
        await board.awork(team, concurrency=count)
        seconds = time.perf_counter() - started
        done = board.runs(status="done")
        assert len(done) == count and len(done[0].jobs()) == STEPS
    return seconds


WAYS = {"sqlite": {"default": many_runs}, "postgresql": {"default": many_runs}}
