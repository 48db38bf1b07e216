"""`ctx.ask` over HTTP, against the habits of real servers."""

import asyncio
import itertools
import select
import socket
import socketserver
import threading
import time
from email.utils import formatdate

import pytest
from pydantic import BaseModel, Field, RootModel

from blackboard import (
    Artifact,
    Board,
    Context,
    ModelError,
    OpenAIModel,
    Prompt,
    Team,
    UsageError,
    role,
)
from blackboard.testing import ScriptedModel
from tests.commands import blackboard
from tests.model_server import completion, error, ollama_pages
from tests.postgres import free_port
from tests.teams import Brief, Final

ANSWER = '{"text": "ok"}'
NO_ROOM = error(400, "Could not finish the message because max_tokens or model output limit was")


class Note(Artifact):
    text: str = Field(pattern="^o", max_length=100_000)
    title: str = ""


@role
async def noter(brief: Brief, ctx: Context) -> Note:
    return await ctx.ask(Note, "Note it.")


team = Team("t", [noter], goal=Note)


@pytest.fixture
def board():
    with Board(":memory:") as board:
        yield board


def calls(run):
    return [call for job in run.jobs() for call in job.calls]


def formats(server):
    return [request.get("response_format", {}).get("type") for request in server.requests]


def test_the_first_request_is_one_that_every_server_can_take(server, board):
    server.script(completion(ANSWER))
    (call,) = calls(board.run(team, Brief(topic="x")))
    (request,) = server.requests
    assert request.keys() == {"model", "messages", "response_format", "stream", "stream_options"}
    assert request["response_format"]["json_schema"] == {
        "name": "reply",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {"text": {"type": "string"}, "title": {"type": "string"}},
            "required": ["text", "title"],
            "additionalProperties": False,
        },
    }
    assert all(word in request["messages"][0]["content"] for word in ("JSON", '"pattern": "^o"'))
    assert (call.model, call.input_tokens, call.output_tokens) == ("some-model", 11, 7)
    assert (call.reply, call.seconds > 0) == (ANSWER, True)


def test_the_full_schema_is_checked_here(server, board):
    server.script(completion('{"text": "not by the pattern"}'), completion(ANSWER))
    assert board.run(team, Brief(topic="x"))[Note].value.text == "ok"
    assert [len(request["messages"]) for request in server.requests] == [2, 2]


def test_an_open_dict_is_not_sent_as_strict(server, board):
    class Counts(BaseModel):
        counts: dict[str, int]

    @role
    async def counter(brief: Brief, ctx: Context) -> Final:
        return Final(text=str((await ctx.ask(Counts, "Count.")).counts))

    server.script(completion('{"counts": {"a": 1}}'))
    assert board.run(Team("t", [counter], goal=Final), Brief(topic="x")).status == "done"
    assert server.requests[0]["response_format"]["json_schema"]["strict"] is False


@pytest.mark.parametrize(
    ("refused", "status", "tried"),
    [
        ({"json_schema"}, 400, ["json_schema", "json_object", "json_object"]),
        ({"json_schema"}, 500, ["json_schema", "json_object", "json_object"]),
        ({"json_schema", "json_object"}, 422, ["json_schema", "json_object", None, None]),
    ],
)
def test_it_steps_down_and_remembers(server, board, refused, status, tried):
    def answer(request):
        if request.get("response_format", {}).get("type") in refused:
            return error(status, "This response_format type is unavailable now")
        return completion(ANSWER)

    server.answer = answer
    assert [board.run(team, Brief(topic=topic)).status for topic in "ab"] == ["done", "done"]
    assert formats(server) == tried


