"""A Word file gives the text that its reader sees, and names what it leaves out."""

import io
import random
import re
import zipfile
from datetime import datetime
from pathlib import Path

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree

from blackboard.documents import loader
from blackboard.documents.errors import UnusableError
from blackboard.roles.sources import Source


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parsed(markup):
    return list(parse_xml(f"<w:body {nsdecls('w', 'm', 'a')}>{markup}</w:body>"))


def saved(markup="", document=None, numbering="", footnotes=""):
    document = document or docx.Document()
    document.element.body[:0] = parsed(markup)
    if numbering:
        document.part.numbering_part.element[:] = parsed(numbering)
    if footnotes:
        blob = f"<w:footnotes {nsdecls('w')}>{footnotes}</w:footnotes>".encode()
        part = docx.opc.part.Part(docx.opc.packuri.PackURI("/word/notes.xml"), "text/xml", blob)
        document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(file := io.BytesIO())
    return file.getvalue()


def rewritten(data, change):
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return file.getvalue()


def stored(*args, **options):
    Path("a.docx").write_bytes(saved(*args, **options))
    return [line for line in Source.from_paths("a.docx")["a.docx"].text.split("\n") if line]


def r(text, looks=""):
    return f"<w:r><w:rPr>{looks}</w:rPr><w:t xml:space='preserve'>{text}</w:t></w:r>"


def p(*runs, looks=""):
    content = "".join(each if each.startswith("<") else r(each) for each in runs)
    return f"<w:p><w:pPr>{looks}</w:pPr>{content}</w:p>"


def v(name, value):
    return f"<w:{name} w:val='{value}'/>"


def tc(content, looks=""):
    return f"<w:tc><w:tcPr>{looks}</w:tcPr>{content if content[:1] == '<' else p(content)}</w:tc>"


def tr(*cells, looks=""):
    content = "".join(each if each.startswith("<w:tc>") else tc(each) for each in cells)
    return f"<w:tr><w:trPr>{looks}</w:trPr>{content}</w:tr>"


def tbl(*rows):
    return f"<w:tbl>{''.join(rows)}</w:tbl>"


def field(code, result=None, form=""):
    start = f"<w:r><w:fldChar w:fldCharType='begin'><w:ffData>{form}</w:ffData></w:fldChar></w:r>"
    shown = f"<w:r><w:fldChar w:fldCharType='separate'/></w:r>{r(result)}" if result else ""
    end = "<w:r><w:fldChar w:fldCharType='end'/></w:r>"
    return f"{start}<w:r><w:instrText>{code}</w:instrText></w:r>{shown}{end}"


def m(tag, settings="", **parts):
    inside = "".join(f"<m:{key}>{math(each)}</m:{key}>" for key, each in parts.items())
    return f"<m:{tag}><m:{tag}Pr>{settings}</m:{tag}Pr>{inside}</m:{tag}>"


def math(*parts):
    return "".join(e if e.startswith("<") else f"<m:r><m:t>{e}</m:t></m:r>" for e in parts)


def item(text, number=1, level=0):
    return p(text, looks=f"<w:numPr>{v('ilvl', level)}{v('numId', number)}</w:numPr>")


def levels(*formats, start=1, more=""):
    defined = "".join(
        f"<w:lvl w:ilvl='{n}'>{v('start', start)}{v('numFmt', style)}{v('lvlText', text)}</w:lvl>"
        for n, (style, text) in enumerate(formats)
    )
    return (
        f"<w:abstractNum w:abstractNumId='0'>{defined}</w:abstractNum>"
        f"<w:num w:numId='1'>{v('abstractNumId', 0)}</w:num>"
        f"<w:num w:numId='2'>{v('abstractNumId', 0)}{more}</w:num>"
    )


