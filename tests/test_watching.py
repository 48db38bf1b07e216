"""The event stream, alerts, spans and the webhook."""

import asyncio
import itertools
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks.webhooks import Webhook as Verifier

from blackboard import Board, Team, UsageError, Webhook, person, role
from tests import teams
from tests.teams import Brief, Draft, Final, Outline, article, judge

BRIEF = Brief(topic="x")
SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"


@role(name="writer")
def broken(outline: Outline) -> Draft:
    raise ValueError("No ink.")


def test_following_goes_through_a_wait_to_the_end(board, url):
    team = article(judge(), person("legal", judges=Draft))
    run = board.run(team, BRIEF)

    def finish():
        with Board(url) as other:
            other.get(run.id).approve("draft@1")
            other.work(team)

    stream = run.follow()
    seen = list(itertools.islice(stream, len(run.log())))
    thread = threading.Thread(target=finish)
    thread.start()
    seen += stream
    thread.join()

    async def again():
        return [event async for event in run.afollow(after=1)]

    assert (seen, run.status) == (run.log(), "done")
    assert asyncio.run(again()) == run.log(after=1)


def test_a_role_that_keeps_failing_raises_an_alert_until_it_is_mended(board):
    runs = [board.run(article(writer=broken), BRIEF) for _ in range(2)]
    assert board.alerts() == []
    runs[0].retry()
    board.work(article(writer=broken))
    assert list(map(str, board.alerts())) == ["writer of article has failed 3 times, in 2 runs."]
    for run in runs:
        run.retry()
    assert board.alerts() == []


def test_failures_that_are_skipped_and_endless_rejection_raise_alerts(board, skip_ahead):
    @role(skip_on_failure=True)
    def extra(brief: Brief) -> Outline:
        raise ValueError("Down.")

    @role
    def rest(outline: Outline | None) -> Final:
        return Final(text="")

    for _ in range(3):
        board.run(Team("degraded", [extra, rest], goal=Final), BRIEF)
    assert board.inbox() == []
    board.run(article(judge("#")), BRIEF)
    found = [(alert.role, alert.trouble, alert.times) for alert in board.alerts()]
    assert found == [("writer", "rejected", 4), ("extra", "failing", 3)]
    skip_ahead(2 * 86_400)
    assert board.alerts() == []


TRACED = """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from blackboard import Board, Context, Team, role
from blackboard.testing import Reply, ScriptedModel
from tests.teams import Brief, Draft, Final

@role
async def writer(brief: Brief, ctx: Context) -> Draft:
    return await ctx.ask(Draft, "Write.")

@role
def publisher(draft: Draft) -> Final:
    raise ValueError(draft.text)

spans, provider = InMemorySpanExporter(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
model = ScriptedModel(writer=[Reply('{"text": "private"}', "complete", 11, 7)])
with Board(":memory:", model=model) as board:
    board.run(Team("traced", [writer, publisher], goal=Final), Brief(topic="private"))
print(json.dumps([json.loads(span.to_json()) for span in spans.get_finished_spans()]))
"""


def test_jobs_and_calls_are_spans_without_content():
    printed = subprocess.check_output([sys.executable, "-c", TRACED], text=True)
    call, job, failed = json.loads(printed)
    assert [call["name"], job["name"]] == ["chat scripted", "job writer"]
    assert call["parent_id"] == job["context"]["span_id"]
    assert call["attributes"]["gen_ai.usage.input_tokens"] == 11
    assert (job["attributes"]["blackboard.team"], failed["status"]["status_code"]) == (
        "traced",
        "ERROR",
    )
    assert call["attributes"]["gen_ai.provider.name"] and "error.type" not in call["attributes"]
    assert failed["attributes"]["error.type"].endswith("Error")
    assert "private" not in printed


