"""The workload on Burr, with each of its persisters. The fastest counts.

Its state holds only the newest text, so that each snapshot is as small as it can be.
"""

import asyncio
import sqlite3
import time

import aiosqlite
import asyncpg
import psycopg2
from burr.core import ApplicationBuilder, GraphBuilder, State, action, when
from burr.core.persistence import SQLitePersister
from burr.integrations.persisters.b_aiosqlite import AsyncSQLitePersister
from burr.integrations.persisters.b_asyncpg import AsyncPostgreSQLPersister
from burr.integrations.persisters.b_psycopg2 import PostgreSQLPersister

from benchmarks.workload import PAUSE, STEPS, fresh_text

_DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"


@action(reads=["text"], writes=["text"])
async def write(state: State) -> State:
    await asyncio.sleep(PAUSE)
    return state.update(text=fresh_text())


@action(reads=["text", "reviews"], writes=["text", "reviews"])
async def review(state: State) -> State:
    await asyncio.sleep(PAUSE)
    return state.update(text=fresh_text(), reviews=state["reviews"] + 1)


graph = (
    GraphBuilder()
    .with_actions(planner=write, writer=write, reviewer=review, publisher=write)
    .with_transitions(
        ("planner", "writer"),
        ("writer", "reviewer"),
        ("reviewer", "writer", when(reviews=1)),
        ("reviewer", "publisher", when(reviews=2)),
    )
    .build()
)


async def _many_runs(persister, count: int) -> float:
    async def one(number: int) -> int:
        builder = (
            ApplicationBuilder()
            .with_graph(graph)
            .with_state(text=f"Topic {number}", reviews=0)
            .with_entrypoint("planner")
            .with_identifiers(app_id=str(number), partition_key="runs")
            .with_state_persister(persister)
        )
        application = await builder.abuild() if persister.is_async() else builder.build()
        await application.arun(halt_after=["publisher"])
        return application.sequence_id + 1

    started = time.perf_counter()
    steps = await asyncio.gather(*map(one, range(count)))
    assert steps == [STEPS] * count
    return time.perf_counter() - started


async def with_sqlite3(path: str, count: int) -> float:
    connection = sqlite3.connect(path)
    connection.executescript(_DURABLE)
    persister = SQLitePersister(path, connection=connection)
    persister.initialize()
    return await _many_runs(persister, count)


async def with_aiosqlite(path: str, count: int) -> float:
    async with aiosqlite.connect(path) as connection:
        await connection.executescript(_DURABLE)
        persister = AsyncSQLitePersister(connection)
        await persister.initialize()
        return await _many_runs(persister, count)


async def with_psycopg2(url: str, count: int) -> float:
    persister = PostgreSQLPersister(psycopg2.connect(url))
    persister.initialize()
    return await _many_runs(persister, count)


async def with_asyncpg(url: str, count: int) -> float:
    async with asyncpg.create_pool(url, min_size=10, max_size=10) as pool:
        persister = AsyncPostgreSQLPersister(connection=None, pool=pool)
        await persister.initialize()
        return await _many_runs(persister, count)


WAYS = {
    "sqlite": {"sqlite3": with_sqlite3, "aiosqlite": with_aiosqlite},
    "postgresql": {"psycopg2": with_psycopg2, "asyncpg": with_asyncpg},
}
