"""From a brief to an article with the `content` team, and a stand-in for its model."""

import json

import pytest

from blackboard import ConflictError, UsageError
from blackboard.roles import digest, solo
from blackboard.roles.artifacts import Article, Brief, Outline, Section, Topic
from blackboard.roles.content.artifacts import Draft, FactSheet
from blackboard.roles.guidance import Lesson, Publishing, StyleGuide
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source
from blackboard.text import lengths
from tests import documents, newsroom
from tests.desk import BRIEF, HEAT, NO_PATCH, SOURCES, WATER, Desk, adding, line, patching, sections
from tests.teams import causes

ROLES = ["fact_checker", "planner", "researcher", "reviewer", "writer"]


def copying(reply, inputs):
    """As a small model writes: it says what it is shown, with any id."""
    shown = newsroom.units(inputs).values()
    return reply | {
        key: [{"units": ["u1"], "text": e} for e, _ in shown] for key in inputs["write"]
    }


def filler(count, about="Compost"):
    return Source(text="\n\n".join(f"{about} {newsroom.prose(50, n)}" for n in range(count)))


def test_an_article_takes_five_calls_and_lists_each_source_once(url):
    desk = Desk(url)
    heat = SOURCES["heat.md"].model_copy(
        update={
            "title": "Hot Heaps",
            "authors": ("A. Li",),
            "date": "2019",
            "address": "https://a.example/",
        }
    )
    with desk.board:
        run = desk.run(
            BRIEF, {"notes/heat.md": heat, **{k: SOURCES[k] for k in ("water.md", "tax.md")}}
        )
        final, article = run[Final].value, run[Article]
        assert (run.status, article.status, final.body) == ("done", "verified", article.value.body)
        assert f"## Heat\n\n{HEAT[:-1]} [1]. It then cools slowly [1]." in final.body
        assert final.body.endswith(
            "## Sources\n\n- [1] A. Li. *Hot Heaps*. 2019. <https://a.example/>.\n- [2] *water*."
        )
        assert [(each.number, each.source, each.quote) for each in final.citations] == [
            (1, "source/notes/heat.md@1", HEAT),
            (1, "source/notes/heat.md@1", "It then cools slowly."),
            (2, "source/water.md@1", WATER),
        ]
        assert (final.summary, final.tags, final.pictures) == ("In short.", ["soil"], ["A heap"])
        assert all(final.checks(list(run.given().values())).values())
        assert "heat" not in " ".join(run.heads(Draft)).lower()
    assert sorted(prompt.role for prompt in desk.model.prompts) == ROLES
    assert "tax return" not in "".join(prompt.user for prompt in desk.model.prompts)
    for prompt in desk.model.prompts:
        assert all(part in prompt.system for part in ("Your duty", "Not your duty", "When unsure"))


def test_a_confidence_on_another_scale_is_unknown(desk):
    assert desk.run(writer={"confidence": 95}).read(Draft, "s1").confidence is None


def test_lists_tables_and_subheadings_survive_writing_and_patching(desk):
    def structured(reply, inputs):
        said = [
            ("paragraph", "It is hot [3]. It is fast (u1).", HEAT),
            ("subheading", "In brief"),
            ("item", "Hot.", HEAT),
            ("item", "- Fast."),
            ("sentence", "Truly."),
            ("step", "Fill it."),
            ("step", "It saves 40 bins."),
            ("step", "Wait."),
            ("row", "Stage | Degrees"),
            ("row", "|-|-|"),
            ("row", "| Hot | 55 |", HEAT),
        ]
        return reply | {
            "s1": [line(inputs, *rest, kind=kind) for kind, *rest in said] + reply["s1"][2:]
        }

    assert sections(desk.run(writer=structured))["Heat"].startswith(
        "It is hot [1]. It is fast [1]."
    )
    assert (
        "### In brief\n\n- Hot [1].\n- Fast. Truly.\n\n1. Fill it.\n2. Wait.\n\n"
        "| Stage | Degrees |\n|"
    ) in desk.board.get("last")[Final].value.body
    assert "|\n| Hot | 55 [1] |\n\n" in desk.board.get("last")[Final].value.body


def test_what_the_sources_lack_is_searched_for_again_and_then_reported(desk):
    def plan(reply, _):
        asked = [{"question": "What does a bin cost?", "keywords": "compost price"}]
        return reply | {
            "sections": [*reply["sections"], {"heading": "Cost", "length": 1, "questions": asked}]
        }

    def first(reply, _):
        reply["answers"][-1] |= {"units": [], "keywords": "tax return due"}
        return reply

    def second(reply, _):
        return {"answers": [{"number": 1, "units": [], "missing": "Any price."}]}

    run = desk.run(planner=plan, researcher=[first, second])
    assert "tax return" in str(desk.last("researcher")["sources"])
    assert (run.status, run[Final].value.gaps[0]) == ("done", "What does a bin cost?")
    assert list(sections(run)) == ["Heat", "Water"]
    assert desk.last("reviewer")["not_in_sources"] == run[Final].value.gaps


