"""PDFs are read as their reader sees them."""

import io
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfdoc
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from blackboard.documents import pdf
from blackboard.roles.sources import Source, intake
from blackboard.sources import passages
from tests import documents
from tests.commands import data

NORTH = (
    "The committee found no evidence that the new pump lowers the cost of water in the northern "
    "districts, and it asked for a further trial of eighteen months before anything is bought."
)
SOUTH = (
    "Residents in the south were told that they must not drink from the tap until the end of May, "
    "when a second well will open and the old one will be sealed for good by the council."
)
GRID = [("GRID", (0, 0), (-1, -1), 0.5, "black")]
RULES = [("LINEBELOW", (0, row), (-1, row), 0.5, "black") for row in (0, -1)]
RULES += [("LINEABOVE", (0, 0), (-1, 0), 0.5, "black")]


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    canvas = Canvas("a.pdf")
    canvas.setFont("Helvetica", 10)
    return canvas


def lines(canvas, text, x=72, y=700, width=80, step=12):
    for number, line in enumerate(textwrap.wrap(text, width) if isinstance(text, str) else text):
        canvas.drawString(x, y - step * number, line)


def turn(canvas):
    canvas.showPage()
    canvas.setFont("Helvetica", 10)


def pieces(canvas=None):
    if canvas:
        canvas.save()
    found = passages.pieces("source/a.pdf@1", Source.from_paths("a.pdf")["a.pdf"])
    return [piece for piece in found if piece.is_evidence]


def quotes(canvas=None):
    return list(map(passages.quotation, pieces(canvas)))


def remark():
    return intake("a.pdf").files[0].remark


def flow(*story):
    style = getSampleStyleSheet()["Normal"]
    parts = [Paragraph(each, style) if isinstance(each, str) else each for each in story]
    SimpleDocTemplate("a.pdf").build(parts)


@settings(max_examples=15)
@given(st.randoms(), st.sampled_from([12, 18, 24]))
def test_columns_are_read_in_order_however_they_were_drawn(random, step):
    drawn = [
        (x, 700 - step * number, line)
        for x, text in ((60, NORTH), (310, SOUTH))
        for number, line in enumerate(textwrap.wrap(text, 42))
    ]
    random.shuffle(drawn)
    canvas = Canvas(file := io.BytesIO())
    canvas.setFont("Helvetica", 10)
    for each in drawn:
        canvas.drawString(*each)
    canvas.save()
    assert [block.text for block in pdf.read(file.getvalue()).blocks] == [NORTH, SOUTH]


@pytest.mark.parametrize(
    "rest", ["the pump saves water.", "Acme pumps save water.", "12 pumps save water."]
)
def test_a_sentence_is_whole_across_pages_past_their_heads_and_a_footnote(page, rest):
    first = "After all the results were in, the committee found no evidence whatever that"
    for number, text in enumerate([[SOUTH], [*textwrap.wrap(NORTH, 80), first], [rest]], 1):
        page.drawString(72, 810, "Annual water report")
        page.drawString(290, 30, str(number))
        lines(page, text if number > 1 else SOUTH, y=770 if number == 3 else 160)
        if number == 2:
            page.line(72, 90, 200, 90)
            page.setFontSize(8)
            page.drawString(72, 78, "1 The minutes were not published.")
        turn(page)
    found = {piece.text: piece.place for piece in pieces(page)}
    assert found[f"{first} {rest}"] == "p. 2–3"
    assert found["1 The minutes were not published."] == "p. 2"
    assert "Annual" not in " ".join(found) and "running heads" in remark()


def test_half_a_sentence_is_marked_and_remarked(page):
    lines(page, NORTH[NORTH.index("the new pump") :])
    assert quotes(page)[0].startswith("… the new pump")
    assert "other half was not found, marked with …: p. 1" in remark()


def test_a_chinese_paragraph_is_whole_across_lines_and_pages(page):
    text = "各小区物业服务企业在收到本通知以后一律不得将168万元专项资金"
    text += "用于地下车库内的充电设施建设，已经动用的应当在三十日以内如数退回。"
    for part in ([text[:24], text[24:48]], [text[48:]]):
        page.setFont("STSong-Light", 12)
        lines(page, part, y=400, step=24)
        page.showPage()
    assert quotes(page) == [text]


