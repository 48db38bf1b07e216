"""The dashboard's API and pages, over HTTP."""

import io
import itertools
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Artifact, Board, Budget, Citation, Team, internal, role, verify_bundle
from blackboard.roles.artifacts import Topic
from blackboard.roles.digest import team as digest
from blackboard.roles.patterns import supervisor
from blackboard.roles.sources import Source
from tests import documents, servers
from tests.commands import data
from tests.dashboards import crawl, dashboard, gated
from tests.faults import until
from tests.teams import Brief, Draft, Final, article, fan_out, judge, waiting

WORMS = "Worms turn kitchen scraps into castings. They need a damp and dark bin to live in."
LEAVES = "Leaves rot slowly into a crumbly mould. Keep the leaves wet for a whole winter."


@pytest.fixture
def memory():
    with Board(":memory:") as board:
        yield board


def upload(client, files, sheet=None, **start):
    parts = [("files", (name, text)) for name, text in files.items()]
    parts += [("sheet", ("week 1.csv", sheet))] if sheet else []
    return client.post(
        "/api/uploads", data={"start": json.dumps({"team": "digest"} | start)}, files=parts
    )


@pytest.mark.parametrize("verb", ["keep", "redo", "challenge"])
def test_only_a_verdict_takes_a_gate(memory, verb):
    run = memory.run(gated(), Brief(topic="Worms"))
    entries, body = run.entries, {"ref": "draft@1", "reason": "Because.", "gate": "legal"}
    with dashboard(memory) as client:
        answer = client.post(f"/api/runs/{run.id}/{verb}", json=body)
    assert (answer.status_code, run.entries) == (400, entries)
    assert answer.json()["error"].startswith("gate: ")


def test_a_program_starts_follows_and_signs_off_a_run(board):
    with dashboard(board, gated()) as client:
        start = {"team": "gated", "inputs": {"topic": "Worms"}, "idempotency_key": "one"}
        (run_id,) = client.post("/api/runs", json=start).json()["runs"]
        assert client.post("/api/runs", json=start).json()["runs"] == [run_id]
        api = f"/api/runs/{run_id}"
        with client.stream("GET", f"{api}/events", headers={"Last-Event-ID": "1"}) as stream:
            told = (json.loads(e[5:]) for e in stream.iter_lines() if e.startswith("data:"))
            events = itertools.chain.from_iterable(told)
            assert (first := next(events))["entry"] == 2 and first["role"] == "writer"
            next(each for each in events if each.get("verdicts"))
            (item,) = client.get("/api/inbox?to=legal").json()
            assert (item["subject"], client.get("/api/inbox?to=leg").json()) == ("draft@1", [])
            assert client.post(f"{api}/reject", json={"ref": "draft@1"}).status_code == 400
            client.post(f"{api}/reject", json={"ref": "draft@1", "reason": "Longer."})
            next(each for each in events if each.get("verdicts"))
        late = client.post(f"{api}/approve", json={"ref": "draft@1", "gate": "legal"})
        assert (late.status_code, "draft@2" in late.json()["error"]) == (409, True)
        assert client.post(f"{api}/approve", json={"ref": "draft"}).status_code == 400
        pieces = client.get(f"{api}/diff?ref=draft").json()["pieces"]
        assert [each["text"] for each in pieces if each["change"] != "same"] == [" Mended: Longer."]
        edit = {"ref": "draft@2", "fields": {"tags": ["bins"]}}
        assert client.post(f"{api}/write", json=edit).json()["ref"] == "draft@3"
        assert client.post(f"{api}/write", json=edit).status_code == 409
        until(lambda: waiting(board) == [("approval", "draft@3", "legal")])
        assert client.get(f"{api}/download").status_code == 404
        client.post(f"{api}/approve", json={"ref": "draft@3"})
        until(lambda: client.get(api).json()["status"] == "done")
        assert client.get(f"{api}/download").text.endswith("Mended: Longer.\n")
        assert client.get(f"{api}/version?ref=draft").json()["value"]["serial"] == 2**62 + 1
        blamed = client.get(f"{api}/blame").json()
        assert [each["ref"] for each in blamed] == ["draft@1", "draft@1", "draft@2"]
        assert client.get(f"{api}?at=1").json()["why"][0]["message"].startswith("writer is due")


