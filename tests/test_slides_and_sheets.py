"""PowerPoint, Excel and CSV files as sources."""

import csv
import io
import random
import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill

from blackboard.batches import grids
from blackboard.documents import loader, number_formats
from blackboard.documents.errors import UnusableError
from blackboard.roles.sources import Source
from tests.test_word_sources import rewritten

OFFICE = "http://schemas.openxmlformats.org"
NAMESPACES = (
    f'xmlns:p="{OFFICE}/presentationml/2006/main" xmlns:a="{OFFICE}/drawingml/2006/main" '
    f'xmlns:r="{OFFICE}/officeDocument/2006/relationships" '
    f'xmlns:m="{OFFICE}/officeDocument/2006/math"'
)
WHITE, BLACK = (f'<a:solidFill><a:srgbClr val="{c * 6}"/></a:solidFill>' for c in "F0")


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(document):
    return [line for line in document.text.replace("\f", "").split("\n") if line]


def deck(*slides, hidden=()):
    """Each slide is the markup of its shapes. The first has speaker notes."""

    def links(*targets):
        kinds = f"{OFFICE}/officeDocument/2006/relationships"
        listed = (f'<R Id="{to}" Type="{kinds}/{kind}" Target="{to}"/>' for kind, to in targets)
        return f"<Relationships>{''.join(listed)}</Relationships>"

    def part(root, shapes, after="", show=1):
        tree = f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>"
        return f'<p:{root} {NAMESPACES} show="{show}">{tree}{after}</p:{root}>'

    names = [f"{len(slides) - n}.xml" for n in range(len(slides))]
    listed = "".join(f'<p:sldId r:id="{name}"/>' for name in names)
    bullets = '<p:bodyStyle><a:lvl1pPr><a:buChar char="•"/></a:lvl1pPr></p:bodyStyle>'
    parts = {
        "_rels/.rels": links(("officeDocument", "main.xml")),
        "main.xml": f"<p:presentation {NAMESPACES}><p:sldIdLst>{listed}</p:sldIdLst>"
        '<p:sldSz cx="10000000" cy="10000000"/></p:presentation>',
        "_rels/main.xml.rels": links(*(("slide", name) for name in names)),
        "_rels/layout.xml.rels": links(("slideMaster", "master.xml")),
        "master.xml": part("sldMaster", "", f"<p:txStyles>{bullets}</p:txStyles>"),
        "notes.xml": part("notes", shape(para("SECRET"))),
    }
    for number, (name, shapes) in enumerate(zip(names, slides, strict=True), 1):
        parts[name] = part("sld", shapes, show=int(number not in hidden))
        notes = [("notesSlide", "notes.xml")] * (number == 1)
        parts[f"_rels/{name}.rels"] = links(("slideLayout", "layout.xml"), *notes)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, markup in parts.items():
            archive.writestr(name, markup)
    return loader.from_bytes(file.getvalue(), ".pptx")


def frame(x, y, width=4, height=1, more=""):
    size = f'cx="{width * 10**6}" cy="{height * 10**6}"'
    return f'<a:xfrm><a:off x="{x * 10**6}" y="{y * 10**6}"/><a:ext {size}/>{more}</a:xfrm>'


def shape(paragraphs="", at=(0, 0), role="", fill=""):
    holder = f'<p:nvSpPr><p:nvPr><p:ph type="{role}"/></p:nvPr></p:nvSpPr>' * bool(role)
    looks = f"<p:spPr>{frame(*at)}{fill}</p:spPr>"
    return f"<p:sp>{holder}{looks}<p:txBody>{paragraphs}</p:txBody></p:sp>"


def run(text, attributes="", looks=""):
    return f"<a:r><a:rPr {attributes}>{looks}</a:rPr><a:t>{text}</a:t></a:r>"


def para(*runs, bullet=""):
    content = "".join(each if each.startswith("<") else run(each) for each in runs)
    return f"<a:p><a:pPr>{bullet}</a:pPr>{content}</a:p>"