def test_what_the_reviewer_misses_goes_back_to_research(desk):
    missing = {"line": 0, "problem": "Returns", "fix": "Say when.", "keywords": "tax return due"}
    run = desk.run(reviewer=[{"verdict": "revise", "problems": [missing]}])
    assert (run.status, len(desk.model.prompts)) == ("done", 9)
    assert "A tax return is due by 31 January [3]." in run[Final].value.body
    assert "Returns" in desk.last("reviewer")["earlier_problems"][0]


@pytest.mark.parametrize(("length", "window"), [(50, 4096), (5000, 4096), (20_000, None)])
def test_any_length_fits_the_window_in_every_call(desk, length, window):
    def plan(reply, _):
        for number, section in enumerate(reply["sections"]):
            asked = (f"topic{number}x{n}" for n in range(1 + length // 10_000))
            section["questions"] = [{"question": each, "keywords": each} for each in asked]
        return reply

    said = (f"Compost topic{n % 60}x{n // 60 % 3} {newsroom.prose(60, n)}" for n in range(3600))
    sources = {"long.txt": Source(text="\n\n".join(said))}
    run = desk.run(
        Brief(topic="Compost", length=length, window=window),
        sources,
        planner=plan,
        writer=copying if window else None,
    )
    assert run.status == "done", run.why()
    assert length * 0.3 < lengths.length(run[Article].value.body) < length * 1.2 + 10
    for prompt in desk.model.prompts:
        reply = json.dumps(newsroom.reply(prompt.system, prompt.user))
        assert lengths.tokens(prompt.system + prompt.user + reply) < (window or 32_768), prompt.role
    if length > 1500:
        assert ("written in parts" in desk.shown_to("editor")) == (window is None)
        assert bool(desk.last("writer").get("text_so_far")) == (window is None)


def test_a_guide_that_leaves_no_room_stops_the_run_before_any_call(desk):
    run = desk.run(Brief(topic="Compost", window=8192), StyleGuide(text="Be brief. " * 3000))
    assert "--window" in run.why()[0].message
    assert not desk.model.prompts


@pytest.mark.parametrize("suffix", [".pdf", ".docx"])
@pytest.mark.parametrize(
    ("topic", "heading", "fact", "pages"),
    [
        ("Worm farming", "Worms", "Worm farming needs 17 trays.", "p. 200."),
        ("蚯蚓养殖", "蚯蚓", "蚯蚓养殖需要17个托盘。", "第 200 页。"),
    ],
)
def test_the_one_fact_on_page_200_is_found(desk, tmp_path, suffix, topic, heading, fact, pages):
    written = [[newsroom.prose(40, n, not topic.isascii())] for n in range(220)]
    written[199] += [f"# {heading}", fact, "# 其他"]
    sources = Source.from_paths(documents.write(tmp_path / f"big{suffix}", written))
    final = desk.run(Brief(topic=topic, length=50), sources)[Final].value
    assert (final.citations[0].quote, final.citations[0].place) == (fact, f"p. 200, {heading}")
    assert final.body.endswith(pages)


def test_chinese_follows_the_topic_and_is_counted_in_characters(desk):
    sources = {
        "堆肥.md": Source(text=f"# 温度\n\n堆肥三天内可达五十五度。{newsroom.prose(100, 1, True)}")
    }
    run = desk.run(
        Brief(topic="阳台堆肥", length=200),
        sources,
        Publishing(ai_label=True),
        planner=[{"title": "Compost on a balcony, and how to start with it at home today"}],
        writer=adding("可节省百分之四十。"),
    )
    final = run[Final].value
    assert (final.title, run["review_report"].data["length"]) == ("阳台堆肥", 200)
    assert "堆肥三天内可达五十五度[1]。" in final.body and "百分之四十" not in final.body
    assert final.body.endswith("## 资料来源\n\n- [1] *堆肥*。\n\n*本文由人工智能生成。*")


def test_a_chinese_article_may_rest_on_english_sources(desk):
    asked = [{"question": "升温多快？", "keywords": "compost heap degrees"}]
    run = desk.run(
        Brief(topic="堆肥", length=100),
        SOURCES,
        planner={"sections": [{"heading": "温度", "length": 1, "questions": asked}]},
        writer=adding("三天可达55度。", HEAT),
    )
    assert [each.quote for each in run[Final].value.citations] == [HEAT]
    assert HEAT in desk.shown_to("planner")


def test_sources_that_lack_the_topic_stop_the_run_before_any_call(desk):
    run = desk.run(Brief(topic="Quantum computing"), SOURCES)
    assert "do not cover this topic" in run.why()[0].message
    assert not desk.model.prompts


def test_a_source_added_later_patches_only_the_section_that_it_touches(desk):
    run = desk.run()
    before = sections(run)
    run.update({"cars.md": Source(text="# Oil\n\nAn engine needs oil, and reaches speed.")})
    assert desk.work() == []
    run.update({"rain.md": Source(text="# Water\n\nRain can keep compost wet.")})

    def only_water(reply, inputs):
        for answer in reply["answers"]:
            answer["units"] *= inputs["questions"][str(answer["number"])] == "Water"
        return reply

    assert desk.work(researcher=only_water) == ["editor", "fact_checker", "researcher", "reviewer"]
    assert (run.status, sections(run)["Heat"]) == ("done", before["Heat"])
    assert sections(run)["Water"] == f"Rain can keep compost wet [3].\n\n{before['Water']}"
    assert run[Final].value.changes == ["Water: changed, from 100 to 105 words"]
    run.redo("outline@1")
    assert "planner" in desk.work()


def test_a_corrected_source_changes_only_the_sentence_that_rested_on_the_correction(desk):
    run = desk.run()
    before = run[Final].value.body
    run.update({"heat.md": Source(text="\n\n" + SOURCES["heat.md"].text.replace("55", "60"))})
    mend = patching("55 degrees", HEAT.replace("55", "60"), "60 degrees")
    assert desk.work(editor=mend) == ["editor", "fact_checker", "researcher", "reviewer"]
    assert run[Final].value.body == before.replace("55", "60")
    assert {(c.source, c.place) for c in run[Final].value.citations if c.number == 1} == {
        ("source/heat.md@2", "line 5, Heat")
    }


def test_a_sentence_whose_source_no_longer_says_so_is_not_published(desk):
    run = desk.run()
    run.update(
        {"heat.md": Source(text=SOURCES["heat.md"].text.replace("cools slowly", "stays hot"))}
    )
    desk.work(editor=NO_PATCH)
    assert (run.status, "cools slowly" in run[Final].value.body) == ("done", False)


def test_after_a_retraction_all_that_read_the_source_is_written_again(desk):
    run = desk.run()
    run.retract("source/heat.md@1")
    assert (desk.work(), run.status) == (ROLES, "done")
    assert HEAT not in desk.model.prompts[-1].user + str(run[Final].data)


def test_a_changed_outline_or_a_rejected_draft_is_written_again_for_that_section_alone(desk):
    run = desk.run()
    before, outline = sections(run), run[Outline].value.model_copy(deep=True)
    outline.sections[1].heading = "Damp"
    outline.sections.reverse()
    run.write(outline)
    assert desk.work() == ["fact_checker", "reviewer", "writer"]
    assert (list(sections(run)), sections(run)["Heat"]) == (["Damp", "Heat"], before["Heat"])
    before = sections(run)
    run.reject("draft/s1@1", reason="Say it better.")
    assert desk.work() == ["fact_checker", "reviewer", "writer"]
    assert (list(desk.last("writer")["write"]), run.status) == (["s1"], "done")
    assert sections(run)["Damp"] == before["Damp"] and sections(run)["Heat"] != before["Heat"]
    assert "Say it better." in desk.shown_to("writer")


def test_the_outline_waits_for_a_person_who_may_also_sign_the_article_off(url):
    desk = Desk(url)
    with desk.board:
        run = desk.run(approve_outline="lead", approve_by="lead")
        assert (causes(run), len(desk.model.prompts)) == ([("approval", "outline@1")], 1)
        assert [item.subject for item in desk.board.inbox(to="lead")] == ["outline@1"]
        run.write(Outline(title="Heaps", sections=[Section(heading="", points=["compost heap"])]))
        assert (desk.work(), causes(run)) == ([], [("approval", "outline@2")])
        run.approve("outline@2", by="lead", gate="lead")
        desk.work()
        assert causes(run) == [("approval", "article@1")]
        assert run.roles()["lead (outline)"] == {"settled": 1}
        assert run[FactSheet].value.findings[0].question == "compost heap"
        run.approve("article@1", by="lead")
        desk.work()
        assert run[Final].value.title == "Heaps"
        with pytest.raises(UsageError, match="writes no outline"):
            desk.run(team=solo.team, approve_outline="lead")
        held = desk.run(Topic(topic="Compost"), SOURCES, team=digest.team, approve_outline="lead")
        assert causes(held) == [("approval", "outline@1")]


def test_blame_leads_to_a_sentences_own_quotation_and_impact_tells_cited_from_read(desk):
    run = desk.run(writer=adding("In three days it is at 55 degrees.", HEAT))
    (found,) = run.blame(text="it is at 55 degrees")
    assert (found.path, [(c.source, c.place, c.quote) for c in found.citations]) == (
        ["draft/s1@1", "article@1", "final@1"],
        [("source/heat.md@1", "line 3, Heat", HEAT)],
    )
    cited = {each.ref: each.relation for each in run.impact("source/heat.md@1")}
    assert [cited[ref] for ref in ("final@1", "draft/s1@1", "draft/s2@1")] == [
        "cites",
        "cites",
        "derived",
    ]
    assert {each.relation for each in run.impact("source/tax.md@1")} == {"holds", "derived"}


def test_notes_on_an_article_wake_no_one_and_reach_later_briefs(desk):
    run = desk.run()
    run.note("Readers wanted steps.", figures={"views": 10}, by="lead")
    run.note(figures={"views": 1200})
    assert (desk.work(), run.status) == ([], "done")
    later = desk.run(BRIEF, SOURCES, Lesson.from_runs([run]), approve_by="lead")
    assert all(part in desk.shown_to("planner") for part in ("Readers wanted steps.", "1200"))
    with pytest.raises(ConflictError, match="this run is waiting"):
        later.note("Too early.")


def test_solo_makes_one_call_says_that_it_is_unchecked_and_is_scored_by_the_same_checks(desk):
    run = desk.run(team=solo.team, author=adding("That is so.", "u99", key="lines"))
    final = run[Final].value
    assert len(desk.model.prompts) == 1
    assert "Nothing in this article has been checked" in final.body
    scores = final.checks(list(run.given().values()))
    assert [name for name, passes in scores.items() if not passes] == ["citations true"]


def test_solo_reads_as_much_as_the_team_may(desk):
    inputs = Brief(topic="Compost", length=600, window=128_000), {"long.txt": filler(600)}
    desk.run(*inputs, team=solo.team)
    desk.run(*inputs)
    assert len(desk.shown_to("author")) >= max(55_000, len(desk.shown_to("researcher")))


@pytest.mark.parametrize(
    ("fact", "count"),
    [
        ("It gets hot fast [55, three/3 days]", 1),
        ("a compost heap reaches 55 degrees.", 1),
        ("Not five [5 degrees]", 0),
        ("Not in one paragraph [55, sponge]", 0),
        ("A thousand [1,200/1200, bins]", 1),
    ],
)
def test_key_facts_are_counted_by_their_terms_and_shown_to_no_model(desk, fact, count):
    brief = Brief(topic="Compost", length=200, key_facts=f"{fact}\n\nUntold [zebra]")
    run = desk.run(
        brief, SOURCES, team=solo.team, author=adding("It fills 1,200 bins.", key="lines")
    )
    final = run[Final].value
    final.body = final.body.replace(WATER[:-1], "").replace("---", f"{WATER}\n\n---")
    assert final.checks(list(run.given().values()))["key facts"] == (count, 2)
    desk.run(brief, SOURCES)
    assert not any("zebra" in prompt.user for prompt in desk.model.prompts)


def test_a_small_models_echoes_repeats_and_inventions_are_cut_without_a_call(desk):
    def weak(reply, inputs):
        (key,), reply = inputs["write"], copying(reply, inputs)
        again = [line(inputs, inputs["write"][key]["heading"]), *reply[key]]
        again += [
            line(inputs, "It saves 40% of waste."),
            line(inputs, "Compost turns a rich black colour.", HEAT),
        ]
        return reply | {key: [*reply[key], *again], "summary": ""}

    def sparing(reply, _):
        return {"answers": [each | {"units": each["units"][:1]} for each in reply["answers"]]}

    brief = Brief(topic="Compost", length=200, window=4096)
    run = desk.run(brief, SOURCES, writer=weak, researcher=sparing)
    assert (run.status, desk.shown_to("editor"), run[Final].value.summary) == ("done", "", HEAT)
    final = run[Final].value
    assert "40%" not in final.body and all(each.sentence == each.quote for each in final.citations)
    assert final.gaps[-1].endswith(" of the 200 words.")
    assert "It then cools slowly." in [e.text for e in run[FactSheet].value.findings[0].facts]


def test_a_sentence_copied_from_a_unit_cites_that_unit(desk):
    def misattributed(reply, inputs):
        return reply | {"s2": [line(inputs, WATER, HEAT), *reply["s2"][1:]]}

    assert desk.run(writer=misattributed)[Final].value.citations[-1].quote == WATER
