"""Who may reach the dashboard, and what never leaves it."""

import re
import socket
from datetime import timedelta
from pathlib import Path

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

from blackboard import Artifact, Board, Context, Team, UsageError, person, role, web
from blackboard.testing import ScriptedModel
from blackboard.web.markup import marked
from tests import servers
from tests.commands import blackboard, data
from tests.dashboards import crawl, dashboard, gated
from tests.teams import Brief, Draft, Final, publisher, waiting

SECRET = "EUR-98765"


@pytest.fixture
def board():
    with Board(":memory:") as board:
        yield board


def routes(client, run):
    described = client.get("/api/openapi.json").json()["paths"]
    for path, methods in described.items():
        for method in methods:
            yield method, path.format(run=run.id, number=1)


def test_nothing_but_the_style_is_served_without_a_live_token(board, skip_ahead):
    run = board.run(gated(), Brief(topic="Private"))
    ended = board.tokens.add("Bo", may_act=True), board.tokens.add("Cy", may_act=True, days=1)
    board.tokens.revoke(" BO")
    skip_ahead(86_401)
    with dashboard(board) as client:
        asked = [*routes(client, run), *(("get", each) for each in crawl(client))]
        assert len(asked) > 60
        for secret in "x", client.secret[:-1], *ended:
            headers = {"Authorization": f"Bearer {secret}", "Accept": "text/html"}
            for method, path in asked if secret == "x" else asked[:1]:
                answer = client.request(method, path, headers=headers)
                assert answer.status_code == 401 and "Private" not in answer.text, path
        assert httpx2.get(f"{client.address}/static/base.css").status_code == 200
        assert httpx2.get(f"{client.address}/static/%2e%2e/guard.py").status_code == 404
        assert httpx2.get(f"{client.address}/api/runs?token={client.secret}").status_code == 401


def test_a_read_only_token_changes_nothing_and_is_offered_nothing(board):
    run = board.run(team := gated(), Brief(topic="x"))
    with dashboard(board, team, works=False) as client:
        client.headers["Authorization"] = f"Bearer {board.tokens.add('Bo', may_act=False)}"
        before = run.entries
        posts = [path for method, path in routes(client, run) if method == "post"]
        assert {client.post(path, json={"ref": "draft@1"}).status_code for path in posts} == {403}
        assert not any('data-post="/api' in page.text for page in crawl(client).values())
        assert "Nothing was altered" in client.post("/audit/verify").text
    assert (run.entries, len(board.runs())) == (before, 1)


def test_the_link_leaves_a_cookie_that_no_other_site_can_use(board):
    run = board.run(gated(), Brief(topic="x"))
    with dashboard(board) as client:
        del client.headers["Authorization"]
        answer = client.get(f"{client.address}//elsewhere.test/?token={client.secret}&a=b")
        key, _, rest = answer.headers["location"][1:].partition("/")
        assert (answer.status_code, rest) == (303, "elsewhere.test/?a=b")
        assert re.search(f"HttpOnly.*Path=/{key}/; SameSite=lax", answer.headers["set-cookie"])
        assert client.secret not in answer.headers["set-cookie"]
        stolen = {"Cookie": answer.headers["set-cookie"].partition(";")[0]}
        for path in "/inbox", "/api/inbox", f"/~{'0' * 32}/inbox":
            assert client.get(path, headers=stolen).status_code == 401
        client.base_url = f"{client.address}/{key}/"
        approve = {"url": f"/api/runs/{run.id}/approve", "json": {"ref": "draft@1"}}
        for headers in (
            {},
            {"Origin": "null"},
            {"Origin": "http://elsewhere.test"},
            {"Origin": "http://127.0.0.1:1"},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        ):
            assert client.post(**approve, headers=headers).status_code == 403
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert client.get("/inbox", headers=link).status_code == 200
        assert client.get("/api/verify", headers=link).status_code == 403
        assert client.get("/", headers=link | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
        for host in "elsewhere.test", "127.0.0.1.elsewhere.test", "elsewhere.test@localhost", "[":
            assert client.get("/", headers={"Host": host}).status_code == 421
        assert waiting(run) == [("approval", "draft@1", "legal")]
        assert client.post(**approve, headers={"Origin": client.address}).json()["changed"]
        client.post("/sign-out", headers={"Origin": client.address})
        assert client.get("/").status_code == 401
    (token,), verdict = board.tokens.all(), run.version("draft").verdicts[-1]
    assert (verdict.judge, verdict.authenticated) == ("Ana", f"token {token.id}")


def test_behind_a_proxy_it_answers_under_its_url(board):
    with dashboard(board, url="https://Board.example.test:443/") as client:
        headers = {"Host": "board.example.test", "Origin": "https://board.example.test"}
        assert (
            "Secure"
            in client.get(f"/?token={client.secret}", headers=headers).headers["set-cookie"]
        )
        assert client.post("/audit/verify", headers=headers).status_code == 200
        assert client.get("/", headers={"Host": "example.test"}).status_code == 421
    with pytest.raises(UsageError, match="and a host, no more"):
        web.app(board, url="https://example.test/board")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ("Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 200000001", b"413"),
        ("Content-Type: application/json\r\nContent-Length: 20000001", b"413"),
        ("Transfer-Encoding: chunked", b"411"),
    ],
)
def test_too_large_a_request_is_refused_before_it_is_read(board, headers, status):
    with dashboard(board) as client:
        own = f"Host: localhost\r\nAuthorization: Bearer {client.secret}"
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            connection.sendall(f"POST /api/uploads HTTP/1.1\r\n{own}\r\n{headers}\r\n\r\n".encode())
            assert connection.recv(100).split()[1] == status


