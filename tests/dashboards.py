"""The dashboard on loopback, and a team whose every text a test can choose."""

import asyncio
import html
import re
import threading
from contextlib import contextmanager

import httpx2
from fastapi import FastAPI

from blackboard import Artifact, Context, Team, person, role, web
from tests.servers import served
from tests.teams import Brief, Final, publisher


class Draft(Artifact):
    title: str = ""
    text: str
    tags: list[str] = []
    serial: int = 2**62 + 1


def gated(may_write=None):
    """Its writer waits for the event, and its draft for `legal`."""
    may_write = may_write or threading.Event()

    @role
    async def writer(brief: Brief, ctx: Context) -> Draft:
        while "slowly" in brief.topic and not may_write.is_set():
            await asyncio.sleep(0.02)
        mended = "".join(f" Mended: {each.reason}" for each in ctx.feedback)
        return Draft(title=brief.topic, text=f"Worms eat leaves. They like it damp.{mended}")

    @role(judges=Draft)
    def reviewer(draft: Draft, ctx: Context) -> None:
        ctx.approve("It reads well.")

    @role(name="publisher")
    def publish(draft: Draft) -> Final:
        return publisher(draft)

    return Team("gated", [writer, reviewer, person("legal", judges=Draft), publish], goal=Final)


@contextmanager
def dashboard(board, *teams, works=True, url=None, under=""):
    """Gives a client whose token is Ana's, and may act. `under` mounts it in an application."""

    def application(_):
        if not under:
            return web.app(board, teams, url=url)
        (host := FastAPI()).mount(under, web.app(board, teams, url=url))
        return host

    secret = board.tokens.add("Ana", may_act=True, gates=["*"])
    with (
        served(application, board, *teams * works) as address,
        httpx2.Client(base_url=address, headers={"Authorization": f"Bearer {secret}"}) as client,
    ):
        client.secret, client.address = secret, address + under
        yield client


def crawl(client, start="/", most=400):
    """By address, every page and file that links lead to."""
    pending, found = [start], {}
    for address in pending:
        if address not in found:
            found[address] = answer = client.get(address, follow_redirects=True)
            assert len(found) <= most
            if "text/html" in answer.headers["content-type"]:
                links = re.findall(r'(?:href|data-load)="(/(?!static)[^"]*)"', answer.text)
                picks = re.findall(
                    r'data-sentences="([^"]*)">.*?data-s="0"', answer.text, re.DOTALL
                )
                pending += map(html.unescape, [*links, *(f"{each}&number=0" for each in picks)])
    return found
