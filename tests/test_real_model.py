"""A real model on real servers: SmolLM2-360M on Ollama and llama.cpp. It proves the plumbing.

Run with `pytest -m real_model -s`. It needs `ollama` and `llama-server` on the path, and the
`real-model` extra.
"""

import asyncio
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import openai
import pytest
from pydantic import Field

from blackboard import Board, Budget, Context, File, OpenAIModel, Team, role
from blackboard.roles import content
from blackboard.roles.artifacts import Brief, Outline, Section
from blackboard.roles.sources import Source
from blackboard.text.prose import words
from tests import real_servers, teams
from tests.test_files import PNG

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(2400)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def base_url(folder):
    with real_servers.ollama(folder) as url:
        yield url


@pytest.fixture(scope="module")
def models(base_url, folder):
    """By server: the URL and the name of a plain model, a narrow one, and one that has tools."""
    (folder / "tools.jinja").write_text(real_servers.JINJA_TEMPLATE)
    with (
        real_servers.llama_server(folder) as plain,
        real_servers.llama_server(folder, "--chat-template-file", folder / "tools.jinja") as tooled,
    ):
        yield {
            "ollama": {name: (base_url, name) for name in ("smol", "narrow", "tooled")},
            "llama.cpp": {"smol": (plain, "m"), "narrow": (plain, "m"), "tooled": (tooled, "m")},
        }


@pytest.fixture(params=["ollama", "llama.cpp"])
def model(request, models):
    def made(kind="smol", **options):
        url, name = models[request.param][kind]
        return OpenAIModel(name, base_url=url, **{"temperature": 0} | options)

    made.server = request.param
    return made


def run_of(work, model, topic="Compost", **options):
    """Return the run, and its calls."""

    @role(retries=0)
    async def writer(brief: teams.Brief, ctx: Context) -> teams.Draft:
        return teams.Draft(text=str(await work(ctx)))

    with Board(":memory:", model=model) as board:
        run = board.run(
            Team("real", [writer], goal=teams.Draft), teams.Brief(topic=topic), **options
        )
        calls = [call for job in run.jobs() for call in job.calls]
        print(
            *((c.end, c.input_tokens, c.output_tokens, c.seconds, c.reply) for c in calls), sep="\n"
        )
        tools = [(each.tool, each.arguments) for job in run.jobs() for each in job.tools]
        return SimpleNamespace(
            status=run.status,
            why=str(run.why()),
            calls=calls,
            tools=tools,
            spent=run.budget().spent,
        )


def drafts_of(model, sources):
    """The model is too small to plan or finish an article. So a person gives the outline, and the
    roles after the writer are not run.
    """
    sections = [
        Section(heading="Why compost smells", points=["Why does compost smell of rotten eggs?"]),
        Section(heading="What to do", points=["What cures compost that smells?"]),
    ]
    with Board(":memory:", model=model) as board:
        run = board.start(content.team, Brief(topic="Compost that smells", length=60), sources)
        board.work(content.team, roles=["surveyor"])
        run.write(Outline(title="Compost that smells", sections=sections))
        board.work(content.team, roles=["plan_checker", "researcher", "writer"], concurrency=1)
        for version in run.versions():
            print(f"\n{version.ref}, {version.status}: {version.data}")
        print(f"\n{run.status}", *run.why(), sep="\n")
        assert all(call.input_tokens for job in run.jobs() for call in job.calls)
        return [each.value for each in run.versions() if each.artifact == "draft"]


def test_content_researches_and_drafts_with_true_quotations(base_url):
    sources = Source.from_paths(
        Path(__file__).parents[1] / "blackboard/sources/samples/troubleshooting.md"
    )
    # With some seeds it leaves every sentence empty, and which ones depends on the server's build.
    for seed in range(1, 9):
        model = OpenAIModel("smol", base_url=base_url, temperature=0.7, seed=seed, max_tokens=1000)
        if cited := [each for draft in drafts_of(model, sources) for each in draft.citations]:
            break
    else:
        pytest.fail("No draft cites anything.")
    known = " ".join(words(sources["troubleshooting.md"].text))
    assert all(each.quote and " ".join(words(each.quote)) in known for each in cited)


def test_the_server_says_its_window(model):
    async def window(model):
        try:
            return await model.window()
        finally:
            await model.aclose()

    windows = [asyncio.run(window(model(kind))) for kind in ("smol", "narrow")]
    assert windows == ([8192, 600] if model.server == "ollama" else [2048, 2048])


