"""Streamed replies: whole or not at all, from servers that stream well, badly or not at all."""

import itertools
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Board, OpenAIModel, Team, role
from blackboard.llm.apis.base import MALFORMED
from blackboard.llm.apis.body_reader import BodyReader
from blackboard.llm.apis.chat import CHAT
from blackboard.llm.apis.messages import MESSAGES
from blackboard.llm.apis.responses import RESPONSES
from tests import providers
from tests.model_server import chunks, completion, error, event
from tests.teams import Brief
from tests.test_model_servers import ANSWER, Note, calls, noter, team

WHOLE = list(chunks(completion(ANSWER)[1]))
ONCE = Team("t", [role(noter, retries=0)], goal=Note)


def run_with(team=team, times=1, **options):
    with Board(":memory:", model=OpenAIModel("m", **options)) as board:
        runs = [board.run(team, Brief(topic="x")) for _ in range(times)]
        return [(call.end, call.output_tokens, call.reply) for run in runs for call in calls(run)]


def slowly(parts, seconds):
    for part in parts:
        time.sleep(seconds)
        yield part


def test_the_timeout_is_for_silence_and_not_for_the_whole_reply(server):
    server.script((200, slowly([WHOLE[0]] * 30 + WHOLE, 0.05)))
    assert run_with(ONCE, timeout=1) == [("complete", 7, ANSWER)]
    server.script((200, slowly([WHOLE[0], *[b": still here\n\n"] * 100, *WHOLE], 0.05)))
    ((end, tokens, said),) = run_with(ONCE, timeout=0.3)
    assert (end, tokens, "silent" in said) == ("abandoned", None, True)


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [b'data: {"choices": [{"del'],
        [event({"error": {"message": "Upstream died", "code": 502}})],
        [b'error: {"code": 500, "message": "Slot failed"}\n\n'],
        [b"data: {broken}\n\n", *WHOLE[-3:]],
    ],
)
def test_a_stream_that_breaks_off_is_never_taken_for_a_reply(server, quick_retries, ending):
    server.script((200, iter([*WHOLE[:-3], *ending])), completion(ANSWER))
    (end, tokens, said), second = run_with()
    assert (end, tokens, second) == ("abandoned", None, ("complete", 7, ANSWER))
    assert "broke off" in said


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Streaming is not supported"),
        error(422, "Extra inputs are not permitted: stream_options"),
        error(501, "stream=true is not implemented"),
        error(400, "Bad request"),
    ],
)
def test_a_server_that_refuses_to_stream_is_asked_for_the_whole(server, refusal):
    server.answer = lambda request: refusal if "stream" in request else completion(ANSWER)
    assert run_with(times=2) == [("complete", 7, ANSWER)] * 2
    assert server.requests[-1] == server.requests[-2]
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


def test_a_server_that_ignores_the_request_to_stream_works(server):
    server.streams = False
    server.script(completion(ANSWER))
    assert run_with() == [("complete", 7, ANSWER)]


@pytest.mark.parametrize(
    ("plain", "streamed"),
    [
        (completion(ANSWER), [True, False, False]),
        (completion(ANSWER, usage=None), [True, False, True]),
        (error(400, "It only supports stream mode"), [True, False, True, True]),
    ],
)
def test_a_stream_with_no_counts_is_given_up_if_that_gives_them(server, plain, streamed):
    server.answer = lambda request: completion(ANSWER, usage=None) if "stream" in request else plain
    assert [end for end, *_ in run_with(times=3)] == ["complete"] * 3
    assert ["stream" in request for request in server.requests] == streamed


def read(api, parts):
    reader = BodyReader(api)
    for part in parts:
        reader.feed(part)
    return reader.body()


def split(data, places):
    edges = [0, *sorted(place % (len(data) + 1) for place in places), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(edges) if end > start]


APIS = st.sampled_from(
    [(CHAT, providers.chat), (RESPONSES, providers.responses), (MESSAGES, providers.messages)]
)
CALLS = st.none() | st.tuples(st.just("look"), st.dictionaries(st.text(), st.text(), max_size=2))


def stream_of(imitation, text, call):
    _, body = imitation({"stream": True}, text, call)
    return b"".join(chunks(body) if isinstance(body, dict) else body)


@given(
    APIS, st.text(min_size=1), CALLS, st.lists(st.integers(0)), st.sampled_from([b"\n", b"\r\n"])
)
def test_a_stream_cut_anywhere_adds_up_to_the_plain_reply(pair, text, call, places, newline):
    api, imitation = pair
    plain = api.reply(imitation({}, text, call)[1])
    body = read(api, split(stream_of(imitation, text, call).replace(b"\n", newline), places))
    again = read(api, map(event, api.events(body, {"stream_options": {"include_usage": True}})))
    for reply in api.reply(body), api.reply(again):
        assert (reply.text, reply.end, reply.output_tokens) == (plain.text, "complete", 7)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["index", "delta", "type", "content", "tool_calls", "usage"]),
            inner,
            max_size=2,
        )
    ),
    max_leaves=4,
)


@given(APIS, st.integers(0), st.integers(0), JSON, st.binary(max_size=3))
def test_a_damaged_stream_gives_a_reply_or_a_known_error(pair, line, field, value, noise):
    api, imitation = pair
    lines = stream_of(imitation, "Some text.", None).split(b"\n")
    events = [n for n, each in enumerate(lines) if each.startswith(b"data: {")]
    place = events[line % len(events)]
    data = json.loads(lines[place][6:])
    data[list(data)[field % len(data)]] = value
    lines[place] = b"data: " + json.dumps(data).encode() + noise
    try:
        body = read(api, [b"\n".join(lines)])
        reply = body and not body.get("error") and api.reply(body)
    except MALFORMED:
        return
    assert not reply or isinstance(reply.text, str)


def test_calls_that_gemini_does_not_number_stay_apart_with_their_signatures():
    def part(**call):
        return event({"choices": [{"delta": {"tool_calls": [call]}}]})

    signed = {"google": {"thought_signature": "abc"}}
    parts = [
        part(id="a", function={"name": "look", "arguments": '{"n"'}),
        part(function={"arguments": ": 1}"}),
        part(extra_content=signed),
        part(id="b", function={"name": "look", "arguments": '{"n": 2}'}),
        b"data: [DONE]",
    ]
    assert read(CHAT, parts)["choices"][0]["message"]["tool_calls"] == [
        {"id": "a", "function": {"name": "look", "arguments": '{"n": 1}'}, "extra_content": signed},
        {"id": "b", "function": {"name": "look", "arguments": '{"n": 2}'}},
    ]
