"""`verify --file` counts all that a reader could see or follow, and nothing that saving changes."""

import io
import json
import random
import re
import zipfile
from pathlib import Path

import docx
import pytest

from blackboard import Artifact, Board, Team, UsageError, role
from blackboard.documents.export import render

# What `--out` saved in each release, and those Word files as LibreOffice saved them again.
SAVED = Path(__file__).with_name("formats") / "saved"
ARTICLE = json.loads((SAVED / "0.1.0-english.json").read_bytes())


class Brief(Artifact):
    text: str


class Final(Artifact):
    title: str
    summary: str
    tags: list[str]
    body: str


@role
def writer(brief: Brief) -> Final:
    return Final.model_validate_json(brief.text)


@pytest.fixture
def verify(tmp_path):
    with Board(":memory:") as board:

        def verify(content, suffix, result=ARTICLE):
            run = board.run(Team("copy", [writer], goal=Final), Brief(text=json.dumps(result)))
            (path := tmp_path / f"file{suffix}").write_bytes(content)
            return run.verify(text=path)

        yield verify


def page(old, new):
    text = (SAVED / "0.1.0-english.html").read_text(encoding="utf-8")
    assert old in text
    return text.replace(old, new, 1).encode()


def word(*edits, **added):
    """Each edit is a part, a pattern and its replacement. `added` has new parts, by kind."""
    with zipfile.ZipFile(SAVED / "0.1.0-english.docx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for kind, inside in added.items():
        namespace = docx.oxml.ns.nsdecls("w")
        parts[f"word/{kind}.xml"] = f"<w:{kind} {namespace}>{inside}</w:{kind}>".encode()
        link = f'<Relationship Id="{kind}" Type="http://x/{kind}" Target="{kind}.xml"/>'
        edits += (("document.xml.rels", "(?=</Relationships>)", link),)
    for part, old, new in edits:
        (name,) = [each for each in parts if each.endswith(f"/{part}")]
        parts[name], count = re.subn(old.encode(), new.encode(), parts[name])
        assert count, old
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("path", sorted(SAVED.iterdir()), ids=lambda path: path.name)
def test_what_a_release_saved_passes(verify, path):
    result = json.loads(path.with_name(re.sub(r"(\.[a-z]+)+$", ".json", path.name)).read_bytes())
    found = verify(path.read_bytes(), path.suffix, result)
    assert found.problems == [] and found.notes[1].startswith("Compared: ")


@pytest.mark.parametrize("suffix", [".html", ".docx"])
def test_what_is_saved_now_passes_unless_a_word_differs(verify, suffix):
    assert verify(render(ARTICLE, suffix), suffix)
    other = ARTICLE | {"body": ARTICLE["body"].replace("fourth", "fifth")}
    (problem,) = verify(render(other, suffix), suffix).problems
    assert re.search("fifth' should be .*fourth'. Compared: ", problem.message)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</h1>", "</h1><nav>Eat it.</nav>"),
        ("</h1>", "</h1><svg><text>Eat it.</text></svg>"),
        ("</h1>", '</h1><img src="a.png">'),
        ("</h1>", "</h1><script>go()</script>"),
        ("</h1>", "</h1><!-->Eat it.<!-- -->"),
        ("</h1>", "</h1><!-- --!>Eat it.-->"),
        ("</html>", "</html>Eat it."),
        ("<title>", "<title>Not "),
        ("<title>", "<title><!-- Not -->"),
        ("How to start.", "How to stop."),
        ("</style>", 'p::after { content: "Eat it." }</style>'),
        ("<style>", "<style><!-- strong { display: none } -->"),
        ("<strong>", "<strong hidden>"),
        ("<strong>not</strong>", "<s>not</s>"),
        ("<s>fish</s>", "fish"),
        ("Do <strong>", "Do<strong>"),
        ('start="3"', 'start="4"'),
        ('start="3"', 'start="4" start="3"'),
        ('start="3"', 'start="3" reversed'),
        ("example.org/a", "example.com/a"),
        ("<body>", '<body dir="rtl">'),
        ("utf-8", "gbk"),
        ("5 kg", "5&#1; kg"),
        ("more  x", "more x"),
    ],
)
def test_a_changed_page_fails(verify, old, new):
    assert "is not final@1" in verify(page(old, new), ".html").problems[0].message