def test_every_link_leads_to_a_page(memory):
    sources = Source.from_paths("builtin:samples")
    memory.run(digest, Topic(topic="阳台堆肥"), dict(list(sources.items())[-1:]), group="周/1")
    memory.run(article(judge("#", max_revisions=1)), Brief(topic="a"))
    memory.run(fan_out(), Brief(topic="../a=1 b?c#%=2"), budget=Budget(jobs=3))
    memory.start(fan_out()).pause()
    for topic in "ask", "fail":
        memory.run(servers.team, servers.Brief(topic=topic))
    with dashboard(memory, digest, fan_out(), works=False) as client:
        pages = crawl(client, most=700)
    assert {address: page.text[-200:] for address, page in pages.items() if page.is_error} == {}
    assert len(pages) > 200


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "said"),
    [
        ("GET", "/api/runs/nothing", None, 404, "no run 'nothing'"),
        ("GET", "/api/runs?limit=0", None, 400, "limit: Input should be greater"),
        ("GET", "/api/runs?search=a%00", None, 400, "NUL"),
        ("GET", "/api/runs/last?at=99", None, 400, "the entries 1 to"),
        ("GET", "/api/runs/last/version?ref=draft@9", None, 404, "The newest is draft@1"),
        ("GET", "/api/runs/last/jobs/0", None, 404, "no job 0"),
        ("POST", "/api/runs", '{"team": "x"}', 404, "teams: gated"),
        ("POST", "/api/runs", '{"team": "gated"}', 400, "topic: Field required"),
        ("POST", "/api/runs", '{"team": "gated", "inputs": {"topc": 1}}', 400, "Expected: topic"),
        ("POST", "/api/runs", "[" * 100_000, 400, "pars"),
        ("POST", "/api/runs/last/approve", '{"ref": "draft@1", "by": "Bo"}', 400, "by: Extra"),
        ("POST", "/api/runs/last/answer", '{"ref": "q1"}', 400, "value: Field required"),
        ("POST", "/api/runs/last/write", '{"ref": "draft", "fields": {}}', 400, "draft@0 for none"),
        ("POST", "/api/runs/last/write", '{"ref": "draft@1", "fields": {"text": NaN}}', 400, "NaN"),
        ("POST", "/api/runs/last/write", r'{"ref":"draft@1","fields":{"text":"\ud800"}}', 400, ""),
        ("POST", "/api/runs/last/budget", '{"limits": {"calls": -1}}', 400, "from 0 to"),
        ("POST", "/api/runs/last/retract", '{"ref": "draft@1"}', 400, "and a reason"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(refusing, method, path, body, status, said):
    client, run = refusing
    before = run.entries
    answer = client.request(
        method, path, content=body, headers={"Content-Type": "application/json"}
    )
    assert (answer.status_code, run.entries) == (status, before) and said in answer.json()["error"]


@pytest.fixture(scope="module")
def refusing():
    with Board(":memory:") as board, dashboard(board, team := gated(), works=False) as client:
        yield client, board.run(team, Brief(topic="x"))


def test_files_that_cannot_be_read_are_named_before_anything_starts(memory, tmp_path):
    documents.write(tmp_path / "worms.pdf", [["Nothing here at all."], [WORMS]])
    files = {
        "source/papers/worms.pdf": (tmp_path / "worms.pdf").read_bytes(),
        "source/papers/a.png": "x",
    }
    with dashboard(memory, digest) as client:
        (warning,) = upload(client, files, inputs={"topic": "worms"}).json()["warnings"]
        assert "unsupported   a.png" in warning and memory.runs() == []
        upload(client, files, inputs={"topic": "worms"}, despite_warnings=True)
        run = memory.get("last")
        until(lambda: run.status == "done")
        assert list(run.heads("source")) == ["worms.pdf"]
        found = client.post(f"/runs/{run.id}/blame", data={"text": "a damp and dark bin"}).text
        assert "p. 2" in found and f"<mark>{WORMS[:-1]}</mark>" in found
        upload(client, {"source/more.md": "Worms dislike onions and citrus peel."}, run=run.id)
        until(lambda: run.status == "done" and "onions" in run["final"].data["body"])
        assert run.version("source/more.md").author == "Ana"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("source/../../out.md", "cannot be the name"),
        ("/source/a.md", "cannot be the name"),
        ("source/" + "a" * 300, "cannot be taken"),
        ("brief/a.md", "no input that is read from files"),
        ("source", "source/PATH"),
        ("source/a.png", "no text to read in a.png"),
    ],
)
def test_a_bad_upload_is_told_why(memory, name, said):
    with dashboard(memory, digest, works=False) as client:
        assert said in upload(client, {name: WORMS}, inputs={"topic": "x"}).json()["error"]
    assert memory.runs() == []