class Receiver(ThreadingHTTPServer):
    """Verifies each message with the standard's own library."""

    status = 204

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.webhook = Webhook(f"http://127.0.0.1:{self.server_port}/hook?key=in-the-url", SECRET)
        self.tried, self.accepted = [], {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def types(self):
        return sorted(message["type"] for message in self.accepted.values())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = Verifier(SECRET).verify(body, dict(self.headers))
        self.server.tried.append(self.headers["webhook-id"])
        if self.server.status == 204:
            self.server.accepted[self.headers["webhook-id"]] = message
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


def test_the_webhook_hears_of_items_failures_ends_and_alerts(url, receiver):
    with Board(url, webhook=receiver.webhook) as board:
        asked = board.run(article(person("legal", judges=Draft)), BRIEF)
        board.run(article(), BRIEF)
        for _ in range(4):
            board.run(article(writer=broken), BRIEF)
    assert receiver.types() == ["alert", *["inbox.added"] * 5, "run.done", *["run.failed"] * 4]
    items = [each["data"] for each in receiver.accepted.values() if each["type"] == "inbox.added"]
    approve = f"blackboard approve {asked.id} draft@1 --item {items[0]['id']} --gate legal"
    assert items[0]["commands"][0] == approve
    assert items[1]["message"] == "writer failed: ValueError: No ink."


@pytest.mark.parametrize("status", [500, 307])
def test_a_notice_is_kept_until_it_arrives_whoever_caused_it(url, receiver, caplog, status):
    receiver.status = status
    caplog.set_level("INFO")
    with Board(url, webhook=receiver.webhook) as board:
        run = board.run(article(person("legal", judges=Final)), BRIEF)
    with Board(url) as unaware:
        unaware.get(run.id).approve("final@1")
    assert (len(set(receiver.tried)), f"answered {status}" in caplog.text) == (1, True)
    assert "in-the-url" not in caplog.text
    with Board(url, webhook=receiver.webhook) as board:
        assert board.announce() == 2
        receiver.status = 204
        assert board.announce() == 0
    assert receiver.types() == ["inbox.added", "run.done"]
    assert set(receiver.tried) == receiver.accepted.keys()


def test_a_board_keeps_no_notices_unless_it_has_a_webhook(url, receiver):
    with Board(url) as board:
        board.run(article(), BRIEF)
        with Board(url, webhook=receiver.webhook):
            board.run(article(), BRIEF)
        board.stop_announcing()
        board.run(article(), BRIEF)
    with Board(url, webhook=receiver.webhook) as board:
        assert (board.announce(), receiver.tried) == (0, [])


@pytest.mark.parametrize(("escalate_to", "notices"), [(None, 2), ("head", 1)])
def test_a_deadline_reminds_until_the_item_is_answered(
    url, receiver, skip_ahead, escalate_to, notices
):
    team = article(person("legal", judges=Draft, deadline=3600, escalate_to=escalate_to))
    with Board(url, webhook=receiver.webhook) as board:
        run = board.run(team, BRIEF)
    with Board(url, webhook=receiver.webhook) as board:
        for _ in range(2):
            skip_ahead(3601)
            board.announce()
        run = board.get(run.id)
        assert run.status == "waiting"
        run.approve("draft@1")
        skip_ahead(3601)
        board.announce()
    overdue = [m["data"]["to"] for m in receiver.accepted.values() if m["type"] == "inbox.overdue"]
    assert overdue == [escalate_to or "legal"] * notices


@pytest.mark.parametrize(
    ("address", "secret"),
    [("ftp://x", SECRET), ("http://x", ""), ("http://x", "whsec_" + "!" * 20)],
)
def test_a_webhook_that_cannot_work_is_refused(address, secret):
    with pytest.raises(UsageError):
        Webhook(address, secret)


def test_within_a_steady_block_the_status_is_of_the_same_moment_as_the_rest(board):
    team = teams.article()
    run = board.start(team, teams.Brief(topic="Why"))
    with run.steady():
        board.work(team)
        assert (run.status, run.read(teams.Final)) == ("running", None)
    assert run.status == "done"