def test_revoking_a_token_ends_its_stream(board):
    run = board.run(gated(), Brief(topic="x"))
    with dashboard(board) as client, client.stream("GET", f"/api/runs/{run.id}/events") as stream:
        lines = stream.iter_lines()
        assert "opened" in next(lines)
        board.tokens.revoke("Ana")
        assert f"id: {run.entries}" in list(lines)


def test_the_command_prints_a_link_and_stores_no_secret(tmp_path):
    db = tmp_path / "board.db"
    with servers.command("ui", "digest", "--port", 0, "--db", db, "--by", "Ana") as (_, link):
        address, _, secret = link.partition("/?token=")
        added = blackboard(f"token add Bo --read-only --days 2 --db {db}").stdout.strip()
        assert address.startswith("http://127.0.0.1:") and httpx2.get(address).status_code == 401
        with httpx2.Client(follow_redirects=True) as client:
            assert "Start the first" in client.get(link).text
            assert "(read-only)" in client.get(f"{address}/?token={added}").text
            blackboard(f"token revoke bo --db {db}")
            assert client.get(address).status_code == 401
        stored = b"".join(each.read_bytes() for each in tmp_path.iterdir())
    assert b"Ana" in stored and secret.encode() not in stored and added.encode() not in stored
    listed = data(f"token list --db {db}")
    assert [(t["name"], t["may_act"], t["state"]) for t in listed] == [
        ("Ana", True, "live"),
        ("Bo", False, "revoked"),
    ]
    assert "Give --url" in blackboard(f"ui --host 0.0.0.0 --db {db}", 2).output
    assert "No token has" in blackboard(f"token revoke Cy --db {db}", 2).output


class Salary(Artifact, only=["payroll", "auditor", "asker"]):
    text: str


class Slip(Artifact, only=["payroll", "auditor", "asker"]):
    text: str


@role
async def payroll(salary: Salary, ctx: Context) -> tuple[Draft, Slip]:
    return await ctx.ask(Draft, "Write."), Slip(text=salary.text)


@role(judges=Draft, max_revisions=1)
def auditor(draft: Draft, salary: Salary, ctx: Context) -> None:
    ctx.reject(f"It should say {salary.text}.")


@role
async def asker(salary: Salary, ctx: Context) -> None:
    await ctx.ask_person(bool, f"Is {salary.text} right?")


