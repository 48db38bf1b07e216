"""A2A: a team as an agent, driven by the SDK's client, and an agent as a role."""

import asyncio
import hashlib
import uuid
from contextlib import asynccontextmanager

import httpx2
import jwt
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils import errors
from a2a.utils.signing import create_agent_card_signer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from starlette.applications import Starlette

from blackboard import Board, Team, UsageError
from blackboard.interop import a2a_server, remote
from blackboard.interop.a2a_client import Agent
from tests import servers, teams
from tests.faults import until
from tests.servers import Brief, Final, served

TOKEN = "a-token-0123456789"


def key_pair():
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private, key.public_key().public_bytes(
        pem, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def agent(board, team=servers.team, port=0, **options):
    return served(lambda url: a2a_server.app(board, team, url, **options), board, team, port=port)


@asynccontextmanager
async def client_of(url, binding="JSONRPC", streaming=False):
    async with httpx2.AsyncClient() as http:
        settings = ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[binding])
        yield await create_client(url, settings)


async def events(client, said, configuration=None, **fields):
    part = new_text_part(said) if isinstance(said, str) else new_data_part(said)
    message = types.Message(
        role="ROLE_USER", parts=[part], **{"message_id": uuid.uuid4().hex} | fields
    )
    request = types.SendMessageRequest(message=message, configuration=configuration)
    return [each async for each in client.send_message(request)]


async def send(client, said, configuration=None, **fields):
    return (await events(client, said, configuration, **fields))[0].task


def state(task):
    return types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


AT_ONCE = {"return_immediately": True}


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_a_task_is_a_run_that_can_be_sent_streamed_listed_and_cancelled(board, binding):
    own = board.start(servers.team, Brief(topic="Not the clients'"))

    async def drive(url):
        async with client_of(url, binding) as client:
            done = await send(client, "hi", message_id="m1", context_id="talk")
            assert (state(done), done.artifacts[0].parts[0].text) == ("completed", "HI")
            assert (await send(client, "hi", message_id="m1", context_id="talk")).id == done.id
            assert state(await send(client, "fail")) == "failed"
            slow = await send(client, {"topic": "slow", "count": 60}, AT_ONCE)
            assert (
                state(await client.cancel_task(types.CancelTaskRequest(id=slow.id))) == "canceled"
            )
            page = await client.list_tasks(types.ListTasksRequest(page_size=2))
            rest = await client.list_tasks(types.ListTasksRequest(page_token=page.next_page_token))
            assert (page.total_size, page.tasks[0].id, rest.tasks[0].id) == (3, slow.id, done.id)
            assert (
                await client.list_tasks(types.ListTasksRequest(context_id="talk"))
            ).total_size == 1
            for error, act in [
                (
                    errors.TaskNotFoundError,
                    lambda: client.get_task(types.GetTaskRequest(id=own.id)),
                ),
                (
                    errors.TaskNotFoundError,
                    lambda: client.get_task(types.GetTaskRequest(id="last")),
                ),
                (
                    errors.TaskNotCancelableError,
                    lambda: client.cancel_task(types.CancelTaskRequest(id=done.id)),
                ),
                (errors.InvalidParamsError, lambda: send(client, {"count": 1})),
                (errors.UnsupportedOperationError, lambda: send(client, "more", task_id=done.id)),
            ]:
                with pytest.raises(error):
                    await act()
        async with client_of(url, binding, streaming=True) as client:
            streamed = await events(client, {"topic": "slow", "count": 1})
            kinds = [each.WhichOneof("payload") for each in streamed]
            assert kinds == ["task", "artifact_update", "status_update"]

    with agent(board) as url:
        asyncio.run(drive(url))


@pytest.mark.parametrize("may_answer", [False, True])
def test_a_client_answers_only_where_allowed_and_never_approves(tmp_path, may_answer):
    async def drive(url):
        async with client_of(url) as client:
            asked, launching = await send(client, "ask"), await send(client, "launch")
            assert (state(asked), state(launching)) == (
                "input_required" if may_answer else "auth_required",
                "auth_required",
            )
            for task in [launching] if may_answer else [launching, asked]:
                with pytest.raises(errors.UnsupportedOperationError):
                    await send(client, "yes", task_id=task.id)
            if may_answer:
                assert (await send(client, "Red", task_id=asked.id)).artifacts[0].parts[
                    0
                ].text == "Red"

    with Board(tmp_path / "b.db") as board, agent(board, may_answer=may_answer) as url:
        asyncio.run(drive(url))