RAISED = v("vertAlign", "superscript")
DARK = "<w:shd w:val='clear' w:fill='1F3864'/>"
BLACK_BOX = "<a:wsp><a:spPr><a:solidFill><a:schemeClr val='tx1'/></a:solidFill></a:spPr></a:wsp>"
HALF = m("f", num="1", den="2")
MENU = f"<w:ddList>{v('result', 1)}{v('listEntry', 'safe')}{v('listEntry', 'unsafe')}</w:ddList>"


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        ("<w:r><w:sym w:font='Symbol' w:char='F06D'/></w:r>", "μ"),
        ("<w:r><w:sym w:font='Wingdings' w:char='F0FB'/></w:r>", "✗"),
        (r("-5 m", "<w:rFonts w:ascii='Symbol'/>"), "−5 μ"),
        (r("\uf0b3"), "≥"),
        (field('SYMBOL 177 \\f "Symbol" \\s 10'), "±"),
        (r("10") + r("-", RAISED) + r("1", RAISED) + r("2", RAISED), "10⁻¹²"),
        (r("CO") + r("2", v("vertAlign", "subscript")), "CO₂"),
        (r("10") + r("3", v("position", 6)), "10³"),
        (r("10") + r("3", v("position", 1)), "103"),
        (field("REF total", "42"), "42"),
        (field("FORMCHECKBOX", form="<w:checkBox><w:checked/></w:checkBox>"), "☒"),
        (field("FORMCHECKBOX", form=f"<w:checkBox>{v('default', 0)}</w:checkBox>"), "☐"),
        (field("FORMDROPDOWN", form=MENU), "unsafe"),
        (f"<w:sdt><w:sdtContent><w:ins>{r('not')}</w:ins></w:sdtContent></w:sdt>", "not"),
        (r("white", v("color", "FFFFFF") + DARK), "white"),
        (r("plain", v("vanish", 0) + v("strike", "false")), "plain"),
    ],
)
def test_runs_are_read_as_they_are_drawn(runs, shown):
    assert stored(p("It is ", runs, " here.")) == [f"It is {shown} here."]


@pytest.mark.parametrize(
    ("parts", "shown"),
    [
        ([m("f", num="a+b", den="2c")], "(a+b)/(2c)"),
        (["1", HALF], "1 1/2"),
        ([HALF, "x"], "(1/2)x"),
        (["3×", m("sSup", e="10", sup="-4")], "3×10⁻⁴"),
        (["2", m("sSup", e="3", sup="2")], "2·3²"),
        ([m("sSup", e=HALF, sup="n+1")], "(1/2)^(n+1)"),
        ([m("sSup", e="x", sup="a"), "b"], "x^a b"),
        ([m("rad", deg="", e="2"), "5"], "√2 5"),
        ([m("rad", deg="3", e="x+1")], "³√(x+1)"),
        ([m("nary", "<m:chr m:val='∑'/>", sub="i=1", sup="n", e="i")], "∑_(i=1)^n i"),
        ([m("func", fName=m("sSub", e="log", sub="2"), e="8")], "log₂(8)"),
        ([m("func", fName="max", e="f(x), g(x)")], "max f(x), g(x)"),
        ([m("limLow", e=m("groupChr", e="a+b"), lim="n")], "(a+b)_n"),
        ([m("d", "<m:begChr m:val='|'/><m:endChr m:val='|'/>", e="x")], "|x|"),
        (["1", f"<w:del>{math('9')}</w:del>"], "1"),
    ],
)
def test_an_equation_is_one_line_with_the_same_value(parts, shown):
    assert stored(p("So ", f"<m:oMath>{math(*parts)}</m:oMath>", " holds.")) == [
        f"So {shown} holds."
    ]


@pytest.mark.parametrize(
    ("runs", "left", "remark"),
    [
        (r("SECRET", "<w:vanish/>"), "", "hidden text"),
        (r("SECRET", v("color", "FEFEFE")), "", "hidden text"),
        (r("SECRET", v("sz", 2)), "", "hidden text"),
        (r("SECRET", "<w:dstrike/>"), "", "struck-out"),
        (r("SECRET", v("highlight", "black")), "[…] ", "blacked-out"),
        (r("SECRET", "<w:shd w:val='clear' w:fill='000000'/>"), "[…] ", "blacked-out"),
        (f"<w:del>{r('SECRET')}</w:del>", "", "tracked deletions"),
        (field("TOC \\o", "SECRET"), "", "table of contents"),
        (f"<w:r><w:drawing>{BLACK_BOX}</w:drawing></w:r>", "", "black shape"),
        (field("EQ \\f(1,2)"), "[…] ", "equation"),
        ("<w:r><w:drawing><a:blip/></w:drawing></w:r>", "[…] ", "pictures"),
        ("<w:r><w:sym w:font='MT Extra' w:char='F03D'/></w:r>", "\ufffd ", "symbol"),
    ],
)
def test_what_is_left_out_is_named(runs, left, remark):
    document = loader.from_bytes(saved(p("Take ", runs, " with food.")), ".docx")
    assert document.text == f"Take {left}with food."
    assert remark in document.remark