def test_a_slide_is_read_title_first_and_column_by_column():
    steps = '<a:buAutoNum type="alphaLcParenR" startAt="2"/>'
    inner = '<a:chOff x="50000000" y="0"/><a:chExt cx="4000000" cy="1000000"/>'
    group = f"<p:grpSpPr>{frame(5, 2, more=inner)}</p:grpSpPr>{shape(para('Never:'), (50, 0))}"
    document = deck(
        shape(para("Meat", bullet=steps) + para("Fish", bullet=steps), (5, 3))
        + f"<p:grpSp>{group}</p:grpSp>"
        + shape(para("Leaves"), (0, 3), "body")
        + shape(para("Add:"), (0, 2))
        + shape(para("Compost"), (0, 8), "title")
    )
    assert lines(document) == ["# Compost", "Add:", "- Leaves", "Never:", "- b) Meat", "- c) Fish"]


def test_a_slide_has_its_symbols_equations_and_merged_cells():
    def cell(text, span=""):
        return f"<a:tc {span}><a:txBody>{para(text)}</a:txBody></a:tc>"

    rows = [
        cell("Site") + cell("Crop"),
        cell("Hill", 'rowSpan="2"') + cell("Rye"),
        cell("SECRET", 'vMerge="1"') + cell("Oats"),
    ]
    table = f"<a:tbl>{''.join(f'<a:tr>{row}</a:tr>' for row in rows)}</a:tbl>"
    root = "<m:m><m:oMath><m:rad><m:e><m:r><m:t>𝑥</m:t></m:r></m:e></m:rad></m:oMath></m:m>"
    micro = run("\uf06dg ", looks='<a:sym typeface="Symbol"/>')
    text = para("10", run("3", 'baseline="30000"'), " ", micro, root)
    document = deck(shape(text), f"<p:graphicFrame>{table}</p:graphicFrame>")
    assert lines(document) == [
        *("10³ μg √x", "# Slide 2", "| Site | Crop", "| Hill | Rye", "| Hill | Oats")
    ]


def test_what_an_audience_does_not_see_is_left_out_with_its_slide():
    document = deck(
        shape(fill=BLACK) + shape(para(run("On black.", looks=WHITE))),
        shape(para("SECRET")),
        shape(para("SECRET"), (11, 0)),
        shape(para(run("SECRET", looks=WHITE))),
        shape(para("SECRET")) + shape(fill=BLACK),
        shape(para(run("SECRET", 'strike="sngStrike"'))),
        shape(para("SECRET"), role="ftr"),
        hidden=[2],
    )
    assert lines(document) == ["On black."]
    assert document.remark.split("; ") == [
        "7 slides",
        "speaker notes left out: slide 1",
        "hidden slides left out: slide 2",
        "hidden text left out: slide 3-4",
        "blacked-out text left out: slide 5",
        "struck-out text left out: slide 6",
        "footers left out: slide 7",
    ]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def read(book):
    book.save(file := io.BytesIO())
    return loader.from_bytes(file.getvalue(), ".xlsx")


