"""Servers for tests, on loopback, and a small team to serve."""

import asyncio
import subprocess
import sys
import threading
from contextlib import contextmanager

import uvicorn

from blackboard import Artifact, Context, Team, role, tool
from blackboard.service import http
from tests.faults import until


class Brief(Artifact):
    topic: str
    count: int = 1


class Secret(Artifact, only=["writer"]):
    text: str


class Final(Artifact):
    text: str
    count: int


def launch() -> str:
    return "Launched."


@role(retries=0)
async def writer(brief: Brief, ctx: Context) -> Final:
    print("A role may print.")
    text = brief.topic.upper()
    if brief.topic == "fail":
        raise ValueError("No.")
    if brief.topic == "ask":
        text = await ctx.ask_person(str, "Which colour?")
    if brief.topic == "launch":
        text = await ctx.call(tool(launch, approval=True))
    if brief.topic == "slow":
        await asyncio.sleep(brief.count)
    return Final(text=text, count=brief.count)


@role(name="writer")
def keeper(brief: Brief, secret: Secret) -> Final:
    raise ValueError(secret.text)


team = Team("shout", [writer], goal=Final, description="Says it louder.")
secretive = Team("secretive", [keeper], goal=Final)


@contextmanager
def served(make_app, board=None, *teams, port=0):
    """Gives its URL. `make_app` takes that."""
    with http.listening("127.0.0.1", port) as bound:
        url = http.address(bound)
        settings = uvicorn.Config(
            make_app(url), log_config=None, ws="none", timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(settings)
        arguments = server.serve([bound]), board, teams, 4
        thread = threading.Thread(target=http.with_worker, args=arguments)
        thread.start()
        try:
            until(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def command(*words, **options):
    """Gives its process and its URL."""
    line = [sys.executable, "-m", "blackboard", *map(str, words)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            said = process.stderr.readline()
            yield process, next(w for w in said.split() if w.startswith("http")).rstrip(".")
        finally:
            process.kill()
