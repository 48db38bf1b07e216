"""A team, processes that work it, and what must hold of the board whatever happened to them."""

import asyncio
import json
import multiprocessing
import os
import random
import time
from collections import Counter

import sqlalchemy as sa

from blackboard import Board, Context, Each, OpenAIModel, StorageError, Team, role
from blackboard.store import tables
from tests.model_server import completion
from tests.teams import Brief, Final, Section, Source, Task, joiner, splitter

LEASE = 1

# Forked from a process that has done the slow imports, so that thousands can be started.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "tests.faults",
        "blackboard.worker.worker",
        "sqlalchemy.dialects.sqlite",
        "psycopg",
        "openai",
        "genai_prices.data",
    ]
)


@role(retries=20)
async def writer(task: Each[Task], ctx: Context) -> Section:
    section = await ctx.ask(Section, "Write.")
    seconds, how, _ = task.text.split("~")
    # A fault from here on must not cost the reply.
    time.sleep(float(seconds)) if how == "blocking" else await asyncio.sleep(float(seconds))
    return section


@role(judges=Section)
def reviewer(section: Each[Section], ctx: Context) -> None:
    ctx.approve() if section.text.endswith("!") else ctx.reject("Louder.")


@role
def filer(source: Each[Source]) -> None:
    pass


team = Team("faults", [splitter, writer, reviewer, joiner, filer], goal=Final)


def answer(request):
    material = json.loads(request["messages"][1]["content"])
    text = material["inputs"]["task"]["text"] + ("!" if "feedback" in material else "")
    return completion(json.dumps({"text": text}))


def brief(seconds=0.05, how="awaiting"):
    mark = os.urandom(6).hex()
    return Brief(topic=f"a={seconds}~{how}~a{mark} b=0.05~awaiting~b{mark}")


def work(url, model_url, until_idle):
    with Board(url, model=OpenAIModel("m", base_url=model_url)) as board:
        board.work(team, until_idle=until_idle, lease=LEASE, concurrency=8)


def feed(url, acknowledged):
    """Starts runs and writes to them, and notes each write once it has returned."""
    with Board(url) as board, open(acknowledged, "a", buffering=1) as log:
        while True:
            try:
                run = board.start(team, brief())
                log.write(f"{run.id} brief@1\n")
                time.sleep(random.random() / 10)
                log.write(f"{run.id} {run.write(Source(text=run.id), key='k').ref}\n")
            except StorageError:
                time.sleep(0.1)


class Scene:
    def __init__(self, url, server, folder):
        server.answer = answer
        self.url, self.server = url, server
        self.acknowledged = folder / "acknowledged"
        self.acknowledged.touch()
        self.started = []

    def spawn(self, target, *arguments):
        self.started.append(processes.Process(target=target, args=(self.url, *arguments)))
        self.started[-1].start()
        return self.started[-1]

    def worker(self, until_idle=False):
        return self.spawn(work, self.server.url, until_idle)

    def client(self):
        return self.spawn(feed, self.acknowledged)

    def kill(self, process):
        process.kill()
        process.join()
        self.started.remove(process)
        process.close()

    def close(self):
        for process in self.started[:]:
            self.kill(process)

    def wait_for_calls(self, more):
        wanted = len(self.server.requests) + more
        until(lambda: len(self.server.requests) >= wanted)

    def wait_until_done(self):
        """By the workers that are still there, with no help."""
        with Board(self.url) as board:
            until(lambda: not board.runs(status="running", limit=1))

    def check(self):
        """Returns how many jobs ended in each way, and how many reused a stored reply."""
        seen = Counter()
        with Board(self.url) as board:
            runs = {run.id: run for run in board.runs()}
            assert runs and board.verify().problems == []
            for line in self.acknowledged.read_text().splitlines():
                run_id, ref = line.split()
                assert runs[run_id].version(ref).data
            while runs:
                seen += check_run(runs.popitem()[1])
        # A request is paid for twice only if its worker was lost before the reply was stored.
        assert seen["calls"] <= len(self.server.requests) <= seen["calls"] + seen["released"]
        engine = sa.create_engine(self.url)
        with engine.connect() as connection:
            assert connection.execute(sa.select(tables.queue)).all() == []
        engine.dispose()
        return seen


def check_run(run):
    with run.steady():
        assert run.status == "done", run.why()
        tasks = [task.value["text"] for task in run.heads("task").values()]
        assert run[Final].value.text == " ".join(f"{task}!" for task in tasks)
        jobs = run.jobs()
        published = Counter(job.role for job in jobs if job.outcome == "done")
        assert published == Counter(
            splitter=1, writer=4, reviewer=4, joiner=1, filer=len(run.heads("source"))
        )
    seen = Counter(job.outcome for job in jobs)
    stored, stored_at_start = set(), {}
    calls = {job.number: iter(job.calls) for job in jobs}
    for event in run.log():
        if event["event"] == "started":
            stored_at_start[event["job"]] = set(stored)
        elif event["event"] == "called" and event["end"] == "complete":
            prompt = next(call for call in calls[event["job"]] if call.end == "complete").prompt[
                "user"
            ]
            assert prompt not in stored_at_start[event["job"]]
            stored.add(prompt)
            seen["calls"] += 1
    seen["reused"] = sum(j.role == "writer" and j.outcome == "done" and not j.calls for j in jobs)
    return seen


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
