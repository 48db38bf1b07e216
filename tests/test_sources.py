"""Documents: read as sources, and written as results."""

import hashlib
import io
import zipfile
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from blackboard import Board, UsageError
from blackboard.documents import loader, stored_text
from blackboard.documents.errors import UnusableError
from blackboard.roles.sources import Source, intake
from blackboard.sources import passages
from tests import documents, newsroom
from tests.commands import blackboard, data

LONG = newsroom.prose(50, 1)
PAGES = [
    ["# Heat", "A heap reaches -5 or 10-20 degrees, for $1,200.50.", LONG],
    ["# 水分", "堆肥应当湿润，但用手捏不出水。" * 4],
    ["Turn the heap weekly."],
]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pieces(path):
    ((key, source),) = Source.from_paths(path).items()
    return passages.pieces(f"source/{key}@1", source)


def texts(path):
    return [piece.text for piece in pieces(path)]


@pytest.mark.parametrize(
    ("suffix", "locators"),
    [
        (".pdf", ["p. 1", "p. 1", "p. 2", "p. 3"]),
        (".DOCX", ["p. 1", "p. 1", "p. 2", "p. 3"]),
        (".html", ["para. 1", "para. 2", "para. 3", "para. 4"]),
        (".md", ["line 3", "line 5", "line 9", "line 11"]),
        (".txt", ["line 3", "line 5", "line 9", "line 11"]),
    ],
)
def test_every_kind_gives_the_same_passages_under_their_headings(suffix, locators):
    found = pieces(documents.write(Path(f"a{suffix}"), PAGES))
    assert [piece.text for piece in found] == [e for page in PAGES for e in page if e[0] != "#"]
    assert [piece.heading for piece in found] == ["Heat", "Heat", "水分", "水分"]
    assert [piece.locator for piece in found] == locators