def test_a_reasoning_model_gets_its_own_name_for_the_limit(server, board, monkeypatch):
    monkeypatch.setenv("BLACKBOARD_MAX_TOKENS", "99")
    unsupported = error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    server.answer = lambda request: unsupported if "max_tokens" in request else completion(ANSWER)
    assert board.run(team, Brief(topic="x")).status == "done"
    assert (server.requests[1]["max_completion_tokens"], formats(server)[1]) == (99, "json_schema")


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        (error(400, "Content Exists Risk"), 1, "Content Exists Risk"),
        (error(400, "the request exceeds the available context size"), 1, "context size"),
        (error(404, "model 'some-model' not found"), 1, "not found"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), 1, "quota"),
        (error(429, "No credit", code="credit_balance_exhausted"), 1, "No credit"),
        (error(429, "Pay up", type="insufficient_quota"), 1, "Pay up"),
        (error(429, "Request too large for it on tokens per min"), 1, "too large"),
        (error(403, "sk-test-01***89 has no access to this model"), 1, "no access to this model"),
        (error(401, "Incorrect API key: sk-test-01***89"), 1, "Check OPENAI_API_KEY"),
        (error(418, "No tea for sk-test-0123456789"), 1, "No tea for ***"),
        (completion(None, refusal="I cannot help."), 1, "refused to answer. I cannot help."),
        (completion(ANSWER, "content_filter"), 1, "refused"),
        (completion(ANSWER, "length"), 3, "cut off"),
        (completion(ANSWER, "never_heard_of"), 3, "stopped it for the reason 'never_heard_of'."),
        (completion(ANSWER, "content_filter: RECITATION"), 1, "refused"),
        (
            error(429, "Free allocated quota exceeded. See aliyun.com", code="insufficient_quota"),
            1,
            "Free",
        ),
        (error(429, "余额不足或无可用资源包", code="1113"), 1, "余额不足"),
        (
            error(
                402,
                "Provider returned error",
                metadata={"raw": '{"error": {"message": "Real reason"}}', "provider_name": "Azure"},
            ),
            1,
            "Azure: Real reason",
        ),
        ((200, {"error": {"code": 403, "message": "Flagged by moderation"}}), 1, "Flagged"),
        (NO_ROOM, 3, "BLACKBOARD_MAX_TOKENS"),
        (completion(None), 3, "empty"),
    ],
)
def test_what_no_retry_cures_fails_with_its_cause(server, board, reply, requests, message):
    server.script(reply)
    run = board.run(team, Brief(topic="x"))
    assert (run.status, run.history(Note), len(server.requests)) == ("failed", [], requests)
    assert message in run.why()[0].message
    assert len(calls(run)) == requests
    assert "sk-test" not in str(run.log()) + "".join(call.reply for call in calls(run))


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "Too many requests for this API key"),
        error(503, "Busy"),
        error(
            429,
            "Over quota. See https://help.aliyun.com/zh/model-studio/error-code#token-limit",
            code="insufficient_quota",
        ),
        error(504, "The request took too long"),
        error(502, "Invalid JSON from upstream"),
        (200, "<html>"),
        (200, {"choices": []}),
        completion(ANSWER, "error"),
        completion(ANSWER, "insufficient_system_resource"),
    ],
)
def test_a_passing_fault_is_retried_as_it_was(server, board, quick_retries, fault):
    server.script(fault, completion(ANSWER))
    assert board.run(team, Brief(topic="x")).status == "done"
    assert server.requests == [server.requests[0]] * 2


def fault_of(model):
    async def ask():
        try:
            await model.complete(Prompt("role", "", "System.", "User.", {}))
        finally:
            await model.aclose()

    with pytest.raises(ModelError) as caught:
        asyncio.run(ask())
    return caught.value


def test_each_form_of_retry_after_is_read(server):
    for header, least, most in [
        (("Retry-After", "7"), 7, 7),
        (("Retry-After", "7.5"), 7.5, 7.5),
        (("Retry-After-Ms", "7500"), 7.5, 7.5),
        (("Retry-After", formatdate(time.time() + 3600, usegmt=True)), 3000, 3600),
        (("Retry-After", "nan"), 0, 0),
        (("Retry-After", "soon"), 0, 0),
    ]:
        server.script((*error(429, "Slow down"), header))
        assert least <= fault_of(OpenAIModel("m")).retry_after <= most


def test_the_timeout_holds_though_the_server_keeps_the_line_alive(server):
    server.script((200, itertools.repeat(b"\n")))
    assert "timed out" in str(fault_of(OpenAIModel("m", timeout=0.1)))