def test_a_sheet_starts_a_batch_and_names_only_uploaded_files(memory, tmp_path):
    (private := tmp_path / "private.md").write_text(WORMS)
    files = {"source/papers/worms.md": WORMS, "source/papers/leaves.md": LEAVES}
    with dashboard(memory, digest) as client:
        for cell in private, "../../private.md", "builtin:samples":
            refused = upload(client, files, f"topic;sources\nworms;{cell}\n").json()["error"]
            assert "row 2: none of the uploaded files" in refused
        sheet = "Topic;资料\nworms;C:\\papers\\Worms.md\nleaves;\n"
        assert upload(client, files, sheet, inputs={"length": 60}).json()["rows"] == {"new": 2}
        until(lambda: memory.count(group="week 1") == {"done": 2})
        given = {run.subject: sorted(run.heads("source")) for run in memory.runs()}
        assert given == {"worms": ["leaves.md", "worms.md"], "leaves": ["leaves.md"]}
        assert upload(client, files, sheet, inputs={"length": 60}).json()["rows"] == {
            "unchanged": 2
        }
        archive = zipfile.ZipFile(io.BytesIO(client.get("/api/results?group=week+1").content))
        assert sorted(name.partition("-")[0] for name in archive.namelist()) == ["leaves", "worms"]


def test_an_auditor_verifies_exports_and_retracts_after_a_preview(board, tmp_path):
    runs = [board.run(digest, Topic(topic="worms"), {key: Source(text=WORMS)}) for key in "ab"]
    with dashboard(board) as client:
        api, page = f"/api/runs/{runs[0].id}", f"/runs/{runs[0].id}"
        for form in "md", "docx":
            result = client.get(f"{api}/download?format={form}").content
            assert (
                "is final@1"
                in client.post(f"{page}/verify", files={"file": (f"a.{form}", result)}).text
            )
        assert (
            "is not final@1" in client.post(f"{page}/verify", files={"file": ("a.md", "Hm.")}).text
        )
        (tmp_path / "a.zip").write_bytes(
            bundle := client.get(f"{api}/export?format=bundle").content
        )
        assert verify_bundle(tmp_path / "a.zip")
        assert (
            "Nothing was altered"
            in client.post("/audit/bundle", files={"file": ("a", bundle)}).text
        )
        assert "problem" in client.post("/audit/bundle", files={"file": ("a", bundle[:-9])}).text
        found = client.post("/audit/impact", files={"file": ("w.txt", WORMS)}).text
        assert "2 finished results" in found
        assert "in 2 runs" in client.get(f"{page}/retract?ref=source/a@1&everywhere=true").text
        retraction = {"ref": "source/a@1", "everywhere": True, "reason": "Forged."}
        preview = client.post(f"{api}/retract", json=retraction | {"dry_run": True}).json()
        assert board.count() == {"done": 2}
        assert client.post(f"{api}/retract", json=retraction).json() == preview
        assert board.count() == {"waiting": 2}
        for path in "version?ref=final@1", "audit":
            assert "Forged." in client.get(f"{page}/{path}").text
        assert "rests on something" in client.get(f"{api}/export").text
        seals = {"seals": ("seals.txt", str(runs[0].seal()))}
        assert "as it was sealed" in client.post(f"{page}/verify", files=seals).text
        assert "NOT SEALED" in client.post("/audit/verify", files=seals).text


def test_health_shows_idle_workers_and_work_that_no_one_serves(board):
    run = board.start(fan_out(), Brief(topic="a=1"))
    with dashboard(board, gated()) as client:
        until(lambda: board.health().workers)
        health = client.get("/api/health").json()
        assert [(w["roles"], w["runs"]) for w in health["workers"]] == [
            ({"gated": ["publisher", "reviewer", "writer"]}, 0)
        ]
        assert [(q["role"], q["runs"], q["is_served"]) for q in health["queue"]] == [
            ("splitter", 1, False)
        ]
        assert internal.oldest_blockers(board, [run.id]) == {
            run.id: "splitter is due, and needs a worker."
        }
    until(lambda: not board.health().workers)


def test_runs_are_found_by_their_present_subject_page_by_page(board, url):
    topics = ["Über Würmer", "阳台堆肥", "100% leaf_mould", *(f"Bin {n}" for n in range(5))]
    runs = [board.start(fan_out(), Brief(topic=topic), group="week") for topic in topics]

    def found(search):
        return [run.summary.subject for run in board.runs(search=search)]

    assert (found("würmer ÜBER"), found("堆肥"), found("%"), found("n_")) == (
        topics[:1], topics[1:2], topics[2:3], [],
    )  # fmt: skip
    assert found(runs[1].id[:8].upper()) == topics[1:2] and len(found("week")) == 8
    runs[0].write(Brief(topic="Line\none\0" + "x" * 500))
    assert found("über") == [] and [len(each) for each in found("line one")] == [200]
    first = board.runs(search="bin", limit=3)
    second = board.runs(search="bin", limit=3, before=first[-1])
    assert [run.subject for run in first + second] == topics[:2:-1]
    assert [each["subject"] for each in data(f"runs --search 堆肥 --db {url}")] == topics[1:2]


