"""Tool calls in the PROV and HTML exports."""

import html
import json
import re

import pytest
from prov.model import ProvActivity, ProvCommunication, ProvDocument

from blackboard import Artifact, Context, Team, role
from tests.teams import Brief, Draft, article

MARKUP = "<script>alert('zebrafinch')</script>"


class Card(Artifact, only=["clerk"]):
    number: str


def look_up(words: str) -> str:
    return f"Found {words}"


def jam(times: int) -> str:
    raise ValueError("Jammed.")


@role
async def writer(brief: Brief, ctx: Context) -> Draft:
    await ctx.call(look_up, words=brief.topic)
    if brief.topic == "jam":
        await ctx.call(jam, times=2)
    if brief.topic == "ask":
        await ctx.ask_person(str, "Go on?")
    return Draft(text="Done.")


TEAM = Team("looks", [writer], goal=Draft)


@pytest.fixture
def exported(tmp_path):
    """Gives the page, the cells of its tool calls, and the PROV document."""

    def export(run):
        run.export(tmp_path / "run.html")
        run.export(tmp_path / "run.json", "prov-json")
        page = (tmp_path / "run.html").read_text()
        table = page.partition("Which tools it called")[2].partition("</table>")[0]
        cells = [html.unescape(each) for each in re.findall(r"<td.*?>(.*?)</td>", table, re.S)]
        rows = [cells[start + 1 : start + 5] for start in range(0, len(cells), 5)]
        return page, rows, (tmp_path / "run.json").read_text()

    return export


def hashes(document):
    entities = json.loads(document)["entity"]
    return [facts["bb:sha256"] for name, facts in entities.items() if name.startswith("run:call/")]


def calls(document):
    activities = ProvDocument.deserialize(content=document).get_records(ProvActivity)
    return [
        (each.label, *each.get_attribute("bb:end"))
        for each in activities
        if "call/" in str(each.identifier)
    ]


def test_a_call_is_text_in_the_report_and_hashes_in_prov(board, exported):
    page, rows, document = exported(board.run(TEAM, Brief(topic=MARKUP)))
    assert rows == [["look_up", f'{{"words":"{MARKUP}"}}', "Completed", f"Found {MARKUP}"]]
    assert "<script" not in page and "zebrafinch" not in document
    assert calls(document) == [("look_up", "complete")]
    assert [len(each) for each in hashes(document)] == [64, 64]
    assert "run:tool/look_up" in json.loads(document)["agent"]
    assert "Which tools" not in exported(board.run(article(), Brief(topic="x")))[0]


def test_the_calls_of_a_failed_job_are_there(board, exported):
    _, rows, document = exported(board.run(TEAM, Brief(topic="jam")))
    assert [(row[0], row[2]) for row in rows] == [("look_up", "Completed"), ("jam", "Failed")]
    assert calls(document) == [("look_up", "complete"), ("jam", "raised")]


def test_a_call_that_a_later_attempt_reuses_is_listed_once(board, exported):
    run = board.run(TEAM, Brief(topic="ask"))
    run.answer("q1", "Yes.")
    board.work(TEAM)
    _, rows, document = exported(run)
    (link,) = ProvDocument.deserialize(content=document).get_records(ProvCommunication)
    assert (len(rows), len(calls(document))) == (1, 1)
    assert re.fullmatch(r"run:job/2 run:call/1/\d", " ".join(map(str, link.args)))


def test_a_long_result_is_cut(board, exported):
    ((_, arguments, _, result),) = exported(board.run(TEAM, Brief(topic="x" * 5000)))[1]
    assert (len(arguments), len(result), result[:7]) == (1000, 1000, "Found x")


def test_what_was_erased_is_marked(board, exported):
    run = board.run(TEAM, Brief(topic=MARKUP))
    run.erase("brief@1")
    page, rows, document = exported(run)
    assert rows == [["look_up", "(erased)", "Completed", "(erased)"]] and "zebrafinch" not in page
    assert hashes(document) == ["erased", "erased"]


def test_the_calls_of_a_role_that_reads_what_is_restricted_are_withheld(board, exported):
    @role
    async def clerk(card: Card, ctx: Context) -> Draft:
        await ctx.call(look_up, words=card.number)
        return Draft(text="Paid.")

    run = board.run(Team("pays", [clerk], goal=Draft), Card(number="zebrafinch"))
    page, ((tool, arguments, _, result),), document = exported(run)
    assert (tool, arguments[:9], result[:9]) == ("look_up", "(withheld", "(withheld")
    assert "zebrafinch" not in page and hashes(document) == ["withheld", "withheld"]
