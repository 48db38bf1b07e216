"""What every contender is given to do."""

import asyncio
import itertools
import random
import string
import time

STEPS = 6  # outline, draft, reject, draft, approve, final
PAUSE = 0.05
TEXT_BYTES = 4096
HAND_OFF_GAP = 0.03

_random = random.Random(0)
_words = [
    "".join(_random.choices(string.ascii_lowercase, k=_random.randint(2, 9))) for _ in range(5000)
]
_prose = " ".join(_random.choices(_words, k=100_000))
_serial = itertools.count()


def fresh_text() -> str:
    """4 KB of varied words, never the same twice."""
    number = next(_serial)
    start = number * 7919 % (len(_prose) - TEXT_BYTES)
    return f"{number:08d}{_prose[start : start + TEXT_BYTES - 8]}"


def step(pause: float) -> str:
    if pause:
        time.sleep(pause)
    return fresh_text()


async def astep(pause: float) -> str:
    if pause:
        await asyncio.sleep(pause)
    return fresh_text()


class Stopwatch:
    def __enter__(self):
        self._started = time.perf_counter()
        return self

    def __exit__(self, *exception):
        self.seconds = time.perf_counter() - self._started

    def rate(self, runs: int) -> dict[str, float]:
        return {"steps/s": runs * STEPS / self.seconds}
