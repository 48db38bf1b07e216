"""A person's instructions, rejections and edits of an article."""

import re

import pytest

from blackboard import ConflictError, UsageError
from blackboard.roles import content, digest, solo
from blackboard.roles.artifacts import Article, Topic
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source
from tests import newsroom
from tests.commands import blackboard, data
from tests.dashboards import dashboard
from tests.desk import (
    HEAT,
    NO_PATCH,
    SOURCES,
    WATER,
    Desk,
    adding,
    doubting,
    edit,
    line,
    number_of,
    patching,
    sections,
)
from tests.model_server import ModelServer, completion
from tests.teams import causes

ASKED = "Make section 2 shorter, and add when a tax return is due."


def shortening(reply, inputs):
    """It searches first, and then replaces all of the last section."""
    if not any("units" in task for task in inputs["to_do"]):
        return reply | {"search": [{"question": "Returns", "keywords": "tax return due"}]}
    new = [line(inputs, "Keep it damp.", "sponge"), line(inputs, "It is due by 31 January.", "tax")]
    patch = {"first": number_of(inputs, "sponge"), "last": len(inputs["lines"]), "lines": new}
    return reply | {"patches": [patch], "note": "Cut, with the date added."}


def test_an_instruction_is_researched_outranks_the_length_and_leaves_the_rest(url):
    desk = Desk(url)
    with desk.board:
        run = desk.run()
        before = sections(run)
        assert (run.revise(ASKED, by="lead").ref, run.status) == ("instruction/1@1", "running")
        calls = desk.work(editor=shortening)
        assert calls == ["editor", "editor", "fact_checker", "researcher", "reviewer"]
        assert (run.status, sections(run)) == (
            "done",
            {"Heat": before["Heat"], "Water": "Keep it damp [2]. It is due by 31 January [3]."},
        )
        assert run[Final].value.changes == [
            "Cut, with the date added.",
            "Water: changed, from 100 to 9 words",
        ]


def test_it_holds_through_later_rounds_and_is_not_carried_out_twice(desk):
    run = desk.run()
    run.revise(ASKED)
    desk.work(editor=[shortening, shortening], fact_checker=doubting("Keep it damp"))
    assert (run.status, sections(run)["Water"]) == ("done", "It is due by 31 January [2].")
    assert desk.last("editor")["instructions"] == desk.last("reviewer")["instructions"] == [ASKED]
    assert "Water: changed, from 100 to 6 words" in run[Final].value.changes
    run.revise("Call it Heaps.")
    desk.work(editor={"title": "Heaps"})
    assert [task["task"] for task in desk.last("editor")["to_do"]] == [
        "The client asks: Call it Heaps."
    ]
    assert (run[Final].value.title, run[Final].value.changes) == ("Heaps", ["(title): changed"])


def test_what_is_written_again_after_a_retraction_follows_the_instructions_too(desk):
    run = desk.run()
    run.revise("Call it Heaps.")
    desk.work(editor={"title": "Heaps"})
    run.retract("source/heat.md@1")
    desk.work(editor={"title": "Heaps"})
    assert (run.status, run[Final].value.title) == ("done", "Heaps")


def test_one_that_the_sources_cannot_meet_is_reported_and_not_filled_in(desk):
    run = desk.run()
    before = run[Final].value.body
    run.revise("Add the price.")
    search = {"search": [{"question": "What is the price?", "keywords": "zebra"}]}
    desk.work(editor=[search, {"note": "No price is given."}])
    final = run[Final].value
    assert (run.status, final.body) == ("done", before)
    assert (final.changes, final.gaps) == (["No price is given."], ["What is the price?"])


def test_sections_can_be_added_and_removed_and_stay_so_when_another_is_rewritten(desk):
    def swap(reply, inputs):
        new = [line(inputs, "Tips", kind="heading"), line(inputs, "Be patient.", kind="paragraph")]
        last = len(inputs["lines"])
        patches = [
            {"first": number_of(inputs, "## Water"), "last": last, "lines": []},
            {"action": "insert", "first": last, "last": last, "lines": new},
        ]
        return reply | {"patches": patches}

    run = desk.run()
    run.revise("Tips in place of the part on water.")
    desk.work(editor=swap)
    assert run[Final].value.changes == ["Tips: added, 2 words", "Water: removed"]
    assert "[2]" not in run[Final].value.body
    run.reject("draft/s1@1", reason="Again.")
    desk.work()
    assert (run.status, list(sections(run))) == ("done", ["Heat", "Tips"])


@pytest.mark.parametrize("ref", ["article@1", "final@1"])
def test_a_rejections_reason_is_an_instruction_and_the_new_version_is_signed_off_again(desk, ref):
    run = desk.run(approve_by="Li Wei")
    if ref == "final@1":
        run.approve("article@1", by="Li Wei")
        desk.work()
    run.reject(ref, by="Li Wei", reason=ASKED)
    desk.work(editor=shortening)
    assert [task["task"] for task in desk.last("editor")["to_do"]] == [
        f"The client asks: {ASKED}",
        "Found: Returns",
    ]
    assert causes(run) == [("approval", "article@2")]
    run.approve("article@2", by="Li Wei")
    desk.work()
    assert run[Final].value.body == run.version("article@2").value.body


