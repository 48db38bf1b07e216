"""`ctx.http` under the real SDKs and frameworks, against imitations on loopback."""

import asyncio
import base64
import json
import zipfile

import anthropic
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from blackboard import Artifact, Board, Budget, Context, Team, WiringError, role
from tests import providers
from tests.model_server import chunks, completion, error, ollama_pages
from tests.postgres import free_port
from tests.teams import Brief, Final

KEY = "key-only-in-the-code"
TEXT = "Paris, they say."
ASKED = [{"role": "user", "content": "The capital?"}]
BRIEF = Brief(topic="x")


def of_openai(http, url):
    return openai.AsyncOpenAI(http_client=http, base_url=url, api_key=KEY)


def of_anthropic(http, url):
    return anthropic.AsyncAnthropic(http_client=http, base_url=url.removesuffix("/v1"), api_key=KEY)


async def openai_chat(http, url, streams):
    create = of_openai(http, url).chat.completions.create
    if not streams:
        return (await create(model="m", messages=ASKED)).choices[0].message.content
    stream = await create(model="m", messages=ASKED, stream=True)
    return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])


async def openai_responses(http, url, streams):
    responses = of_openai(http, url).responses
    if not streams:
        return (await responses.create(model="m", input="The capital?")).output_text
    async with responses.stream(model="m", input="The capital?") as stream:
        said = [each.delta async for each in stream if each.type == "response.output_text.delta"]
        assert (await stream.get_final_response()).output_text == "".join(said)
    return "".join(said)


async def anthropic_messages(http, url, streams):
    messages, request = of_anthropic(http, url).messages, {"model": "m", "max_tokens": 2000}
    if not streams:
        return (await messages.create(messages=ASKED, **request)).content[-1].text
    async with messages.stream(messages=ASKED, **request) as stream:
        said = "".join([text async for text in stream.text_stream])
        assert (await stream.get_final_message()).content[0].signature == "c2ln"
    return said


def weather(city: str) -> str:
    """Gives the weather."""
    return f"It is sunny in {city}."


def agent_of(kind):
    async def use(http, url, streams, tools=()):
        if kind is AnthropicModel:
            provider = AnthropicProvider(http_client=http, base_url=url[:-3], api_key=KEY)
        else:
            provider = OpenAIProvider(http_client=http, base_url=url, api_key=KEY)
        agent = Agent(kind("m", provider=provider), tools=tools)
        if not streams:
            return (await agent.run("The capital?")).output
        async with agent.run_stream("The capital?") as result:
            return await result.get_output()

    return use


def langchain_of(kind, **options):
    async def use(http, url, streams):
        url = url[:-3] if kind is ChatAnthropic else url
        model = kind(model="m", base_url=url, api_key=KEY, http_async_client=http, **options)
        if not streams:
            return (await model.ainvoke("The capital?")).text
        return "".join([chunk.text async for chunk in model.astream("The capital?")])

    return use


AGENTS = {k.__name__: agent_of(k) for k in (OpenAIChatModel, OpenAIResponsesModel, AnthropicModel)}
CLIENTS = {
    "openai chat": openai_chat,
    "openai responses": openai_responses,
    "anthropic": anthropic_messages,
    **AGENTS,
    "langchain chat": langchain_of(ChatOpenAI),
    "langchain responses": langchain_of(ChatOpenAI, use_responses_api=True),
    "langchain anthropic": langchain_of(ChatAnthropic, max_tokens=2000),
}
each_client = pytest.mark.parametrize("use", CLIENTS.values(), ids=list(CLIENTS))
streamed_or_not = pytest.mark.parametrize("streams", [False, True])


@pytest.fixture
def memory(server):
    server.answer = providers.any_api(server)
    with Board(":memory:", prices={"m": (1, 2)}) as board:
        yield board


def team_of(work, **options):
    @role(**options)
    async def agent(brief: Brief, ctx: Context) -> Final:
        return Final(text=await work(ctx))

    return Team("agents", [agent], goal=Final)


def calls(run):
    return [call for job in run.jobs() for call in job.calls]


