"""A board of many runs that sleep, and a few that wake among them."""

import asyncio
import random
import statistics
import threading
import time
from datetime import UTC, datetime, timedelta

from benchmarks.waiting import idle_share
from blackboard import Artifact, Board, Context, Team, role
from blackboard.iterables import batched

WOKEN = 100


class Alarm(Artifact):
    at: datetime


class Lateness(Artifact):
    seconds: float


@role
async def sleeper(alarm: Alarm, ctx: Context) -> Lateness:
    await ctx.sleep(alarm.at)
    return Lateness(seconds=(datetime.now(UTC) - alarm.at).total_seconds())


team = Team("sleepers", [sleeper], goal=Lateness)


def _put_to_sleep(board, delays):
    now = datetime.now(UTC)
    runs = board.start_many(team, [Alarm(at=now + timedelta(seconds=each)) for each in delays])
    asyncio.run(board.awork(team, concurrency=200))
    return runs


def timers(url, count):
    rng = random.Random(1)
    with Board(url) as board:
        for some in batched(range(count), 2000):
            _put_to_sleep(board, [86_400 + each for each in some])
        soon = [run.id for run in _put_to_sleep(board, [rng.uniform(4, 14) for _ in range(WOKEN)])]
    with Board(url) as board:  # as after a restart
        worker = threading.Thread(target=board.work, args=(team,), kwargs={"until_idle": False})
        worker.start()
        time.sleep(16)
        board.drain()
        worker.join()
        late = [board.get(each)[Lateness].value.seconds * 1000 for each in soon]
        assert min(late) >= 0 and board.count() == {"running": count, "done": WOKEN}
    with Board(url) as board:
        return {
            "% of a core for an idle worker": idle_share(board, team) * 100,
            "median ms late": statistics.median(late),
            "ms late at most": max(late),
        }