@pytest.mark.parametrize("style", [GRID, RULES, []], ids=["grid", "rules", "bare"])
@pytest.mark.parametrize("repeats", [0, 1])
def test_each_row_of_a_table_over_pages_has_its_header(page, style, repeats):
    rows = [
        [f"Town {chr(65 + n % 26)}{chr(97 + n // 26)}", str(610 + 7 * n), f"{n}.5"]
        for n in range(60)
    ]
    flow(
        "Table 1: Weather",
        Table([["Town", "Rain (mm)", "Frost"], *rows], style=style, repeatRows=repeats),
    )
    assert quotes() == [
        f"Table 1: Weather\nTown | Rain (mm) | Frost\n{' | '.join(row)}" for row in rows
    ]
    assert (pieces()[0].place, pieces()[-1].place) == (
        "p. 1, Table 1: Weather",
        "p. 2, Table 1: Weather",
    )


def test_merged_cells_are_repeated_in_the_header_and_in_the_rows(page):
    rows = [
        ["Orchard", "Variety", "Yield", ""],
        ["", "", "2023", "2024"],
        ["Hillside", "Russet", "12", "14"],
        ["", "Pippin", "8", "9"],
    ]
    spans = [
        ("SPAN", *corners)
        for corners in [((0, 0), (0, 1)), ((1, 0), (1, 1)), ((2, 0), (3, 0)), ((0, 2), (0, 3))]
    ]
    flow(Table(rows, style=GRID + spans))
    assert quotes()[-1] == "Orchard | Variety | Yield 2023 | Yield 2024\nHillside | Pippin | 8 | 9"


