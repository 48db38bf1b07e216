"""An article is saved with footnotes, with links, without marks, or as its evidence."""

import csv
import io
import json
import random
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import docx
import pytest

from blackboard import Artifact, Board, Citation, NotFoundError, Team, role
from blackboard.batches.batch import Entry
from blackboard.batches.sheet import Row
from blackboard.documents.export import FORMATS, render
from blackboard.roles import references
from blackboard.roles.sources import Source
from blackboard.web.markup import marked
from tests.commands import blackboard
from tests.dashboards import dashboard

SOURCES = {
    "source/in/heat.pdf@1": Source(
        text="", title="Heat", authors=("Ada Lee",), address="https://example.org/heat#top"
    ),
    "source/in/worms.pdf@1": Source(text="", title="Worms"),
}
TEXT = """## Start

A heap reaches **55 degrees** [1]. Worms flee it [1][2], and hide. It cools by day 20 [1].
See [the guide](https://example.org/指南), [this](ftp://example.org) and `a[1]`, \\[2\\], [0, 1].

1. Chop the peel [2]
2. Add leaves

<b>Then:</b>

1. Wait

| Food | Days | Safe |
|-|-|-|
| Tea. Coffee | 15 [2] | Yes |
| Peel | 30 [2] | Yes |"""
CITED = [
    (1, "p. 3, Heat", "It reaches 55.", "A heap reaches 55 degrees."),
    (1, "p. 5–6", "=Too hot for worms.", "Worms flee it, and hide."),
    (2, "p. 9", "They <leave> | go.", "Worms flee it, and hide."),
    (1, "p. 7", "Cool after 20 days.", "It cools by day 20."),
    (2, "p. 1", "Chop it.", "Chop the peel"),
    (2, "p. 2", "Tea takes 15.", "Tea. Coffee | 15 | Yes"),
    (2, "p. 4", "Peel takes 30.", "Peel | 30 | Yes"),
]


def article(text, cited):
    citations = [
        Citation(number=n, source=list(SOURCES)[n - 1], place=place, quote=quote, sentence=sentence)
        for n, place, quote, sentence in cited
    ]
    return {
        "title": "堆肥" if "。" in text else "Compost",
        "body": references.appended(text, citations, SOURCES, ai_label=True),
        "citations": [each.model_dump() for each in citations],
        "gaps": ["For the editor."],
    }


ENGLISH = article(TEXT, CITED)
CHINESE = article(
    "阳台上堆肥并不困难 [1]。30天后就能使用[2] 而且没有气味。",
    [
        (1, "p. 2", "不难。", "阳台上堆肥并不困难。"),
        (2, "p. 8", "三十天。", "30天后就能使用而且没有气味。"),
    ],
)


class Brief(Artifact):
    text: str


class Final(Artifact):
    title: str
    body: str
    citations: list[Citation]
    gaps: list[str]


@role
def writer(brief: Brief) -> Final:
    return Final.model_validate_json(brief.text)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLACKBOARD_DB", "board.db")
    with Board() as board:

        def publish(value=ENGLISH):
            return board.run(Team("copy", [writer], goal=Final), Brief(text=json.dumps(value)))

        publish.board = board
        yield publish


def parts(file):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        return {Path(name).name: archive.read(name) for name in archive.namelist()}


def footnotes(value):
    notes = docx.oxml.parse_xml(parts(render(value, "a.docx"))["footnotes.xml"])
    return [note[0].text.strip() for note in notes[2:]]


def test_a_footnote_has_the_pages_of_its_own_sentence():
    assert footnotes(ENGLISH) == [
        *("Heat, p. 3.", "Heat, pp. 5, 6; Worms, p. 9.", "Heat, p. 7."),
        *("Worms, p. 1.", "Worms, p. 2.", "Worms, p. 4."),
    ]
    assert footnotes(CHINESE) == ["《Heat》，第 2 页。", "《Worms》，第 8 页。"]


def test_a_value_with_a_number_for_each_quotation_has_that_in_its_footnote():
    body = "It is hot [1].\n\n## Sources\n\n- [1] heat.md, line 3: “It is. p. 3 says so.”"
    cited = {"number": 1, "source": "source/heat.md@1", "place": "line 3", "quote": "It is."}
    assert footnotes({"body": body, "citations": [cited]}) == [body.partition("- [1] ")[2]]


