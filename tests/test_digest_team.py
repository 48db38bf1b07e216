"""The `digest` team."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Board
from blackboard.roles import briefing
from blackboard.roles.artifacts import ReviewReport, Topic
from blackboard.roles.digest import Draft, team
from blackboard.roles.publisher import Final
from blackboard.roles.sources import SAMPLES, Source
from blackboard.text.markdown import escape, markdown_blocks
from blackboard.text.words import one_line, sentences
from tests.teams import statuses


@pytest.fixture
def board():
    with Board(":memory:") as board:
        yield board


def digest(board, topic, sources=None, **brief):
    given = {key: Source(text=each) for key, each in sources.items()} if sources else None
    return board.run(team, Topic(topic=topic, **brief), given or Source.from_paths(SAMPLES))


def quotes(run):
    return [quote for quote, _ in briefing.quotations(run[Final].value.body)]


def test_the_samples_give_a_revised_briefing_of_real_quotations(board):
    run = digest(board, "How to compost")
    originals = " ".join(" ".join(s.text.split()) for s in Source.from_paths(SAMPLES).values())
    assert statuses(run, Draft) == ["rejected", "verified"]
    assert "It repeats" in run.history(Draft)[0].verdicts[0].reason
    assert len(quotes(run)) == 8
    assert all(quote in originals for quote in quotes(run))
    assert run[Final].value.body.startswith(run[Draft].value.body)
    assert "extracts and does not write" in run[Final].value.body
    assert "omatoes" not in run[Final].value.body


def test_the_best_passage_is_kept_when_room_is_short(board):
    run = digest(board, "compost that smells of rotten eggs", length=50)
    assert any("rotten eggs" in quote for quote in quotes(run))
    assert run[ReviewReport].value.length <= 50


def test_a_source_that_has_only_half_of_the_topic_is_not_quoted(board):
    sources = {"a.txt": "A memory leak grows over time.", "b.txt": "My memory of her is fading."}
    assert quotes(digest(board, "memory leaks", sources)) == [sources["a.txt"]]


def test_chinese(board):
    run = digest(board, "如何在阳台上堆肥")
    assert (
        "堆肥应当湿润，但用手捏不出水。每周翻动一次，大约三个月后就能得到松散的深色肥料。"
        in quotes(run)
    )
    assert "只摘录" in run[Final].value.body


@pytest.mark.parametrize(
    ("topic", "cause"),
    [
        ("quantum computing", "“quantum”, “computing”"),
        ("nuclear heap", "“nuclear”"),
        ("量子计算", "“量子计算”"),
        ("?!", "no words"),
    ],
)
def test_a_topic_that_the_sources_do_not_cover_stops_with_that_reason(board, topic, cause):
    run = digest(board, topic)
    assert (run.status, run.read(Final)) == ("failed", None)
    assert "do not cover this topic" in run.why()[0].message
    assert cause in run.why()[0].message


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("55 degrees", "65 degrees", "is not in source/a.md@1 at line 1"),
        ("Heaps reach 55", "5", "is not in source/a.md@1 at line 1"),
        ("> Heaps reach 55", "> Heaps pass 55", "not the passage that it cites"),
        ("days. [1]", "days. [9]", "[9], which is not among"),
        ("source/a.md", "source/b.md", "is not in this run"),
        ("line 1", "line 2", "is not in source/a.md@1 at line 2"),
        ("## a", r"Heaps cure colds.\n\n## a", "It is not a quotation"),
        ("## a", r"<p>Heaps cure colds.</p>\n\n## a", "It is not a quotation"),
    ],
)
def test_the_reviewer_catches_an_altered_briefing(board, old, new, problem):
    run = digest(board, "heaps", {"a.md": "Heaps reach 55 degrees in three days."})
    draft = run[Draft].value.model_dump_json()
    assert old in draft
    run.write(Draft.model_validate_json(draft.replace(old, new)))
    board.work(team)
    assert (run.status, run[Draft].status) == ("waiting", "rejected")
    assert problem in run[Draft].verdicts[0].reason


def test_sources_that_disagree_are_both_quoted(board):
    claim = "A well built heap of garden waste is {} ready after about {} weeks in summer."
    claims = [claim.format("now", 8), claim.format("now", 12), claim.format("not", 8)]
    assert sorted(quotes(digest(board, "heap", {"a.txt": "\n\n".join(claims)}))) == sorted(claims)


def test_markup_is_dropped_from_markdown_and_never_added_to_plain_text(board):
    sources = {
        "a.md": "---\ntitle: heap\n---\nA **hot** [heap](http://x) is 10<sup>3</sup> litres."
        "\n\n```\nheap = one two three four\n```",
        "b.txt": "A heap of 2*3*4 feet, <b>or</b> ![so](x).",
    }
    run = digest(board, "heap", sources)
    assert sorted(quotes(run)) == [sources["b.txt"], "A hot heap is 10³ litres."]
    assert "line 4" in [each.place for each in run[Final].value.citations]
    assert r"\<b\>or\</b\> !\[so\](x)" in run[Final].value.body


@given(st.text("ab 1.)#>*_-+`[]()<>&!|~=\\:", min_size=1, max_size=20).map(one_line))
def test_escaped_text_reads_back_as_itself(plain):
    for form in ("> {} [1]", "## {}"):
        blocks = list(markdown_blocks(form.format(escape(plain))))
        assert [block.text for block in blocks] == [form[2:].format(plain).strip()] or not plain


@given(st.text("aB 1.!?。”", max_size=40))
def test_sentences_lose_nothing(prose):
    assert "".join(sentences(prose)) == prose
