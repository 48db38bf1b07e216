"""The workloads on Blackboard, through its public API and with its defaults."""

import asyncio
import multiprocessing
import statistics
import threading
import time
from functools import partial

from benchmarks.workload import HAND_OFF_GAP, PAUSE, STEPS, Stopwatch, astep, fresh_text
from blackboard import All, Artifact, Board, Budget, Context, Each, Team, role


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


def _options(board: Board, grouped: bool) -> dict:
    """A group with limits, as a batch with a budget has."""
    if grouped:
        board.group("batch").set_budget(Budget(jobs=10**9, money=10**6))
    return {"group": "batch"} if grouped else {}


def _briefs(count: int) -> list[Brief]:
    return [Brief(topic=f"Topic {number}") for number in range(count)]


async def all_at_once(board: Board, team: Team, count: int, concurrency: int, **options) -> dict:
    with Stopwatch() as watch:
        await board.astart_many(team, _briefs(count), **options)
        await board.awork(team, concurrency=concurrency)
    _check(board, count)
    return watch.rate(count)


async def many_runs(url: str, count: int, grouped: bool = False) -> dict:
    team = article_team(lambda ctx: astep(PAUSE))
    async with Board(url) as board:
        return await all_at_once(board, team, count, count, **_options(board, grouped))


def _work(url: str, concurrency: int, barrier) -> None:
    team = article_team(lambda ctx: astep(PAUSE))
    with Board(url) as board:
        barrier.wait()
        board.work(team, concurrency=concurrency)
        barrier.wait()


def processes(url: str, count: int, workers: int, grouped: bool) -> dict:
    """The runs are started beforehand, and the workers share 1,000 places."""
    spawn = multiprocessing.get_context("spawn")
    barrier = spawn.Barrier(workers + 1)
    with Board(url) as board:
        board.start_many(article_team(None), _briefs(count), **_options(board, grouped))
        for _ in range(workers):
            spawn.Process(target=_work, args=(url, 1000 // workers, barrier)).start()
        barrier.wait()
        with Stopwatch() as watch:
            barrier.wait()
        _check(board, count)
    return watch.rate(count)


def one_by_one(url: str, count: int, grouped: bool = False) -> dict:
    team = article_team(lambda ctx: astep(0))
    with Board(url) as board:
        options = _options(board, grouped)
        with Stopwatch() as watch:
            for brief in _briefs(count):
                board.run(team, brief, **options)
        _check(board, count)
    return watch.rate(count)


def fan_out(url: str, count: int, grouped: bool = False) -> dict:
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
        options = _options(board, grouped)
        with Stopwatch() as watch:
            run = board.run(team, Brief(topic="Topic"), concurrency=count, **options)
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


def hand_off(url: str, count: int, grouped: bool = False) -> dict:
    """From just before `start` in this process to the role's first line in another."""
    ours, theirs = multiprocessing.Pipe()
    team, delays = _receiving(None), []
    with Board(url) as board:
        receiver = multiprocessing.get_context("spawn").Process(target=_receive, args=(url, theirs))
        receiver.start()
        options = _options(board, grouped)
        ours.recv()
        for _ in range(count):
            time.sleep(HAND_OFF_GAP)
            board.start(team, Brief(topic=repr(time.time())), **options)
            delays.append(ours.recv())
    ours.send("idle now")
    idle = ours.recv()
    receiver.join()
    return {"median ms": statistics.median(delays) * 1000, "idle % of a core": idle}


def children(url: str, count: int, way: str) -> dict:
    """One parent, and so many children of one step each."""

    @role
    async def writer(brief: Brief) -> Draft:
        return Draft(text=fresh_text())

    child = Team("child", [writer], goal=Draft)

    @role(runs=[child])
    async def parent(brief: Brief, ctx: Context) -> Final:
        calls = (ctx.run(child, Brief(topic=str(n)), key=str(n)) for n in range(count))
        drafts = await asyncio.gather(*calls) if way == "gathered" else [await e for e in calls]
        return Final(text=str(len(drafts)))

    @role(runs=[child])
    async def by_key(brief: Each[Brief], ctx: Context) -> Draft:
        return await ctx.run(child, brief)

    team, given = Team("parent", [parent], goal=Final), Brief(topic="all")
    if way == "by key":
        team = Team("parent", [by_key], goal=Draft)
        given = {str(n): Brief(topic=str(n)) for n in range(count)}
    with Board(url) as board:
        with Stopwatch() as watch:
            board.run(team, given, concurrency=200)
        assert board.count() == {"done": count + 1}
    return {"seconds": watch.seconds}


def ways(workload: str, database: str) -> dict:
    if workload == "import":
        names = "from blackboard import Artifact, Board, Team, role"
        return {
            "names": ["-c", names],
            "bare": ["-c", "import blackboard"],
            "help": ["-m", "blackboard", "--help"],
        }
    task = globals()[workload]
    if workload == "processes":
        return {
            f"{workers}{', grouped' * grouped}": partial(task, workers=workers, grouped=grouped)
            for grouped in (False, True)
            for workers in (2, 1)
        }
    if workload == "children":
        return {way: partial(task, way=way) for way in ("gathered", "by key", "one by one")}
    if workload == "long_run":
        return {"": task}
    return {"": task, "grouped": partial(task, grouped=True)}