def test_a_superscript_never_joins_the_figure_before_it():
    documents.pdf(Path("a.pdf"), [["A bin holds 10<super>3</super> litres of it."]])
    Path("a.html").write_text("<p>A bin holds 10<sup>3</sup> litres of it.")
    document = docx.Document()
    paragraph = document.add_paragraph("A bin holds 10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run(" litres of it.")
    document.save("a.docx")
    for name in ("a.pdf", "a.html", "a.docx"):
        assert texts(name) == ["A bin holds 10³ litres of it."]


def test_word_is_read_as_its_reader_sees_it():
    document = docx.Document()
    paragraph = document.add_paragraph("It takes ")
    paragraph.add_run("secretly ").font.hidden = True
    for change in (
        "<w:del {}><w:r><w:delText>9</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>12</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    paragraph.add_run(" weeks.")
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ["Crop", "Yield", "Rye", "37"], strict=True):
        cell.text = text
    document.save("a.docx")
    found = [(piece.text, piece.columns, piece.locator) for piece in pieces("a.docx")]
    assert found == [
        ("It takes 12 weeks.", "", "para. 1"),
        ("Crop | Yield", "", "para. 2"),
        ("Rye | 37", "Crop | Yield", "para. 2"),
    ]


@pytest.mark.parametrize(
    ("stated", "locators"), [(2, ["p. 1", "p. 2"]), (5, ["para. 1", "para. 2"])]
)
def test_words_own_page_breaks_count_only_if_they_add_up(stated, locators):
    document = docx.Document()
    document.add_paragraph("First page.")
    run = document.add_paragraph().add_run("Second page.")
    run._r.insert(0, parse_xml(f"<w:lastRenderedPageBreak {nsdecls('w')}/>"))
    summary = next(p for p in document.part.package.iter_parts() if "app.xml" in p.partname)
    summary._blob = summary.blob.replace(b"<Pages>1<", b"<Pages>%d<" % stated)
    document.save("a.docx")
    assert [piece.locator for piece in pieces("a.docx")] == locators


def test_a_web_page_is_read_in_its_own_encoding_without_what_it_hides():
    page = (
        "<meta charset=gb2312><script>var a</script><p>每周<b>翻动</b>一次<p hidden>Secret"
        "<div style='DISPLAY: none'>Secret</div><!-- Secret --><table><tr><td><h1>Layout</h1>"
        "<p># Not a<br>heading, <del>old</del></table>"
    )
    Path("a.htm").write_bytes(page.encode("gb18030"))
    assert texts("a.htm") == ["每周翻动一次", "# Not a heading,"]


def test_text_as_people_save_it_reads_the_same():
    clean = "# Heaps\n\nTurn the heap\nweekly.\n"
    Path("deep").mkdir()
    Path("deep/A.MD").write_bytes(b"\xef\xbb\xbf" + clean.replace("\n", "\r\n").encode())
    Path(".hidden.md").write_text(clean)
    ((key, source),) = Source.from_paths(".").items()
    assert (key, source.text, source.file_sha256, source.title) == ("deep/A.MD", clean, "", "Heaps")


def a_mixed_folder():
    Path("in").mkdir()
    documents.pdf(Path("in/good.pdf"), [["Turn the heap weekly."], [" "]])
    documents.pdf(Path("in/good copy.pdf"), [["Turn the heap weekly."], [" "]], title="Again")
    documents.scan(Path("in/scan.pdf"), ["The lease ends in June."])
    documents.pdf(Path("in/locked.pdf"), [["Secret."]], encrypt="password")
    Path("in/cut.pdf").write_bytes(Path("in/good.pdf").read_bytes()[:300])
    with zipfile.ZipFile("in/bomb.docx", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("word/document.xml", bytes(100_000_001))
    for name, content in {
        "cut.docx": b"PK\x03\x04",
        "~$open.docx": b"x",
        "old.doc": b"x",
        "binary.txt": bytes(range(256)),
        "deep.html": b"<div>" * 1000 + b"Text",
        "blank.md": b"\n",
        "menu.html": b"<nav>Home</nav>",
        "photo.jpg": b"x",
    }.items():
        Path("in", name).write_bytes(content)
    Path("in/broken.md").symlink_to("nowhere")


def test_the_intake_report_lists_every_file_before_anything_is_spent(server):
    a_mixed_folder()
    states = {}
    for file in intake("in").files:
        states.setdefault(file.state, set()).add(file.key)
    assert states == {
        "loaded": {"good.pdf"},
        "duplicate": {"good copy.pdf"},
        "without text": {"scan.pdf", "blank.md", "menu.html"},
        "damaged": {"cut.pdf", "cut.docx", "broken.md"},
        "unsupported": {"locked.pdf", "bomb.docx", "~$open.docx", "old.doc", "photo.jpg"}
        | {"binary.txt", "deep.html"},
    }
    told = blackboard("run content --topic heap --sources in --dry-run").stderr
    assert all(path.name in told for path in Path("in").iterdir())
    assert "good.pdf  (2 pages; no text: p. 2)" in told
    assert "1 loaded, 1 duplicate, 3 without text, 3 damaged, 7 unsupported." in told
    assert not server.requests
    with pytest.raises(UsageError, match=r"(?s)no text to read.*OCR"):
        Source.from_paths("in/scan.pdf")


@pytest.mark.parametrize("suffix", [".pdf", ".docx", ".html"])
def test_a_damaged_document_is_read_or_reported_and_never_raises(suffix):
    whole = documents.write(Path(f"a{suffix}"), PAGES).read_bytes()

    @settings(max_examples=40)
    @given(st.integers(0, len(whole)), st.integers(0, 200), st.binary(max_size=8))
    def damage(at, gone, added):
        try:
            document = loader.from_bytes(whole[:at] + added + whole[at + gone :], suffix)
        except UnusableError as error:
            assert error.state in ("damaged", "without text", "unsupported")
        else:
            assert (
                passages.pieces("source/a@1", Source.model_validate(document._asdict()))
                or "# " in document.text
            )

    damage()


def test_digest_quotes_a_pdf_and_impact_finds_it_by_its_file(url, monkeypatch):
    path = documents.write(Path("a.pdf"), PAGES)
    result = data(f"run digest --topic 'turn the heap' --sources a.pdf --db {url}")["result"]
    assert [each["place"] for each in result["citations"]][1] == "p. 3, 水分"
    assert result["body"].endswith(", 3.") and result["body"].count("\n- [") == 1
    assert "↳ source/a.pdf@1, p. 3" in blackboard(f"blame last --text weekly --db {url}").stdout
    documents.pdf(Path("saved again.pdf"), PAGES, title="Again")
    assert "1 citing it" in blackboard(f"impact --file 'saved again.pdf' --db {url}").stderr
    # As it would be if a later release of the library read the file a little differently.
    monkeypatch.setattr(stored_text, "write", lambda blocks: "Other text.")
    with Board(url) as board:
        assert board.impact(path)[0].relation == "cites"
        stored = board.get("last").version("source/a.pdf").data
    assert stored["file_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_trace_folds_a_long_row_of_sources():
    Path("in").mkdir()
    for number in range(20):
        Path(f"in/{number}.txt").write_text(f"Turn the heap {number} times a year.")
    blackboard("run digest --topic heap --sources in")
    assert "and 12 more of source" in blackboard("trace last").stdout
    assert "source/9.txt@1" in blackboard("trace last --full").stdout


TEAM = """
from blackboard import Artifact, Team, role
class Brief(Artifact):
    body: str
class Final(Artifact):
    title: str
    summary: str
    body: str
@role
def writer(brief: Brief) -> Final:
    return Final(title="<b>T</b>", summary='"><script>', body=brief.body.replace("~n", "\\n"))
team = Team("copy", [writer], goal=Final)
"""
BODY = (
    "## 标题~n~nA **bold** \x01 <script>x</script> [1] [a](javascript:x) ![p](http://p.example/p)"
    "~n~n3. third~n4. fourth~n~n- dot~n~n> quoted~n~n| a | b |~n|-|-|~n| 1 | |~n~n```~ncode~n```"
)


def test_a_result_is_saved_as_a_page_in_which_text_stays_text():
    Path("copy.py").write_text(TEAM)
    blackboard(f"run copy.py --body '{BODY}' --out a.html")
    page = Path("a.html").read_text()
    assert "<h2>标题</h2>" in page and "<strong>bold</strong>" in page
    assert not any(part in page for part in ("<script", "<img", "<b>", 'href="javascript'))
    assert "is final@1" in blackboard("verify last --file a.html").stdout
    Path("a.html").write_text(page.replace("fourth", "fifth"))
    assert "fifth" in blackboard("verify last --file a.html", 1).stdout
    assert "cannot write .pdf" in blackboard("run copy.py --body x --out a.pdf", 2).stderr


def test_and_as_a_word_document_in_words_own_styles():
    Path("copy.py").write_text(TEAM)
    blackboard(f"run copy.py --body '{BODY}'")
    assert "the board itself" in blackboard("show last final --out blackboard.db", 2).stderr
    blackboard("show last final --out a.docx")
    document = docx.Document(io.BytesIO(Path("a.docx").read_bytes()))
    styled = [(each.style.name, each.text) for each in document.paragraphs]
    assert styled[:2] == [("Title", "<b>T</b>"), ("Heading 1", "标题")]
    assert styled[3:] == [
        ("List", "third"),
        ("List", "fourth"),
        ("List Bullet", "dot"),
        ("Quote", "quoted"),
        ("Normal", "code"),
    ]
    assert [run.text for run in document.paragraphs[2].runs if run.bold] == ["bold"]
    assert [cell.text for cell in document.tables[0]._cells] == ["a", "b", "1", ""]
    assert "is final@1" in blackboard("verify last --file a.docx").stdout
    document.add_paragraph("Added.")
    document.save("a.docx")
    assert "Added." in blackboard("verify last --file a.docx", 1).stdout


CHINESE = "蚯蚓堆肥需要保持湿润，并且避免阳光直射。\n"


@pytest.mark.parametrize("suffix", [".txt", ".md", ".html"])
@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        (CHINESE, "utf-16", "utf-16-le"),
        (CHINESE, "gbk", "gb18030, a guess"),
        ("The café’s dose is 50 µg – no more.\n", "cp1252", "windows-1252, a guess"),
    ],
)
def test_text_in_another_encoding_is_read_and_the_report_names_it(suffix, text, encoding, named):
    Path(f"a{suffix}").write_bytes(text.encode(encoding))
    assert texts(f"a{suffix}") == [text.strip()]
    assert f"read as {named}" in intake(f"a{suffix}").files[0].remark


def test_encoding_overrides_the_guess_and_spares_utf8():
    Path("in").mkdir()
    Path("in/a.txt").write_bytes("Навоз не кладут в компост.".encode("koi8-r"))
    Path("in/b.txt").write_text("Компост любит воздух и воду.", encoding="utf-8")
    result = data("run digest --topic компост --sources in --encoding koi8-r")["result"]
    assert len(result["citations"]) == 2
    refused = blackboard("run digest --topic a --sources in --encoding rot13", 2).stderr
    assert "rot13 is not an encoding of text" in refused


def test_many_files_read_on_all_cores_give_the_same(monkeypatch):
    a_mixed_folder()
    for number in range(4):
        documents.write(Path(f"in/a{number}.docx"), [[f"Turn heap {number} weekly."]])
    Path("in/scan.pdf").unlink()  # only this process goes without OCR
    alone = intake("in")
    monkeypatch.setattr("blackboard.documents.pool._LEAST_SECONDS", 0)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    assert intake("in") == alone


def test_a_terminals_codes_are_no_part_of_the_text():
    Path("a.txt").write_text("\x1b]0;log\x07All \x1b[1;32m12\x1b[0m tests \x1b[2Kpassed.\x1b(B")
    assert texts("a.txt") == ["All 12 tests passed."]


@pytest.mark.parametrize(
    ("text", "lead_in"),
    [
        ("Hello. Avoid the following. See No. AB-12.", "Avoid the following. See No. AB-12."),
        ("Type:\n\nturn(heap)\n\nNever do any of these to it.", "Never do any of these to it."),
        ("There are steps. (1) Dig a hole.", ""),
        ("It has these:\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\nThey are small.", "They are small."),
    ],
)
def test_an_items_lead_in_is_what_introduces_it(text, lead_in):
    Path("a.md").write_text(f"{text}\n\n(2) Add meat.")
    assert pieces("a.md")[-1].lead_in == lead_in


def test_the_encoding_of_a_sheet_is_not_forced_on_the_sources():
    Path("week.csv").write_bytes("topic\ncafé\n".encode("cp1252"))
    Path("a.txt").write_bytes(("堆肥应当湿润，但用手捏不出水。" * 4).encode("gb18030"))
    line = "batch digest week.csv --sources a.txt --dry-run --encoding cp1252"
    assert "read as gb18030, a guess" in blackboard(line).stderr
    assert "(read as gbk)" in blackboard(f"{line} --source-encoding gbk").stderr
    Path("week.csv").write_bytes("topic,sources\ncafé,a.txt\n".encode("cp1252"))
    assert "read as gb18030" in blackboard(line.replace(" --sources a.txt", "")).stderr


@pytest.mark.parametrize(
    ("head", "facts"),
    [
        (
            "PEP: 1\nTitle: Heaps\nAuthor: Ann Lee <a@b.org>,\n  Bo Li\nCreated: 10-Feb-2022",
            ("Heaps", ("Ann Lee", "Bo Li"), "2022-02-10"),
        ),
        ("Title: Heaps\nAuthor: Lee, Ann", ("Heaps", ("Lee, Ann",), "")),
        ("Name: Ann Lee\nTitle: Gardener", ("", (), "")),
        ("Read this one.\nTitle: Heaps\nAuthor: Ann Lee", ("", (), "")),
    ],
)
def test_the_header_lines_of_a_text_give_its_details(tmp_path, head, facts):
    (tmp_path / "a.rst").write_text(f"{head}\n\nTurn the heap every week.\n")
    source = Source.from_paths(tmp_path / "a.rst")["a.rst"]
    assert (source.title, source.authors, source.date) == facts
