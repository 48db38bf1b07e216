"""The workloads on ActiveGraph.

A step emits one event, which is cheaper than adding an object. Behaviours cannot be async, so many
runs share a pool of threads.
"""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
from activegraph import Graph, Runtime, behavior
from activegraph.store.postgres import PostgresEventStore
from activegraph.store.sqlite import SQLiteEventStore

from benchmarks.workload import PAUSE, STEPS, Stopwatch, step


@contextmanager
def with_sqlite(path):
    def open_store(run_id):
        store = SQLiteEventStore(path, run_id)
        # It sets NORMAL, and has no option for either.
        store._conn.executescript("PRAGMA synchronous = FULL; PRAGMA busy_timeout = 600000")
        return store

    # Closing the last connection would checkpoint the log after every run.
    with closing(open_store("idle")):
        yield open_store


@contextmanager
def with_postgresql(url):
    own = threading.local()

    def open_store(run_id):
        if not hasattr(own, "connection"):
            own.connection = psycopg.connect(url, autocommit=True)
        return PostgresEventStore(own.connection, run_id)

    open_store("idle")  # makes the tables
    yield open_store


def _steps(pause, count):
    @behavior(name="writer", on=["goal.created", "step.done"])
    def write(event, graph, ctx):
        done = event.payload.get("steps", 0) + 1
        graph.emit(
            "step.done" if done < count else "run.done", {"text": step(pause), "steps": done}
        )

    return write


def _run(open_store, write, number):
    graph = Graph(run_id=f"run_{number}")
    with closing(open_store(graph.run_id)) as store:
        Runtime(graph, [write], store=store).run_goal(f"Topic {number}")
    assert any(event.type == "run.done" for event in graph.events[-4:])


def many_runs(open_store, count, threads):
    run = functools.partial(_run, open_store, _steps(PAUSE, STEPS))
    with ThreadPoolExecutor(threads) as pool, Stopwatch() as watch:
        list(pool.map(run, range(count)))
    return watch.rate(count)


def one_by_one(open_store, count):
    write = _steps(0, STEPS)
    with Stopwatch() as watch:
        for number in range(count):
            _run(open_store, write, number)
    return watch.rate(count)


def fan_out(open_store, count):
    write = _steps(0, count + 2)
    with Stopwatch() as watch:
        _run(open_store, write, 0)
    return {"seconds": watch.seconds}


def long_run(open_store, count):
    fan_out(open_store, count - 2)
    return {}


def _measure(workload, database, url, count, **options):
    with globals()[f"with_{database}"](url) as open_store:
        return globals()[workload](open_store, count, **options)


def ways(workload, database):
    if workload == "import":
        return {"": ["-c", "from activegraph import Graph, Runtime, behavior"]}
    if workload == "hand_off":
        return {}
    measure = functools.partial(_measure, workload, database)
    if workload == "many_runs":
        return {f"{count} threads": functools.partial(measure, threads=count) for count in (40, 90)}
    return {"": measure}
