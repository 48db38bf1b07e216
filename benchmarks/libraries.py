"""What a library's size costs a run: the same articles from 20 sources, and from many."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import peak_megabytes, stored_megabytes
from benchmarks.model import serving
from benchmarks.week import invent
from blackboard import Board, OpenAIModel
from blackboard.roles import content
from blackboard.roles.artifacts import Brief
from tests import newsroom

FEW = 20


def make_folder(folder, count):
    """Write a Markdown file of ten pages on each topic. Return the briefs for the first few."""
    briefs = []
    for number, (topic, length, (pages,)) in enumerate(invent(count, 1)):
        text = "\n\n".join(block for page in pages for block in page)
        (folder / f"paper-{number}.md").write_text(text, encoding="utf-8")
        briefs.append(Brief(topic=topic, length=length))
    return briefs[:FEW]


def _seconds(url, *words):
    started = time.perf_counter()
    line = [sys.executable, "-m", "blackboard", *words, "--db", url]
    subprocess.run(line, check=True, capture_output=True)
    return time.perf_counter() - started


def large(url, count):
    with tempfile.TemporaryDirectory() as name, serving(newsroom.answer, 0) as base_url:
        first, *briefs = make_folder(Path(name), count)
        figures = {
            "s to add": _seconds(url, "library", "add", "papers", name),
            "s to add again": _seconds(url, "library", "add", "papers", name),
            "MB of text": sum(each.stat().st_size for each in os.scandir(name)) / 1e6,
            "MB stored": stored_megabytes(url),
        }
        with Board(url, model=OpenAIModel("m", base_url=base_url)) as board:
            papers = board.library("papers")
            assert board.run(content.team, first, papers).status == "done"
            before, started = stored_megabytes(url), time.process_time()
            runs = [board.run(content.team, brief, papers) for brief in briefs]
            cpu = (time.process_time() - started) / len(runs)
            stored = (stored_megabytes(url) - before) / len(runs)
            assert {run.status for run in runs} == {"done"}
            read = statistics.mean(len(run.versions("source")) - 1 for run in runs)
    times = {sources: [] for sources in ("library:papers", "builtin:samples")}
    for brief in briefs[:5]:
        for sources, topic in zip(times, (brief.topic, "composting"), strict=True):
            words = "run", "digest", "--topic", topic, "--sources", sources
            times[sources].append(_seconds(url, *words))
    own, samples = map(statistics.median, times.values())
    return {
        "ms of CPU an article": cpu * 1000,
        "KB an article": stored * 1000,
        "sources read": read,
        "peak MB": peak_megabytes(),
        "s for a digest": own,
        "s from the samples": samples,
    } | figures


def small(url, count):
    return large(url, FEW)
