"""Notices to chat tools and mail, and answers that refuse one. Every server is on loopback."""

import email
import email.policy
import json
import socket
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import apprise
import pytest
from requests.adapters import HTTPAdapter

from blackboard import Board, Context, Team, UsageError, Webhook, person, role
from tests import servers
from tests.commands import blackboard
from tests.dashboards import dashboard
from tests.teams import Brief, Draft, Outline, Section, article

BRIEF = Brief(topic="x")
GATED = article(person("legal", judges=Draft))
KEY, SECRET = "k3y0123456789abc", "a secret of some length"
DASHBOARD = "https://board.example.com"

# Each tool's URL, how it confirms a message, and where the text is in a request.
TOOLS = {
    "dingtalk": (f"dingtalk://{KEY}", {"errcode": 0}, ("text", "content")),
    "feishu": (f"feishu://{KEY}", {"StatusCode": 0, "code": 0}, ("content", "text")),
    "lark": (f"lark://{KEY}", {"code": 0}, ("content", "text")),
    "wecom": (f"wecombot://{KEY}", {"errcode": 0}, ("text", "content")),
    "slack": (f"slack://T1/B1/{KEY}", b"ok", ("attachments", 0, "text")),
    "discord": (f"discord://{'1' * 24}/{KEY * 4}", {}, ("content",)),
}


class Imitation(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.answer, self.requests = 200, {}, []

    def be(self, tool, **options):
        address, self.answer, self._place = TOOLS[tool]
        return Webhook(address, **options)

    def texts(self):
        found = self.requests
        for step in self._place:
            found = [each[step] for each in found]
        return found


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        self._answer(self.server.status)

    def do_GET(self):
        self._answer(200)

    def _answer(self, status):
        answer = self.server.answer
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


class Mailbox(socketserver.ThreadingTCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Smtp)
        self.verdict, self.mails, self.recipients = b"250 Taken", [], []
        host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"mailto://{host}?from=board@example.com&to=lead@example.com"


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 Ready\r\n")
        for line in self.rfile:
            verb, answer = line[:4].upper(), b"250 OK"
            if verb == b"RCPT":
                self.server.recipients.append(line.decode().partition(":")[2].strip())
            if verb == b"DATA":
                self.wfile.write(b"354 Go on\r\n")
                data = b"".join(iter(self.rfile.readline, b".\r\n"))
                if (answer := self.server.verdict).startswith(b"250"):
                    mail = email.message_from_bytes(data, policy=email.policy.default)
                    self.server.mails.append(mail)
            self.wfile.write(answer + b"\r\n")


def _serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mailbox():
    yield from _serving(Mailbox())


@pytest.fixture
def chat():
    yield from _serving(Imitation())


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, chat):
    """The plugins have fixed public hosts, so their transport leads to the imitation."""
    send, look_up, others = HTTPAdapter.send, socket.getaddrinfo, []

    def send_to_imitation(adapter, request, **options):
        request.url = chat.url + request.path_url
        return send(adapter, request, **options | {"proxies": {}})

    def look_up_loopback(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost"):
            others.append(host)
            raise OSError("Only loopback.")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(HTTPAdapter, "send", send_to_imitation)
    monkeypatch.setattr(socket, "getaddrinfo", look_up_loopback)
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "board.test")
    monkeypatch.setattr(apprise.URLBase, "throttle", lambda *_, **__: None)
    yield
    assert others == []


def asking(question, name="asks"):
    @role
    async def asker(brief: Brief, ctx: Context) -> Draft:
        return Draft(text=await ctx.ask_person(str, question))

    return Team(name, [asker], goal=Draft)


def announced(url, webhook, team, *inputs):
    """Gives the run's id. Its notices are stored first, so that no thread races to send them."""
    with Board(url, webhook=webhook) as sender, Board(url) as board:
        run = board.run(team, *inputs or [BRIEF])
        assert sender.announce() == 0
    return run.id


@pytest.fixture
def path(tmp_path):
    return tmp_path / "board.db"


