"""MCP: the board as a server, driven by the SDK's client, and servers as a role's tools."""

import asyncio
import json
import shutil
import subprocess
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.server import MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from blackboard import Board, UsageError
from blackboard.interop import McpServer, mcp_server
from blackboard.service.guard import Guard
from blackboard.testing import ScriptedModel
from tests import servers
from tests.commands import blackboard
from tests.conftest import require
from tests.servers import Brief, Secret, served
from tests.test_tools import ANSWER, BRIEF, calling, results, using

TOKEN = "a-token-0123456789"


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


def test_a_client_starts_reads_and_traces_a_run_over_standard_input(tmp_path):
    words = ["-m", "blackboard", "mcp", "tests.servers:team", "--write", "--db", f"{tmp_path}/b.db"]

    async def drive(log):
        process = StdioServerParameters(command=sys.executable, args=words)
        async with Client(stdio_client(process, log)) as client:
            names = {each.name for each in (await client.list_tools()).tools}
            assert names == {
                "list_teams",
                "list_runs",
                "get_run",
                "read",
                "trace",
                "start_run",
                "update_inputs",
            }
            assert (await call(client, "list_teams"))["teams"][0]["inputs"]["brief"]["required"]
            assert "topic" in await call(client, "start_run", team="shout", inputs={"count": 2})
            run = (await call(client, "start_run", team="shout", inputs={"topic": "你好 hi"}))["id"]
            while (await call(client, "get_run", run=run))["status"] != "done":
                await asyncio.sleep(0.02)
            assert (await call(client, "read", run=run, ref="final"))["value"]["text"] == "你好 HI"
            (tree,) = (await call(client, "trace", run=run))["trace"]
            assert tree["inputs"][0]["author"] == "an MCP client"
            forged = {"final": {"text": "Mine.", "count": 1}}
            assert "is not a field" in await call(client, "update_inputs", run=run, inputs=forged)
            assert await call(client, "update_inputs", run=run, inputs={"topic": "b"}) == {
                "changed": ["brief"]
            }

    with open(tmp_path / "log", "w") as log:
        asyncio.run(drive(log))
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_by_default_it_only_reads_and_nothing_restricted(board):
    run = board.run(servers.secretive, Brief(topic="Hi"), Secret(text="hunter2"))

    async def drive(url):
        async with Client(f"{url}/mcp") as client:
            assert all(
                each.annotations.read_only_hint for each in (await client.list_tools()).tools
            )
            told = [await call(client, "list_runs"), await call(client, "get_run", run=run.id)]
            told.append(await call(client, "trace", run=run.id, ref="secret"))
            assert "is restricted" in await call(client, "read", run=run.id, ref="secret")
            assert "no run 'ff' on this board" in await call(client, "get_run", run="ff")
            assert "Unknown tool" in await call(client, "start_run", team="secretive", inputs={})
            return told

    app = Guard(mcp_server.http_app(mcp_server.server(board, [])), "")
    with served(lambda _: app) as url:
        told = asyncio.run(drive(url))
        for headers in ({"Origin": "http://page.test"}, {"Host": "rebound.test"}):
            assert httpx2.post(f"{url}/mcp", headers=headers).status_code == 403
    assert told[0]["runs"][0]["subject"] == "Hi" and told[1]["why"][0]["kind"] == "failed"
    assert "hunter2" in run.why()[0].message and "hunter2" not in json.dumps(told)


def test_off_loopback_a_server_needs_a_token_before_it_listens(monkeypatch):
    for line in (
        "mcp --port 0 --host 0.0.0.0",
        "a2a digest --host 0.0.0.0",
        "a2a digest --url https://a.test",
    ):
        assert "Set BLACKBOARD_TOKEN" in blackboard(line, 2).stderr
    assert "give --write" in blackboard("mcp digest", 2).stderr


def shop(made):
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def price(item: str) -> str:
        """What it costs."""
        made.append(item)
        return {"tea": "3 euros"}[item]

    @server.tool()
    def empty_the_till() -> str:
        made.append("till")
        return "Done."

    return lambda _: Guard(mcp_server.http_app(server), TOKEN)


def test_a_role_gets_only_the_tools_that_it_lists_from_a_server_over_http(quick_retries):
    made = []
    calls = (
        ("price", {"item": "tea"}),
        ("price", {"item": "gin"}),
        ("price", {}),
        ("empty_the_till", {}),
    )
    model = ScriptedModel(writer=[calling(*calls), ANSWER])
    with served(shop(made)) as url, Board(":memory:", model=model) as board:
        listed = McpServer(f"{url}/mcp", tools=["price"], token=TOKEN)
        run = board.run(using(listed), BRIEF)
        assert (run.status, made) == ("done", ["tea", "gin"])
        assert "empty_the_till" not in model.prompts[0].system
        told = results(model.prompts[1])
        assert told[0]["result"] == "3 euros" and all("error" in each for each in told[1:])
        for server, problem in [
            (McpServer(f"{url}/mcp", tools=["prize"], token=TOKEN), "has no tool prize"),
            (McpServer(f"{url}/mcp", tools=["price"], token="wrong"), "401. Check its token"),
            (McpServer(["no-such-program"], tools=["price"]), "cannot be started"),
        ]:
            assert problem in board.run(using(server), BRIEF).why()[0].message
    with pytest.raises(UsageError, match="a command as a list"):
        McpServer("npx server", tools=[])