@pytest.mark.parametrize("artifact", [Article, Final])
def test_an_edit_goes_back_through_the_checks_and_the_sign_off(desk, artifact):
    run = desk.run(approve_by="lead")
    run.approve("article@1", by="lead")
    desk.work()
    assert edit(run, "slowly [1].", "slowly [1]. It cures colds.", artifact).ref == "article@2"
    assert desk.work(fact_checker=doubting("colds")) == ["fact_checker", "reviewer"]
    assert causes(run) == [("persons_version", "article@2")]
    with pytest.raises(ConflictError, match="article@2 is newer than final@1"):
        edit(run, "slowly", "fast", Final)
    edit(run, "It cures colds.", "Be patient.")
    desk.work()
    assert (causes(run), len(run.history(Final))) == ([("approval", "article@3")], 1)
    run.approve("article@3", by="lead")
    desk.work()
    assert (run.status, "Be patient." in run[Final].value.body) == ("done", True)


@pytest.mark.parametrize("team", [digest.team, solo.team])
def test_so_does_an_edit_of_the_other_teams_results(desk, team):
    inputs = (Topic(topic="Compost"), SOURCES) if team is digest.team else ()
    run = desk.run(*inputs, team=team, approve_by="lead")
    run.approve("final@1", by="lead")
    edit(run, "55", "95", Final)
    desk.board.work(team)
    expected = ("persons_version", "draft@2") if team is digest.team else ("approval", "final@2")
    assert causes(run) == [expected]


def test_a_persons_edits_are_kept_through_a_revision_and_its_later_rounds(desk):
    run = desk.run()
    edit(run, "slowly [1].", "slowly [1]. We have 12 bins.", Final)
    edit(run, "*water*", "Li. *On Water*")
    desk.work()
    run.keep("article@3")
    desk.work()
    heat = sections(run)["Heat"]
    run.revise(ASKED)
    desk.work(editor=[shortening, shortening])
    assert desk.last("editor")["by_the_client"] == [4]
    assert (sections(run)["Heat"], run.status) == (heat, "done")
    assert all(
        part in run[Final].value.body for part in ("12 bins", "[2] Li. *On Water*.", "31 January")
    )


def test_no_objection_lets_the_editor_change_what_a_person_wrote(desk):
    run = desk.run()
    edit(run, "slowly [1].", "slowly [1]. Be patient.")
    run.revise("Call it Heaps.")
    vague = {"verdict": "revise", "problems": [{"line": 0, "problem": "Vague.", "fix": "Cut."}]}
    desk.work(
        editor=[{"title": "Heaps"}, patching("Be patient", summary="Briefly.")], reviewer=[vague]
    )
    assert (run.status, "Be patient." in run[Final].value.body) == ("done", True)


def test_a_changed_source_waits_for_the_person_who_edited_and_then_keeps_their_words(desk):
    run = desk.run()
    edit(run, "sponge [2].", "sponge [2]. Be patient.")
    desk.work()
    run.update({"heat.md": Source(text=SOURCES["heat.md"].text.replace("55", "60"))})
    assert (desk.work(), causes(run)) == (["researcher"], [("stale", "article@2")])
    run.redo("article@2")
    desk.work(editor=patching("55 degrees", HEAT.replace("55", "60"), "60 degrees"))
    assert all(part in run[Final].value.body for part in ("Be patient.", "60 degrees"))


def test_what_cannot_be_revised_is_refused(desk):
    with pytest.raises(UsageError, match="Say what"):
        desk.run().revise(" ")
    with pytest.raises(UsageError, match="10,000"):
        desk.run().reject("article@1", reason="No. " * 3000)
    with pytest.raises(UsageError, match="takes no instructions"):
        desk.run(team=solo.team).revise("Shorter.")
    with pytest.raises(ConflictError, match="no article to revise yet"):
        desk.run(approve_outline="lead").revise("Shorter.")


def test_at_a_limit_the_person_sees_the_whole_article_with_the_disputed_sentence_marked(tmp_path):
    desk = Desk(str(tmp_path / "board.db"))
    with desk.board:
        stubborn = [{"summary": f"In short{'!' * n}"} | NO_PATCH for n in range(1, 9)]

        def object_to_it(reply, inputs):
            problem = {"line": number_of(inputs, "saves"), "problem": "Vague.", "fix": "Be exact."}
            return reply | {"verdict": "revise", "problems": [problem]}

        said = adding("It saves much of waste.")
        run = desk.run(writer=said, reviewer=[object_to_it] * 4, editor=stubborn)
        assert (run.status, run.read(Final)) == ("waiting", None)
        shown = blackboard(f"show last article --db {desk.board.name}").stdout
        assert shown.count("⟦") == 1 and "⟦It saves much of waste.⟧" in shown
        assert "## Water" in shown and "- [2] *water*." in shown
        (tmp_path / "mended.md").write_text(shown.replace("much of", "some of"), encoding="utf-8")
        blackboard(f"write last article --file {tmp_path / 'mended.md'} --db {desk.board.name}")
        desk.work()
        assert " It saves some of waste.\n" in run[Final].value.body