def test_a_stream_adds_up_to_the_whole_reply_and_costs_one_call(model):
    def work(ctx):
        return ctx.ask(Literal["garden", "finance"], "Which subject is it about?")

    streamed, whole = (
        run_of(work, model(stream=each), "Turn the heap. " * 80) for each in (True, False)
    )
    (first,), (second,) = streamed.calls, whole.calls
    assert (streamed.status, first.money, first.input_tokens > 400) == ("done", None, True)
    assert (first.reply, first.input_tokens) == (second.reply, second.input_tokens)


def test_the_stream_of_another_sdk_is_counted(model):
    async def work(ctx):
        client = openai.AsyncOpenAI(http_client=ctx.http, base_url=url, api_key="none")
        asked = [{"role": "user", "content": "Count on to 999: 1, 2, 3, 4, 5, 6, 7, 8,"}]
        stream = await client.chat.completions.create(
            model=name, messages=asked, stream=True, max_tokens=20, temperature=0
        )
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    url, name = model().url, model().name
    run = run_of(work, None)
    (call,) = run.calls
    assert run.status == "done" and call.reply and 0 < call.output_tokens <= 20


def test_a_budget_holds_for_a_cap_under_its_newer_name(model):
    async def work(ctx):
        client = openai.AsyncOpenAI(http_client=ctx.http, base_url=url, api_key="none")
        asked = [{"role": "user", "content": "Count on to 999: 1, 2, 3, 4, 5, 6, 7, 8,"}]
        return await client.chat.completions.create(
            model=name, messages=asked, max_completion_tokens=12, temperature=0
        )

    url, name = model().url, model().name
    assert run_of(work, None, budget=Budget(tokens=300)).calls[0].output_tokens == 12


def test_a_prompt_that_ollama_cuts_is_found_through_the_responses_api(base_url):
    async def work(ctx):
        client = openai.AsyncOpenAI(http_client=ctx.http, base_url=base_url, api_key="none")
        text = "Turn the heap weekly. " * 500
        return await client.responses.create(model="narrow", input=text, max_output_tokens=20)

    assert "cut the prompt" in run_of(work, None).why


def test_a_prompt_that_does_not_fit_is_an_error_after_one_call(model):
    topic = "Turn the heap weekly. " * 500
    run = run_of(
        lambda ctx: ctx.ask(str, "Sum it up in five words."), model("narrow", max_tokens=20), topic
    )
    assert (run.status, len(run.calls)) == ("failed", 1)
    assert ("cut the prompt" if model.server == "ollama" else "context size") in run.why


def test_a_budget_holds_and_a_generous_one_changes_nothing(model):
    def short(ctx):
        return ctx.ask(bool, "Is it about gardens?")

    def endless(ctx):  # the format makes it go on for 400 tokens
        sentences = Literal["one, two, three, four, five, six, seven, eight, nine, ten"]
        return ctx.ask(Annotated[list[sentences], Field(min_length=20)], "Write.")

    budgets = None, Budget(tokens=100_000), Budget(tokens=10**7)
    runs = [run_of(short, model(), budget=budget) for budget in budgets]
    assert [(run.status, len(run.calls)) for run in runs] == [("done", 1)] * 3
    tight = run_of(endless, model(), budget=Budget(tokens=1200))
    assert (tight.status, [call.end for call in tight.calls]) == ("waiting", ["over_budget"])
    assert tight.spent.tokens <= 1200


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return "Sunny."


def ask_the_weather(ctx):
    return ctx.ask(
        Literal["Sunny.", "Rainy."],
        "Call the tool.",
        show={"city": "Paris"},
        tools=[weather],
        max_steps=1,
    )


def test_a_tool_is_called_natively(model):
    run = run_of(ask_the_weather, model("tooled", max_tokens=100))
    assert run.tools == [("weather", {"city": "Paris"})] and run.calls[0].reply.startswith(
        "weather("
    )
    assert run.calls[1].prompt["messages"][-1]["content"] == "Sunny."
    assert [call.end for call in run.calls] == ["complete"] * 2


def test_a_model_with_no_tools_is_offered_them_in_json(model):
    run = run_of(ask_the_weather, model(max_tokens=200))
    answered = [call for call in run.calls if call.end != "error"]
    assert answered and all('"tool": "weather"' in call.prompt["system"] for call in answered)
    assert all(arguments.keys() == {"city"} for _, arguments in run.tools)


def test_a_picture_for_a_model_that_cannot_see_is_an_error(model):
    shown = {"page": File(PNG, "dot.png")}
    run = run_of(lambda ctx: ctx.ask(str, "Describe it.", show=shown), model(max_tokens=20))
    assert run.status == "failed" and "unable to read dot.png" in run.why