def test_a_request_that_a_proxy_turns_away_costs_nothing(server, board, monkeypatch):
    monkeypatch.setenv("https_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("http", "https"))
    (call,) = calls(board.run(Team("t", [role(noter, retries=0)], goal=Note), Brief(topic="x")))
    assert (call.end, call.money) == ("error", 0)


def test_a_list_is_not_asked_for_in_the_mode_that_gives_only_objects(server, board):
    @role
    async def lister(brief: Brief, ctx: Context) -> Final:
        return Final(text=(await ctx.ask(RootModel[list[str]], "List.")).root[0])

    server.script(error(400, "The schema must be of type object"), completion('["a"]'))
    assert board.run(Team("t", [lister], goal=Final), Brief(topic="x")).status == "done"
    assert formats(server) == ["json_schema", None]


def test_thinking_that_only_the_total_shows_is_counted(server, board):
    _, body = completion(ANSWER)
    body["usage"]["total_tokens"] = 118
    server.script((200, body))
    (call,) = calls(board.run(team, Brief(topic="x")))
    assert (call.input_tokens, call.output_tokens) == (11, 107)


def test_a_server_that_is_down_is_named(quick_retries):
    url = f"http://127.0.0.1:{free_port()}/v1"
    once = Team("t", [role(noter, retries=0)], goal=Note)
    with Board(":memory:", model=OpenAIModel("m", base_url=url)) as board:
        assert f"{url} cannot be reached" in board.run(once, Brief(topic="x")).why()[0].message


@pytest.mark.parametrize(
    ("window", "reported", "fingerprint", "status"),
    [
        (4096, 4096, "", "failed"),
        (4096, 2050, "", "failed"),
        (700, 700, "", "failed"),
        (3000, 3000, "fp_ollama", "failed"),
        (99_999, None, "fp_ollama", "done"),
    ],
)
def test_a_prompt_that_the_server_cut_is_an_error(
    server, board, window, reported, fingerprint, status
):
    def answer(request):
        tokens = sum(len(message["content"]) for message in request["messages"]) // 4
        _, body = completion(ANSWER, usage=(reported if tokens > window else tokens, 5))
        return 200, body | {"system_fingerprint": fingerprint}

    server.answer = answer
    run = board.run(team, Brief(topic="word " * 3500))
    assert (run.status, len(calls(run))) == (status, len(server.requests))
    assert status == "done" or "cut the prompt" in run.why()[0].message


@pytest.mark.parametrize("check", [completion("{", "length", usage=(1040, 1)), NO_ROOM])
def test_a_whole_prompt_that_happens_to_be_a_round_number_is_accepted(server, board, check):
    server.script(completion(ANSWER, usage=(1024, 5)), check)
    assert board.run(team, Brief(topic="word " * 800)).status == "done"


def test_missing_usage_is_unknown(server, board):
    server.script(completion(ANSWER, usage=None))
    (call,) = calls(board.run(team, Brief(topic="x")))
    assert (call.input_tokens, call.output_tokens) == (None, None)


def test_each_role_may_have_its_own_model(server):
    def asking(name, **options):
        return role(noter, name=name, **options)

    server.script(completion(ANSWER))
    roles = [asking("a"), asking("b", model="its-own"), asking("c", model="overridden")]
    with Board(":memory:", model={"c": "chosen"}) as board:
        run = board.run(Team("t", roles, goal=Note), Brief(topic="x"))
        used = {job.role: job.calls[0].model for job in run.jobs()}
    assert used == {"a": "some-model", "b": "its-own", "c": "chosen"}


def test_a_roles_own_model_and_fallback_hold_against_the_boards_model_objects(server):
    server.script(error(404, "not found"), completion(ANSWER))
    own = Team("t", [role(noter, model="own", fallback="own-spare")], goal=Note)
    with Board(":memory:", model=OpenAIModel("default"), fallback=OpenAIModel("spare")) as board:
        assert [call.model for call in calls(board.run(own, Brief(topic="x")))] == [
            "own",
            "own-spare",
        ]


def test_a_scripted_model_keeps_every_role_from_a_real_server(server, monkeypatch):
    monkeypatch.setenv("BLACKBOARD_FALLBACK_MODEL", "spare")
    server.script(completion(ANSWER))
    roles = [role(noter, name="a", model="own", fallback="own-spare"), role(noter, name="b")]
    with Board(":memory:", model=ScriptedModel()) as board:
        run = board.run(Team("t", roles, goal=Note), Brief(topic="x"))
        assert (run.status, server.requests) == ("failed", [])


def test_the_key_in_the_environment_goes_to_no_other_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer private\nX-Key: private")
    server.script(completion(ANSWER))
    for url in (f"{server.url}/", f"{server.url}/other"):
        with Board(":memory:", model=OpenAIModel("m", base_url=url)) as board:
            board.run(team, Brief(topic="x"))
    assert [str(headers).count("private") for headers in server.headers] == [4, 0]
    assert server.keys[1] == "Bearer none"


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": "m", **fields}]}}


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        (listing(max_model_len=16_384), 16_384),
        (listing(context_length=200_000), 200_000),
        (
            listing(owned_by="llamacpp", meta={"n_ctx_train": 131_072})
            | {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
            4096,
        ),
        (
            listing(id="m:latest")
            | {"/api/version": {"version": "0.24.0"}, "/api/generate": {}}
            | {"/api/ps": {"models": [{"name": "m:latest", "context_length": 8192}]}},
            8192,
        ),
        (listing(context_length="large"), None),
        ({"/v1/models": {"data": [None, 3]}}, None),
        ({"/v1/models": "<html>"}, None),
        ({}, None),
    ],
)
def test_the_window_is_what_the_server_says(server, pages, window):
    @role
    async def asker(brief: Brief, ctx: Context) -> Final:
        return Final(text=str(await ctx.window()))

    server.pages = pages
    with Board(":memory:", model=OpenAIModel("m", base_url=server.url)) as board:
        run = board.run(Team("window", [asker], goal=Final), Brief(topic="x"))
        assert run[Final].value.text == str(window)


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"message": "Quota", "details": [{"retryDelay": "37s"}]}}], 37),
        ({"error": {"message": "Rate limit reached. Please try again in 1m30.5s."}}, 90.5),
        ({"error": {"message": "Please try again in 250ms. Visit us"}}, 0.25),
        ({"error": {"message": "Please retry after 20 seconds."}}, 20),
        ({"error": {"message": "Limited", "metadata": {"retry_after_seconds": 9}}}, 9),
        ({"error": {"message": "Try again in a while, 5 of 6 used"}}, 0),
    ],
)
def test_a_delay_in_the_body_is_read(server, body, seconds):
    server.script((429, body))
    assert fault_of(OpenAIModel("m")).retry_after == seconds