def test_word_has_its_own_lists_links_header_rows_and_chinese_fonts():
    file = render(ENGLISH, "a.docx")
    made = docx.Document(io.BytesIO(file))
    first, second, third = made.element.xpath("//w:numId/@w:val")
    assert first == second != third
    links = [link.url for each in made.paragraphs for link in each.hyperlinks]
    assert links == ["https://example.org/%E6%8C%87%E5%8D%97", "https://example.org/heat#top"]
    assert "this (ftp://example.org) and a[1], [2], [0, 1]." in made.paragraphs[2].text
    assert made.tables[0].cell(1, 1).text == "15[]"  # around a footnote that is no exponent
    assert len(made.element.xpath("//w:tblHeader")) == 1
    chinese = parts(render(CHINESE, "a.docx"))
    assert not re.search(b"ja-JP|eastAsiaTheme", chinese["settings.xml"] + chinese["styles.xml"])


def test_each_mark_of_a_page_links_to_its_reference():
    page = render(ENGLISH, "a.html").decode()
    assert 'it,<sup><a href="#source-1">[1]</a><a href="#source-2">[2]</a></sup> and' in page
    assert re.findall('<li id="(.*?)"', page) == ["source-1", "source-2"]
    assert "<code>a[1]</code>, [2], [0, 1]." in page and "&lt;b&gt;Then" in page


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("A [1]. B [1][2], c [1], [2] d ([1]) e.[2] F", "A. B, c d e. F"),
        ("[1] A [1, 2]\n| b [1] | [2] |", "A\n| b | |"),
        ("很难 [1]。很好[2] 而且【1】不贵。", "很难。很好而且不贵。"),
        ("**Hot.**[1]Cold", "**Hot.** Cold"),
        *((each, each) for each in ["`a[1]` \\[1\\] [1,000] [9]", "<http://a/[1]> [b](a[2])"]),
    ],
)
def test_marks_leave_no_trace(text, plain):
    assert render({"body": text, "citations": ENGLISH["citations"]}, "a.plain.md").decode() == (
        f"{plain}\n"
    )


def test_the_form_for_a_cms_is_a_fragment_that_keeps_the_sources_and_the_label():
    page = render(ENGLISH, "A.Plain.HTML").decode()
    assert page.startswith("<h1>Compost</h1>") and not re.search("<sup|style|source-", page)
    assert "<li>Ada Lee. <em>Heat</em>" in page and page.endswith("by AI.</em></p>\n")


def test_the_evidence_sheet_is_in_reading_order_and_has_no_formula():
    shuffled = ENGLISH | {"citations": ENGLISH["citations"][::-1]}
    file = render(shuffled, "a.evidence.csv")
    _, *rows = csv.reader(io.StringIO(file.decode("utf-8-sig")))
    assert [(row[0], row[2]) for row in rows] == [(each[3], each[1]) for each in CITED]
    assert rows[1][1::2] == [
        "[1] Ada Lee. Heat. https://example.org/heat#top",
        "'=Too hot for worms.",
    ]
    assert render(CHINESE, "a.evidence.csv").decode().startswith('\ufeff"句子"')
    assert "<td>They &lt;leave&gt; | go.</td>" in render(ENGLISH, "a.evidence.html").decode()


@pytest.mark.parametrize("form", FORMATS)
def test_each_form_verifies_under_any_name_and_only_json_has_the_editors_notes(publish, form):
    run = publish()
    blackboard(f"show {run.id} final --out a.{form}")
    file = Path(f"a.{form}").read_bytes()
    inside = b"".join(parts(file).values()) if form.endswith("docx") else file
    assert (b"For the editor" in inside) == (form == "json")
    for name in f"b{Path(f'a.{form}').suffix}", "b":
        Path(name).write_bytes(file)
        said = blackboard(f"verify {run.id} --file {name}").output
        assert ("evidence sheet of final@1" in said) == form.startswith("evidence")
    other = json.loads(json.dumps(ENGLISH).replace("Chop the", "Burn the"))
    Path(f"a.{form}").write_bytes(render(other, f"a.{form}"))
    said = blackboard(f"verify {run.id} --file a.{form}", 1).output
    assert "Burn the" in said or form == "json"


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("footnotes.xml", "p. 3", "p. 4"),
        ("footnotes.xml", 'w:id="([12])"', lambda old: b'w:id="%d"' % (3 - int(old[1]))),
        ("footnotes.xml", 'w:id="1"', 'w:id="1" w:type="separator"'),
        ("document.xml", 'Reference w:id="1"', 'Reference w:id="2"'),
        ("document.xml", 'Reference w:id="1"', 'Reference w:id="1" w:customMarkFollows="1"'),
        ("document.xml", "<w:hyperlink ", '<w:hyperlink w:anchor="a" '),
        ("document.xml", "<w:hyperlink ", '<w:hyperlink w:tooltip="Eat it." '),
        ("document.xml", 'numId w:val="11"', 'numId w:val="10"'),
        ("document.xml", "<w:tblHeader/>", ""),
        (
            "document.xml",
            "<w:pgSz ",
            '<w:footnotePr><w:numStart w:val="5"/></w:footnotePr><w:pgSz ',
        ),
        ("document.xml.rels", "example.org/heat", "example.com/heat"),
        ("numbering.xml", 'abstractNumId w:val="20"', 'abstractNumId w:val="18"'),
        ("numbering.xml", 'start w:val="1"', 'start w:val="2"'),
        ("settings.xml", "<w:footnotePr>", '<w:footnotePr><w:numFmt w:val="upperRoman"/>'),
    ],
)
def test_a_changed_footnote_link_or_number_fails(publish, part, old, new):
    with (
        zipfile.ZipFile(io.BytesIO(render(ENGLISH, "a.docx"))) as saved,
        zipfile.ZipFile("a.docx", "w") as changed,
    ):
        for name in saved.namelist():
            content = saved.read(name)
            if name.endswith(f"/{part}"):
                content, count = re.subn(
                    old.encode(), new if callable(new) else new.encode(), content
                )
                assert count
            changed.writestr(name, content)
    assert "is not final@1" in publish().verify(text=Path("a.docx")).problems[0].message


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_file_that_libreoffice_saved_again_passes(publish, tmp_path):
    values = {"en.docx": ENGLISH, "zh.docx": CHINESE}
    for name, value in values.items():
        Path(name).write_bytes(render(value, name))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "docx", "--outdir", "again", *values],
        check=True,
    )
    for name, value in values.items():
        assert publish(value).verify(text=Path("again", name)).problems == []


