"""The workloads on DBOS, blocking and async.

Its fan-out is a workflow of plain steps, which is faster than a queue when no step sleeps.
"""

import asyncio
import functools
import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from dbos import DBOS, DBOSClient, SetWorkflowID

from benchmarks.workload import HAND_OFF_GAP, PAUSE, STEPS, Stopwatch, astep, step

write = DBOS.step()(step)
awrite = DBOS.step()(astep)


@DBOS.workflow()
def steps(count, pause):
    return len([write(pause) for _ in range(count)])


@DBOS.workflow()
async def asteps(count, pause):
    return len([await awrite(pause) for _ in range(count)])


@contextmanager
def launched(url):
    location = url if "://" in url else f"sqlite:///{url}"
    DBOS(config={"name": "bench", "system_database_url": location, "log_level": "ERROR"})
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


def blocking(workload, url, count):
    runs, length = (
        (1, count + 2 * (workload == "fan_out")) if workload in _ONE_RUN else (count, STEPS)
    )
    with launched(url), ThreadPoolExecutor(50) as threads, Stopwatch() as watch:
        if workload == "many_runs":
            done = list(threads.map(lambda _: steps(length, PAUSE), range(runs)))
        else:
            done = [steps(length, 0) for _ in range(runs)]
    assert done == [length] * runs
    return {"fan_out": {"seconds": watch.seconds}, "long_run": {}}.get(workload, watch.rate(runs))


_ONE_RUN = ("fan_out", "long_run")


async def many_runs(url, count):
    with launched(url), Stopwatch() as watch:
        done = await asyncio.gather(*(asteps(STEPS, PAUSE) for _ in range(count)))
    assert done == [STEPS] * count
    return watch.rate(count)


@DBOS.workflow()
def parent(count, is_started):
    if not is_started:
        return sum(steps(1, 0) for _ in range(count))
    handles = [DBOS.start_workflow(steps, 1, 0) for _ in range(count)]
    return sum(each.get_result() for each in handles)


@DBOS.workflow()
async def aparent(count):
    return sum(await asyncio.gather(*(asteps(1, 0) for _ in range(count))))


def children(url, count, is_started):
    """A child that is called runs in its parent's thread, and one that is started in another."""
    with launched(url), Stopwatch() as watch:
        assert parent(count, is_started) == count
    return {"seconds": watch.seconds}


async def gathered_children(url, count):
    with launched(url), Stopwatch() as watch:
        assert await aparent(count) == count
    return {"seconds": watch.seconds}


def _receive(url, pipe, count):
    @DBOS.workflow()
    def receiver():
        pipe.send("ready")
        for _ in range(count):
            sent = DBOS.recv()
            pipe.send(time.time() - sent)

    with launched(url), SetWorkflowID("receiver"):
        receiver()


def hand_off(url, count):
    """From just before `send` in this process to the return of `recv` in another."""
    ours, theirs = multiprocessing.Pipe()
    spawn = multiprocessing.get_context("spawn")
    receiver = spawn.Process(target=_receive, args=(url, theirs, count))
    receiver.start()
    ours.recv()
    client, delays = DBOSClient(system_database_url=url), []
    time.sleep(1)
    for _ in range(count):
        time.sleep(HAND_OFF_GAP)
        client.send("receiver", time.time())
        delays.append(ours.recv())
    client.destroy()
    receiver.join()
    return {"median ms": statistics.median(delays) * 1000}


def ways(workload, database):
    if workload == "import":
        return {"": ["-c", "from dbos import DBOS"]}
    if workload == "children":
        found = {"called": False, "started": True}
        found = {way: functools.partial(children, is_started=e) for way, e in found.items()}
        return found | {"gathered": gathered_children}
    if workload == "hand_off":
        return {"send": hand_off}
    found = {"blocking": functools.partial(blocking, workload)}
    return found | {"async": many_runs} if workload == "many_runs" else found
