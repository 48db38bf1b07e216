"""`find`: versions across runs."""

import zlib
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Board, Team, UsageError, role
from blackboard.store import tables, version_index
from blackboard.text import matching
from tests import servers
from tests.audited import connect
from tests.commands import blackboard, data, suggested
from tests.dashboards import dashboard
from tests.folders import count, folder
from tests.teams import Brief, Final, article, at_once, judge

ARSENIC = (
    "The well's water had **3.5 mg** of [arsenic](https://example.org) a litre [1]. No one knew."
)
CHINESE = "井水中的砷含量为每升3.5毫克[1]。无人知晓。"


@role
async def echo(brief: Brief) -> Final:
    return Final(text=brief.topic)


ECHO = Team("echo", [echo], goal=Final)


def said(board, text, **options):
    return board.run(ECHO, Brief(topic=text), **options)


def runs(found):
    return [each.run for each in found]


def test_a_sentence_is_found_as_it_is_copied_from_a_page(board):
    english, chinese = said(board, ARSENIC), said(board, CHINESE)
    said(board, "A litre of arsenic had 3.5 mg of the well's water. 砷的含量，井水中。")
    for run, texts in {
        english: [
            "The well’s water had 3.5 mg of arsenic a litre.",
            "WATER HAD 3.5\u00a0mg of ar\u00adsenic",
            "of arsenic a litre1. No one knew.",
            "of arsenic a litre.[1] No one",
            "of arsenic a litre¹.",
            "No one knew.\n\nThe well's water",
        ],
        chinese: ["砷含量", "井水中的砷含量为每升 3.5 毫克1。", "毫克。无人"],
    }.items():
        for text in texts:
            assert runs(board.find(Final, text=text)) == [run.id], text
    for text in "had 35 mg", "had 3.5 mg of lead", "senic":
        assert board.find(text=text) == []
    assert board.find(Final, text="no one knew")[0].value == Final(text=ARSENIC)


def test_filters_narrow_it_and_follow_the_run(board, skip_ahead):
    old = said(board, "First.", group="week-1")
    skip_ahead(3 * 86_400)
    judged = board.run(article(judge("#1")), Brief(topic="Second"), group="week-2")
    tomorrow, new = date.today() + timedelta(1), [judged.id]
    assert runs(board.find(Final)) == [judged.id, old.id] and len(board.find(limit=3)) == 3
    assert (
        runs(board.find("final", team=ECHO)) == runs(board.find(Final, group="week-1")) == [old.id]
    )
    assert runs(board.find(Final, since=tomorrow)) == new
    assert runs(board.find(Final, until=date.today())) == [old.id]
    assert runs(board.find(Final, until=datetime.now(UTC) + timedelta(1))) == [old.id]
    assert [each.ref for each in board.find(status="rejected")] == ["draft@1"]
    judged.retract("draft@2")
    assert [each.ref for each in board.find(status="retracted")] == ["draft@2"]
    assert board.find(status="verified") == []
    for wrong in {"status": "done"}, {"text": "?"}, {"since": "May"}, {"limit": 0}, {"team": "\0"}:
        with pytest.raises(UsageError):
            board.find(**wrong)


@pytest.mark.parametrize("many", [2, 2000])
def test_a_common_word_gives_the_newest_first(board, skip_ahead, monkeypatch, many):
    monkeypatch.setattr(version_index, "_MANY", many)
    made = []
    for text in "red fox 1", "red fox 2", "fox, red 3", "red fox 4", "fox red 5", "a hen", "an owl":
        skip_ahead(1)
        made.append(said(board, text).id)
    assert runs(board.find(Final, text="red fox")) == [made[3], made[1], made[0]]
    assert runs(board.find(Final, text="red fox", limit=2)) == [made[3], made[1]]
    assert runs(board.find(text="fox", limit=1)) == [made[4]]


