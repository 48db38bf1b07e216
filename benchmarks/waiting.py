"""A board of many runs that wait for a person."""

import asyncio
import statistics
import subprocess
import sys
import threading
import time
import timeit

from benchmarks.with_blackboard import Brief, Final
from blackboard import Board, Team, person, role


@role
async def writer(brief: Brief) -> Final:
    return Final(text=f"About {brief.topic}.")


team = Team("gated", [writer, person("legal", judges=Final, deadline=86_400)], goal=Final)


async def _fill(url, count):
    async with Board(url) as board:
        for first in range(0, count, 1000):
            briefs = (Brief(topic=str(n)) for n in range(first, min(count, first + 1000)))
            await asyncio.gather(*(board.astart(team, brief) for brief in briefs))
            await board.awork(team, concurrency=200)


def seconds(call):
    return statistics.median(timeit.repeat(call, number=1, repeat=5))


def command_seconds(url, *words):
    line = [sys.executable, "-m", "blackboard", *words, "--db", url]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True))


def idle_share(board, team):
    worker = threading.Thread(target=board.work, args=(team,), kwargs={"until_idle": False})
    worker.start()
    time.sleep(1)
    used = time.process_time()
    time.sleep(5)
    used = time.process_time() - used
    board.drain()
    worker.join()
    return used / 5


def inbox(url, count):
    asyncio.run(_fill(url, count))
    with Board(url) as board:
        assert len(board.inbox()) == count
        return {
            "s for board.inbox()": seconds(board.inbox),
            "s for the command": command_seconds(url, "inbox"),
            "s for all as JSON": command_seconds(url, "inbox", "--json"),
            "% of a core for an idle worker": idle_share(board, team) * 100,
        }