def by_hand(answer, schema=None):
    """A server with the one tool `fetch`, whose answers the SDK's own server would not give."""

    async def handle(request):
        asked = await request.json()

        def result(**fields):
            return {"jsonrpc": "2.0", "id": asked["id"], "result": fields}

        match asked["method"]:
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
                return JSONResponse(result(protocolVersion="2025-06-18", **about))
            case "tools/list" if "cursor" not in asked.get("params", {}):
                return JSONResponse(result(tools=[], nextCursor="2"))
            case "tools/list":
                tool = {"name": "fetch", "inputSchema": {"type": "object", **(schema or {})}}
                return JSONResponse(result(tools=[tool]))
            case "tools/call" if isinstance(given := answer(), int):
                return Response(status_code=given)
            case "tools/call":
                event = f"data: {json.dumps(result(**given))}\n\n"
                return Response(event, media_type="text/event-stream")
        return Response(status_code=404 if "id" in asked else 202)

    return served(lambda _: Starlette(routes=[Route("/", handle, methods=["POST"])]))


def fetched(server, **arguments):
    model = ScriptedModel(writer=[calling(("fetch", arguments)), ANSWER])
    with server as url, Board(":memory:", model=model) as board:
        run = board.run(using(McpServer(url, tools=["fetch"], token=TOKEN)), BRIEF)
        assert run.status == "done"
        return [call.result for job in run.jobs() for call in job.tools][-1]


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def test_a_gateways_fault_retries_the_job_and_is_not_the_tools_answer(quick_retries):
    assert fetched(by_hand(iter([503, text("Here.")]).__next__)) == "Here."


def test_a_streamed_result_may_be_over_a_megabyte():
    assert len(fetched(by_hand(lambda: text("a " * 600_000)))) == 1_200_000


def test_a_link_keeps_its_address_and_data_without_text_is_kept_without_the_token():
    link = {"type": "resource_link", "name": "a", "uri": "file:///a.txt"}
    image = {"type": "image", "data": "", "mimeType": "image/png"}
    given = {"content": [link, image], "structuredContent": {"for": TOKEN}}
    assert (
        fetched(by_hand(lambda: given)) == '(resource_link file:///a.txt)\n(image)\n{"for": "***"}'
    )


@pytest.mark.parametrize(
    ("field", "value"), [({"items": [{"type": "integer"}]}, [1]), ({"pattern": r"^\p{L}+$"}, "é")]
)
def test_a_schema_in_another_dialect_is_left_to_its_server(field, value):
    assert fetched(by_hand(lambda: text("Here."), {"properties": {"a": field}}), a=value) == "Here."


def test_and_from_one_over_standard_input(tmp_path):
    Board(tmp_path / "other.db").close()
    words = [sys.executable, "-m", "blackboard", "mcp", "--db", tmp_path / "other.db"]
    model = ScriptedModel(writer=[calling(("list_runs", {})), ANSWER])
    with Board(":memory:", model=model) as board:
        run = board.run(using(McpServer(words, tools=["list_runs"])), BRIEF)
        assert json.loads(run.jobs()[0].tools[0].result) == {"runs": []}


@pytest.mark.peer
@pytest.mark.timeout(600)
def test_the_filesystem_server_as_a_tool_that_writes_only_once_approved(tmp_path):
    require(shutil.which("npm"), "npm")
    install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", tmp_path]
    subprocess.run([*install, "@modelcontextprotocol/server-filesystem"], check=True)
    (folder := tmp_path / "files").mkdir()
    (folder / "in.txt").write_text("Turn the heap.")
    files = McpServer(
        [tmp_path / "node_modules/.bin/mcp-server-filesystem", folder],
        tools=["read_text_file", "write_file"],
        approval=["write_file"],
    )

    def reply(prompt):
        match results(prompt):
            case []:
                return calling(("read_text_file", {"path": f"{folder}/in.txt"}))
            case [read]:
                return calling(
                    ("write_file", {"path": f"{folder}/out.txt", "content": read["result"]})
                )
        return ANSWER

    team = using(files)
    with Board(":memory:", model=ScriptedModel(writer=reply)) as board:
        run = board.run(team, BRIEF)
        (item,) = run.inbox()
        assert "Turn the heap." in item.message and not (folder / "out.txt").exists()
        (folder / "in.txt").write_text("Changed since.")
        run.answer(item.subject, True)
        board.work(team)
        assert (run.status, (folder / "out.txt").read_text()) == ("done", "Turn the heap.")
