"""`File` fields: stored once, sent as images and documents, saved as themselves, and erased."""

import base64
import json
import os
import zipfile

import pytest

from blackboard import (
    Artifact,
    Board,
    Budget,
    ConflictError,
    Context,
    File,
    NotFoundError,
    Team,
    UsageError,
    role,
    verify_bundle,
)
from tests.commands import blackboard
from tests.dashboards import dashboard
from tests.model_server import completion, error
from tests.test_model_servers import ollama

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PAGE = File(PNG + os.urandom(270_000), "page.png")


class Scan(Artifact):
    page: File
    more: list[File] = []
    note: str = ""


class Filed(Artifact):
    page: File
    title: str


@role
async def reader(scan: Scan, ctx: Context) -> Filed:
    return Filed(page=scan.page, title=await ctx.ask(str, "Give it a title."))


team = Team("scans", [reader], goal=Filed)


@pytest.fixture(autouse=True)
def answering(server):
    server.script(completion("A receipt"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLACKBOARD_DB", "board.db")
    (tmp_path / "page.png").write_bytes(PAGE.data)
    return tmp_path


def bundled(run, path):
    run.export(path / "run.zip", "bundle")
    assert verify_bundle(path / "run.zip")
    with zipfile.ZipFile(path / "run.zip") as bundle:
        return list(map(bundle.read, bundle.namelist()))


def test_a_file_is_stored_once_and_travels_with_forks_and_bundles(board, tmp_path):
    run = board.run(team, Scan(page=PAGE), budget=Budget(tokens=20_000))
    assert (run[Filed].value.page.data, run[Filed].files) == (PAGE.data, [PAGE])
    assert run[Filed].data["page"] == {
        "media_type": "image/png",
        "name": "page.png",
        "sha256": PAGE.sha256,
        "size": PAGE.size,
    }
    members = bundled(run, tmp_path)
    assert members.count(PAGE.data) == 1 and sum(map(len, members)) < 1.1 * PAGE.size
    assert run.fork()[Scan].value.page.data == PAGE.data
    with Board(":memory:") as other:
        other.import_bundle(tmp_path / "run.zip")
        assert other.get(run.id).version("scan@1").files[0].data == PAGE.data and other.verify()


def test_each_kind_is_sent_in_its_own_way(board, server):
    more = [
        File(b"%PDF-1.7", "terms.pdf"),
        File("价格是五元，每天都一样，不会改变。".encode("gb18030") * 5, "notes.txt"),
        PAGE,
    ]
    run = board.run(team, Scan(page=PAGE, more=more))
    data, _, document, text, _, image = server.requests[0]["messages"][1]["content"]
    assert len(data["text"]) < 1000 and "价格是五元" in text["text"]
    assert (
        image["image_url"]["url"] == f"data:image/png;base64,{base64.b64encode(PAGE.data).decode()}"
    )
    assert document["file"] == {
        "filename": "terms.pdf",
        "file_data": "data:application/pdf;base64,JVBERi0xLjc=",
    }
    assert len(json.dumps(run[Filed].calls[0].prompt)) < 2000


def test_a_model_that_cannot_see_fails_with_that_cause(board, server):
    server.script(error(400, "image_url is only supported by certain models"))
    run = board.run(team, Scan(page=PAGE))
    assert "unable to read page.png" in run.why()[0].message and len(server.requests) == 1


def test_only_the_files_that_are_shown_are_sent_and_a_new_one_is_kept(board, server, tmp_path):
    cropped = File(PNG, "cropped.png")

    @role
    async def cropper(scan: Scan, ctx: Context) -> Filed:
        await ctx.ask(str, "Say.", show={"note": scan.note})
        return Filed(page=scan.page, title=await ctx.ask(str, "Say.", show={"part": [cropped]}))

    run = board.run(Team("crops", [cropper], goal=Filed), Scan(page=PAGE))
    assert [str(request).count("base64") for request in server.requests] == [0, 1]
    assert PNG in bundled(run, tmp_path)


def test_a_model_can_name_only_a_file_that_it_was_shown(board, server):
    @role
    async def filer(scan: Scan, ctx: Context) -> Filed:
        return await ctx.ask(Filed, "File it.")

    hidden = File(b"secret", "secret.txt")
    board.run(team, Scan(page=hidden))
    pages = (
        __file__,
        Filed(page=hidden, title="").model_dump(mode="json")["page"],
        Filed(page=PAGE, title="").model_dump(mode="json")["page"],
    )
    server.script(*(completion(json.dumps({"page": page, "title": "T"})) for page in pages))
    run = board.run(Team("filers", [filer], goal=Filed), Scan(page=PAGE))
    assert (run[Filed].value.page.data, len(run[Filed].calls)) == (PAGE.data, 3)


def test_plain_data_keeps_a_file_or_brings_a_new_one(board):
    run = board.run(team, Scan(page=PAGE))
    kept = run.write_data("scan", run[Scan].data | {"note": "Mine."})
    new = run.write_data(
        "scan", {"page": {"name": "b.png", "data": base64.b64encode(PNG).decode()}}
    )
    assert (kept.value.page.data, new.value) == (PAGE.data, Scan(page=File(PNG, "b.png")))
    for page, message in [
        (kept.data["page"] | {"sha256": "0" * 64}, "not at hand"),
        ({"name": "../b.png", "data": ""}, "no folder"),
        ({"name": "b.png", "data": "no base64!"}, "base64"),
        (__file__, "A file is wanted"),
    ]:
        with pytest.raises(UsageError, match=message):
            run.write_data("scan", {"page": page})


def test_erasing_a_value_takes_its_file_wherever_the_run_has_it(board, tmp_path):
    run, other = (board.run(team, Scan(page=PAGE, note=note)) for note in "ab")
    erasure = run.erase("scan@1")
    assert (erasure.versions, erasure.runs) == (["scan@1", "filed@1"], [other.id])
    assert PAGE.data not in bundled(run, tmp_path) and other[Scan].value.page == PAGE
    with pytest.raises(NotFoundError):
        run.version("filed@1").files  # noqa: B018


def test_a_retracted_file_stays_out_under_another_name(board):
    run, later = (board.run(team, Scan(page=page)) for page in (PAGE, File(PNG, "b.png")))
    board.retract(run.impact("scan@1"), reason="Forged.")
    with pytest.raises(ConflictError, match="retracted"):
        later.write(Scan(page=File(PAGE.data, "renamed.png")))


def test_the_command_takes_a_path_and_saves_the_file_as_itself(folder):
    blackboard("run tests.test_files:team --page page.png --more page.png --out result.png")
    with Board("board.db") as board:
        (run,) = board.runs()
        run.write(Scan(page=PAGE, more=[File(b"%PDF", "a.pdf"), File(b"other", "page.png")]))
    for arguments in "filed --out again.png", "filed --out filed.json", "scan --out all":
        blackboard(f"show {run.id} {arguments}")
    for name in "result.png", "again.png", "filed.files/page.png":
        assert (folder / name).read_bytes() == PAGE.data
    assert {path.read_bytes() for path in (folder / "all").iterdir()} == {
        PAGE.data,
        b"%PDF",
        b"other",
    }
    assert "not converted to .jpg" in blackboard(f"show {run.id} filed --out a.jpg").output
    assert "holds 3 files" in blackboard(f"show {run.id} scan --out one.png", 2).output
    assert "cannot be read" in blackboard("run tests.test_files:team --page none.png", 2).output


def test_a_sheets_cell_names_a_file_beside_it(folder):
    (folder / "week.csv").write_text('page,note\n""".\\page.png""",First\n')
    blackboard("batch tests.test_files:team week.csv --out done")
    assert [path.read_bytes() for path in folder.glob("done/*.files/*")] == [PAGE.data]


def test_the_dashboard_serves_a_picture_as_one_and_nothing_else_as_a_page(board):
    drawing = File(b"<svg onload='alert(1)'/>", "<b>.svg")
    run = board.run(team, Scan(page=PAGE, more=[drawing]))
    with dashboard(board, works=False) as client:
        page = client.get(f"/runs/{run.id}/version", params={"ref": "scan@1"}).text
        assert page.count("<img data-src") == 1 and "&lt;b&gt;.svg" in page
        picture, other, foreign = (
            client.get(f"/api/runs/{run.id}/file", params={"ref": ref, "sha256": file.sha256})
            for ref, file in [("scan@1", PAGE), ("scan@1", drawing), ("filed@1", drawing)]
        )
    assert (picture.content, picture.headers["content-type"]) == (PAGE.data, "image/png")
    assert (other.headers["content-type"], foreign.status_code) == ("application/octet-stream", 404)


def test_a_picture_is_not_sent_to_a_model_on_ollama_that_would_ignore_it(board, server):
    ollama(server, 4096, 100)
    server.pages["/api/show"] = {"capabilities": ["completion"]}
    assert "has no vision" in board.run(team, Scan(page=PAGE)).why()[0].message
    assert not server.requests
