"""The workloads on Burr, with each of its persisters.

Its state holds only the newest text, so that each snapshot is as small as it can be. Its fan-out is
a loop, which is faster than its sub-applications when no step sleeps.
"""

import asyncio
import functools
import sqlite3
from contextlib import asynccontextmanager

import aiosqlite
import asyncpg
import psycopg2
from burr.core import ApplicationBuilder, GraphBuilder, State, action, default, when
from burr.core.persistence import SQLitePersister
from burr.integrations.persisters.b_aiosqlite import AsyncSQLitePersister
from burr.integrations.persisters.b_asyncpg import AsyncPostgreSQLPersister
from burr.integrations.persisters.b_psycopg2 import PostgreSQLPersister

from benchmarks.workload import PAUSE, STEPS, Stopwatch, astep, step

_DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"


@asynccontextmanager
async def with_sqlite3(path):
    connection = sqlite3.connect(path)
    connection.executescript(_DURABLE)
    with SQLitePersister(path, connection=connection) as persister:
        persister.initialize()
        yield persister


@asynccontextmanager
async def with_aiosqlite(path):
    async with aiosqlite.connect(path) as connection:
        await connection.executescript(_DURABLE)
        persister = AsyncSQLitePersister(connection)
        await persister.initialize()
        yield persister


@asynccontextmanager
async def with_psycopg2(url):
    persister = PostgreSQLPersister(psycopg2.connect(url))
    persister.initialize()
    yield persister


@asynccontextmanager
async def with_asyncpg(url):
    async with asyncpg.create_pool(url, min_size=10, max_size=10) as pool:
        persister = AsyncPostgreSQLPersister(connection=None, pool=pool)
        await persister.initialize()
        yield persister


def _writer(pause, is_async):
    def write(state: State) -> State:
        return state.update(text=step(pause), steps=state["steps"] + 1)

    async def awrite(state: State) -> State:
        return state.update(text=await astep(pause), steps=state["steps"] + 1)

    fields = ["text", "steps"]
    return action(reads=fields, writes=fields)(awrite if is_async else write)


def _article(write):
    return (
        GraphBuilder()
        .with_actions(planner=write, writer=write, reviewer=write, publisher=write)
        .with_transitions(
            ("planner", "writer"),
            ("writer", "reviewer"),
            ("reviewer", "writer", when(steps=3)),
            ("reviewer", "publisher", default),
        )
        .build()
    )


def _loop(write, count):
    return (
        GraphBuilder()
        .with_actions(planner=write, writer=write, publisher=write)
        .with_transitions(
            ("planner", "writer"),
            ("writer", "publisher", when(steps=count + 1)),
            ("writer", "writer", default),
        )
        .build()
    )


async def _run(persister, graph, number, is_async, steps=STEPS):
    builder = (
        ApplicationBuilder()
        .with_graph(graph)
        .with_state(text=f"Topic {number}", steps=0)
        .with_entrypoint("planner")
        .with_identifiers(app_id=str(number), partition_key="runs")
        .with_state_persister(persister)
    )
    application = await builder.abuild() if persister.is_async() else builder.build()
    if is_async:
        await application.arun(halt_after=["publisher"])
    else:
        application.run(halt_after=["publisher"])
    assert application.state["steps"] == steps


async def many_runs(persister, count):
    graph = _article(_writer(PAUSE, is_async=True))
    with Stopwatch() as watch:
        await asyncio.gather(*(_run(persister, graph, number, True) for number in range(count)))
    return watch.rate(count)


async def one_by_one(persister, count):
    graph = _article(_writer(0, persister.is_async()))
    with Stopwatch() as watch:
        for number in range(count):
            await _run(persister, graph, number, persister.is_async())
    return watch.rate(count)


async def fan_out(persister, count):
    graph = _loop(_writer(0, persister.is_async()), count)
    with Stopwatch() as watch:
        await _run(persister, graph, 0, persister.is_async(), count + 2)
    return {"seconds": watch.seconds}


async def long_run(persister, count):
    await fan_out(persister, count - 2)
    return {}


async def _measure(workload, open_persister, url, count):
    async with open_persister(url) as persister:
        return await globals()[workload](persister, count)


def ways(workload, database):
    if workload == "import":
        return {"": ["-c", "from burr.core import ApplicationBuilder, action"]}
    if workload == "hand_off":
        return {}
    openers = (
        [with_sqlite3, with_aiosqlite] if database == "sqlite" else [with_psycopg2, with_asyncpg]
    )
    return {
        each.__name__.removeprefix("with_"): functools.partial(_measure, workload, each)
        for each in openers
    }