def test_formats_are_inherited_through_styles():
    document = docx.Document()
    add = document.styles.add_style
    add("Internal", WD_STYLE_TYPE.PARAGRAPH).font.hidden = True
    add("Draft", WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles["Internal"]
    add("Greek", WD_STYLE_TYPE.CHARACTER).font.name = "Symbol"
    add("Chapter", WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles["Heading 2"]
    document.add_paragraph("Doses", "Chapter")
    document.add_paragraph("SECRET", "Draft").add_run("Shown.").font.hidden = False
    document.add_paragraph("50 ").add_run("m", "Greek")
    document.add_paragraph("Rest", "List Number")
    document.add_paragraph("Drink", "List Number")
    document.add_paragraph("Water", "List Bullet 2")
    expected = ["## Doses", "Shown.", "50 μ", "- 1. Rest", "- 2. Drink", "  - Water"]
    assert stored(document=document) == expected


@pytest.mark.parametrize(
    ("style", "start", "shown"),
    [
        ("decimalZero", 7, "07"),
        ("lowerLetter", 28, "bb"),
        ("upperRoman", 49, "XLIX"),
        ("ordinal", 22, "22nd"),
        ("chineseCountingThousand", 21, "二十一"),
        ("chineseLegalSimplified", 3, "叁"),
        ("ideographTraditional", 2, "乙"),
        ("decimalEnclosedCircle", 4, "④"),
    ],
)
def test_a_number_is_written_in_its_format(style, start, shown):
    assert stored(item("Pay"), numbering=levels((style, "(%1)"), start=start)) == [
        f"- ({shown}) Pay"
    ]


def test_numbers_count_by_level_and_restart():
    restart = f"<w:lvlOverride w:ilvl='0'>{v('startOverride', 7)}</w:lvlOverride>"
    numbering = levels(("decimal", "%1."), ("lowerLetter", "%1.%2"), ("bullet", "✗"), more=restart)
    deleted = item("", 1).replace("</w:pPr>", "<w:rPr><w:del/></w:rPr></w:pPr>")
    body = item("A") + item("B", 1, 1) + item("C", 1, 1) + deleted + item("D") + item("E", 1, 1)
    body += item("F", 1, 2) + item("G", 2) + item("H", 2) + item("I", 0)
    assert [line.strip("- ") for line in stored(body, numbering=numbering)] == [
        *("1. A", "1.a B", "1.b C", "2. D", "2.a E", "✗ F", "7. G", "8. H", "I")
    ]


def test_a_table_keeps_each_value_under_its_header():
    top, more = v("vMerge", "restart"), "<w:vMerge/>"
    white = p(r("Site", v("color", "FFFFFF")))
    table = tbl(
        tr(tc(white, top + DARK), tc("Yield", v("gridSpan", 2))),
        tr(tc("", more), "2023", "2024"),
        tr(tc("Hill", top), "1", p("3") + p("000")),
        tr("SECRET", "8", "9", looks="<w:del/>"),
        tr(tc("", more), "4", tbl(tr("Rye", "Oats"), tr("5", "6"))),
        tr("7", looks=v("gridBefore", 2)),
    )
    assert stored(table + p("Table 1. Tonnes.", looks=v("pStyle", "Caption"))) == [
        ": Table 1. Tonnes.",
        "| Site | Yield 2023 | Yield 2024",
        "| Hill | 1 | 3; 000",
        "| Hill | 4 | Rye: 5, Oats: 6",
        "| | | 7",
    ]


def test_data_is_not_taken_for_a_header():
    merged = tbl(tr("Name", tc("Score", v("gridSpan", 2))), tr("Al", "1", "2"), tr("Bo", "3", "4"))
    assert stored(merged)[1:] == ["| Al | 1 | 2", "| Bo | 3 | 4"]
    assert stored(tbl(tr("Rent", "500"), tr("Food", "300"))) == [
        "|",
        "| Rent | 500",
        "| Food | 300",
    ]


def test_a_table_for_layout_is_prose():
    side = p("News", looks=v("pStyle", "Heading1")) + p("It rained.")
    assert stored(tbl(tr("Boxed.")) + tbl(tr(side, "Left."), tr("More.", "End."))) == [
        *("Boxed.", "# News", "It rained.", "Left.", "More.", "End.")
    ]


def test_notes_and_text_boxes_do_not_part_a_list_from_its_lead_in():
    mark = "<w:r><w:footnoteReference w:id='2'/></w:r>"
    box = f"<w:txbxContent>{p('Ask us:')}{item('By post')}</w:txbxContent>"
    assert stored(
        p("Never add:", mark, f"<w:r><w:pict>{box}</w:pict></w:r>") + item("Meat") + p("Turn it."),
        numbering=levels(("bullet", "o")),
        footnotes=f"<w:footnote w:id='2'>{p('Not at home.')}</w:footnote>",
    ) == ["Never add:", "^ Not at home.", "- Meat", "Ask us:", "- By post", "Turn it."]


@pytest.mark.parametrize(("stated", "text"), [(2, "Do\fnot."), (5, "Do not.")])
def test_a_page_break_within_a_sentence_counts_only_if_the_pages_add_up(stated, text):
    data = saved(p("Do ", "<w:r><w:lastRenderedPageBreak/><w:t>not.</w:t></w:r>"))
    data = rewritten(data, lambda _, part: part.replace(b"<Pages>1<", b"<Pages>%d<" % stated))
    assert loader.from_bytes(data, ".docx").text.strip() == text


def test_strict_open_xml_is_read():
    def strict(_, part):
        usual = rb"schemas.openxmlformats.org/(wordprocessingml|officeDocument)/2006/"
        return re.sub(usual, rb"purl.oclc.org/ooxml/\1/", part)

    data = saved(p("Doses", looks=v("pStyle", "Heading1")) + p("Shown.", r("X", "<w:vanish/>")))
    assert loader.from_bytes(rewritten(data, strict), ".docx").text == "# Doses\n\nShown."


def test_only_real_properties_are_kept():
    found = loader.from_bytes(saved(p("Text of 2013.")), ".docx")
    assert (found.title, found.authors, found.date) == ("", (), "")


@pytest.mark.parametrize(
    ("texts", "facts"),
    [
        (["Soil", "By Wei Li and 王芳, May 2024."], ("Soil", ("Li, Wei", "王芳"), "2024")),
        (["Soil was tested by Wei Lin in 12024 plots."], ("", (), "")),
        (["Text. " * 1200, "Soil", "By Wei Li, May 2024."], ("", (), "")),
    ],
)
def test_properties_count_only_if_the_first_pages_show_them(texts, facts):
    document = docx.Document()
    given = document.core_properties
    given.title, given.author = "Soil", "Li, Wei; 王芳; Tom Typist"
    given.created = datetime(2024, 3, 5)
    found = loader.from_bytes(saved("".join(map(p, texts)), document), ".docx")
    assert (found.title, found.authors, found.date) == facts


def test_shuffled_markup_is_read_or_refused_and_shows_nothing_hidden():
    cell = p("a", r("SECRET", "<w:vanish/>"), field("REF x", "b"), f"<m:oMath>{HALF}</m:oMath>")
    body = tbl(tr(tc(cell, v("gridSpan", 2))), tr(tc("c", "<w:vMerge/>"), item("d"))) + cell
    data = rewritten(saved(body), lambda name, part: b"<a/>" if "styles" in name else part)
    rng, read = random.Random(1), 0

    def shuffled(name, part):
        if name != "word/document.xml":
            return part
        root = etree.fromstring(part)
        elements = [
            e for e in root[0].iterdescendants() if not e.xpath("ancestor::*[name()='w:r']")
        ]
        for moved, target in (rng.sample(elements, 2) for _ in range(4)):
            if moved not in target.iterancestors():
                target.append(moved)
        return etree.tostring(root)

    for _ in range(100):
        try:
            assert "SECRET" not in loader.from_bytes(rewritten(data, shuffled), ".docx").text
            read += 1
        except UnusableError:
            pass
    assert read > 90