def ollama(server, window, count):
    server.pages = ollama_pages("some-model:latest", window)
    _, body = completion(ANSWER, usage=(count, 5))
    server.script((200, body | {"system_fingerprint": "fp_ollama"}))


@pytest.mark.parametrize(
    ("count", "status", "requests"),
    [(3000, "done", 1), (3072, "done", 1), (4096, "failed", 1), (2050, "failed", 2)],
)
def test_a_server_that_says_its_window_is_probed_only_at_half_of_it(
    server, board, count, status, requests
):
    ollama(server, 4096, count)
    run = board.run(team, Brief(topic="word " * 3000))
    assert (run.status, len(calls(run)), len(server.requests)) == (status, requests, requests)


@pytest.mark.parametrize(
    "fault", [error(400, "max_tokens is too small"), error(503, "Busy"), (200, "<html>")]
)
def test_a_probe_that_fails_leaves_the_reply_good(server, board, fault):
    server.script(completion(ANSWER, usage=(1024, 5)), fault)
    run = board.run(team, Brief(topic="word " * 800))
    assert (run.status, len(run.jobs()), server.requests[1]["max_tokens"]) == ("done", 1, 16)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_urls_query_is_kept_and_never_shown(server, board, monkeypatch, ending):
    monkeypatch.setenv(
        "OPENAI_BASE_URL", f"{server.url}/gpt{ending}?api-version=2026-10-01&sig=hush"
    )
    server.script(error(404, "Not found"))
    run = board.run(team, Brief(topic="x"))
    assert server.paths == ["/v1/gpt/chat/completions?api-version=2026-10-01&sig=hush"]
    assert "hush" not in str(run.log())


