"""`find` among many versions: runs of ten, each with a sentence of its own."""

import random
import statistics
import time
import timeit
from datetime import UTC, datetime

from benchmarks.week import _vocabulary
from blackboard import All, Artifact, Board, Team, role
from blackboard.iterables import batched

NOTES = 9


class Note(Artifact):
    text: str


class Final(Artifact):
    text: str


@role
async def joiner(notes: All[Note]) -> Final:
    return Final(text=" ".join(note.text for note in list(notes.values())[:3]))


team = Team("notes", [joiner], goal=Final)


def find(url, count):
    rng = random.Random(1)
    words, weights = _vocabulary(rng, False)
    kept, runs = [], count // (NOTES + 1)

    def sentence():
        return " ".join(rng.choices(words, cum_weights=weights, k=14)).capitalize() + "."

    with Board(url) as board:
        for number, some in enumerate(batched(range(runs), 500)):
            inputs = [{str(n): Note(text=sentence()) for n in range(NOTES)} for _ in some]
            board.start_many(team, inputs, group=f"week-{number}")
            board.work(team, concurrency=200)
            kept.append((inputs[0]["0"].text, datetime.now(UTC)))
        started = time.perf_counter()
        board.find(limit=1)
        indexing, (old, since) = time.perf_counter() - started, kept[0]
        searches = {
            "a sentence": {"text": old},
            "part of one": {"text": " ".join(old.split()[4:9])},
            "the commonest word": {"text": words[0]},
            "a rare word": {"text": words[10_000]},
            "two common words": {"text": f"{words[1]} {words[0]}"},
            "a batch's results": {"artifact": Final, "group": "week-0"},
            "a word in one batch": {"text": words[0], "group": "week-0"},
            "a word before a day": {"text": words[0], "until": since},
            "nothing": {"status": "rejected"},
        }
        figures = {}
        for name, filters in searches.items():

            def search(filters=filters):
                return board.find(limit=20, **filters)

            assert bool(search()) == (name != "nothing"), name
            figures[f"ms for {name}"] = statistics.median(timeit.repeat(search, number=1)) * 1000
    return figures | {"s for the first search": indexing}