@each_client
@streamed_or_not
def test_a_call_is_recorded_and_not_paid_for_again_after_a_question(memory, server, use, streams):
    seen = []

    async def work(ctx):
        seen.append(await use(ctx.http, server.url, streams))
        return seen[-1] + await ctx.ask_person(str, "Anything else?")

    run = memory.run(team := team_of(work), BRIEF)
    run.answer(run.inbox()[0].subject, " No.")
    memory.work(team)
    assert (run[Final].value.text, seen, len(server.requests)) == (f"{TEXT} No.", [TEXT] * 2, 1)
    (call,) = calls(run)
    assert (call.model, call.prompt["user"], call.reply) == ("m", "The capital?", TEXT)
    assert (call.input_tokens, call.output_tokens, call.money) == (11, 7, 0.000025)
    assert KEY in str(server.headers[0])


@each_client
def test_a_budget_stops_it_before_the_call_and_it_goes_on_when_raised(memory, server, use):
    async def work(ctx):
        return await use(ctx.http, server.url, False) + await use(ctx.http, server.url, True)

    run = memory.run(team := team_of(work), BRIEF, budget=Budget(money=0.01, calls=1))
    assert ([each.kind for each in run.inbox()], len(server.requests)) == (["budget"], 1)
    caps = [n for name, n in server.requests[0].items() if name.startswith("max_")]
    assert len(caps) == 1 and caps[0] < 5000
    run.set_budget(Budget(calls=2))
    memory.work(team)
    assert (run[Final].value.text, len(server.requests)) == (TEXT * 2, 2)


@each_client
def test_a_throttle_is_retried_by_the_job_and_a_refusal_is_not(memory, server, quick_retries, use):
    answer, faults = server.answer, [error(429, "Slow down")] * 6
    server.answer = lambda request: faults.pop() if faults else answer(request)
    team = team_of(lambda ctx: use(ctx.http, server.url, False))
    run = memory.run(team, BRIEF)
    assert (run.status, [len(job.calls) for job in run.jobs()]) == ("done", [1] * 7)
    server.script(error(400, f"No such parameter for {KEY}"))
    run = memory.run(team, BRIEF)
    assert (run.status, len(run.jobs())) == ("failed", 1)
    assert run.why()[0].message.endswith("answered 400 for m: No such parameter for ***")


@pytest.mark.parametrize("use", AGENTS.values(), ids=list(AGENTS))
@streamed_or_not
def test_an_agents_whole_dialogue_is_replayed(memory, server, use, streams):
    async def work(ctx):
        said = await use(ctx.http, server.url, streams, [weather])
        return said + await ctx.ask_person(str, "Anything else?")

    run = memory.run(team := team_of(work), BRIEF)
    run.answer(run.inbox()[0].subject, "")
    memory.work(team)
    assert (run[Final].value.text, len(server.requests)) == (TEXT, 2)
    assert [call.reply for call in calls(run)] == ['weather({"city": "Paris"})', TEXT]


def test_a_plain_function_gets_a_blocking_client(memory, server):
    @role
    def agent(brief: Brief, ctx: Context) -> Final:
        with openai.OpenAI(http_client=ctx.http) as client:
            first = client.chat.completions.create(model="m", messages=ASKED)
        second = ChatOpenAI(model="m", http_client=ctx.http).invoke("Again?")
        return Final(text=first.choices[0].message.content + second.text)

    team = Team("plain", [agent], goal=Final)
    run = memory.run(team, BRIEF, budget=Budget(calls=1))
    assert run.status == "waiting"
    run.set_budget(Budget(calls=5))
    memory.work(team)
    assert (run[Final].value.text, len(server.requests)) == (TEXT * 2, 2)