def test_what_is_restricted_is_on_no_page_and_cannot_be_guessed_or_decided(url):
    model = ScriptedModel(payroll=[Draft(text="One."), Draft(text="Two.")])
    team = Team("pay", [payroll, auditor, asker, publisher], goal=Final)
    with Board(url, model=model) as board, dashboard(board) as client:
        run = board.run(team, Salary(text=SECRET))
        api, question = f"/api/runs/{run.id}", run.inbox()[0].subject
        assert SECRET in str(run.inbox()) and question.startswith("q")
        told = list(crawl(client).values())
        told += [client.get(f"/runs/{run.id}?at={n}") for n in range(1, run.entries)]
        assert {each.status_code for each in told} == {200}
        for ref in "salary@1", "slip", "draft@2", question:
            for method, path in routes(client, run):
                if method == "get" and not path.endswith("events"):
                    told.append(client.get(path, params={"ref": ref}))
            for page in "version", "edit", "sentence", "impact", "retract", "audit":
                told.append(client.get(f"/runs/{run.id}/{page}", params={"ref": ref, "number": 0}))
            told.append(client.get(f"{api}/version", params={"ref": ref, "at": run.entries - 1}))
            told.append(client.get(f"{api}/diff", params={"ref": "draft", "since": ref}))
        assert max(each.status_code for each in told) < 500
        sha256 = run.version("salary").sha256
        assert not [e.url for e in told if "98765" in e.text or sha256[:16] in e.text]
        assert client.get(f"{api}/export?format=bundle").status_code == 400
        assert client.get("/api/runs?search=98765").json() == []
        assert "No run holds" in client.post("/audit/impact", data={"text": SECRET}).text
        assert client.get(f"{api}/blame", params={"text": SECRET}).status_code == 404
        before = run.entries
        for action, body in [
            ("write", {"ref": "salary@0", "fields": {"text": SECRET}}),
            ("approve", {"ref": "slip@1"}),
            ("retract", {"ref": "salary@1", "reason": "x"}),
            ("answer", {"ref": question, "value": True}),
        ]:
            assert "the command" in client.post(f"{api}/{action}", json=body).json()["error"]
        assert run.entries == before


def test_a_deploy_that_restricts_an_artifact_hides_it_on_open_pages(board):
    def team(**only):
        class Pay(Artifact, **only):
            text: str

        writer = role(lambda **_: Final(text="x"), name="writer", inputs=[Pay], output=Final)
        return Team("pay", [writer, person("legal", judges=Final)], goal=Final), Pay(text=SECRET)

    run = board.run(*team())
    with dashboard(board) as client:
        assert SECRET in client.get("/").text and crawl(client, f"/runs/{run.id}?at=1")
        board.upgrade(team(only="writer")[0])
        pages = crawl(client) | crawl(client, f"/runs/{run.id}?at=1")
        assert not [address for address, page in pages.items() if SECRET in page.text]


def test_what_is_erased_or_pruned_leaves_the_pages_and_the_search(url):
    with Board(url) as board, dashboard(board) as client:
        run = board.run(gated(), Brief(topic=SECRET))
        assert sum(SECRET in page.text for page in crawl(client).values()) > 10
        with Board(url) as other:
            other.get(run.id).erase()
        pages = crawl(client)
        assert not [a for a, page in pages.items() if SECRET in page.text or page.status_code > 404]
        assert board.runs(search="98765") == []
        board.prune(timedelta(0))
        assert client.get(f"/runs/{run.id}").status_code == 404


_PIECES = [
    *("<script>", "<img src=x onerror=y>", "![a](http://x.test/p)", "[a](javascript:x)", "[1]"),
    *("[a](/?token=x)", '[a](http://x.test "t\\" on=")', "<http://x.test>", "&lt;", "{}", "`", "*"),
    *(
        "\n",
        "\n\n",
        "|a|b|\n|:-|-:|\n|",
        "# ",
        '```x" y\n',
        "A word. ",
        "堆肥。",
        "- ",
        "> ",
        "'\"",
    ),
]
_TAGS = set(
    "div p span a em strong s code pre br hr h2 h3 h4 h5 h6 ul ol li dl dt dd blockquote "  # noqa: SIM905
    "table thead tbody tr th td".split()
)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
def test_any_text_gives_only_harmless_markup(text):
    found = marked({"title": text, "body": text, text: [{text: text}]})
    for element in html.fragment_fromstring(str(found.html), "div").iter():
        assert element.tag in _TAGS
        assert set(element.attrib) <= {"data-s", "class", "title", "href", "target", "rel", "start"}
        assert element.get("href", "http://").startswith("http://")
        if number := element.get("data-s"):
            assert element.text_content().strip() in found.sentences[int(number)]


def test_the_pages_name_nothing_on_the_internet():
    files = [
        *Path(web.__file__).parent.glob("static/*"),
        *Path(web.__file__).parent.glob("templates/*"),
    ]
    named = {e for f in files for e in re.findall(r"https?://[^\s\"')]+", f.read_text("utf-8"))}
    assert named == {"http://www.w3.org/2000/svg"}