@pytest.mark.parametrize("style", [GRID, [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black"), *RULES]])
def test_a_wrapped_cell_stays_in_its_row(page, style):
    rows = [
        ["Drug", "Use", "Warning"],
        ["Aspirin", "For mild pain\nin adults", "Do not give to\nchildren under\nsixteen"],
        ["Gel", "For sprains", "Never apply to\nbroken skin"],
        ["Syrup", "For coughs\nat night", "Not with alcohol"],
    ]
    flow(Table(rows, style=[*style, ("VALIGN", (0, 0), (-1, -1), "MIDDLE")]))
    assert [piece.text for piece in pieces()] == [
        " | ".join(row).replace("\n", " ") for row in rows[1:]
    ]


def test_a_row_of_data_is_never_taken_for_a_header(page):
    flow(Table([["Ashby", "40", "51"], ["Brill", "62", "73"], ["Colne", "84", "95"]], style=GRID))
    assert quotes()[:2] == ["Ashby | 40 | 51", "Brill | 62 | 73"]
    assert "a table whose cells or header may be misplaced: p. 1" in remark()


def test_a_row_of_sentences_is_no_header(page):
    rows = [["Paths", "They need more care in the winter."], ["Maps", "Nobody can find them."]]
    SimpleDocTemplate("a.pdf").build([Table(rows, style=GRID)])
    assert quotes() == [" | ".join(row) for row in rows]


def test_a_sentence_goes_on_past_a_title_at_the_foot_of_its_column(page):
    first, rest = textwrap.wrap(NORTH, 36)[:4], textwrap.wrap(NORTH, 36)[4:]
    lines(page, [*textwrap.wrap(SOUTH, 36), *first])
    page.setFontSize(12)
    page.drawString(110, 560, "COSTS")
    page.setFontSize(10)
    lines(page, [*rest, *textwrap.wrap(SOUTH.replace("south", "west"), 36)], x=320)
    assert any(NORTH in each for each in quotes(page))


def test_no_place_is_past_the_last_page(page):
    lines(page, textwrap.wrap(NORTH, 50)[:2])
    turn(page)
    page.setFontSize(7)
    lines(page, SOUTH)
    turn(page)
    lines(page, textwrap.wrap(NORTH, 50)[2:])
    lines(page, "The council will meet again in the autumn.", y=500)
    places = {piece.text[:13]: piece.place for piece in pieces(page)}
    assert (places["Residents in "], places["The council w"]) == ("p. 2", "p. 3")


def test_the_ticks_of_an_axis_are_left_out_though_their_minus_signs_are_shapes(page):
    lines(page, NORTH)
    page.rect(120, 300, 200, 200)
    lines(page, ["1.0", "0.5", "0.0", "0.5", "1.0"], x=100, y=495, step=48)
    assert quotes(page) == [NORTH]


def test_words_that_are_drawn_close_together_stay_apart(page):
    x = 72
    for word in NORTH.split()[:12]:
        page.drawString(x, 700, word)
        x += page.stringWidth(word) + 1.7
    assert quotes(page) == [" ".join(NORTH.split()[:12])]


@pytest.mark.parametrize("drawn", ["Ageˆncia de Aviac¸a˜o", "Agˆencia de Avia¸c˜ao"])
def test_an_accent_is_put_on_its_letter_whichever_is_drawn_first(page, drawn):
    lines(page, f"Ask the {drawn} first.")
    assert quotes(page) == ["Ask the Agência de Aviação first."]


def test_a_date_close_over_a_heading_belongs_to_it(page):
    lines(page, NORTH)
    lines(page, "2006 - 2007", y=640)
    lines(page, SOUTH, y=600)
    page.setFont("Helvetica-Bold", 13)
    page.drawString(72, 622, "Second well")
    assert [p.heading for p in pieces(page) if "2006" in p.text] == ["Second well"]


def test_digits_that_the_edge_of_a_cell_hides_leave_a_mark(page):
    cell = page.beginPath()
    cell.rect(60, 690, 12 + page.stringWidth("The bill was 125"), 30)
    page.clipPath(cell, stroke=0)
    lines(page, "The bill was 125999")
    assert quotes(page) == ["The bill was 125███"]


def test_raised_and_lowered_text_stays_apart(page):
    flow(
        "Keep CO<sub>2</sub> under 5 x 10<super>-3</super> per m<super>2</super> "
        "since 2019<super>12,13</super> or 2<super>k</super>."
    )
    assert quotes() == ["Keep CO₂ under 5 x 10⁻³ per m² since 2019¹²,¹³ or 2^k."]


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        ("treat-\nment", "treatment"),
        ("non-\ntoxic", "non-toxic"),
        ("10-\n20", "10-20"),
        ("45-year-\nold", "45-year-old"),
        ("long-\nterm", "long-term"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_only_in_a_compound(page, broken, whole):
    text = "The treatment that was given over the long run was called {} in the term report."
    lines(page, text.format(broken).split("\n"))
    assert quotes(page) == [text.format(whole)]


def test_a_list_with_drawn_bullets_keeps_its_lead_in(page):
    page.drawString(72, 700, "We do not insure")
    for y, item in ((686, "Jewellery"), (672, "Bicycles left outdoors")):
        page.circle(84, y + 3, 1.5, fill=1)
        page.drawString(92, y, item)
    assert quotes(page)[1:] == [
        "We do not insure\nJewellery",
        "We do not insure\nBicycles left outdoors",
    ]


def test_a_forms_values_and_its_boxes_are_read(page):
    page.drawString(72, 700, "Amount due:")
    page.acroForm.textfield(name="due", value="420 euros", x=135, y=695, height=16)
    for y, label, is_ticked in ((660, "Insured", True), (640, "Smoker", False)):
        page.acroForm.checkbox(name=label, checked=is_ticked, x=72, y=y - 2, size=10)
        page.drawString(88, y, label)
    page.rect(72, 598, 9, 9)
    page.drawString(88, 600, "Allergic to nuts")
    assert [p.text for p in pieces(page)] == [
        "Amount due: 420 euros",
        "☒ Insured",
        "☐ Smoker",
        "☐ Allergic to nuts",
    ]


def white(page):
    page.setFillGray(1)
    page.drawString(72, 500, "Secret words here.")


def blacked_out(page):
    page.drawString(72, 500, "Secret words here.")
    page.rect(70, 496, 200, 14, fill=1)


def black_on_black(page):
    page.rect(70, 496, 200, 14, fill=1)
    page.drawString(72, 500, "Secret words here.")


def whited_out(page):
    page.drawString(72, 500, "Secret words here.")
    page.setFillGray(1)
    page.rect(70, 496, 200, 14, fill=1, stroke=0)


def invisible(page):
    page.drawString(72, 500, "Secret words here.", mode=3)


def transparent(page):
    page.setFillAlpha(0)
    page.drawString(72, 500, "Secret words here.")


def tiny(page):
    page.setFontSize(0.5)
    page.drawString(72, 500, "Secret words here.")


def off_the_page(page):
    page.drawString(-400, 500, "Secret words here.")


def clipped(page):
    (path := page.beginPath()).rect(0, 600, 600, 200)
    page.clipPath(path, stroke=0)
    page.drawString(72, 500, "Secret words here.")


def struck_out(page):
    page.drawString(72, 500, "Secret words here.")
    page.line(72, 503, 156, 503)


def diagonal(page):
    page.rotate(40)
    page.drawString(400, 200, "Secret words here.")


def faint(page):
    page.setFillGray(0.85)
    page.setFontSize(50)
    page.drawString(72, 400, "Secret")


def stamped(page):
    page.setFillColorRGB(1, 0, 0)
    page.setFontSize(14)
    page.drawString(150, 692, "Secret stamp")


def numbered(page):
    lines(page, ["1", "2", "3"], x=40)


def charted(page):
    page.lines([(100, 300, 100, 420), (100, 300, 300, 300)])
    lines(page, ["300", "200", "100", "0"], x=78, y=417, step=40)
    for x, height in ((120, 40), (180, 100), (240, 70)):
        page.rect(x, 300, 30, height, fill=1)
        page.drawString(x, 288, "Secret")


@pytest.mark.parametrize(
    "add",
    [
        white,
        blacked_out,
        black_on_black,
        whited_out,
        invisible,
        transparent,
        tiny,
        off_the_page,
        clipped,
        struck_out,
        diagonal,
        faint,
        stamped,
        numbered,
        charted,
    ],
)
def test_what_is_not_the_visible_text_is_left_out_and_named_with_its_page(page, add):
    lines(page, NORTH)
    add(page)
    assert quotes(page) == [NORTH]
    assert "left out: p. 1" in remark()


def test_a_blacked_out_word_leaves_a_mark_and_white_on_dark_is_read(page):
    page.drawString(72, 700, "The patient Okafor was not told.")
    page.rect(124, 697, 32, 12, fill=1, stroke=0)
    page.rect(70, 596, 300, 14, fill=1)
    page.setFillGray(1)
    page.drawString(72, 600, "Do not exceed the dose.")
    assert quotes(page) == ["The patient ███ was not told.", "Do not exceed the dose."]


def test_overprinting_is_read_once(page):
    for shift in (0, 0.3, 0.6):
        lines(page, NORTH, x=72 + shift)
    assert quotes(page) == [NORTH]


def test_body_text_is_no_heading_beside_much_small_print(page):
    page.setFontSize(13)
    lines(page, NORTH, width=70, step=16)
    page.setFont("Helvetica-Bold", 13)
    page.drawString(72, 630, "Never pay more than $40")
    page.setFont("Helvetica", 8)
    lines(
        page,
        [f"Small print on the terms, which no one reads, clause {n}." for n in range(30)],
        y=600,
        step=10,
    )
    assert quotes(page)[:2] == [NORTH, "Never pay more than $40"]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_page_is_read(page, angle):
    page.translate(300, 420)
    page.rotate(angle)
    lines(page, NORTH, x=-200, y=50)
    assert quotes(page) == [NORTH]


def test_the_title_and_authors_are_those_on_the_page(page):
    page.setTitle("Microsoft Word - draft3.doc")
    page.setAuthor("Administrator")
    page.setFontSize(18)
    page.drawString(72, 780, "Pumps and Wells")
    page.setFontSize(10)
    page.drawString(72, 750, "Ada Lovelace, Charles Babbage and Mary Somerville")
    page.drawString(72, 725, "doi: 10.1000/182")
    lines(page, NORTH)
    page.save()
    source = Source.from_paths("a.pdf")["a.pdf"]
    assert (source.title, source.address) == ("Pumps and Wells", "https://doi.org/10.1000/182")
    assert source.authors == ("Ada Lovelace", "Charles Babbage", "Mary Somerville")
    assert source.date == ""


@pytest.mark.parametrize("number", [2, 3])
def test_properties_count_only_if_the_first_two_pages_show_them(page, number):
    page.setTitle("Water in the north")
    page.setAuthor("Ada Lovelace; Tom Typist")
    page.setDateFormatter(lambda *_: "D:20120305")
    for text in [NORTH, SOUTH][: number - 1]:
        lines(page, text)
        turn(page)
    lines(page, ["Water in the north", "A report of 2012 by Ada Lovelace."], step=40)
    page.save()
    source = Source.from_paths("a.pdf")["a.pdf"]
    facts = ("Water in the north", ("Ada Lovelace",), "2012") if number == 2 else ("", (), "")
    assert (source.title, source.authors, source.date) == facts


def test_a_year_on_the_second_page_does_not_overrule_the_first(page):
    page.setDateFormatter(lambda *_: "D:20250305")
    for text in "The claim was made in 2022.", "The car is a model of 2025.":
        lines(page, text)
        turn(page)
    page.save()
    assert Source.from_paths("a.pdf")["a.pdf"].date == ""


def test_a_large_page_number_is_no_title(page):
    lines(page, NORTH)
    page.setFontSize(18)
    page.drawString(72, 730, "Seite 1092")
    page.save()
    assert Source.from_paths("a.pdf")["a.pdf"].title == ""


def test_a_scan_with_a_stamp_is_named(page):
    documents.scan(Path("a.pdf"), ["The lease ends in June."], stamp="Scanned with an app")
    assert "not read without OCR (the `ocr` extra): p. 1" in remark()


@pytest.mark.ocr
def test_a_scan_is_read_by_ocr_and_its_quotations_say_so(page):
    documents.scan(Path("a.pdf"), textwrap.wrap(NORTH, 60))
    (cited,) = data("run digest --topic 'new pump' --sources a.pdf")["result"]["citations"]
    assert (cited["quote"], cited["place"]) == (NORTH, "p. 1 (OCR)")


PLACES = st.integers(-20, 30).map(lambda n: 20 * n)
WORDS = st.sampled_from(
    [NORTH[:60], "12", "•", "1.", "Table 1: A", "Figure 2: B", "re-", "A:", "o"]
)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(PLACES, PLACES, st.sampled_from([0, 1, 6, 10, 30]), WORDS), max_size=30),
    st.lists(st.tuples(PLACES, PLACES, PLACES, PLACES, st.booleans()), max_size=8),
)
def test_any_page_can_be_laid_out(texts, boxes):
    canvas = Canvas(file := io.BytesIO())
    for _ in range(2):
        for x, y, size, words in texts:
            canvas.setFontSize(size)
            canvas.drawString(x, y, words)
        for *box, is_filled in boxes:
            canvas.rect(*box, fill=is_filled)
        canvas.showPage()
    canvas.save()
    pages = [block.page for block in pdf.read(file.getvalue()).blocks]
    assert pages == sorted(pages)


def test_a_label_in_the_margin_stays_out_of_the_sentence_beside_it(page):
    for number, line in enumerate(textwrap.wrap(f"{NORTH} {SOUTH}", 70)):
        if number in (0, 2):
            page.setFontSize(9)
            page.drawRightString(145, 700 - 12 * number, f"note{number}")
        page.setFontSize(10)
        page.drawString(150, 700 - 12 * number, line)
    assert quotes(page) == [f"{NORTH} {SOUTH}", "note0", "note2"]


def test_captions_that_touch_side_by_side_stay_apart(page):
    left = ["(a) The old pump, as it was found in May."]
    right = ["(b) The new pump after the trial of", "eighteen months in the north of", "the town."]
    edge = 72 + page.stringWidth(left[0])
    lines(page, left)
    lines(
        page, ["Its seals had worn through, and the water", "ran out at both of its ends."], y=688
    )
    lines(page, right[:1], x=edge)
    lines(page, right[1:], x=edge + 12, y=688)
    assert quotes(page)[1:] == [" ".join(right)]


def test_a_caption_is_no_part_of_the_listing_under_it(page):
    lines(page, NORTH, y=760)
    lines(page, ["Listing 1: How the cost is added up"], x=200)
    page.setFontSize(9)
    lines(page, ["function cost(a, b) { return a + b;", "}"], y=688)
    caption, code = quotes(page)[1:]
    assert caption == "Listing 1: How the cost is added up" and code.endswith("a + b; }")


def test_a_sentence_runs_through_a_line_of_code(page):
    lines(page, NORTH, y=742)
    lines(page, ["You must never start the pump by typing"])
    page.setFontSize(9)
    lines(page, ["Start(pump)"], y=680)
    page.setFontSize(10)
    lines(page, ["while the well is dry."], y=660)
    whole = "You must never start the pump by typing Start(pump) while the well is dry."
    assert quotes(page) == [NORTH, whole]


def test_lines_of_verse_are_one_sentence(page):
    verse = ["I do not think that he shall come the day", "When little rain is fed,", "And sleeps."]
    lines(page, NORTH, y=760, width=110)
    lines(page, verse)
    assert quotes(page) == [NORTH, " ".join(verse)]


@pytest.mark.parametrize(("heading", "size", "gap"), [("(2) Wells", 11, 13), ("B. Wells", 10, 24)])
def test_a_numbered_line_over_running_text_is_its_heading(page, heading, size, gap):
    lines(page, NORTH, y=760)
    lines(page, SOUTH, y=700 - gap)
    page.setFontSize(size)
    lines(page, [heading])
    assert [(each.heading, each.lead_in, each.text) for each in pieces(page)] == [
        ("", "", NORTH),
        (heading, "", SOUTH),
    ]


def test_a_list_in_larger_type_is_no_row_of_headings(page):
    lines(page, f"{NORTH} Never do these:", y=760)
    page.setFontSize(12)
    lines(page, ["1. Add meat", "2. Add milk"], y=715, step=22)
    assert quotes(page)[1:] == ["Never do these:\n1. Add meat", "Never do these:\n2. Add milk"]


@pytest.mark.parametrize(
    ("first", "y", "is_doubtful"), [(1, 715, False), (1, 500, True), (4, 715, True)]
)
def test_a_list_that_may_not_belong_to_the_text_before_it_is_named(page, first, y, is_doubtful):
    lines(page, NORTH, y=760)
    lines(page, [f"{first}. Add meat.", f"{first + 1}. Add milk."], y=y)
    page.save()
    assert ("wrong lead-in: p. 1" in remark()) == is_doubtful


def test_a_running_head_is_left_out_though_its_page_numbers_jump(page):
    for number, text in (78, NORTH), (84, SOUTH):
        page.drawString(72, 785, f"{number} The annual report on water")
        lines(page, text)
        turn(page)
    assert quotes(page) == [NORTH, SOUTH]


@pytest.mark.parametrize("has_sign", [False, True])
def test_a_shaded_header_above_the_rules_is_read_and_a_drawn_sign_is_named(page, has_sign):
    page.setFillGray(0.8)
    for x in 72, 172, 272:
        page.rect(x, 700, 100, 20, stroke=0, fill=1)
    page.setFillGray(0)
    page.grid([72, 172, 272, 372], [700, 680, 660])
    for number, row in enumerate(["Town Well Pump", "Aby dry new", "Eke wet"]):
        for column, text in enumerate(row.split()):
            page.drawString(76 + 100 * column, 706 - 20 * number, text)
    if has_sign:
        page.circle(320, 670, 6)
    assert quotes(page)[0] == "Town | Well | Pump\nAby | dry | new"
    assert ("signs in a table's cells not read: p. 1" in remark()) == has_sign


@pytest.mark.parametrize(
    ("drawn", "sign"), [("6=", "≠"), ("=6", "≠"), ("62", "∉"), ("/2", "∉"), ("6<", "≮")]
)
def test_a_sign_that_tex_strikes_through_is_negated(page, drawn, sign):
    page.drawString(72, 700, "We take 6 with |x|")
    for each in drawn:
        page.setFont("Courier" if each.isdigit() else "Helvetica", 10)
        page.drawString(153, 700, each)
    page.setFont("Helvetica", 10)
    page.drawString(164, 700, "|y| here.")
    Path("a.pdf").write_bytes(page.getpdfdata().replace(b"/Courier", b"/CMSY10 "))
    assert quotes() == [f"We take 6 with |x| {sign} |y| here."]


def with_characters(page, meanings):
    """Save the page, with a table that gives some of Helvetica's codes other characters."""
    pairs = "".join(f"<{ord(a):02x}><{b.encode('utf-16-be').hex()}>" for a, b in meanings.items())
    table = pdfdoc.PDFStream(content=f"{len(meanings)} beginbfchar {pairs} endbfchar")
    font = page._doc.idToObject["BasicFonts"].dict["F1"]
    font.local_attributes, font.ToUnicode = ["ToUnicode"], page._doc.Reference(table)
    return quotes(page)


def test_a_private_use_character_is_named(page):
    lines(page, "The @ pump is new.")
    assert with_characters(page, {"@": "\U000f0854"}) == ["The \ufffd pump is new."]
    assert "unknown characters" in remark()


def test_white_hebrew_on_a_dark_picture_is_not_hidden(page):
    page.drawImage(ImageReader(Image.new("RGB", (9, 9), "navy")), 60, 680, 200, 40)
    page.setFillColor("white")
    lines(page, "abbb bbab bbba")
    found = with_characters(page, {"a": "א", "b": "ב"})
    assert "".join(found).count("א") == 3 and "hidden" not in remark()


def test_the_parts_of_a_hebrew_line_are_joined_from_the_right(page):
    page.drawString(100, 700, "aaa")
    page.drawString(80, 700, "bbb")
    assert with_characters(page, {"a": "א", "b": "ב"}) == ["אאא בבב"]


@pytest.mark.parametrize(
    ("last", "first", "count"),
    [("Cash received from fees", "Net deposits", 4), ("Cash received from the sale of", "land", 3)],
)
def test_rows_are_joined_across_pages_only_if_the_line_was_full(page, last, first, count):
    top = [["Item", "Sum"], ["Cash paid to all of the suppliers", "12"], [last, ""]]
    for rows in top, [[first, ""], ["Tax", "7"]]:
        table = Table(rows, [160, 60], style=GRID)
        table.wrapOn(page, 400, 400)
        table.drawOn(page, 72, 400)
        turn(page)
    assert len(pieces(page)) == count


@pytest.mark.parametrize(
    ("before", "is_lead_in"),
    [
        ("The pump was new.", False),
        ("Bring these:", True),
        ("The following are banned.", True),
        ("Visitors must not", True),
    ],
)
def test_a_lead_in_on_the_page_before_must_announce_its_list(page, before, is_lead_in):
    lines(page, before)
    turn(page)
    lines(page, ["1. Boots", "2. Gloves"])
    assert [each.lead_in for each in pieces(page)[-2:]] == [before * is_lead_in] * 2


def test_a_resumed_list_is_not_under_the_line_that_interrupts_it(page):
    lines(page, ["1. Run this.", "DROP ALL;", "2. Look at the table."], step=36)
    assert quotes(page)[-1] == "2. Look at the table."


def test_an_index_entry_does_not_go_on_in_the_next_column(page):
    lines(page, ["Tank, 4", "Tap, 12", "Trench, deep, 5, 38, 51, 93"])
    turn(page)
    lines(page, ["valve, 29", "Well, 34"])
    assert "valve, 29" in quotes(page)
