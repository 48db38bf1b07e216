"""Tools that are offered in the server's own way, and the step down to the JSON form."""

import json

import pytest
from pydantic import BaseModel, Field

from blackboard import Board, Context, OpenAIModel, Team, role, tool
from tests.model_server import completion, error, tool_calls
from tests.teams import Brief, Final
from tests.test_model_servers import calls, ollama

ANSWER = completion('{"text": "Done."}')
BRIEF = Brief(topic="x")
made = []


def look(word: str = Field(pattern="^[a-z]+$"), limit: int = 5, near: str | None = "home") -> str:
    """Looks a word up."""
    made.append((word, limit, near))
    return f"{word} is a noun."


class Filter(BaseModel):
    since: int = 0


def find(by: Filter) -> list[int]:
    return [by.since]


def team_of(*tools, **options):
    @role
    async def clerk(brief: Brief, ctx: Context) -> Final:
        return await ctx.ask(Final, "Find out.", tools=tools, **options)

    return Team("clerks", [clerk], goal=Final)


@pytest.fixture
def memory(server):
    made.clear()
    with Board(":memory:") as board:
        yield board


def test_tools_are_offered_with_strict_schemas_and_results_go_back_as_messages(memory, server):
    wanted = ("look", {"word": "worm", "limit": None, "near": None}), ("find", {"by": {}})
    server.script(tool_calls(*wanted, reasoning_content="I should look."), ANSWER)
    run = memory.run(team_of(look, find), BRIEF)
    assert (run[Final].value.text, made) == ("Done.", [("worm", 5, None)])
    first, second = server.requests
    strict, lenient = (each["function"] for each in first["tools"])
    assert (strict["strict"], lenient["strict"], "response_format" in first) == (True, False, False)
    assert strict["parameters"]["required"] == ["word", "limit", "near"]
    assert "^[a-z]+$" in strict["parameters"]["properties"]["word"]["description"]
    said, *results = second["messages"][2:]
    assert (said["reasoning_content"], len(said["tool_calls"])) == ("I should look.", 2)
    assert results == [
        {"role": "tool", "tool_call_id": "call_0", "content": "worm is a noun."},
        {"role": "tool", "tool_call_id": "call_1", "content": "[0]"},
    ]
    assert calls(run)[0].reply.startswith('look({"word": "worm"')
    assert calls(run)[1].prompt["messages"] == second["messages"][2:]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (("look", '{"word": '), "one JSON object"),
        (("look", "[1]"), "one JSON object"),
        (("look", {"word": "WORM"}), "should match pattern"),
        (("other", {}), "no such tool"),
    ],
)
def test_a_bad_call_goes_back_to_the_model(memory, server, call, said):
    server.script(tool_calls(call), ANSWER)
    assert (memory.run(team_of(look), BRIEF).status, made) == ("done", [])
    *_, asked, result = server.requests[1]["messages"]
    assert said in result["content"]
    assert isinstance(json.loads(asked["tool_calls"][0]["function"]["arguments"]), dict)


def test_a_name_that_servers_refuse_is_sent_as_another(memory, server):
    def answer(request):
        name = request["tools"][0]["function"]["name"]
        assert name.isascii() and "." not in name
        return ANSWER if made else tool_calls((name, {"word": "worm"}))

    server.answer = answer
    run = memory.run(team_of(tool(look, name="词典.查")), BRIEF)
    assert run[Final].jobs[0].tools[0].tool == "词典.查"


def test_an_answer_in_prose_is_asked_for_again_in_a_format(memory, server):
    server.script(tool_calls(("look", {"word": "a"})), completion("It is a noun."), ANSWER)
    assert memory.run(team_of(look), BRIEF).status == "done"
    last = server.requests[-1]
    assert (last["tool_choice"], last["response_format"]["type"]) == ("none", "json_schema")


def test_the_steps_are_limited(memory, server):
    server.script(tool_calls(*[("look", {"word": "a"})] * 9))
    run = memory.run(team_of(look, max_steps=2), BRIEF)
    assert "still wanted tools after 2 steps" in run.why()[0].message
    assert (len(made), server.requests[-1]["tool_choice"]) == (16, "none")


def in_json(request):
    has_results = json.loads(request["messages"][1]["content"])["tool_results"]
    step = {"calls": [{"tool": "look", "arguments": {"word": "worm"}}]}
    return completion(json.dumps({"answer": {"text": "Done."}} if has_results else step))


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "registry.ollama.ai/library/m:latest does not support tools"),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        error(404, "No endpoints found that support tool use"),
        error(500, "tools param requires --jinja flag"),
        error(400, "Bad request"),
    ],
)
def test_a_server_without_tools_gets_the_json_form_and_is_not_asked_twice(memory, server, refusal):
    server.answer = lambda request: refusal if "tools" in request else in_json(request)
    first, second = (memory.run(team_of(look), BRIEF) for _ in range(2))
    assert [call.end for call in calls(first)] == ["error", "complete", "complete"]
    assert (second.status, len(calls(second)), len(made)) == ("done", 2, 2)


def test_a_server_that_would_drop_tools_in_silence_is_not_offered_any(server):
    server.answer = in_json
    server.pages = {"/v1/models": {"data": [{"id": "m", "owned_by": "llamacpp"}]}}
    server.pages["/props"] = {"chat_template_caps": {"supports_tools": False}}
    for model in OpenAIModel("m"), OpenAIModel("m", base_url=f"{server.url}/x", native_tools=False):
        with Board(":memory:", model=model) as board:
            assert board.run(team_of(look), BRIEF).status == "done"
    assert not any("tools" in request for request in server.requests)


def test_strictness_is_given_up_before_the_tools_are(memory, server):
    refusal = error(400, "Unknown field: strict")
    server.answer = lambda request: refusal if "strict" in str(request["tools"]) else ANSWER
    assert [call.end for call in calls(memory.run(team_of(look), BRIEF))] == ["complete"]


def test_a_step_down_within_a_dialogue_repeats_no_call_even_in_a_replay(memory, server):
    def answer(request):
        if "tools" not in request:
            return in_json(request)
        is_first = len(request["messages"]) == 2
        return (
            tool_calls(("look", {"word": "native"}))
            if is_first
            else error(400, "Function call lacks a signature")
        )

    @role
    async def clerk(brief: Brief, ctx: Context) -> Final:
        answer = await ctx.ask(Final, "Find out.", tools=[look])
        await ctx.ask_person(bool, "Send it?")
        return answer

    server.answer = answer
    run = memory.run(team := Team("clerks", [clerk], goal=Final), BRIEF)
    run.answer(run.inbox()[0].subject, True)
    memory.work(team)
    assert (run.status, made, len(server.requests)) == ("done", [("native", 5, "home")], 3)


def test_a_dialogue_whose_first_message_ollama_drops_is_an_error(memory, server):
    def answer(request):
        sizes = [len(json.dumps(each)) // 4 for each in request["messages"]]
        count = sum(sizes) if sum(sizes) <= 2000 else sum(sizes) - sizes[1]
        _, body = ANSWER if len(sizes) > 2 else tool_calls(("look", {"word": "w" * 2000}))
        usage = {"prompt_tokens": count, "completion_tokens": 5}
        return 200, body | {"system_fingerprint": "fp_ollama", "usage": usage}

    ollama(server, 2000, 0)
    server.answer = answer
    assert memory.run(team_of(look), Brief(topic="word " * 100)).status == "done"
    assert (
        "cut the prompt" in memory.run(team_of(look), Brief(topic="word " * 1000)).why()[0].message
    )
