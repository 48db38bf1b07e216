"""A quotation is whole units, with what keeps them true."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackboard import Board
from blackboard.documents import stored_text
from blackboard.documents.blocks import Block
from blackboard.documents.units import units
from blackboard.roles import digest, places
from blackboard.roles.artifacts import Article, Topic
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source, intake
from blackboard.sources import passages
from blackboard.text.words import sentences
from tests import newsroom
from tests.commands import blackboard, data
from tests.desk import BRIEF, Desk

TABLE = "Table 1: Yields\n\n| Variety | Trees | Tonnes |\n|-|-|-|\n"
TABLE += "| Russet | 120 | 14 |\n| Pippin | 85 | 9 |"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pieces(text, key="a.md"):
    return passages.pieces(f"source/{key}@1", Source(text=text))


def offered(text, key="a.md"):
    return [passages.quotation(piece) for piece in pieces(text, key) if piece.is_evidence]


@pytest.mark.parametrize(
    ("text", "quotations"),
    [
        (
            "不要放：\n1、肉类\n2、粪便\n\n一、成本\n一个桶售价128元。",
            ["不要放：", "不要放：\n1、肉类", "不要放：\n2、粪便", "一个桶售价128元。"],
        ),
        ("不要放：\n一、肉类\n二、粪便", ["不要放：", "不要放：\n一、肉类", "不要放：\n二、粪便"]),
        (
            "Avoid:\n- Meat\n\nII. Habits\nTurn it.\n\n3. Costs\nA bin is $40.",
            ["Avoid:", "Avoid:\nMeat", "Turn it.", "A bin is $40."],
        ),
        (
            "Avoid:\n\n1. Meat\nIt rots.\n\n2. Milk\nIt smells.",
            ["Avoid:", "Avoid:\n1. Meat It rots.", "Avoid:\n2. Milk It smells."],
        ),
        (
            "It is not true, whatever they say, that the rule in part\n(2) allows meat.",
            ["It is not true, whatever they say, that the rule in part (2) allows meat."],
        ),
    ],
)
def test_a_text_files_numbered_headings_are_told_from_its_items(text, quotations):
    Path("a.txt").write_text(text, encoding="utf-8")
    found = passages.pieces("source/a.txt@1", Source.from_paths("a.txt")["a.txt"])
    assert list(map(passages.quotation, found)) == quotations


def test_a_numbered_section_is_no_item_of_the_list_before_it():
    found = offered("不要放：\n\n1、肉类\n\n一、桶售价128元。")
    assert found[-2:] == ["不要放：\n1、肉类", "一、桶售价128元。"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_impact_finds_a_text_that_is_not_in_utf_8(encoding):
    Path("a.txt").write_text("堆肥需要空气和水分，每周翻动一次就可以了。", encoding=encoding)
    blackboard("run digest --topic 堆肥 --sources a.txt")
    assert any(each["is_result"] for each in data("impact --file a.txt"))


def briefing(topic, text, key="a.md"):
    with Board(":memory:") as board:
        run = board.run(digest.team, Topic(topic=topic), {key: Source(text=text)})
        assert run.status == "done", run.why()
        return run[Final].value


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("Be careful. Never do these:\n\n- Add meat.", "Never do these:\nAdd meat."),
        ("Avoid all of the following.\n\n1. Add meat.", "Avoid all of the following.\nAdd meat."),
        ("# Never\n\n- Add meat.", "Never\nAdd meat."),
        ("Rules:\n\n- Never\n  - Add meat.", "Rules:\nNever\nAdd meat."),
        ("Do not:\n\n(a) smoke;\n\n(b) add meat.", "Do not:\n(b) add meat."),
        ("Never:\n\nSmoke.\n\nAdd meat.", "Never:\nAdd meat."),
        ("禁止下列行为：\n\n（一）吸烟；\n\n（二）添加肉类。", "禁止下列行为：\n（二）添加肉类。"),
        ("Rules:\n\n- Never:\n  - Smoke.\n- Add straw.", "Rules:\nAdd straw."),
        ("Never:\n\n- Smoke.\n\nThe heap likes straw.", "The heap likes straw."),
    ],
)
def test_an_item_has_its_lead_ins_and_no_others(text, item):
    assert offered(text)[-1] == item


def test_a_row_has_its_caption_and_header_and_is_shown_as_a_table():
    final = briefing("Pippin", TABLE)
    (cited,) = final.citations
    assert cited.quote == "Table 1: Yields\nVariety | Trees | Tonnes\nPippin | 85 | 9"
    assert (
        "> | Variety | Trees | Tonnes |\n> | --- | --- | --- |\n> | Pippin | 85 | 9 [1] |"
        in final.body
    )


def test_the_same_item_is_quoted_under_each_of_its_lead_ins():
    final = briefing(
        "water the heap",
        "In summer:\n\n- Water the heap daily.\n\nIn frost, never:\n\n- Water the heap daily.",
    )
    assert [each.quote.split("\n")[0] for each in final.citations] == [
        "In summer:",
        "In frost, never:",
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> Never do these:", "> Always do these:"),
        (r"> Never do these:\n>\n", ""),
        ("Never do these:", ""),
        ("Do not add", "add"),
    ],
)
def test_a_briefing_that_crops_a_quotation_is_rejected(old, new):
    text = "Do not add meat to the heap.\n\nNever do these:\n\n- Soak the heap."
    with Board(":memory:") as board:
        run = board.run(digest.team, Topic(topic="heap"), {"a.md": Source(text=text)})
        draft = run[digest.Draft].value.model_dump_json()
        assert old in draft
        run.write(digest.Draft.model_validate_json(draft.replace(old, new)))
        board.work(digest.team)
        assert run[digest.Draft].status == "rejected"


@pytest.mark.parametrize("mark", ["[1]", "[12]", "[3, 7]", "[40-75]", "【2】", "［9］"])
def test_a_sources_own_mark_is_not_ours(mark):
    text = f"Barn owls hunt by sound alone {mark} at night."
    Path("a.txt").write_text(text, encoding="utf-8")
    result = data("run digest --topic 'barn owls' --sources a.txt --out a.html")["result"]
    assert [each["quote"] for each in result["citations"]] == [text]
    assert text in Path("a.html").read_text(encoding="utf-8")
    assert "↳ source/a.txt@1" in blackboard("blame last --text 'hunt by sound'").stdout


@pytest.mark.parametrize(
    "text",
    [
        "It is not shown on p. 12 or pp. 3-4 of the report.",
        "No wall of ca. 1200 survives, nor any in vol. II.",
        "Nothing shows that Acme Inc. Europe was paid.",
        "No one in the U.S. Army, e.g. Gen. Lee, agreed.",
        "It does not follow from Smith et al. (2019) or Fig. 3.",
    ],
)
def test_a_sentence_does_not_end_at_an_abbreviation(text):
    assert sentences(f"{text} Next.") == [f"{text} ", "Next."]


@pytest.mark.parametrize(
    ("text", "part", "whole"),
    [
        ("Turn it. Do not add meat to it. Wait.", "add meat to it", "Do not add meat to it."),
        (
            "Turn it. Do not add meat. Wait a week.",
            "add meat. Wait a",
            "Do not add meat. Wait a week.",
        ),
        (
            "It is false that “It works. Add meat now.” So no.",
            "Add meat now",
            "It is false that “It works. Add meat now.”",
        ),
        ("Never:\n\n- Add meat. It smells.", "It smells", None),
        (
            "Never:\n\n- Add raw meat. It smells.",
            "Add raw meat",
            "Never:\nAdd raw meat. It smells.",
        ),
        (TABLE, "Pippin | 85 | 9", "Table 1: Yields\nVariety | Trees | Tonnes\nPippin | 85 | 9"),
        ("先翻堆。切勿添加肉类。", "添加肉类", "切勿添加肉类。"),
        ("Do not add meat.", "add some fish", None),
    ],
)
def test_part_of_a_unit_is_widened_to_the_whole(text, part, whole):
    assert places.whole(part, pieces(text)) == whole
    assert whole is None or places.whole(whole, pieces(text)) == whole


def test_a_models_and_a_persons_cropped_quotations_are_published_whole():
    desk = Desk()
    with desk.board:
        run = desk.run()
        whole = run[Final].value.citations
        article = run[Article].value
        short = [c.model_copy(update={"quote": c.quote.split(" ", 1)[1]}) for c in whole]
        run.write(article.model_copy(update={"citations": short, "summary": BRIEF.topic}))
        desk.work()
        assert (run[Final].number, run[Final].value.citations) == (2, whole)


@pytest.mark.parametrize(
    ("topic", "text"),
    [("厨余处理", "廚餘處理要控制濕度。"), ("什麼是廚餘處理", "厨余处理要控制湿度。")],
)
def test_simplified_and_traditional_characters_find_each_other(topic, text):
    assert briefing(topic, text).citations[0].quote == text


@pytest.mark.parametrize(
    ("tail", "is_offered"),
    [
        ("# References\n\nSmith, J. Heaps. London, 2019.", False),
        ("## 7. Bibliography\n\n### Books\n\nSmith, J. Heaps. London, 2019.", False),
        ("**Acknowledgments**\n\nWe thank Smith for the heaps.", False),
        ("# 参考文献\n\n[1] 史密斯 Smith. 堆肥. 2019.", False),
        ("# References\n\nIn C++ a reference is another name, says Smith.", True),
        ("# Acknowledgements\n\nThe receiver sends one for each segment, says Smith.", True),
        (
            "# References\n\nJones. Bins. 2019.\n\n# Appendix\n\nSmith measured 9 heaps in 2020.",
            True,
        ),
    ],
)
def test_a_bibliography_and_thanks_are_no_evidence_and_the_report_says_so(tail, is_offered):
    text = f"# Heaps\n\nTurn the heap.\n\n{tail}"
    assert ("Smith" in " ".join(offered(text))) == is_offered
    Path("a.md").write_text(text, encoding="utf-8")
    assert is_offered or "not used as evidence" in intake("a.md").files[0].remark


TEXTS = st.text("a1 #|-:^。", min_size=1, max_size=8).map(lambda text: f"{text}x".strip())
BLOCKS = st.lists(
    st.tuples(
        st.sampled_from(["heading", "paragraph", "item", "note", "table"]),
        TEXTS,
        st.integers(0, 2),
        st.booleans(),
    ),
    max_size=8,
)


@settings(max_examples=200)
@given(BLOCKS)
def test_stored_blocks_are_read_back_with_their_kinds_and_pages(plan):
    blocks, page = [], 1
    for kind, text, turns, runs_on in plan:
        page, text = page + turns, " ".join(text.split()).replace("。 。", "。")
        if kind == "table":
            blocks += [
                Block("caption", text, page),
                Block("header", "", page),
                Block("row", text, page + 1),
            ]
            page += 1
        elif kind == "paragraph" and runs_on:
            blocks.append(Block(kind, f"{text}\fmore", page))
            page += 1
        else:
            blocks.append(
                Block(kind, text, page, level=turns + 1 if kind in ("heading", "item") else 0)
            )
    assert list(stored_text.read(stored_text.write(blocks))) == blocks
    assert all(unit.page <= unit.last_page <= page for unit in units(blocks))


def test_a_cell_that_holds_a_whole_document_is_quoted_by_the_sentence_under_its_row():
    speech = f"{newsroom.prose(600, 1)} Worms doubled in 2025. {newsroom.prose(100, 2)}"
    table = f"| Region | Speech | Year |\n|-|-|-|\n| North | {speech} | 2026 |"
    (cited,) = briefing("worms", table).citations
    assert cited.quote.startswith("Region: North; Year: 2026\nSpeech:\n")
    assert "Worms doubled in 2025." in cited.quote and len(cited.quote) < 500