def test_erased_and_restricted_content_is_never_found_and_leaves_the_index(board, url, tmp_path):
    gone, pruned = said(board, "Zebrafinch was ill."), said(board, "Quagga was well.")
    assert len(board.find(text="zebrafinch")) == 2 and count(url, tables.texts) == 4
    word = f"{zlib.crc32(b'zebrafinch') >> 1:x}".encode()

    def is_in_files():
        return any(word[2:] in path.read_bytes() for path in tmp_path.glob("board.db*"))

    assert is_in_files() == url.startswith("sqlite")
    gone.erase()
    assert count(url, tables.texts) == 2 and not is_in_files()
    assert board.find(text="zebrafinch") == [] and runs(board.find(Final)) == [pruned.id]
    board.prune(timedelta(0))
    assert count(url, tables.texts) == count(url, tables.versions) == 0
    run = board.run(servers.secretive, servers.Brief(topic="x"), servers.Secret(text="Hush."))
    assert {each.artifact for each in run.versions()} - {
        each.artifact for each in board.find()
    } == {"secret"}


def test_searches_may_meet_each_other_and_a_worker(board, url):
    board.start_many(ECHO, [Brief(topic=f"Note {n} of many") for n in range(60)])

    def search():
        with Board(url) as own:
            return [len(own.find(Brief, text="of many")) for _ in range(3)]

    assert at_once(search, search, lambda: board.work(ECHO))[:2] == [[60] * 3] * 2
    assert len(board.find(text="of many")) == 120 == count(url, tables.versions)


@pytest.mark.tampers
def test_a_row_that_was_taken_from_the_index_is_reported_and_comes_back(board, url):
    said(board, ARSENIC)
    assert board.find(Final)
    with connect(url) as connection:
        connection.execute(tables.versions.delete().where(tables.versions.c.artifact == "final"))
    assert [each.kind for each in board.verify().problems] == ["index"]
    board.reindex()
    assert board.verify() and board.find(Final, text="arsenic")


def test_the_command_and_the_dashboard_find_sentences_and_sources(board, url, tmp_path):
    run = said(board, ARSENIC, group="week-1")
    files = {"annual_report-2026.md": "---\ntitle: The State of Wells\n---\n\nLead was low."}
    board.library("papers").add(folder(tmp_path / "papers", files))
    told = blackboard(
        f"find 3.5 mg of arsenic --artifact final --since 7d --batch week-1 --db {url}"
    )
    assert (
        f"{run.id[:8]}  final@1" in told.stdout
        and "brief@1" in blackboard(suggested(told)[0]).stdout
    )
    assert data(f"find annual_report-2026.md --db {url}")[0]["library"] == "library:papers"
    assert data(f"find --until '5 January 2020' --db {url}") == []
    assert "more than one date" in blackboard(f"find --since 1/2/2027 --db {url}", 2).stderr
    with dashboard(board) as client:
        assert "final@1" in client.get("/", params={"search": "no one knew"}).text
        for words in "Annual report", "state of wells":
            assert (
                "source/annual_report-2026.md@1" in client.get("/", params={"search": words}).text
            )
        assert run.id in client.post("/audit/find", data={"text": "a litre1."}).text
        assert client.get("/", params={"search": "?!"}).status_code == 200
        found = client.get("/api/versions", params={"text": "arsenic", "artifact": "final"}).json()
        assert [each["ref"] for each in found] == ["final@1"]


def test_the_list_of_runs_does_not_wait_for_a_long_indexing(board, monkeypatch):
    monkeypatch.setattr("blackboard.web.run_pages._INDEXING_SECONDS", 0)
    monkeypatch.setattr("blackboard.audit.finder._RUNS_AT_ONCE", 1)
    said(board, "One."), said(board, ARSENIC)
    with dashboard(board) as client:
        first, second = (client.get("/?search=knew").text for _ in range(2))
    assert "being indexed" in first and "being indexed" not in second and "final@1" in second


@given(
    st.lists(st.text(max_size=12) | st.sampled_from(["砷含量", "3.5", "[1]"]), max_size=6),
    st.data(),
)
def test_the_index_never_rules_out_words_that_a_text_has(parts, data):
    whole = matching.of_value("", {"text": " ".join(parts)})
    start = data.draw(st.integers(0, len(words := whole.split())))
    for lines in matching.readings(" ".join(words[start : start + 3])):
        if all(line in whole for line in lines):
            assert matching.terms("\n".join(lines)) <= matching.terms(whole)