FORMATS = [
    (0.125, "0.0%", "12.5%"),
    (0.1 + 0.2, "General", "0.3"),
    (2.675, "0.00", "2.68"),
    (1234567.5, "#,##0", "1,234,568"),
    (1234567, '0.0,,"M"', "1.2M"),
    (5, '0.0 "kg"', "5.0 kg"),
    (5, 'General" mg"', "5 mg"),
    (5, '0"%"', "5%"),
    (-5, "[$€-407] 0.00", "-€ 5.00"),
    (-1234, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)', "$(1,234)"),
    (0, '0;-0;"none"', "none"),
    (-5, "0;[Red]0", "-5"),
    (2500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "2.5K"),
    (123456, '0\\.0,"万"', "12.3万"),
    (1, "\\1\\.0#", "1.01"),
    (42, "000-000", "000-042"),
    (0.00012345, "0.00E+00", "1.23E-04"),
    (1.5, "# ?/?", "1 1/2"),
    (True, "General", "TRUE"),
    (date(2024, 3, 5), "mm-dd-yy", "2024-03-05"),
    (date(2024, 3, 5), "d mmm yyyy", "5 Mar 2024"),
    (date(2024, 3, 5), 'yyyy"年"m"月"d"日";@', "2024年3月5日"),
    (datetime(2024, 3, 5, 14, 7), "m/d/yy h:mm AM/PM", "3/5/24 2:07 PM"),
    (time(0, 1, 2, 500_000), "mm:ss.0", "01:02.5"),
    (timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
]


def test_a_value_is_given_as_it_is_displayed():
    book = workbook(["Kind", "Value"], *(["x", value] for value, _, _ in FORMATS))
    for row, (_, code, _) in enumerate(FORMATS, 2):
        book.active.cell(row, 2).number_format = code
    assert [line.split(" | ")[1] for line in lines(read(book))[2:]] == [f[2] for f in FORMATS]


def test_any_number_format_gives_a_text_or_a_known_error():
    rng = random.Random(1)
    tokens = [*'0#?,.%/;@"\\_*[] ymdhs', "E+0", "[h]", "[>1]", "[$€]", "General", "AM/PM", "00"]
    for _ in range(5000):
        code = "".join(rng.choices(tokens, k=rng.randrange(1, 8)))
        value = rng.choice([0.0, -1.5, 0.004, 45000.25, 1e300])
        try:
            assert isinstance(number_formats.displayed(value, code, datetime(1899, 12, 30)), str)
        except (ValueError, ArithmeticError):
            continue


def test_each_table_of_a_sheet_is_under_its_own_header():
    book = workbook(
        ["Harvest, in tonnes"],
        [],
        ["Site", "Yield"],
        [None, 2023, 2024],
        ["Hill", 1, 2],
        [None, 3, 4],
        [],
        ["Vale", "n/a", "n/a"],
        ["Dale", 5, 6],
        [],
        ["Staff"],
        ["Name", "Hours", None, None, "Tool", "Count"],
        ["Ann", 7, None, None, "Hoe", 8],
        [],
        ["Counted in May."],
    )
    for cells in "A3:A4", "B3:C3", "A5:A6":
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    assert lines(Source.from_paths("a.xlsx")["a.xlsx"]) == [
        "# Sheet",
        ": Harvest, in tonnes",
        "3| Site | Yield 2023 | Yield 2024",
        *("5| Hill | 1 | 2", "6| Hill | 3 | 4", "8| Vale | n/a | n/a", "9| Dale | 5 | 6"),
        *(": Staff", "12| Name | Hours", "13| Ann | 7", "Counted in May."),
        *("12| Tool | Count", "13| Hoe | 8"),
    ]


def test_what_a_sheet_hides_is_left_out_and_named():
    book = workbook(
        ["Site", "SECRET", "Yield"],
        ["SECRET", 1, 2],
        ["Hill", 3, "=1+1"],
        ["Vale", 4, "SECRET"],
        ["Dale", 5, "SECRET"],
    )
    sheet = book.active
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[2].hidden = True
    sheet["C4"].font, sheet["C5"].font = Font(color="FFFFFF"), Font(strike=True)
    sheet["A1"].font, sheet["A1"].fill = Font(color="FFFFFF"), PatternFill("solid", "203864")
    sheet["A3"].comment = Comment("SECRET", "Ann")
    book.create_sheet("Old").append(["SECRET"])
    book["Old"].sheet_state = "hidden"
    document = read(book)
    assert lines(document)[1:] == ["1| Site | Yield", "3| Hill | […]", "4| Vale |", "5| Dale |"]
    for what in "hidden rows", "formulas", "hidden text", "struck", "comments", "hidden sheets":
        assert what in document.remark


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('Crop,Yield\nRye,"1,5"\n', 1),
        ("Crop;Yield\r\nRye;1,5\r\n", 1),
        ("Crop\tYield\nRye\t1,5", 1),
        ("sep=:\nCrop:Yield\nRye:1,5\n", 1),
        ("```csv\nCrop;Yield\nRye;1,5\n```\n", 2),
        ("Here it is, at last:\n```\nCrop;Yield\nRye;1,5\n```\nAnything else?", 3),
        ("Harvest, 2024;\n;\nCrop;Yield\nRye;1,5\n", 3),
        ("Crop;;Yield\nRye;;1,5\n", 1),
    ],
)
def test_csv_is_read_however_it_was_saved(text, first):
    found = lines(loader.from_bytes(text.encode(), ".csv"))
    assert found[-2:] == [f"{first}| Crop | Yield", f"{first + 1}| Rye | 1,5"]