def test_a_socks_proxy_is_used(server, board, monkeypatch):
    class Socks(socketserver.StreamRequestHandler):
        """It leads to the model's server, whatever it is asked for."""

        rbufsize = 0

        def handle(self):
            self.request.recv(100)
            self.wfile.write(b"\x05\x00")
            asked.append(self.request.recv(300))
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            with socket.create_connection(server.server_address) as upstream:
                ends = {upstream: self.request, self.request: upstream}
                while data := (end := select.select(ends, [], [])[0][0]).recv(65536):
                    ends[end].sendall(data)

    asked = []
    server.script(completion(ANSWER))
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        for name in "http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("all_proxy", f"socks5h://127.0.0.1:{proxy.server_address[1]}")
        assert (board.run(team, Brief(topic="x")).status, len(asked)) == ("done", 1)
    run = board.run(Team("t", [role(noter, retries=0)], goal=Note), Brief(topic="x"))
    assert "SOCKS proxy failed" in run.why()[0].message and calls(run)[0].money == 0


def test_extra_body_headers_and_query_mean_what_they_do_in_the_sdk(server):
    server.script(error(403, "No access for header-secret"))
    model = OpenAIModel(
        "m",
        top_p=1,
        extra_body={"enable_thinking": False, "top_p": 0.5},
        extra_headers={"X-Api-Key": "header-secret"},
        extra_query={"region": "eu"},
    )
    assert str(fault_of(model)).endswith("No access for ***")
    (request,) = server.requests
    assert (request["enable_thinking"], request["top_p"]) == (False, 0.5)
    assert not any(name.startswith("extra") for name in request)
    assert (server.headers[0]["x-api-key"], server.paths[0][-10:]) == (
        "header-secret",
        "?region=eu",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra_headers": {"X": "a\r\nHost: other"}}, "header"),
        ({"extra_body": "text"}, "must be a dict"),
        ({"messages": []}, "ctx.ask sets it"),
        ({"timeout": "soon"}, "timeout"),
        ({"max_tokens": "many"}, "whole number"),
        ({"base_url": "http://[::1"}, "must start with"),
    ],
)
def test_a_bad_option_is_refused_at_once(server, options, message):
    with pytest.raises(UsageError, match=message):
        OpenAIModel("m", **options)


pair = Team("pair", [role(noter, name="first"), role(noter, name="second")], goal=Note)


def test_the_command_takes_options_for_all_roles_or_one(server, tmp_path, monkeypatch):
    monkeypatch.setenv("BLACKBOARD_DB", str(tmp_path / "board.db"))
    monkeypatch.setenv("BLACKBOARD_MODEL_OPTIONS", '{"seed": 7}')
    server.script(completion(ANSWER))
    line = "run tests.test_model_servers:pair --topic x --concurrency 1 --model-option"
    blackboard(
        f"{line} reasoning_effort=low --model-option second:reasoning_effort=high "
        "--model-option second:enable_thinking=False --model-option timeout=2m"
    )
    names = "seed", "reasoning_effort", "enable_thinking", "timeout"
    sent = [[request.get(name) for name in names] for request in server.requests]
    assert sorted(sent) == [[7, "high", False, None], [7, "low", None, None]]
    for option, message in [
        ("third:seed=1", "role 'third'"),
        ("low", "NAME=VALUE"),
        ("a={", "JSON"),
    ]:
        assert message in blackboard(f"{line} {option}", 2).output
    assert (
        "no known price"
        in blackboard("start tests.test_model_servers:pair --topic y --budget money=1", 2).output
    )