def test_a_page_that_is_only_spelt_otherwise_passes(verify):
    for old, new in [
        ('<ol start="3">', "\r\n  <OL  start=3>\r\n<!-- A list. -->"),
        ("<br />", "<br>"),
        ("Do <", "&#68;o\n  <"),
        ("<!doctype", "\ufeff<!DOCTYPE"),
    ]:
        assert verify(page(old, new), ".html").problems == []


def test_no_markup_put_anywhere_in_a_page_passes_or_crashes(verify):
    text, chance = page("", "").decode(), random.Random(1)
    for _ in range(60):
        at = chance.randrange(len(text))
        piece = chance.choice(["<x", "<!--", "-->", "<a b='", "&#x110000;", "\0", "<i>", "</ >"])
        assert not verify((text[:at] + piece + text[at:]).encode(), ".html")


NOT = "<w:r><w:rPr><w:b/></w:rPr><w:t>not</w:t></w:r>"
RUN = "<w:r><w:t>Eat it.</w:t></w:r>"
BODY = "document.xml"


def formatted(how):
    return BODY, "<w:b/>(?=</w:rPr><w:t>not)", f"<w:b/>{how}"


def inserted(what):
    return BODY, NOT, NOT + what


@pytest.mark.parametrize(
    "edit",
    [
        formatted("<w:vanish/>"),
        formatted('<w:vanish/><w:vanish w:val="0"/>'),
        formatted("<w:strike/>"),
        formatted('<w:color w:val="FFFFFF"/>'),
        formatted('<w:sz w:val="2"/>'),
        formatted('<w:rFonts w:ascii="Wingdings"/>'),
        formatted('<w:highlight w:val="black"/>'),
        formatted("<w:rtl/>"),
        formatted("<w:somethingNew/>"),
        formatted('<w:rStyle w:val="Heading1Char"/>'),
        inserted('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>'),
        inserted("<w:r><w:drawing/></w:r>"),
        inserted(f"<w:r><w:pict><w:txbxContent><w:p>{RUN}</w:p></w:txbxContent></w:pict></w:r>"),
        inserted('<w:fldSimple w:instr="DATE"/>'),
        inserted(f"<w:bookmarkStart>{RUN}</w:bookmarkStart>"),
        inserted("<w:del><w:r><w:delText>Eat it.</w:delText></w:r></w:del>"),
        (BODY, NOT, f"<w:ins>{NOT}</w:ins>"),
        (BODY, NOT, f'<w:hyperlink w:anchor="a">{NOT}</w:hyperlink>'),
        (BODY, "<w:strike/>", ""),
        (BODY, ' xml:space="preserve">Do ', ">Do "),
        (BODY, '"Quote"/>', '"Quote"/><w:numPr><w:numId w:val="7"/></w:numPr>'),
        (BODY, '"Quote"/>', '"Quote"/><w:ind w:left="30000"/>'),
        (BODY, '"Quote"/>', '"Quote"/><w:framePr/>'),
        (BODY, "<w:tblPr>", "<w:tblPr><w:bidiVisual/>"),
        (BODY, "<w:tr>", '<w:tr><w:trPr><w:trHeight w:hRule="exact" w:val="1"/></w:trPr>'),
        (BODY, "<w:tcPr>", "<w:tcPr><w:vMerge/>"),
        (BODY, '"4320"', '"9000"'),
        (BODY, "</w:tr><w:tr>", ""),
        (BODY, "<w:body>", '<w:background w:color="000000"/><w:body>'),
        (BODY, "<w:cols ", '<w:lnNumType w:countBy="1"/><w:cols '),
        ("styles.xml", '<w:name w:val="Quote"/>', "<w:rPr><w:vanish/></w:rPr>"),
        ("styles.xml", '<w:name w:val="Default Paragraph Font"/>', "<w:rPr><w:vanish/></w:rPr>"),
        ("styles.xml", '<w:name w:val="Normal"/>', '<w:basedOn w:val="Quote"/>'),
        ("styles.xml", '<w:name w:val="Table Grid"/>', "<w:rPr><w:strike/></w:rPr>"),
        ("numbering.xml", "\uf0b7", "Never:"),
        ("theme1.xml", '"Cambria"', '"Wingdings"'),
        ("theme1.xml", '"4F81BD"', '"FFFFFF"'),
        ("settings.xml", 'w:t1="dark1"', 'w:t1="light1"'),
        ("core.xml", "<dc:title>", "<dc:title>Not "),
    ],
)
def test_a_changed_word_file_fails(verify, edit):
    assert "is not final@1" in verify(word(edit), ".docx").problems[0].message


