"""What every contender does: outline, draft, reject, draft, approve, final."""

import itertools
import random
import string

STEPS = 6
PAUSE = 0.05
TEXT_BYTES = 4096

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
