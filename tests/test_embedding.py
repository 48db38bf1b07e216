"""Blackboard in someone else's application: mounted under a path, and in a shared database."""

import asyncio
import re
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import httpx2
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from fastapi import FastAPI, Request
from lxml import html
from starlette.applications import Starlette
from starlette.routing import Mount

from blackboard import Board, UsageError, Webhook, web
from tests import servers
from tests.audited import connect
from tests.commands import blackboard
from tests.dashboards import dashboard, gated
from tests.teams import Brief
from tests.test_docs import ROOT, blocks


def addresses_in(page):
    """Every attribute that is a link, or looks like a path, and so any that is added later."""
    for element in html.fromstring(page).iter("*"):
        for name, value in element.items():
            if name in ("href", "src", "action") or value.startswith("/"):
                yield name, value


def test_no_address_escapes_the_mount():
    with Board(":memory:") as board, dashboard(board, team := gated(), under="/agents") as client:
        done = board.run(team, Brief(topic="Worms"), group="week")
        done.approve("draft@1", by="legal")
        board.run(team, Brief(topic="Leaves"))
        starts = "", "/nowhere", "/runs/last/artifacts/draft", "/runs/last/edit?ref=draft"
        pending, kinds, names = [client.address + each for each in starts], set(), set()
        for address in pending:
            # One of each kind of page, to be quick.
            if (kind := re.sub(r"(?<!view)=[^&]*|[0-9a-f]{16}/|\d+$", "", address)) in kinds:
                continue
            kinds.add(kind)
            answer = client.get(address, headers={"Accept": "text/html"})
            assert answer.status_code < 400 or address.endswith("/nowhere"), address
            found = [("href", answer.headers["location"])] if answer.is_redirect else []
            if "text/html" in answer.headers.get("content-type", ""):
                found += addresses_in(answer.text)
            for name, value in found:
                target = urljoin(address, value)
                assert target.startswith(f"{client.address}/"), (address, name, value)
                pending += [target.partition("#")[0]] * (name in ("href", "src", "data-load"))
                names.add(name)
        assert len(kinds) > 30 and names >= {"action", "data-post", "data-events", "data-ask"}
        assert client.get("/agents/api/openapi.json").json()["servers"] == [{"url": "/agents"}]
        with client.stream("GET", "/agents/api/runs/last/events") as stream:
            assert "opened" in next(stream.iter_lines())


def test_it_signs_in_under_its_path_and_leaves_its_host_alone():
    @asynccontextmanager
    async def lifespan(_):
        yield {"token": "the host's own"}

    host = FastAPI(lifespan=lifespan)

    @host.get("/")
    def home(request: Request):
        return request.state.token

    with Board(":memory:") as board:
        host.mount("/t/{run}", Starlette(routes=[Mount("/agents", web.app(board))]))
        secret = board.tokens.add("Ana", may_act=True)
        with servers.served(lambda _: host) as url, httpx2.Client(base_url=url) as client:
            refused = client.get("/t/1/agents/", headers={"Accept": "text/html"})
            assert refused.status_code == 401 and "Sign out" not in refused.text
            answer = client.get(f"/t/1/agents/inbox?token={secret}&to=legal")
            keyed, rest = answer.headers["location"].rsplit("/", 1)
            assert re.fullmatch(r"/t/1/agents/~\w{32}", keyed) and rest == "inbox?to=legal"
            assert f"Path={keyed}/;" in answer.headers["set-cookie"]
            assert client.get(f"{keyed}/api/runs").json() == []
            own = client.get("/")
            assert own.json() == "the host's own" and "content-security-policy" not in own.headers
            assert "cookie" not in own.request.headers
            assert list(client.get("/openapi.json").json()["paths"]) == ["/"]
            client.post(f"{keyed}/sign-out", headers={"Origin": url})
            assert not client.cookies


@pytest.mark.parametrize("path", ["/proxy/agents/inbox", "/agents/inbox"])
def test_a_servers_root_path_comes_before_the_mount_whether_or_not_the_path_has_it(path):
    async def get(dashboard):
        transport = httpx2.ASGITransport(dashboard, root_path="/proxy")
        async with httpx2.AsyncClient(transport=transport) as client:
            return await client.get(f"http://localhost{path}?token={secret}")

    with Board(":memory:") as board:
        secret = board.tokens.add("Ana", may_act=True)
        answer = asyncio.run(get(Starlette(routes=[Mount("/agents", web.app(board))])))
    assert re.fullmatch(r"/proxy/agents/~\w{32}/inbox", answer.headers["location"])


def test_the_command_refuses_a_root_path_that_cannot_work(tmp_path):
    db = tmp_path / "board.db"
    assert "Give --url" in blackboard(f"ui --root-path /agents --db {db}", 2).output
    for path in "agents", "//elsewhere.test", "/a?b", "/..":
        assert "such as /agents" in blackboard(f"ui --root-path {path} --db {db}", 2).output


@pytest.mark.parametrize("path", ["/agents/?token=x", f"/agents/~{'0' * 32}/"])
def test_a_notices_link_cannot_hold_a_sign_in(path):
    with pytest.raises(UsageError, match="mounted under"):
        Webhook("lark://0123456789abcdef", dashboard_url=f"https://example.test{path}")


ENV = """
from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
"""


def test_the_recipe_keeps_a_hosts_alembic_from_dropping_the_board(board, url, tmp_path):
    run = board.run(gated(), Brief(topic="Worms"))
    assert board.find(text="worms")
    exec(blocks(ROOT / "docs" / "embedding.md", "python")[-1], recipe := {})
    sa.Table("customers", models := sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True))
    config = Config(tmp_path / "alembic.ini")
    config.set_main_option("script_location", str(folder := tmp_path / "migrations"))
    command.init(config, str(folder))
    (folder / "env.py").write_text(ENV)

    def autogenerate(**options):
        config.attributes = {"connection": connection, "target_metadata": models, **options}
        script = command.revision(config, autogenerate=True).path
        upgrade = (folder / script).read_text().partition("def downgrade")[0]
        return folder / script, re.findall(r"op\.(\w+)\((?:op\.f\()?'(\w+)'", upgrade)

    with connect(url) as connection:
        ours = set(sa.inspect(connection).get_table_names())
        script, steps = autogenerate()
        assert {name for step, name in steps if step == "drop_table"} == ours
        assert {"blackboard_ledger", "blackboard_words", "blackboard_revision"} < ours
        script.unlink()
        _, steps = autogenerate(include_name=recipe["include_name"])
        assert steps == [("create_table", "customers")]
        command.upgrade(config, "head")
        tables = set(sa.inspect(connection).get_table_names())
    assert tables == ours | {"customers", "alembic_version"}
    with Board(url) as reopened:
        assert reopened.find(text="worms")[0].run == run.id