@pytest.mark.parametrize("tool", TOOLS)
def test_a_chat_gets_the_item_and_a_link_that_opens_it(path, chat, tool):
    announced(path, chat.be(tool, dashboard_url=f"{DASHBOARD}/"), GATED)
    (text,) = chat.texts()
    message, link = text.replace("&amp;", "&").splitlines()[-2:]
    assert message == "draft@1 waits for the approval of legal."
    assert "Blackboard: article waits for legal" in json.dumps(chat.requests)
    with Board(path) as board, dashboard(board, works=False) as client:
        page = link.removeprefix(DASHBOARD)
        assert f'href="{page.replace("&", "&amp;")}"' in client.get("/inbox").text
        assert "Approve" in client.get(page).text


def test_the_link_opens_a_dashboard_that_is_mounted(path, chat):
    announced(path, chat.be("wecom", dashboard_url=f"{DASHBOARD}/agents/"), GATED)
    page = chat.texts()[0].splitlines()[-1].removeprefix(DASHBOARD)
    with Board(path) as board, dashboard(board, works=False, under="/agents") as client:
        assert "Approve" in client.get(page).text


def test_without_a_dashboard_it_gets_commands_that_work(path, chat):
    run_id = announced(path, chat.be("wecom"), GATED)
    approve, reject = chat.texts()[0].splitlines()[-2:]
    assert reject.startswith(f"blackboard reject {run_id} draft@1")
    blackboard(f"{approve.removeprefix('blackboard')} --db {path}")
    with Board(path) as board:
        assert board.inbox() == []


def test_a_command_with_markup_gives_way_to_one_that_lists_it(path, chat):
    @role
    def splitter(brief: Brief) -> dict[str, Section]:
        return {"_all_": Section(text="x")}

    team = Team("keyed", [splitter, person("legal", judges=Section)], goal=Section)
    run_id = announced(path, chat.be("wecom"), team)
    assert chat.texts()[0].endswith(f"\nblackboard why {run_id}")
    assert "blackboard approve" in blackboard(f"why {run_id} --db {path}").output


def test_every_kind_of_notice_has_words_and_a_link(url, chat, monkeypatch, skip_ahead):
    @role(skip_on_failure=True)
    def extra(brief: Brief) -> Outline:
        raise ValueError("Down.")

    monkeypatch.setenv("BLACKBOARD_DASHBOARD_URL", DASHBOARD)
    with Board(url, webhook=chat.be("feishu")) as sender, Board(url) as board:
        board.run(article(), BRIEF)
        for _ in range(3):
            board.run(Team("flaky", [extra], goal=Outline), BRIEF)
        board.run(servers.secretive, servers.Brief(topic="a"), servers.Secret(text="b"))
        board.start(article(), BRIEF).cancel()
        board.run(article(person("legal", judges=Draft, deadline=3600)), BRIEF)
        skip_ahead(3601)
        assert sender.announce() == 0
    lines = [text.splitlines() for text in chat.texts()]
    assert {each[0].removeprefix("Blackboard: ") for each in lines} >= {
        "article is done",
        "article was cancelled",
        "article waits for legal",
        "article is overdue, and waits for legal",
        "flaky skipped a job",
        "secretive has failed",
        "flaky has an alert",
    }
    with Board(url) as board, dashboard(board, works=False) as client:
        assert {client.get(each[-1].removeprefix(DASHBOARD)).status_code for each in lines} == {200}


@pytest.mark.parametrize(
    ("tool", "status", "answer", "said"),
    [
        ("dingtalk", 200, {"errcode": 310000, "errmsg": KEY}, "the code 310000"),
        ("wecom", 200, {"errcode": 93000}, "the code 93000"),
        ("feishu", 200, {"code": 19021}, "the code 19021"),
        ("lark", 200, {"code": 9499}, "the code 9499"),
        # Apprise itself takes these four for success.
        ("feishu", 200, {"StatusCode": 19001}, "the code 19001"),
        ("lark", 200, {"StatusCode": 19001}, "the code 19001"),
        ("feishu", 200, b"<html>Sign in</html>", "did not confirm"),
        ("wecom", 200, b"", "did not confirm"),
        ("slack", 200, b"invalid_payload", "refused the message"),
        ("dingtalk", 302, {"errcode": 0}, "answered 302"),
        ("discord", 500, {}, "answered 500"),
    ],
)
def test_a_refused_text_is_kept_and_no_key_is_told(path, chat, caplog, tool, status, answer, said):
    caplog.set_level(1)
    with Board(path, webhook=chat.be(tool)) as sender, Board(path) as board:
        board.run(article(), BRIEF)
        chat.status, chat.answer = status, answer
        assert sender.announce() == 1
        assert not any(KEY.encode() in each.read_bytes() for each in path.parent.iterdir())
        chat.status, chat.answer = 200, TOOLS[tool][1]
        assert (sender.announce(), len(chat.requests)) == (0, 2)
    assert said in caplog.text and KEY not in caplog.text


