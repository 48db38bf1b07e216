"""The dashboard in headless Chromium."""

import json
import os
import re
import select
import shutil
import socket
import threading
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.responses import PlainTextResponse

from blackboard import Artifact, Board, Budget, Citation, Context, Each, Team, person, role, tool
from blackboard.roles.digest import team as digest
from blackboard.testing import ScriptedModel
from tests import servers, test_files
from tests.conftest import require
from tests.dashboards import Draft, crawl, dashboard, gated
from tests.faults import until
from tests.model_server import completion
from tests.teams import Brief, waiting

pytestmark = pytest.mark.browser

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    path = require(os.environ.get("CHROMIUM") or shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*_QUIET, "--disable-quic"])


@pytest.fixture
def board():
    with Board(":memory:") as board:
        yield board
        assert board.verify()


@pytest.fixture
def visit(browser):
    """Signs in to a dashboard. No script may fail, and nothing may break the page's policy."""
    contexts, faults = [], []

    def signed_in(client, path="/", **options):
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(10_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        home = quote(f"{client.address}/", safe=":/")
        if urlsplit(home).path != "/":  # it is mounted, and must ask its host for nothing
            page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.goto(f"{client.address}/?token={client.secret}")
        page.goto(client.address + path)
        return page

    yield signed_in
    for context in contexts:
        context.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("under", ["", "/my apps/代理"])
def test_a_person_starts_watches_rejects_edits_approves_and_replays(board, visit, under):
    with dashboard(board, gated(may_write := threading.Event()), under=under) as client:
        page = visit(client)
        page.get_by_role("link", name="New run").click()
        press(page, "Start")
        expect(page.get_by_role("alert")).to_contain_text("topic: Field required")
        page.get_by_label("Topic").fill("Worms, slowly")
        press(page, "Start")
        expect(page.locator("[data-role=writer]")).to_contain_text("working")
        expect(page.locator("[data-role=publisher]")).to_contain_text("waits for draft")
        expect(page.locator(".flow svg path")).to_have_count(2)
        page.evaluate("window.wasNotReloaded = true")
        may_write.set()
        expect(page.locator("[data-role=legal]")).to_contain_text("in the inbox")
        expect(page.locator("#feed")).to_contain_text("approved draft@1: It reads well.")
        assert page.evaluate("window.wasNotReloaded")

        page.get_by_text("draft@1 waits for the approval").click()
        press(page, "Reject")
        expect(page.get_by_role("alert")).to_contain_text("needs a reason")
        page.get_by_label("Reason").fill("Say more.")
        press(page, "Reject")
        page.get_by_text("draft@2 waits for the approval").click()
        expect(page.locator("ins")).to_have_text("Mended: Say more.")
        page.get_by_role("link", name="Edit").click()
        page.get_by_label("Tags").fill("worms\n\n 堆肥 ")
        press(page, "Save")
        page.get_by_text("draft@3 waits for the approval").click()
        press(page, "Approve")
        expect(page.get_by_text("Nothing waits for a person")).to_be_visible()

        page.get_by_role("link", name="Runs").click()
        page.get_by_text("Worms, slowly").click()
        expect(page.get_by_role("link", name="Read the result")).to_be_visible()
        page.get_by_text("Download").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Markdown").click()
        assert download.value.path().read_text().endswith("Mended: Say more.\n")
        page.locator("#slider").press("Home")
        expect(page.locator("#moment")).to_contain_text("Entry 1 of")
        expect(page.locator("[data-role=writer]")).to_contain_text("needs a worker")
        expect(page.locator(".flow")).not_to_contain_text("draft@")
        press(page, "Replay")
        expect(page.locator(".flow")).to_contain_text("draft@2")
        expect(page.locator("#moment")).to_contain_text("Live", timeout=20_000)
    run = board.get("last")
    assert [(v.decision, v.ref, v.judge) for v in run.decisions()] == [
        ("reject", "draft@1", "Ana"),
        ("approve", "draft@3", "Ana"),
    ]
    assert run.version("draft").data == run.version("draft@2").data | {"tags": ["worms", "堆肥"]}


def test_a_page_that_is_out_of_date_cannot_approve_a_newer_version(board, visit):
    run = board.run(team := gated(), Brief(topic="Worms"))
    with dashboard(board, team) as client:
        page = visit(client, "/inbox")
        page.get_by_text("draft@1 waits").click()
        page.get_by_label("Reason").fill("Fine by me.")
        run.write(Draft(text="Something else."), by="Bo")
        until(lambda: waiting(run) == [("approval", "draft@2", "legal")])
        expect(page.locator("#news")).to_contain_text("replaced by draft@2")
        expect(page.locator("article")).to_contain_text("Worms eat leaves.")
        press(page, "Approve")
        expect(page.get_by_role("alert")).to_contain_text("the head is now draft@2")
        expect(page.get_by_label("Reason")).to_have_value("Fine by me.")
        page.reload()
        expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert run.decisions() == []


def test_a_page_that_is_out_of_date_answers_no_later_item_on_its_version(board, visit):
    @role(judges=Draft)
    def reviewer(draft: Draft, ctx: Context) -> None:
        ctx.reject("It is wrong.")

    run = board.start(team := Team("strict", [gated().roles["writer"], reviewer], goal=Draft))
    run.write(Draft(text="Mine."), by="Bo")
    run.challenge("draft@1", by="Cy", reason="Is it?")
    with dashboard(board, team) as client:
        page = visit(client, f"/runs/{run.id}/item?kind=challenged&subject=draft@1")
        run.keep("draft@1", by="Bo")
        until(lambda: [item.kind for item in run.inbox("draft@1")] == ["persons_version"])
        press(page, "Keep it")
        expect(page.get_by_role("alert")).to_contain_text("no longer waits")
    assert run[Draft].status == "rejected"


def test_another_port_is_sent_nothing_that_signs_in_and_no_address_shows_the_key(board, visit):
    cookies = []

    async def other(scope, receive, send):
        if scope["type"] == "http":
            cookies.append(dict(scope["headers"]).get(b"cookie"))
            await PlainTextResponse("Mine.")(scope, receive, send)

    board.run(gated(), Brief(topic="Worms"))
    with dashboard(board) as client, servers.served(lambda _: other, board) as elsewhere:
        page = visit(client)
        page.get_by_role("link", name="Inbox").click()
        expect(page).to_have_url(f"{client.address}/inbox")
        (cookie,) = page.context.cookies()
        for path in "/", "/inbox":
            page.goto(elsewhere + path)
        assert set(cookies) == {None} and client.secret not in cookie["value"]
        stolen = {"cookie": f"{cookie['name']}={cookie['value']}", "authorization": ""}
        assert client.get("/inbox", headers=stolen).status_code == 401
        page.goto(f"{client.address}/inbox")
        page.reload()
        expect(page.get_by_text("draft@1 waits")).to_be_visible()
        assert "~" not in page.url and "/~" not in page.content()


def test_a_button_cannot_be_pressed_before_it_works(board, visit):
    run = board.run(gated(), Brief(topic="Worms"))
    with dashboard(board) as client:
        page = visit(client, "/inbox")
        page.route("**/forms.js", lambda route: (page.wait_for_timeout(700), route.continue_()))
        page.get_by_text("draft@1 waits").click()
        press(page, "Approve")
        page.unroute_all(behavior="wait")
        expect(page.get_by_text("Nothing waits for a person")).to_be_visible()
    assert [each.decision for each in run.decisions()] == ["approve"]


def test_a_conflict_a_reload_and_a_lost_connection_lose_nothing_typed(board, visit):
    run, typed = board.run(gated(), Brief(topic="Worms")), "\n蚯蚓吃树叶。\n\n  Mine."
    with dashboard(board) as client:
        page = visit(client, f"/runs/{run.id}/edit?ref=draft")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_label("Text").fill(typed)
        run.write(Draft(title="Bo's title", text="Bo's text."), by="Bo")
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("draft@2, by Bo")
        expect(page.locator("#conflict ins").first).to_contain_text("Bo's title")
        page.reload()
        page.context.set_offline(True)
        press(page, "Save my fields over draft@2")
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        page.context.set_offline(False)
        expect(page.get_by_label("Text")).to_have_value(typed)
        press(page, "Save my fields over draft@2")
        expect(page.locator("#toast")).to_have_text("Saved as a new version.")
    assert run[Draft].value == Draft(title="Bo's title", text=typed)


def test_sources_are_uploaded_and_a_sentence_leads_to_its_passage_by_keyboard(
    board, visit, tmp_path
):
    (folder := tmp_path / "资料").mkdir()
    (folder / "堆肥.md").write_text(
        "阳台堆肥只需要一个带盖的桶。桶底放一个托盘接住渗出的水。", "utf-8"
    )
    (folder / "scan.png").write_bytes(b"x")
    with dashboard(board, digest) as client:
        page = visit(client, "/new")
        page.get_by_label("Topic").fill("阳台堆肥")
        page.get_by_label("Length").fill("1,200")
        page.get_by_label("A folder").set_input_files(folder)
        press(page, "Start")
        expect(page.get_by_role("alert")).to_contain_text("Length: write a plain number")
        page.get_by_label("Length").fill("６０")
        press(page, "Start")
        expect(page.get_by_role("alert")).to_contain_text("scan.png")
        page.get_by_label("Go on without").check()
        press(page, "Start")
        page.get_by_role("link", name="Read the result").press("Enter")
        expect(page.locator("article")).to_have_attribute("lang", "zh")
        expect(page.locator("body[data-ready]")).to_be_attached()
        page.get_by_role("link", name="Plain").focus()
        page.keyboard.press("Tab")
        while "带盖的桶" not in page.evaluate("document.activeElement.textContent"):
            page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#sentence")).to_contain_text("First in source/堆肥.md@1, by Ana")
        expect(page.locator("#sentence mark")).to_contain_text("阳台堆肥只需要一个带盖的桶")


def test_every_kind_of_item_is_answered_in_the_inbox(board, visit):
    asks, tools = (board.run(servers.team, servers.Brief(topic=each)) for each in ("ask", "launch"))
    spent = board.run(servers.team, servers.Brief(topic="x"), budget=Budget(jobs=0))
    bare = board.start(servers.team)
    with dashboard(board, servers.team) as client:
        page = visit(client, "/inbox")
        page.get_by_text("Which colour?").click()
        page.get_by_label("Answer").fill("42")
        press(page, "Answer")
        page.get_by_text("May it call launch").click()
        press(page, "Answer")  # with nothing chosen, nothing is allowed
        expect(page.get_by_role("alert")).to_contain_text("required")
        page.get_by_label("Answer").select_option("Yes")
        press(page, "Answer")
        page.get_by_text("The budget of 0 jobs").click()
        page.get_by_label("The new limit").fill("5")
        press(page, "Raise the limit")
        page.get_by_text("needs the input brief").click()
        page.get_by_role("link", name="Write it").click()
        page.get_by_label("Topic").fill("late")
        press(page, "Save")
        until(lambda: board.count() == {"done": 4})
    texts = [run["final"].data["text"] for run in (asks, tools, spent, bare)]
    assert texts == ["42", "Launched.", "X", "LATE"]


def test_a_hostile_text_in_every_field_stays_text(visit):
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        there = f"http://127.0.0.1:{bystander.getsockname()[1]}/"
        attack = (
            f"""'"></textarea></title></pre><img src={there} onerror=window.hit=1>"""
            f"<script>window.hit=1</script>{{{{7*7}}}} ![a]({there}) [b](javascript:window.hit=1)"
        )

        class Page(Artifact):
            __doc__ = attack
            text: str

        class Story(Artifact):
            title: str
            body: str
            extra: dict[str, list[str]]
            citations: list[Citation]

        @role
        async def writer(brief: Brief, page: Each[Page], ctx: Context) -> Story:
            await ctx.call(tool(lambda: attack, name="look"))
            return await ctx.ask(Story, attack)

        @role(judges=Story)
        def reviewer(story: Each[Story], ctx: Context) -> None:
            ctx.approve(attack)

        @role(retries=0)
        async def asker(brief: Brief, ctx: Context) -> None:
            raise ValueError(await ctx.ask_person(str, attack))

        cited = [Citation(number=1, source=f"page/{attack}@1", place=attack, quote=attack)]
        story = Story(title=f"{attack} [1]", body=attack, extra={attack: [attack]}, citations=cited)
        model = ScriptedModel(writer=lambda _: story)
        model.name = attack
        members = [writer, reviewer, asker, person("legal", judges=Story)]
        team = Team("hostile", members, goal=Story, description=attack)
        with Board(":memory:", model=model) as board, dashboard(board, team) as client:
            client.secret = board.tokens.add(attack, may_act=True)
            # With the policy off, so that escaping alone must hold.
            page = visit(client, "/new", bypass_csp=True, viewport={"width": 360, "height": 700})
            page.get_by_text("More inputs").click()
            for label in "Topic", "Sign-off", "Batch":
                page.get_by_label(re.compile(f"^{label}")).fill(attack)
            page.get_by_label("Page").fill(f"{{{attack!r}: 1}}")
            press(page, "Start")
            expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
            page.get_by_label("Page").fill(json.dumps({attack: {"text": attack}}))
            press(page, "Start")
            page.get_by_text("asker asks:").first.click()
            page.get_by_label("Answer").fill(attack)
            press(page, "Answer")
            page.locator(".row", has=page.locator("[data-tone=approval]")).first.click()
            page.get_by_label("Reason").fill(attack)
            press(page, "Approve")
            page.locator(".row", has=page.locator("[data-tone=approval]")).click()
            page.get_by_role("link", name="Edit").click()
            page.get_by_label("Body").fill(attack * 2)
            press(page, "Save")
            expect(page.locator("#toast")).to_have_text("Saved as a new version.")
            page.get_by_role("link", name="Audit").last.click()
            page.get_by_label("The sentence").fill(attack)
            press(page, "Find it")
            expect(page.locator(".origin").first).to_contain_text("<script>")
            page.get_by_label("A published file").set_input_files(
                {"name": "<img src=x>.md", "mimeType": "text/html", "buffer": attack.encode()}
            )
            press(page, "Verify")
            expect(page.locator("[data-result] .problem")).to_be_visible()
            answers = crawl(client) | crawl(
                client, str(client.base_url.copy_with(params={"search": attack}))
            )
            shown = [a for a, e in answers.items() if "text/html" in e.headers["content-type"]]
            assert (
                len(shown) > 40
                and "default-src 'none'" in answers["/"].headers["content-security-policy"]
            )
            for address in [page.url, *shown]:
                if address != page.url:
                    page.goto(address if "://" in address else client.address + address)
                if page.locator("[data-s]").count():
                    page.locator("[data-s]").first.press("Enter")
                    expect(page.locator(".origin")).to_be_visible()
                assert page.evaluate(_TROUBLE) == [], address
        assert select.select([bystander], [], [], 0)[0] == []  # no one has connected


_TROUBLE = """() => [
  ...(window.hit ? ["a script ran"] : []),
  ...(document.title && document.documentElement.scrollWidth > innerWidth ? ["too wide"] : []),
  ...[...document.querySelectorAll(
    "main img, body script, [onerror], [href^='javascript' i]"
  )].map((each) => each.outerHTML),
]"""


def test_a_picture_is_chosen_on_the_form_and_shown_with_its_version(board, visit, server):
    server.script(completion("A receipt"))
    with dashboard(board, test_files.team) as client:
        page = visit(client)
        page.get_by_role("link", name="New run").click()
        chosen = {"name": "dot.png", "mimeType": "image/png", "buffer": test_files.PNG}
        page.get_by_label("Page").set_input_files(chosen)
        expect(page.locator("textarea[hidden]")).to_have_value(re.compile("dot.png"))
        press(page, "Start")
        page.wait_for_url("**/runs/*")  # or the form's own navigation cuts across the next
        until(lambda: board.runs(status="done"))
        page.goto(f"{client.address}/runs/{board.runs()[0].id}/version?ref=filed@1")
        expect(page.get_by_role("img", name="dot.png")).to_have_js_property("naturalWidth", 1)


def test_a_file_that_is_chosen_before_the_script_has_loaded_is_read(board, visit):
    with dashboard(board, test_files.team) as client:
        page, held = visit(client), []
        page.route("**/forms.js*", lambda route: held.append(route))
        page.get_by_role("link", name="New run").click()
        chosen = {"name": "dot.png", "mimeType": "image/png", "buffer": test_files.PNG}
        page.get_by_label("Page").set_input_files(chosen)
        until(lambda: page.title() and held)  # asking the page lets its requests come in
        held[0].continue_()
        expect(page.locator("textarea[hidden]")).to_have_value(re.compile("dot.png"))


def test_mounted_it_takes_a_limited_tokens_sheet_and_keeps_to_its_own_storage(board, visit):
    board.start(gated(), Brief(topic="Zebras"), group="theirs")
    with dashboard(board, digest, under="/agents") as client:
        client.secret = board.tokens.add("Bo", may_act=True, groups=["ours", "more"])
        page = visit(client, "/new")
        assert page.url == f"{client.address}/new"
        page.get_by_label("Batch").select_option("ours")
        text = b"Worms turn kitchen scraps into castings. They need a damp bin to live in."
        file = {"name": "worms.md", "mimeType": "text/plain", "buffer": text}
        page.get_by_label("Files", exact=True).set_input_files(file)
        page.get_by_text("A run for each row of a sheet").click()
        sheet = file | {"name": "week.csv", "buffer": b"topic\nworms\n"}
        page.locator("[data-sheet]").set_input_files(sheet)
        press(page, "Start")
        expect(page.locator("#toast")).to_have_text("Rows: 1 new.")
        assert page.url == f"{client.address}/?group=ours"
        page.get_by_role("link", name="Blackboard").click()
        page.get_by_label("Search").fill("worms")
        page.get_by_label("Search").press("Enter")
        page.locator("a.row").click()
        page.get_by_role("link", name="Read the result").click()
        page.locator("[data-s]").last.click()
        expect(page.locator("#sentence")).to_contain_text("First in")
        page.get_by_role("link", name="Health").click()
        expect(page.get_by_role("group", name="Track record")).to_contain_text("digest")
        expect(page.locator("main")).not_to_contain_text("gated")
        page.get_by_role("link", name="Audit").click()
        press(page, "Verify your groups")
        expect(page.locator("main")).to_contain_text("Nothing was altered. 1 run,")
        page.locator(".who summary").click()
        expect(page.locator(".who")).to_contain_text("Limited to more, ours")
        press(page, "Dark")
        assert sorted(page.evaluate("Object.keys(localStorage)")) == [
            "/agents/session",
            "/agents/theme",
        ]
        (cookie,) = page.context.cookies()
        assert cookie["path"].startswith("/agents/~")
        page.locator(".who summary").click()
        press(page, "Sign out")
        page.get_by_label("Token").fill(client.secret)
        assert page.context.cookies() == []
        press(page, "Sign in")
        expect(page.get_by_role("link", name="New run")).to_be_visible()
        assert page.url == f"{client.address}/"


def test_the_command_serves_it_behind_a_proxy_that_takes_the_path_off(visit, tmp_path):
    with Board(db := tmp_path / "board.db") as board:
        run = board.run(gated(), Brief(topic="Worms"))
    with servers.http.listening("127.0.0.1", 0) as free:
        port = free.getsockname()[1]

    async def proxy(scope, receive, send):
        if scope["type"] != "http":
            return
        path, query = scope["raw_path"].decode(), scope["query_string"].decode()
        assert path.startswith("/agents/")
        target = f"http://127.0.0.1:{port}{path.removeprefix('/agents')}?{query}"
        body = (await receive()).get("body")
        async with (
            httpx2.AsyncClient() as client,
            client.stream(scope["method"], target, headers=scope["headers"], content=body) as got,
        ):
            start = {"status": got.status_code, "headers": got.headers.raw}
            await send({"type": "http.response.start", **start})
            async for chunk in got.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})

    with servers.served(lambda _: proxy) as url:
        options = "--url", url, "--root-path", "/agents/", "--port", port, "--db", db
        with servers.command("ui", *options) as (_, link):
            address, _, secret = link.partition("/?token=")
            assert address == f"{url}/agents"
            page = visit(SimpleNamespace(address=address, secret=secret), f"/runs/{run.id}")
            press(page, "Pause")
            expect(page.get_by_role("button", name="Resume")).to_be_visible()
            with Board(db) as board:
                board.get(run.id).resume(by="Cy")
            expect(page.locator("#feed")).to_contain_text("Cy")