def test_nothing_restricted_is_told(tmp_path):
    async def drive(url):
        async with client_of(url) as client:
            return await send(client, {"brief": {"topic": "a"}, "secret": {"text": "hunter2"}})

    with Board(tmp_path / "b.db") as board, agent(board, servers.secretive) as url:
        task = asyncio.run(drive(url))
    assert state(task) == "failed" and "hunter2" not in str(task)


def test_push_goes_only_to_an_allowed_host_and_its_token_is_not_stored(tmp_path, server):
    server.script((429, {}), (200, {}))
    allowed = server.url.split("/")[2]

    async def drive(url, target):
        config = {"url": target, "authentication": {"scheme": "Bearer", "credentials": TOKEN}}
        async with client_of(url) as client:
            return await send(client, "hi", AT_ONCE | {"task_push_notification_config": config})

    with Board(tmp_path / "b.db") as board:
        with agent(board, push_to=[allowed]) as url:
            for other in (url, f"http://{allowed}@{url[7:]}/", f"ftp://{allowed}", f"{url}x"):
                with pytest.raises(errors.InvalidParamsError):
                    asyncio.run(drive(url, other))
            assert board.runs() == []
            asyncio.run(drive(url, server.url))
            until(lambda: "COMPLETED" in str(server.requests[1:]))
        assert server.requests[0] == server.requests[1]
        assert set(server.keys) == {f"Bearer {TOKEN}"} and TOKEN not in str(board.get("last").log())
        with agent(board) as url, pytest.raises(errors.PushNotificationNotSupportedError):
            asyncio.run(drive(url, server.url))


def delegating(url, trust=None, **options):
    shouter = remote("shouter", url, inputs=[Brief], output=Final, trust=trust, **options)
    return Team("local", [shouter], goal=Final)


def test_a_remote_agent_is_a_role_with_its_card_and_task_on_record(board, tmp_path):
    (private, public), (_, other) = key_pair(), key_pair()
    with Board(tmp_path / "far.db") as far, agent(far, token=TOKEN, key=private) as url:
        run = board.run(
            delegating(url, [other, public], token=TOKEN), Brief(topic="hi", count=2**60)
        )
        assert run[Final].value == Final(text="HI", count=2**60)
        card, sent, *_ = run[Final].jobs[0].tools
        assert (card.result["card"]["name"], bool(card.result["signed_by"])) == ("shout", True)
        assert sent.result["id"] == far.get("last").id and TOKEN not in str(run.log())
        for team, problem in [
            (delegating(url, [other], token=TOKEN), "not signed by a key that you trust"),
            (delegating(url, [public]), "401"),
        ]:
            assert problem in board.run(team, Brief(topic="no")).why()[0].message
        assert len(far.runs()) == 1
    with pytest.raises(UsageError, match="public keys in PEM"):
        delegating(url, [private])


@pytest.mark.filterwarnings("error:Passing a key that is not")
@pytest.mark.parametrize("algorithm", ["EdDSA", "ES384", "RS256", "PS256"])
def test_a_card_may_be_signed_with_any_usual_kind_of_key(algorithm):
    rsa_key = rsa.generate_private_key(65537, 2048)
    keys = {"EdDSA": Ed25519PrivateKey.generate(), "ES384": ec.generate_private_key(ec.SECP384R1())}
    key = keys.get(algorithm, rsa_key)
    public = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    jwk = jwt.PyJWK(jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True), algorithm)
    card = a2a_server._card(servers.team, "http://127.0.0.1", False, key_pair()[0], False)
    create_agent_card_signer(jwk, {"kid": "k", "alg": algorithm})(card)
    with served(lambda _: Starlette(routes=create_agent_card_routes(card))) as url:
        found = asyncio.run(Agent(url, [key_pair()[1], public], None).agent_card(url))
    assert found["signed_by"] == hashlib.sha256(public).hexdigest()