def test_the_graph_says_who_waits_for_what_and_folds_a_fan_out(memory):
    def members(run):
        nodes = internal.flow_of(run).nodes
        found = (each for node in nodes for each in filter(None, [node.member, *node.judges]))
        return {each.name: (each.activity, *each.waits_for) for each in found}

    run = memory.run(gated(), Brief(topic="x"))
    assert members(run) == {
        "writer": ("done",),
        "reviewer": ("done",),
        "legal": ("asking",),
        "publisher": ("waiting", "a verdict on draft"),
    }
    assert members(memory.start(fan_out())) == {
        "splitter": ("waiting", "brief"),
        "section_writer": ("waiting", "task"),
        "joiner": ("waiting", "section"),
    }
    run = memory.run(fan_out(), Brief(topic=" ".join(f"{n}=x" for n in range(400))))
    flow, (sections,) = internal.flow_of(run), internal.flow_of(run).nodes[2].outputs
    assert (flow.edges, sections.heads, sections.statuses) == (
        [(0, 1), (1, 2), (2, 3)], [], {"unverified": 400},
    )  # fmt: skip
    lane = internal.timeline_of(run).lanes[1]
    assert sum(bar.jobs for bar in lane.bars) == lane.jobs == 400 > len(lane.bars)


def test_workers_that_build_on_each_other_stand_side_by_side(memory):
    run = memory.start(supervisor("tender", {"legal": "advise.", "finance": "count."}))
    rows = {node.name: node.row for node in internal.flow_of(run).nodes}
    assert rows["dispatcher"] + 1 == rows["legal"] == rows["finance"] == rows["reviewer"] - 1


def test_a_wait_of_days_is_cut_short_on_the_timeline(memory, skip_ahead):
    run = memory.run(team := gated(), Brief(topic="x"))
    skip_ahead(5 * 86_400)
    run.approve("draft@1")
    memory.work(team)
    (gap,) = internal.timeline_of(run).gaps
    assert round(gap.seconds / 86_400) == 5 and 0 <= gap.start < gap.end <= 1 > gap.end - gap.start


def test_changes_are_since_the_last_decision_and_word_by_word(memory):
    run = memory.run(article(), Brief(topic="x"))

    def changes(*texts, **options):
        for text in texts:
            run.write(Draft(text=text))
        return [
            (p.change, p.text) for p in run.diff("draft", **options).pieces if p.change != "same"
        ]

    assert run.diff("draft") is None
    assert changes("每周翻动一次堆肥。", "每天翻动一次堆肥。") == [
        ("removed", "周"),
        ("added", "天"),
    ]
    run.write(Draft(text="Turn the heap every 10 days. Keep it damp."))
    run.reject("draft@4", reason="No.")
    later = (
        "Turn the heap every 14 days. Keep it damp.",
        "Turn the heap every 14 days. Keep it wet.",
    )
    assert [text for _, text in changes(*later)] == ["10", "14", "damp", "wet"]
    assert [text for _, text in changes(since="draft@5")] == ["damp", "wet"]


class Cited(Artifact):
    text: str


@pytest.fixture(scope="module")
def scratch():
    @role
    def reader(cited: Cited) -> Final:
        raise NotImplementedError

    with Board(":memory:") as board:
        yield board.start(Team("texts", [reader], goal=Final), Cited(text="")).trial()


_TEXTS = st.lists(st.sampled_from(["a", "bb", " ", ". ", "\n", "A", "堆", "。", "1.5", "\r"])).map(
    "".join
)


@given(_TEXTS, _TEXTS)
def test_a_difference_holds_both_texts_whole(scratch, old, new):
    refs = [scratch.write(Cited(text=text)).ref for text in (old, new)]
    pieces = scratch.diff(refs[1], refs[0]).pieces
    assert "".join(each.text for each in pieces if each.change != "added") == old
    assert "".join(each.text for each in pieces if each.change != "removed") == new


def test_a_passage_is_found_on_its_own_page_through_ligatures_and_line_breaks(scratch):
    page = "On page {}, the ﬁrst com-\npost is ready. Then more.\n\nApart."
    ref = scratch.write(Cited(text="\f".join(map(page.format, range(1, 900))))).ref
    found = internal.passage_of(
        scratch, Citation(number=1, source=ref, place="p. 700", quote="The first compost")
    )
    assert (found.before, found.quoted) == ("On page 700, ", "the ﬁrst com-\npost")
    assert found.after == " is ready. Then more."
    assert (
        internal.passage_of(
            scratch, Citation(number=1, source=ref, place="", quote="second compost")
        )
        is None
    )