def test_the_command_revises_and_says_what_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLACKBOARD_MODEL", raising=False)
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.answer = lambda request: completion(newsroom.answer(request))
        start = "run content --topic composting --length 200 --sources builtin:samples --model m"
        waiting = blackboard(f"{start} --approve-outline lead", code=3)
        assert "outline@1 waits for the approval of lead" in waiting.stderr
        blackboard("approve last outline@1")
        assert data("run content --resume last --model m")["status"] == "done"
        assert "Recorded as instruction/1@1" in blackboard("revise last 'Call it Heaps.'").stderr
        server.answer = lambda request: completion(
            newsroom.answer(request).replace('"patches"', '"title": "Heaps", "patches"')
        )
        said = blackboard("revise last 'And keep the rest.' --model m --out a.md").stderr
    assert "What changed:\n  - (title): changed" in said
    assert "# Heaps" in (saved := (tmp_path / "a.md").read_text(encoding="utf-8"))
    assert "changed" not in saved.partition("# Heaps")[0]
    assert "final@2, the run's result" in blackboard("verify last --file a.md").stdout


def test_the_dashboard_marks_what_is_disputed_and_takes_an_instruction(desk):
    run = desk.run()
    edit(run, "slowly [1].", "slowly [1]. We have 12 bins.")
    desk.work()
    with dashboard(desk.board, content.team, works=False) as client:
        page = client.get(f"/runs/{run.id}/item?kind=persons_version&subject=article@2").text
        assert re.findall("<mark>(.*?)</mark>", page) == ["We have 12 bins. "]
        assert 'data-opens="revise"' in client.get(f"/runs/{run.id}").text
        answer = client.post(f"/api/runs/{run.id}/revise", json={"instruction": ASKED}).json()
    assert (answer["status"], run.version(answer["ref"]).author) == ("running", "Ana")


def test_a_ruling_on_one_sentence_lets_no_later_invention_through(desk):
    run = desk.run()
    edit(run, "slowly [1].", "slowly [1]. We have 12 bins.")
    desk.work(fact_checker=doubting("bins"))
    run.keep("article@2")
    desk.work()
    run.revise("Say more on water.")
    invent = patching("sponge", "It cures colds in bins.", action="insert")
    desk.work(editor=[invent, NO_PATCH], fact_checker=doubting("bins"))
    final = run[Final].value
    assert (run.status, "12 bins" in final.body, "colds" in final.body) == ("done", True, False)
    assert final.changes == ["Sentences cut, as no source supports them: 1"]


def test_an_edit_that_no_one_has_ruled_on_is_still_put_to_a_person_after_a_revision(desk):
    run = desk.run()
    edit(run, "slowly [1].", "slowly [1]. We have 12 bins.")
    run.revise("Call it Heaps.")
    desk.work(editor={"title": "Heaps"})
    assert causes(run) == [("escalated", "article@3")]


def test_redo_of_a_persons_rejected_edit_has_the_editor_mend_it(desk):
    run = desk.run()
    edit(run, "sponge [2].", "sponge [2]. Be patient.")
    edit(run, "55 degrees", "35 degrees")
    desk.work()
    run.redo("article@3")
    desk.work(editor=patching("35 degrees", HEAT, HEAT))
    assert all(part in run[Final].value.body for part in ("55 degrees", "Be patient."))
    assert [each.partition(":")[0] for each in run[Final].value.changes] == ["Heat"]


@pytest.mark.parametrize("still_true", [True, False])
def test_a_version_that_is_kept_over_a_changed_source_is_checked_against_the_new_one(
    desk, still_true
):
    run = desk.run()
    edit(run, "sponge [2].", "sponge [2]. Be patient.")
    desk.work()
    changed = "\n\n" + SOURCES["heat.md"].text.replace("55", "55" if still_true else "60")
    run.update({"heat.md": Source(text=changed)})
    desk.work()
    run.keep("article@2")
    desk.work()
    if still_true:
        assert (run.status, run[Final].value.citations[0].source) == ("done", "source/heat.md@2")
    else:
        said = run.why()[0].message
        assert "source/heat.md@1, which has been changed" in said and "cools slowly" not in said


def test_a_gap_of_a_revision_is_filled_when_a_source_that_answers_it_is_added(desk):
    run = desk.run()
    run.revise("Add the price.")
    desk.work(editor=[{"search": [{"question": "Price", "keywords": "bin costs"}]}, {}])
    assert run[Final].value.gaps == ["Price"]
    run.update({"shop.md": Source(text="# Price\n\nA bin costs 30 euros.")})
    desk.work()
    assert ("30 euros" in run[Final].value.body, run[Final].value.gaps) == (True, [])


def test_a_change_of_form_alone_is_reported_too(desk):
    run = desk.run()
    run.revise("Make a list of it.")
    desk.work(editor=patching("sponge", WATER, "sponge", kind="item"))
    assert [each.partition(":")[0] for each in run[Final].value.changes] == ["Water"]