@pytest.mark.parametrize(
    ("top", "header"),
    [
        ("Site,Rye,,Oats,\n,Old,New,Old,New", "Site | Rye Old | Rye New | Oats Old | Oats New"),
        ("Site,A,B,C,D\n,kg,kg,t,t", "Site | A kg | B kg | C t | D t"),
    ],
)
def test_a_header_of_two_rows_needs_no_merged_cells(top, header):
    found = lines(loader.from_bytes(f"{top}\nHill,1,2,3,4".encode(), ".csv"))
    assert found == [f"1| {header}", "3| Hill | 1 | 2 | 3 | 4"]


def test_the_zero_that_a_program_stores_for_a_formula_is_no_figure():
    workbook(["Site", "Sum", "Loss"], ["Hill", "=1+1", 0]).save(file := io.BytesIO())
    data = rewritten(file.getvalue(), lambda _, part: re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", part))
    assert lines(loader.from_bytes(data, ".xlsx"))[-1] == "2| Hill | […] | 0"


def test_csv_with_an_unclosed_quotation_mark_is_refused():
    with pytest.raises(UnusableError, match="row 2 has a stray or unclosed"):
        loader.from_bytes(b'Crop,Yield\n"Rye,1\nOats,2\n', ".csv")


def test_no_cell_of_a_random_sheet_is_lost():
    rng = random.Random(1)
    for _ in range(300):
        width, count = rng.randrange(2, 8), iter(range(100, 999))
        kinds = ["", "", "w{}w", "{}"]
        rows = [[rng.choice(kinds).format(next(count)) for _ in range(width)] for _ in range(9)]
        csv.writer(file := io.StringIO(), delimiter=rng.choice(",;\t|")).writerows(rows)
        words = loader.from_bytes(file.getvalue().encode(), ".csv").text.replace(";", " ").split()
        assert {cell for row in rows for cell in row if cell} <= set(words)


def test_a_batch_reads_a_sheet_that_was_pasted_with_its_fence():
    Path("a.csv").write_text("```csv\nsep=;\ntopic;length\nWorms;200\n```\n")
    (grid,) = grids.read(Path("a.csv"), None)
    assert [row for row in grid.rows if row] == [["topic", "length"], ["Worms", "200"]]


def test_a_cell_far_from_a_table_is_not_its_title():
    book = openpyxl.Workbook()
    cells = {"A1": "Call Ana", "D2": "Ducks", "D4": "Lake", "E4": "Count", "D5": "Aby", "E5": 120}
    for place, value in cells.items():
        book.active[place] = value
    book.save("a.xlsx")
    assert lines(loader.read(Path("a.xlsx")))[1:3] == ["Call Ana", ": Ducks"]


def test_a_bar_within_a_cell_is_named():
    document = loader.from_bytes(b"Firm,Town\nLang|Andrade,Aby\n", ".csv")
    assert "Lang¦Andrade" in document.text and "shown as ¦" in document.remark