@pytest.mark.parametrize(
    ("value", "pasted", "places"),
    [
        (ENGLISH, "A heap reaches 55 degrees.", ["p. 3, Heat"]),
        (ENGLISH, "Worms flee it,[1][2] and hide.", ["p. 5–6", "p. 9"]),
        (ENGLISH, "Worms flee it,² and hide. It cools by day 20.³", ["p. 5–6", "p. 9", "p. 7"]),
        (ENGLISH, "55 degrees.1 Worms flee it,12 and hide.", ["p. 3, Heat", "p. 5–6", "p. 9"]),
        (ENGLISH, "It cools by day 20.3", ["p. 7"]),
        (ENGLISH, "1.\tChop the peel4\n2.\tAdd leaves", ["p. 1"]),
        (ENGLISH, "Tea. Coffee\t15[5]\tYes", ["p. 2"]),
        (ENGLISH, "Tea. Coffee\t155\tYes\r\nPeel\t306\tYes", ["p. 2", "p. 4"]),
        (ENGLISH, "Ada Lee. Heat.", []),
        (CHINESE, "阳台上堆肥并不困难。130天后就能使用2 而且没有气味。", ["p. 2", "p. 8"]),
    ],
)
def test_a_pasted_sentence_is_found_with_only_its_own_quotations(publish, value, pasted, places):
    found = publish(value).blame(text=pasted)
    assert [each.place for sentence in found for each in sentence.citations] == places
    assert all(each.path[-1] == "final@1" for each in found)


def test_a_changed_figure_is_not_taken_for_a_footnote(publish):
    with pytest.raises(NotFoundError):
        publish().blame(text="A heap reaches 551 degrees.")


def test_the_dashboard_the_report_and_a_batch_have_the_evidence(publish, tmp_path):
    run = publish()
    with dashboard(publish.board, works=False) as client:
        sheet = client.get(f"/api/runs/{run.id}/download?format=evidence.csv").content
        last_cell = max(n for n, each in enumerate(marked(ENGLISH).sentences) if each == "Yes")
        panel = client.get(f"/runs/{run.id}/sentence?ref=final@1&number={last_cell}").text
        report = client.get(f"/api/runs/{run.id}/export").text
    assert "Peel takes 30." in panel and "Tea takes" not in panel
    assert "They &lt;leave&gt; | go." in report
    saved = Entry(Row(2, "a", "", {}, {}), [], "new", run).save(tmp_path, "plain.html")
    assert saved.with_name(saved.name.replace("plain.html", "evidence.csv")).read_bytes() == sheet


def test_any_markdown_is_saved_in_every_form():
    pieces = [
        *(
            "[1]",
            " [2]",
            "【1】",
            "[1-2]",
            "[",
            "]",
            "(",
            ")",
            "\\",
            "`",
            "*",
            "|",
            ". ",
            "。",
            " ",
        ),
        *("\n", "\n\n", "\n- [1] ", "\n1. ", "\n# ", "\n|-|\n", "A", "3", "\0", "&#x100001;"),
    ]
    chance = random.Random(1)
    for turn in range(150):
        text = "".join(chance.choices(pieces, k=30))
        value = ENGLISH | {"body": text + "\n\n- [2] B" * (turn % 2)}
        for form in "html", "plain.md", "evidence.csv", *["docx"] * (turn < 15):
            assert b"\0" not in render(value, f"a.{form}") or form == "docx"
