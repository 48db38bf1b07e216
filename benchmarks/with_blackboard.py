"""The workloads on Blackboard, through its public API and with its defaults."""

import asyncio
import multiprocessing
import statistics
import threading
import time

from benchmarks.workload import HAND_OFF_GAP, PAUSE, STEPS, Stopwatch, astep, fresh_text
from blackboard import All, Artifact, Board, Context, Each, Team, role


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


def article_team(write) -> Team:
    """`await write(ctx)` gives each role's text."""

    @role
    async def planner(brief: Brief, ctx: Context) -> Outline:
        return Outline(text=await write(ctx))

    @role
    async def writer(outline: Outline, ctx: Context) -> Draft:
        return Draft(text=await write(ctx))

    @role(judges=Draft)
    async def reviewer(draft: Draft, ctx: Context) -> ReviewReport:
        ctx.reject("Again.") if ctx.round == 1 else ctx.approve()
        return ReviewReport(text=await write(ctx))

    @role
    async def publisher(draft: Draft, ctx: Context) -> Final:
        return Final(text=await write(ctx))

    return Team("article", [planner, writer, reviewer, publisher], goal=Final)


def _check(board: Board, count: int) -> None:
    done = board.runs(team="article", status="done")
    assert len(done) == count
    assert len(done[0].jobs()) == STEPS


async def all_at_once(board: Board, team: Team, count: int, concurrency: int) -> dict:
    with Stopwatch() as watch:
        briefs = [Brief(topic=f"Topic {number}") for number in range(count)]
        await asyncio.gather(*(board.astart(team, brief) for brief in briefs))
        await board.awork(team, concurrency=concurrency)
    _check(board, count)
    return watch.rate(count)


async def many_runs(url: str, count: int) -> dict:
    async with Board(url) as board:
        return await all_at_once(board, article_team(lambda ctx: astep(PAUSE)), count, count)


def one_by_one(url: str, count: int) -> dict:
    team = article_team(lambda ctx: astep(0))
    with Board(url) as board:
        with Stopwatch() as watch:
            for number in range(count):
                board.run(team, Brief(topic=f"Topic {number}"))
        _check(board, count)
    return watch.rate(count)


def fan_out(url: str, count: int) -> dict:
    @role
    async def planner(brief: Brief) -> dict[str, Outline]:
        return {str(number): Outline(text=str(number)) for number in range(count)}

    @role
    async def writer(outline: Each[Outline]) -> Draft:
        return Draft(text=fresh_text())

    @role
    async def joiner(drafts: All[Draft]) -> Final:
        assert len(drafts) == count
        return Final(text=fresh_text())

    team = Team("fan_out", [planner, writer, joiner], goal=Final)
    with Board(url) as board:
        with Stopwatch() as watch:
            run = board.run(team, Brief(topic="Topic"), concurrency=count)
        assert run.status == "done"
    return {"seconds": watch.seconds}


def long_run(url: str, count: int) -> dict:
    times = []

    @role
    async def writer(brief: Brief) -> Draft:
        times.append(time.perf_counter())
        return Draft(text=fresh_text())

    @role(judges=Draft, max_revisions=count)
    async def reviewer(draft: Draft, ctx: Context) -> None:
        ctx.reject(f"Again ({ctx.round}).") if ctx.round < count else ctx.approve()

    with Board(url) as board:
        run = board.run(Team("long", [writer, reviewer], goal=Draft), Brief(topic="Topic"))
        assert len(run.history(Draft)) == count
    tenth = count // 10
    return {"last tenth / first": (times[-1] - times[-1 - tenth]) / (times[tenth] - times[0])}


def _receiving(arrived) -> Team:
    @role
    async def receiver(brief: Brief) -> Final:
        arrived(time.time() - float(brief.topic))
        return Final(text=fresh_text())

    return Team("hand_off", [receiver], goal=Final)


def _receive(url: str, pipe) -> None:
    def watch() -> None:
        pipe.send("ready")
        pipe.recv()
        used = time.process_time()
        time.sleep(5)
        pipe.send((time.process_time() - used) / 5 * 100)
        board.drain()

    with Board(url) as board:
        threading.Timer(1, watch).start()
        board.work(_receiving(pipe.send), until_idle=False)


def hand_off(url: str, count: int) -> dict:
    """From just before `start` in this process to the role's first line in another."""
    ours, theirs = multiprocessing.Pipe()
    team, delays = _receiving(None), []
    with Board(url) as board:
        receiver = multiprocessing.get_context("spawn").Process(target=_receive, args=(url, theirs))
        receiver.start()
        ours.recv()
        for _ in range(count):
            time.sleep(HAND_OFF_GAP)
            board.start(team, Brief(topic=repr(time.time())))
            delays.append(ours.recv())
    ours.send("idle now")
    idle = ours.recv()
    receiver.join()
    return {"median ms": statistics.median(delays) * 1000, "idle % of a core": idle}


def ways(workload: str, database: str) -> dict:
    if workload == "import":
        names = "from blackboard import Artifact, Board, Team, role"
        return {
            "names": ["-c", names],
            "bare": ["-c", "import blackboard"],
            "help": ["-m", "blackboard", "--help"],
        }
    return {"": globals()[workload]}
