"""A2A 0.3 clients, as the requests that they send."""

import json
import uuid

import httpx2
import pytest
from a2a.compat.v0_3 import types as legacy

from blackboard import Board
from tests import servers
from tests.faults import until
from tests.test_a2a import TOKEN, agent

CARD = "/.well-known/agent-card.json"


@pytest.fixture
def board(tmp_path):
    with Board(tmp_path / "b.db") as board:
        yield board


def message(said, **fields):
    part = (
        {"kind": "text", "text": said} if isinstance(said, str) else {"kind": "data", "data": said}
    )
    return {
        "kind": "message",
        "role": "user",
        "messageId": uuid.uuid4().hex,
        "parts": [part],
    } | fields


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def call(url, method, **params):
    return httpx2.post(url, json=request(method, **params)).json()


REST_MESSAGE = {
    "message": {"messageId": "m", "role": "ROLE_USER", "content": [{"text": "hi"}]},
    "configuration": {"blocking": True},
}


def test_the_card_is_one_of_0_3_too(board):
    with agent(board, token=TOKEN) as url:
        card = legacy.AgentCard.model_validate(httpx2.get(url + CARD).json())
    assert (card.url, card.preferred_transport, card.protocol_version) == (url, "JSONRPC", "0.3")
    assert [each.transport for each in card.additional_interfaces] == ["HTTP+JSON"]
    assert (card.security, card.security_schemes["bearer"].root.scheme) == (
        [{"bearer": []}],
        "Bearer",
    )


def test_a_task_can_be_sent_read_streamed_and_cancelled(board):
    with agent(board) as url:
        done = call(url, "message/send", message=message("hi"))["result"]
        assert done["status"]["state"] == "completed"
        assert done["artifacts"][0]["parts"][0] == {"kind": "text", "text": "HI"}
        assert call(url, "tasks/get", id=done["id"])["result"] == done

        slow = message({"topic": "slow", "count": 60})
        task = call(url, "message/send", message=slow, configuration={"blocking": False})["result"]
        assert call(url, "tasks/cancel", id=task["id"])["result"]["status"]["state"] == "canceled"

        brief = message({"topic": "slow", "count": 1})
        lines = httpx2.post(url, json=request("message/stream", message=brief)).text.splitlines()
        events = [json.loads(line[5:])["result"] for line in lines if line.startswith("data:")]
        assert [each["kind"] for each in events] == ["task", "artifact-update", "status-update"]
        assert events[-1]["final"]

        task = httpx2.post(f"{url}/v1/message:send", json=REST_MESSAGE).json()["task"]
        assert task["artifacts"][0]["parts"][0]["text"] == "HI"


@pytest.mark.parametrize(
    ("path", "body"),
    [("/", request("message/send", message=message("hi"))), ("/v1/message:send", REST_MESSAGE)],
)
def test_the_token_and_the_guard_hold(board, path, body):
    def status(url, **headers):
        return httpx2.post(url + path, json=body, headers=headers).status_code

    with agent(board) as url:
        assert status(url, origin="https://page.example") == status(url, host="page.example") == 403
    with agent(board, token=TOKEN) as url:
        assert status(url) == status(url, authorization="Bearer wrong") == 401
        assert httpx2.get(f"{url}/v1/tasks/any").status_code == 401
        assert board.runs() == []
        assert (status(url, authorization=f"Bearer {TOKEN}"), len(board.runs())) == (200, 1)


def test_a_client_sees_no_other_run_approves_nothing_and_sends_no_file(board):
    own = board.start(servers.team, servers.Brief(topic="ask"))
    with agent(board, may_answer=True) as url:
        for method in "tasks/get", "tasks/cancel":
            assert call(url, method, id=own.id)["error"]["code"] == -32001
        assert httpx2.get(f"{url}/v1/tasks/{own.id}").status_code == 404
        task = call(url, "message/send", message=message("launch"))["result"]
        refusal = call(url, "message/send", message=message("yes", taskId=task["id"]))["error"]
        assert (task["status"]["state"], refusal["code"]) == ("auth-required", -32004)
        with_file = message("", parts=[{"kind": "file", "file": {"bytes": "aGk="}}])
        assert call(url, "message/send", message=with_file)["error"]["code"] == -32005


def test_nothing_restricted_is_told(board):
    inputs = {"brief": {"topic": "a"}, "secret": {"text": "hunter2"}}
    with agent(board, servers.secretive) as url:
        task = call(url, "message/send", message=message(inputs))["result"]
    assert task["status"]["state"] == "failed" and "hunter2" not in str(task)


def test_push_goes_only_to_an_allowed_host_in_the_form_of_0_3(board, server):
    server.script((200, {}), (200, {}))

    def send(url, target):
        settings = {"blocking": False, "pushNotificationConfig": {"url": target}}
        return call(url, "message/send", message=message("hi"), configuration=settings)

    with agent(board, push_to=[server.url.split("/")[2]]) as url:
        assert (send(url, url)["error"]["code"], board.runs()) == (-32602, [])
        task_id = send(url, server.url)["result"]["id"]
        until(lambda: "completed" in str(server.requests))
        settings = {"taskId": task_id, "pushNotificationConfig": {"url": url}}
        assert call(url, "tasks/pushNotificationConfig/set", **settings)["error"]["code"] == -32602
    assert legacy.Task.model_validate(server.requests[-1]).id == task_id