@pytest.mark.parametrize("form", ["http://{}/", "json://{}/?optional=yes"])
@pytest.mark.parametrize(
    ("answer", "left"),
    [
        *(({name: 19002}, 1) for name in ("errcode", "code", "StatusCode")),
        ({"errcode": "40008"}, 1),
        ({"errcode": -1}, 1),
        ({"code": 0, "StatusCode": 9499}, 1),
        *(({"code": code}, 0) for code in (0, 200, "202", "ok", None, True, [1])),
        *((body, 0) for body in (b"", b"ok", b"[1]", b"\xff")),
        pytest.param(b"[" * 100_000, 0, id="long"),
    ],
)
def test_a_code_in_a_200_is_a_refusal_only_if_it_is_an_error(path, chat, form, answer, left):
    chat.answer, address = answer, form.format(urlsplit(chat.url).netloc)
    with Board(path, webhook=Webhook(address, SECRET)) as sender, Board(path) as board:
        board.run(article(), BRIEF)
        assert (sender.announce(), len(chat.requests)) == (left, 1)


@pytest.mark.parametrize("form", ["{url}/{key}", "dingtalk://{key}"])
def test_a_410_stops_every_sender_and_loses_nothing(url, chat, caplog, monkeypatch, form):
    address = form.format(url=chat.url, key=KEY)
    chat.status, chat.answer = 410, {"errcode": 0}
    with Board(url, webhook=Webhook(address, SECRET)) as sender, Board(url) as board:
        for _ in range(2):
            board.run(article(), BRIEF)
        assert sender.announce() == 2
        board.run(article(), BRIEF)
        assert (sender.announce(), caplog.text.count("410 Gone")) == (3, 1)
    monkeypatch.setenv("BLACKBOARD_DB", url)
    monkeypatch.setenv("BLACKBOARD_WEBHOOK_URL", address)
    monkeypatch.setenv("BLACKBOARD_WEBHOOK_SECRET", SECRET)
    chat.status = 200
    said = blackboard("webhook send", code=1).output
    assert "blackboard webhook resume" in said and "3 notices" in said and KEY not in said
    assert len(chat.requests) == 1
    blackboard("webhook resume")
    assert len(chat.requests) == 4


def test_a_sender_that_is_running_hears_of_a_resume(path, chat):
    chat.status = 410
    with Board(path, webhook=chat.be("wecom")) as sender, Board(path) as board:
        board.run(article(), BRIEF)
        assert sender.announce() == 1
        chat.status = 200
        assert "will send to it again" in blackboard(f"webhook resume --db {path}").output
        assert (sender.announce(), len(chat.requests)) == (0, 2)


def test_after_a_410_a_new_address_gets_what_was_kept(path, chat):
    chat.status = 410
    with Board(path, webhook=chat.be("slack")) as board:
        board.run(article(), BRIEF)
    assert not any(KEY.encode() in each.read_bytes() for each in path.parent.iterdir())
    chat.status = 200
    with Board(path, webhook=chat.be("wecom")) as board:
        assert (board.announce(), len(chat.requests)) == (0, 2)


MARKUP = (
    '@all x@everyone <!channel> <@U1> <at id="all">A</at> **b** _i_ ~s~ `c` ||h|| '
    "[go](https://example.com) &#64;here \u202e\x1b\r\nBcc: other@example.com\n# read_file draft@2"
)


@pytest.mark.parametrize("tool", TOOLS)
def test_what_a_model_wrote_is_neither_markup_nor_a_mention(path, chat, tool):
    announced(path, chat.be(tool, dashboard_url=DASHBOARD), asking(MARKUP))
    message = chat.texts()[0].splitlines()[-2]
    assert message.startswith("asker asks: ＠all x＠everyone ＜!channel＞")
    assert message.endswith(" # read_file draft@2")
    assert set(message.removesuffix("read_file draft@2")).isdisjoint("@<>*_~`|[]&\u202e\x1b")


