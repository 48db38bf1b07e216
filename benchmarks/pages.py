"""The dashboard's pages, served by `blackboard ui`, on a large board and for large runs."""

import asyncio
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import httpx2

from benchmarks.with_blackboard import Brief, Draft, Final, Outline
from benchmarks.workload import Stopwatch, fresh_text
from blackboard import All, Board, Context, Each, Team, person, role
from tests.servers import command

_RUNS_A_VERSION = 10  # so 100,000 runs stand beside runs of 10,000 versions
_A_BATCH = 50


@role
async def closer(brief: Brief) -> Final:
    return Final(text=f"About {brief.topic}.")


plain = Team("plain", [closer], goal=Final)
gated = Team("gated", [closer, person("legal", judges=Final)], goal=Final)


async def _fill(url, count):
    """In batches, of which every tenth waits for a person."""
    async with Board(url) as board:
        for first in range(0, count, 1000):
            starts = (
                board.astart(
                    plain if n // _A_BATCH % 10 else gated,
                    Brief(topic=f"Topic {n}: {fresh_text()[:40]}"),
                    group=f"week {n // _A_BATCH}",
                )
                for n in range(first, min(count, first + 1000))
            )
            await asyncio.gather(*starts)
            await board.awork(plain, gated, concurrency=200)


def _large_runs(url, versions):
    """One that is wide and one that is long, each with a judge, and held at a gate."""

    @role
    async def planner(brief: Brief) -> dict[str, Outline]:
        return {str(n): Outline(text=f"Part {n}.") for n in range(versions // 2)}

    @role(name="writer")
    async def by_key(outline: Each[Outline]) -> Draft:
        return Draft(text=fresh_text())

    @role(judges=Draft)
    async def checker(draft: Each[Draft], ctx: Context) -> None:
        ctx.approve("Sound.")

    @role
    async def joiner(drafts: All[Draft]) -> Final:
        return Final(text=drafts["0"].text)

    @role
    async def writer(brief: Brief) -> Final:
        return Final(text=fresh_text())

    @role(judges=Final, max_revisions=versions)
    async def reviewer(final: Final, ctx: Context) -> None:
        ctx.reject(f"Again ({ctx.round}).") if ctx.round < versions else ctx.approve()

    gate = person("legal", judges=Final)
    teams = {"wide": [planner, by_key, checker, joiner], "long": [writer, reviewer]}
    with Board(url) as board:
        for name, roles in teams.items():
            run = board.run(Team(name, [*roles, gate], goal=Final), Brief(topic=name))
            yield name, run.id, run[Final].ref, run.entries


def _in_python(url, run_id, entries):
    with Board(url) as board:
        with Stopwatch() as opening:
            run = board.get(run_id)
            assert run["final"].data
        with Stopwatch() as replaying:
            assert run.at(entries // 2).status
    return opening.seconds * 1000, replaying.seconds * 1000


@contextmanager
def _timer(url):
    with (
        command("ui", "--port", 0, "--db", url) as (_, link),
        httpx2.Client(follow_redirects=True) as client,
    ):
        # Signing in leads to a path of its own, under which a browser asks for every page.
        landed = client.get(link.replace("/?", "/audit?")).raise_for_status()
        client.base_url = landed.url.join(".")

        def milliseconds(path, times=5):
            def once():
                started = time.perf_counter()
                answer = client.get(path)
                if answer.history:  # a redirect leaves that path, and the page's script goes back
                    answer = client.get(answer.url.raw_path.decode())
                answer.raise_for_status()
                return (time.perf_counter() - started) * 1000

            return statistics.median(once() for _ in range(times))

        yield milliseconds


def pages(url, count):
    asyncio.run(_fill(url, count))
    large, figures = list(_large_runs(url, count // _RUNS_A_VERSION)), {}
    with Board(url) as board:
        board.find(limit=1)  # the first search indexes, and the workload `finding` times that
    for name, run_id, _, entries in large:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            opening, replaying = process.submit(_in_python, url, run_id, entries).result()
        figures[f"ms to open the {name} run in Python"] = opening
        figures[f"ms to replay half of the {name} run in Python"] = replaying
    with _timer(url) as milliseconds:
        for name, run_id, *_ in large:
            figures[f"ms for the {name} run, unread"] = milliseconds(f"/runs/{run_id}", 1)
    with _timer(url) as milliseconds:
        figures["ms for the first page"] = milliseconds("/", 1)
        time.sleep(2)  # a person reads the list
        for path in (
            *("/", "/?status=failed", "/?search=topic", "/?search=nowhere", "/?group=week+7"),
            *("/inbox", "/inbox?to=legal", "/health"),
        ):
            figures[f"ms for {path}"] = milliseconds(path)
        for name, run_id, ref, entries in large:
            run = f"/runs/{run_id}"
            figures[f"ms for the {name} run, from the list"] = milliseconds(run, 1)
            for page, path in {
                "run": run,
                "version": f"{run}/version?ref={ref}",
                "changes": f"{run}/version?ref={ref}&view=changes",
                "keys": f"{run}/artifacts/{'draft' if name == 'wide' else 'final'}",
                "jobs": f"{run}/roles/writer",
                "item": f"{run}/item?kind=approval&subject={ref}&gate=legal",
                "audit": f"{run}/audit",
                "sentence": f"{run}/sentence?ref={ref}&number=0",
                "impact": f"{run}/impact?ref={ref}",
            }.items():
                figures[f"ms for its {page} ({name})"] = milliseconds(path)
            figures[f"ms to replay half ({name})"] = milliseconds(f"{run}?at={entries // 2}", 1)
        figures["ms for the track record at first"] = milliseconds("/health/record", 1)
        figures["ms for it again"] = milliseconds("/health/record")
    return figures