def test_a_card_that_is_unsigned_or_points_elsewhere_is_refused(tmp_path, server):
    with (
        Board(":memory:") as board,
        served(lambda _: a2a_server.app(board, servers.team, server.url)) as url,
    ):
        for trust, problem in ([key_pair()[1]], "not signed"), (None, "points to another host"):
            assert problem in board.run(delegating(url, trust), Brief(topic="a")).why()[0].message
    assert not server.requests


def test_a_failed_remote_task_fails_the_job_and_a_retry_starts_another(tmp_path):
    with Board(tmp_path / "far.db") as far, agent(far) as url, Board(":memory:") as board:
        run = board.run(delegating(url), Brief(topic="fail"))
        assert "Its remote task is failed" in run.why()[0].message
        run.retry()
        board.work(delegating(url))
        assert (run.status, len(far.runs())) == ("failed", 2)


@pytest.mark.parametrize("topic", ["slow", "ask"])
def test_cancelling_a_run_cancels_its_remote_task_but_stopping_a_worker_does_not(
    board, tmp_path, topic
):
    async def work_until_sent(team, run):
        worker = asyncio.create_task(board.awork(team, until_idle=False))
        while [each["event"] for each in await run.alog()].count("returned") < 2:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.2)
        worker.cancel()
        await asyncio.wait([worker])

    with Board(tmp_path / "far.db") as far, agent(far, may_answer=True) as url:
        run = board.start(team := delegating(url), Brief(topic=topic, count=60))
        asyncio.run(work_until_sent(team, run))
        assert far.get("last").status in ("running", "waiting")

        run.cancel()
        board.work(team)
        assert far.get("last").status == "cancelled"
        assert (run.log()[-1]["event"], "error" in run.log()[-1]) == ("cleaned_up", False)


class Painter(AgentExecutor):
    """An agent on the SDK alone."""

    def __init__(self):
        self.messages = []

    async def execute(self, context, queue):
        self.messages.append((context.task_id, context.get_user_input()))
        if context.current_task is None:
            await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        if len(self.messages) == 1:
            return await task.requires_input(
                task.new_agent_message([new_text_part("Which colour?")])
            )
        await task.add_artifact([new_text_part(f"Painted {context.get_user_input()}.")])
        await task.complete()

    async def cancel(self, context, queue): ...


def on_the_sdk(executor):
    def app(url):
        card = a2a_server._card(servers.team, url, False, None, False)
        handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
        return Starlette(
            routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
        )

    return served(app)


class Streamer(AgentExecutor):
    """Gives one artifact, a part at a time."""

    def __init__(self, parts):
        self.parts = parts

    async def execute(self, context, queue):
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        for index, part in enumerate(self.parts):
            await task.add_artifact([types.Part(**part)], "result", append=index > 0)
        await task.complete()

    async def cancel(self, context, queue): ...


def test_a_result_in_chunks_is_put_together_and_a_file_is_not_passed_over():
    streamer, json = Streamer([]), {"media_type": "application/json"}
    with on_the_sdk(streamer) as url, Board(":memory:") as board:
        role = remote("far", url, inputs=[teams.Brief], output=teams.Final, trust=None)

        def run_on(*parts):
            streamer.parts = parts
            return board.run(Team("t", [role], goal=teams.Final), teams.Brief(topic="x"))

        for parts in (
            [{"text": "Com"}, {"text": "post"}],
            [{"text": '{"text": "Com', **json}, {"text": 'post"}', **json}],
        ):
            assert run_on(*parts)[teams.Final].value.text == "Compost"
        run = run_on({"text": "See the attached."}, {"raw": b"%PDF", "filename": "a.pdf"})
        assert "holds a file" in run.why()[0].message
        assert "it is empty" in run_on().why()[0].message


def test_its_call_for_more_input_goes_to_the_inbox_and_the_same_task_goes_on(board):
    painter = Painter()
    with on_the_sdk(painter) as url:
        role = remote("painter", url, inputs=[teams.Brief], output=teams.Final, trust=None)
        team = Team("paint", [role], goal=teams.Final)
        run = board.run(team, teams.Brief(topic="The door"))
        (item,) = run.inbox()
        assert item.message == "painter asks: Which colour?"
        run.answer(item.subject, "red")
        board.work(team)
    assert run[teams.Final].value.text == "Painted red."
    assert [text for _, text in painter.messages] == ["The door", "red"]
    assert len({task for task, _ in painter.messages}) == 1