def test_nothing_secret_is_stored_and_erasing_takes_the_call(board, server, tmp_path):
    picture = b"\x89PNG of a passport"
    image = {"url": f"data:image/png;base64,{base64.b64encode(picture).decode()}"}
    remote = {"type": "mcp", "server_label": "x", "headers": {"X-Pass": "tool-password"}}

    async def work(ctx):
        client = of_openai(ctx.http, server.url).with_options(
            default_headers={"X-Private": "header-value"}, default_query={"key": "query-value"}
        )
        parts = [{"type": "text", "text": "Ana Lima"}, {"type": "image_url", "image_url": image}]
        asked = [{"role": "user", "content": parts}]
        await client.chat.completions.create(model="m", messages=asked, tools=[remote])
        return "Read."

    def stored():
        run.export(tmp_path / "run.zip", "bundle")
        with zipfile.ZipFile(tmp_path / "run.zip") as bundle:
            return b"".join(map(bundle.read, bundle.namelist()))

    server.script(completion("She is 41."))
    run = board.run(team_of(work), BRIEF)
    assert server.requests[0]["tools"] == [remote] and "query-value" in server.paths[0]
    assert all(each in stored() for each in (picture, b"Ana Lima", b"She is 41."))
    for secret in KEY, "header-value", "query-value", "tool-password", image["url"]:
        assert secret.encode() not in stored()
    run.erase("brief@1")
    assert not any(each in stored() for each in (picture, b"Ana Lima", b"She is 41."))


def test_a_stream_that_breaks_off_gives_no_text_twice(memory, server, quick_retries):
    whole = list(chunks(completion(TEXT)[1]))
    server.script((200, iter(whole[:3])), completion(TEXT))
    run = memory.run(team_of(lambda ctx: openai_chat(ctx.http, server.url, True)), BRIEF)
    assert run[Final].value.text == TEXT
    assert [(call.end, call.money) for call in calls(run)] == [
        ("abandoned", None),
        ("complete", 0.000025),
    ]


def test_a_server_that_is_down_is_retried(memory, quick_retries, monkeypatch):
    async def work(ctx):
        client = of_openai(ctx.http, f"http://127.0.0.1:{free_port()}").with_options(max_retries=0)
        await client.chat.completions.create(model="m", messages=ASKED)

    run = memory.run(team_of(work, retries=2), BRIEF)
    assert len(run.jobs()) == 3 and "cannot be reached" in run.why()[0].message


def test_a_role_can_catch_the_sdks_own_error(memory, server):
    async def work(ctx):
        try:
            return await openai_chat(ctx.http, server.url, False)
        except openai.NotFoundError as caught:
            return caught.code

    server.script(error(404, "No such model", code="model_not_found"))
    assert memory.run(team_of(work), BRIEF)[Final].value.text == "model_not_found"


def test_an_sdks_throttle_is_retried_on_a_client_of_its_own_too(memory, server, quick_retries):
    async def work(ctx):
        async with openai.AsyncOpenAI(max_retries=0) as client:
            return (await client.chat.completions.create(model="m", messages=ASKED)).model

    server.script(error(429, "Slow down"), completion(TEXT))
    assert memory.run(team_of(work), BRIEF).status == "done"


def test_retry_on_names_other_transient_errors(memory, quick_retries):
    async def work(ctx):
        raise KeyError("busy")

    attempts = [
        len(memory.run(team_of(work, **options), BRIEF).jobs())
        for options in ({}, {"retry_on": LookupError}, {"retry_on": (KeyError,), "retries": 1})
    ]
    assert attempts == [1, 5, 2]
    with pytest.raises(WiringError, match="retry_on"):
        team_of(work, retry_on="KeyError")


def test_writes_to_the_cache_are_counted_at_their_price(memory, server):
    usage = {
        "input_tokens": 100,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 2000,
    }
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 400, "ephemeral_5m_input_tokens": 1600}
    server.answer = lambda request: providers.messages(request, TEXT, None, **usage)
    team = team_of(lambda ctx: anthropic_messages(ctx.http, server.url, True))
    with Board(":memory:", prices={"m": (1, 2, 0.1)}) as board:
        (call,) = calls(board.run(team, BRIEF))
    assert (call.input_tokens, call.money) == (3100, (100 + 100 + 2000 + 800 + 14) / 1e6)


