"""A content lead's week: `blackboard batch` on 50 briefs and 200 documents, timed whole."""

import csv
import itertools
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.model import serving
from blackboard import Board
from blackboard.board import DEFAULT_CONCURRENCY
from tests import documents, newsroom

LATENCY = float(os.environ.get("WEEK_LATENCY", 1))
DOCUMENTS_A_BRIEF = 4
PAGES = 10
LONGEST = 250


def _vocabulary(rng, is_chinese):
    """Words, and weights under which a few are common and most are rare, as in real text."""
    if is_chinese:
        characters = [c for c in map(chr, range(0x5000, 0x5C00)) if not c.isnumeric()]
        words = ["".join(rng.choices(characters, k=2)) for _ in range(20_000)]
    else:
        syllables = [a + b for a in "bcdfghklmnprstv" for b in "aeiou"]
        words = newsroom.JOINS + ["".join(rng.choices(syllables, k=3)) for _ in range(20_000)]
    return words, list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))


def invent(topics, documents_each):
    """Yield each topic with the pages of its documents. A fifth of the topics are Chinese."""
    rng = random.Random(1)
    vocabularies = {each: _vocabulary(rng, each) for each in (False, True)}
    for number in range(topics):
        is_chinese = number % 5 == 4
        (words, weights), space = vocabularies[is_chinese], "" if is_chinese else " "
        rare = words[5000:]

        def phrase(count, rare=rare, space=space):
            return space.join(rng.sample(rare, count))

        def paragraph(about, words=words, weights=weights, space=space):
            said = [rng.choices(words, cum_weights=weights, k=14) for _ in range(4)]
            said[0][3:3] = [about, str(rng.randrange(11, 999))]
            return "".join(space.join(s).capitalize() + (". " if space else "。") for s in said)

        def page(topic):
            heading = f"# {phrase(2).capitalize()}"
            return [heading, paragraph(topic), *(paragraph(phrase(1)) for _ in range(5))]

        topic, length = phrase(2), rng.choice([400, 600, 800])
        sizes = (PAGES if number + copy else LONGEST for copy in range(documents_each))
        yield topic, length, [[page(topic) for _ in range(size)] for size in sizes]


def make_week(folder, briefs):
    """The documents are of all five kinds in turn."""
    suffixes, rows = itertools.cycle(documents.WRITERS), []
    (folder / "sources").mkdir()
    for number, (topic, length, own) in enumerate(invent(briefs, DOCUMENTS_A_BRIEF)):
        rows.append([topic, length])
        for copy, pages in enumerate(own):
            documents.write(folder / "sources" / f"paper-{number}-{copy}{next(suffixes)}", pages)
    with (folder / "week.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["topic", "length"], *rows])


def from_folder(url, briefs):
    return _week(url, briefs, "sources")


def from_library(url, briefs):
    """The library is read beforehand, and that is timed apart."""
    return _week(url, briefs, "library:papers")


def _week(url, briefs, sources):
    with tempfile.TemporaryDirectory() as name, serving(newsroom.answer, LATENCY) as base_url:
        make_week(Path(name), briefs)
        line = [sys.executable, "-m", "blackboard", "batch", "content", "week.csv", "--json"]
        line += ["--sources", sources, "--format", "docx", "--model", "m", "--db", url]
        settings = os.environ | {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "none"}

        def timed(line=line):
            started = time.perf_counter()
            ended = subprocess.run(line, cwd=name, env=settings, capture_output=True, text=True)
            assert ended.returncode == 0, ended.stderr[-3000:]
            return time.perf_counter() - started, json.loads(ended.stdout)

        adding = {}
        if sources != "sources":
            add = [*line[:3], "library", "add", "papers", "sources", "--json", "--db", url]
            adding = {"s to add": timed(add)[0], "s to add again": timed(add)[0]}
        (seconds, statuses), (again, _) = timed(), timed()
        assert len(list(Path(name, "week").glob("*.docx"))) == len(statuses) == briefs
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    with Board(url) as board:
        calls = sum(run.cost().total.calls for run in board.runs())
    least = calls * LATENCY / DEFAULT_CONCURRENCY
    return {
        "times the least": seconds / least,
        "s": seconds,
        "calls": calls,
        "s to run it again": again,
        "MB at most": peak,
    } | adding