@pytest.mark.parametrize("kind", ["header", "footer", "footnotes", "comments", "oleObject"])
def test_an_added_part_fails_and_is_named(verify, kind):
    (problem,) = verify(word(**{kind: f"<w:p>{RUN}</w:p>"}), ".docx").problems
    assert re.search(f"its {kind}, 'Eat it.' was added|'oleObject ", problem.message)


def test_what_word_changes_when_it_saves_passes(verify):
    split = (
        '<w:proofErr w:type="spellStart"/><w:r w:rsidR="00A1"><w:rPr><w:b w:val="1"/><w:bCs/>'
        '<w:rFonts w:hint="eastAsia"/></w:rPr><w:lastRenderedPageBreak/><w:t>n</w:t></w:r>'
        '<w:bookmarkStart w:id="0" w:name="_GoBack"/><w:bookmarkEnd w:id="0"/>'
        '<w:r><w:rPr><w:b/><w:noProof/><w:lang w:val="de-DE"/></w:rPr><w:t>ot</w:t></w:r>'
    )
    saved = word(
        (BODY, NOT, split),
        (BODY, "<w:p>", '<w:p w:rsidR="00A1">'),
        (BODY, "<w:rPr/>|<w:pPr/>|<w:r/>", ""),
        (BODY, '<w:gridCol w:w="4320"/>', '<w:gridCol w:w="4315"/>'),
        (BODY, "<w:pgSz ", '<w:headerReference w:type="default" r:id="header"/><w:pgSz '),
        *((part, '"Heading1"', '"berschrift1"') for part in (BODY, "styles.xml")),
        ("styles.xml", '"Normal"', '"Standard"'),
        ("core.xml", "<cp:lastModifiedBy>", "<cp:lastModifiedBy>Ada"),
        header='<w:p><w:pPr><w:pStyle w:val="Header"/></w:pPr></w:p>',
        footnotes='<w:footnote w:id="-1"><w:p><w:r><w:separator/></w:r></w:p></w:footnote>',
    )
    assert verify(saved, ".docx").problems == []


def test_json_with_a_repeated_key_fails(verify):
    assert not verify(b'{"title": "Eat it.", ' + json.dumps(ARTICLE).encode()[1:], ".json")


def test_a_file_that_cannot_be_read_is_refused_with_the_cause(verify):
    for content, suffix, cause in [
        (word()[:5000], ".docx", "cannot be opened"),
        (word((BODY, "(?=<w:document )", "<!DOCTYPE a>")), ".docx", "cannot be opened"),
        (word(inserted("<w:r>" * 5000 + "</w:r>" * 5000)), ".docx", "cannot be opened"),
        (b"%PDF-1.7\n\xe2\xe3", ".pdf", "not a Word file, or text"),
        (b" " * 20_000_001, ".html", "over 20 MB"),
    ]:
        with pytest.raises(UsageError, match=cause):
            verify(content, suffix)