def test_vectors_are_a_call_a_listing_is_free_and_what_cannot_be_counted_is_refused(memory, server):
    async def work(ctx):
        client = of_openai(ctx.http, server.url).with_options(max_retries=0)
        assert (await client.models.list()).data[0].id == "m"
        assert (await client.embeddings.create(model="m", input=["a"])).data[0].embedding == [0.5]
        await client.images.generate(prompt="A worm.")

    server.pages = {"/v1/models": {"data": [{"id": "m"}]}}
    server.script((200, {"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 3}}))
    run = memory.run(team_of(work), BRIEF, budget=Budget(tokens=1000))
    assert [(call.input_tokens, call.money) for call in calls(run)] == [(3, 0.000003)]
    assert "cannot count the cost of POST /v1/images/generations" in run.why()[0].message
    assert (len(server.requests), "max_tokens" in json.dumps(server.requests)) == (1, False)


def test_a_client_that_outlives_its_job_is_refused(memory, server):
    kept = []

    async def work(ctx):
        kept.append(ctx.http)
        client = of_openai(kept[0], server.url).with_options(max_retries=0)
        return (await client.chat.completions.create(model="m", messages=ASKED)).model

    first, second = (memory.run(team_of(work), BRIEF) for _ in range(2))
    assert first.status == "done" and "has ended" in second.why()[0].message


def test_a_call_waits_for_the_models_rate(memory, server, monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(waits.append(seconds) or 0))

    async def work(ctx):
        return "".join([await openai_chat(ctx.http, server.url, False) for _ in range(2)])

    memory.set_rate("m", 2)
    assert memory.run(team_of(work), BRIEF).status == "done"
    assert 20 < max(waits) <= 30


@pytest.mark.parametrize("is_ollama", [True, False])
def test_ollama_gets_a_cap_under_the_only_name_that_it_heeds(memory, server, is_ollama):
    if is_ollama:
        server.pages = ollama_pages("m", 4096)
    use = langchain_of(ChatOpenAI, max_tokens=20)
    memory.run(team_of(lambda ctx: use(ctx.http, server.url, False)), BRIEF)
    caps = {name: value for name, value in server.requests[0].items() if "max_" in name}
    assert caps == {"max_tokens" if is_ollama else "max_completion_tokens": 20}


@pytest.mark.parametrize("use", [openai_responses, anthropic_messages])
@pytest.mark.parametrize(("window", "status"), [(300, "failed"), (600, "failed"), (9000, "done")])
def test_a_prompt_that_ollama_cut_is_found_in_any_api(
    memory, server, use, window, status, monkeypatch
):
    def answer(request):
        code, body = plain(request)
        return code, body | {"usage": body["usage"] | {"input_tokens": 300}}

    server.pages = ollama_pages("m", window)
    plain, server.answer = server.answer, answer
    monkeypatch.setattr("blackboard.llm.sdk_calls.FRAMING_TOKENS", 1000)  # as with a long prompt
    run = memory.run(team_of(lambda ctx: use(ctx.http, server.url, False)), BRIEF)
    assert (run.status, "cut the prompt" in str(run.why())) == (status, status == "failed")
    assert ("padding" in str(server.requests)) == (window == 600)


def test_a_call_that_goes_round_ctx_http_is_pointed_out(memory, server, caplog):
    async def work(ctx):
        model = ChatOpenAI(model="m", base_url=server.url, api_key=KEY, http_async_client=ctx.http)
        return model.invoke("The capital?").text

    memory.run(team_of(work, name="bypasser"), BRIEF)
    assert "bypasser took ctx.http, and sent nothing" in caplog.text


def test_the_ceiling_of_an_sdk_is_the_budget_and_a_field_named_ask_needs_no_model(monkeypatch):
    class Request(Artifact):
        ask: str

    @role
    async def agent(request: Request, ctx: Context) -> Final:
        return Final(text=request.ask or await openai_chat(ctx.http, "", False))

    monkeypatch.delenv("BLACKBOARD_MODEL", raising=False)
    team, given = Team("t", [agent], goal=Final, budget=Budget(money=2)), Request(ask="x")
    with Board(":memory:") as board:
        total = board.ceiling(team, given).total
        assert (total.calls, total.money, board.run(team, given).status) == (1000, 2, "done")
