"""The workloads on LangGraph, blocking and async, with each step saved before the next."""

import asyncio
import functools
import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from benchmarks.workload import PAUSE, STEPS, Stopwatch, astep, fresh_text, step


class State(TypedDict):
    text: str
    steps: int


class Sections(State):
    sections: Annotated[list[str], operator.add]


def _writer(pause, is_async):
    def write(state):
        return {"text": step(pause), "steps": state["steps"] + 1}

    async def awrite(state):
        return {"text": await astep(pause), "steps": state["steps"] + 1}

    return awrite if is_async else write


def article(write):
    graph = StateGraph(State).add_sequence([(n, write) for n in ("planner", "writer", "reviewer")])
    graph.add_node("publisher", write).add_edge(START, "planner")
    graph.add_conditional_edges("reviewer", lambda s: "writer" if s["steps"] == 3 else "publisher")
    return graph


def _fan_out(count, is_async):
    def section(state):
        return {"sections": [fresh_text()]}

    async def asection(state):
        return section(state)

    graph = StateGraph(Sections).add_node("writer", asection if is_async else section)
    graph.add_node("planner", _writer(0, is_async)).add_node("joiner", _writer(0, is_async))
    graph.add_edge(START, "planner").add_edge("writer", "joiner")
    graph.add_conditional_edges("planner", lambda _: [Send("writer", {}) for _ in range(count)])
    return graph


def _loop(write, count):
    graph = StateGraph(State).add_node("writer", write).add_edge(START, "writer")
    return graph.add_conditional_edges("writer", lambda s: "writer" if s["steps"] < count else END)


def _plan(workload, count, is_async):
    """The graph, how many runs of it, and how many steps each should count."""
    if workload == "fan_out":
        return _fan_out(count, is_async), 1, 2
    if workload == "long_run":
        return _loop(_writer(0, is_async), count), 1, count
    return article(_writer(PAUSE if workload == "many_runs" else 0, is_async)), count, STEPS


def call(invoke, number):
    config = {"configurable": {"thread_id": str(number)}, "recursion_limit": 10**6}
    return invoke({"text": f"Topic {number}", "steps": 0}, config, durability="sync")


def _result(workload, watch, states, steps):
    assert all(state["steps"] == steps for state in states)
    figures = {"fan_out": {"seconds": watch.seconds}, "long_run": {}}
    return figures.get(workload, watch.rate(len(states)))


def blocking(workload, saver_class, url, count):
    graph, runs, steps = _plan(workload, count, is_async=False)
    with saver_class.from_conn_string(url) as saver, ThreadPoolExecutor(100) as threads:
        saver.setup()
        one = functools.partial(call, graph.compile(saver).invoke)
        with Stopwatch() as watch:
            states = list((threads.map if workload == "many_runs" else map)(one, range(runs)))
    return _result(workload, watch, states, steps)


async def awaiting(workload, saver_class, url, count):
    graph, runs, steps = _plan(workload, count, is_async=True)
    async with saver_class.from_conn_string(url) as saver:
        await saver.setup()
        one = functools.partial(call, graph.compile(saver).ainvoke)
        with Stopwatch() as watch:
            if workload == "many_runs":
                states = await asyncio.gather(*map(one, range(runs)))
            else:
                states = [await one(number) for number in range(runs)]
    return _result(workload, watch, states, steps)


def ways(workload, database):
    if workload == "import":
        return {"": ["-c", "from langgraph.graph import StateGraph"]}
    if workload == "hand_off":
        return {}
    is_sqlite = database == "sqlite"
    savers = (SqliteSaver, AsyncSqliteSaver) if is_sqlite else (PostgresSaver, AsyncPostgresSaver)
    return {
        "blocking": functools.partial(blocking, workload, savers[0]),
        "async": functools.partial(awaiting, workload, savers[1]),
    }