@pytest.mark.parametrize(
    ("tool", "words", "least", "most"),
    [("wecom", "堆肥", 1900, 2048), ("discord", "a b", 1900, 2000), ("feishu", '"', 3900, 4000)],
)
def test_a_long_text_is_cut_and_keeps_its_link(path, chat, tool, words, least, most):
    announced(path, chat.be(tool, dashboard_url=DASHBOARD), asking(words * 20_000))
    (text,) = chat.texts()
    assert least < len(text.encode()) <= most
    assert f"…\n{DASHBOARD}/runs/" in text and "&id=" in text.splitlines()[-1]


def test_a_chat_is_told_nothing_restricted(path, chat):
    inputs = servers.Brief(topic="a"), servers.Secret(text="hunter2")
    announced(path, chat.be("lark"), servers.secretive, *inputs)
    assert "writer failed: (withheld" in str(chat.texts()) and "hunter2" not in str(chat.requests)


def test_nor_is_it_once_the_item_has_left_the_inbox(url, chat):
    with Board(url, webhook=chat.be("lark")) as sender, Board(url) as board:
        board.run(
            servers.secretive, servers.Brief(topic="a"), servers.Secret(text="hunter2")
        ).retry()
        assert (board.inbox(), sender.announce()) == ([], 0)
    assert "(withheld" in str(chat.texts()) and "hunter2" not in str(chat.requests)


def test_mail_is_plain_text_with_only_its_own_headers(path, mailbox):
    webhook = Webhook(mailbox.url, dashboard_url=DASHBOARD)
    run_id = announced(path, webhook, asking(f"堆肥 {MARKUP}"))
    (mail,) = mailbox.mails
    assert (mail["Subject"], mail["Bcc"]) == ("Blackboard: asks waits for a person", None)
    assert (mail.get_content_type(), mailbox.recipients) == ("text/plain", ["<lead@example.com>"])
    message, link = mail.get_content().splitlines()
    assert message.startswith("asker asks: 堆肥 @all x@everyone <!channel>")
    assert link.startswith(f"{DASHBOARD}/runs/{run_id}/item?kind=question")


def test_mail_that_is_refused_is_kept(path, mailbox):
    mailbox.verdict = b"554 No"
    with Board(path, webhook=Webhook(mailbox.url)) as sender, Board(path) as board:
        runs = [board.run(article(), BRIEF) for _ in range(2)]
        assert sender.announce() == 2
        mailbox.verdict = b"250 Taken"
        assert sender.announce() == 0
    assert "article" in blackboard(f"status {runs[0].id} --db {path}").output
    commands = {mail.get_content().splitlines()[-1] for mail in mailbox.mails}
    assert commands == {f"blackboard status {run.id}" for run in runs}


@pytest.mark.parametrize(
    ("address", "dashboard_url", "said"),
    [
        (f"nowhere://{KEY}", "", "Apprise cannot use"),
        (f"dingtalk://{KEY}!", "", "Apprise cannot use"),
        (f"mailto://[{KEY}", "", "Apprise cannot use"),
        (f"lark://{KEY},feishu://{KEY}", "", "one URL"),
        (KEY, "", "must start with"),
        (f"https:///{KEY}", "", "must start with"),
        (f"http://127.0.0.1/{KEY}", "", "give its Apprise URL"),
        (f"lark://{KEY}", "board.example.com", "BLACKBOARD_DASHBOARD_URL"),
        (f"lark://{KEY}", f"{DASHBOARD}/#{KEY}", "BLACKBOARD_DASHBOARD_URL"),
    ],
)
def test_a_bad_setting_is_a_clear_error(path, monkeypatch, caplog, address, dashboard_url, said):
    caplog.set_level(1)
    monkeypatch.setenv("BLACKBOARD_WEBHOOK_URL", address)
    monkeypatch.setenv("BLACKBOARD_DASHBOARD_URL", dashboard_url)
    output = blackboard(f"webhook send --db {path}", code=2).output
    assert said in output and KEY not in output + caplog.text


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(UsageError, match=r"pip install 'blackboard-agents\[notify\]'"):
        Webhook(TOOLS["lark"][0])
