"""A page's paragraphs and tables, in reading order."""

import itertools
import re
from dataclasses import replace

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf import charts, columns, margins, ruled_tables, unruled_tables
from blackboard.documents.pdf.cells import Table, tables_of
from blackboard.documents.pdf.continuations import Part
from blackboard.documents.pdf.geometry import (
    Box,
    Lines,
    Page,
    Span,
    joined,
    lines_of,
)
from blackboard.documents.pdf.grid import Grid
from blackboard.documents.pdf.paragraphs import FOOTNOTE, Paragraph, paragraphs

_CONTENTS_ENTRY = re.compile(r"(?:[.·…] ?){5} ?(?:\d{1,4}|[ivxlc]{1,7})$")
_SMALL = 0.93  # of the usual size
_MOST_SCRAPS = 5  # short texts in a row


def parts_of(page: Page, usual_size: float, found: Extraction) -> list[Part]:
    """Return a page's parts, and note in `found` what is left out or doubtful."""
    margins.remove_line_numbers(page, found)
    ruled = _take_ruled_tables(page, found)
    # The boxes of a diagram may pass for a table, though a doubtful one.
    sure = {place for place, tables in ruled.items() if not all(each.doubt for each in tables)}
    charts.remove_labels(page, sure, usual_size, found)
    labels = margins.take_labels(page)
    parts: list[Part] = []
    for region in columns.regions(page.spans, page.across):
        lines = lines_of(region)
        kept = [line for line in lines if not _CONTENTS_ENTRY.search(joined(line).text[-24:])]
        if len(kept) < len(lines):
            found.remark("table of contents left out", page.number)
        asides, footnotes = _take_asides(kept), _take_footnotes(kept, page)
        column = _column(kept, ruled, page)
        _mark_notes(column, usual_size)
        _mark_float(column, usual_size)
        _mark_ends(column, usual_size)
        parts += [*column, *_notes(asides, page), *(notes := _notes(footnotes, page))]
        if notes:  # a long one goes on at the foot of the next column
            notes[0].starts_column = notes[-1].ends_column = True
    if _has_scraps(parts, usual_size):
        found.remark("scattered labels or fields, whose order may be wrong", page.number)
    return parts + [note for label in labels for note in _notes([label], page)]


def _notes(lines: list[Span], page: Page) -> list[Paragraph]:
    notes = list(paragraphs(lines, page.number, page.box.right)) if lines else []
    for note in notes:
        note.is_note = True
    return notes


def _take_ruled_tables(page: Page, found: Extraction) -> dict[Span, list[Table]]:
    """Put one span in place of each, by which it takes its place among the columns."""
    ruled = {}
    for grid in ruled_tables.find(page):
        own = set(itertools.chain(*grid.lines))
        box, first = Box.around(own), grid.lines[0][0]
        place = replace(first, text="¤", left=box.left, right=box.right, is_bold=False)
        frame = Box.around(grid.across)._replace(top=box.top, bottom=box.bottom)
        shapes = filter(frame.holds, page.pictures + page.curves)
        if any(30 < e.area < box.area / 4 and not any(map(e.touches, own)) for e in shapes):
            found.remark("pictures or signs in a table's cells not read", page.number)
        page.spans = [span for span in page.spans if span not in own] + [place]
        ruled[place] = list(tables_of(grid, page.number))
    return ruled


def _take_asides(lines: Lines) -> list[Span]:
    """Take out the notes in a margin, which stand beside a sentence that runs on past them."""
    main = [max(line, key=lambda span: span.right - span.left) for line in lines]
    prose = [span for span in main if span.is_prose]
    if len(prose) < 4 or 2 * len(prose) < len(lines) or all(len(line) == 1 for line in lines):
        return []
    left, right = sorted(span.left for span in prose)[1], sorted(span.right for span in prose)[-2]
    outside = [
        [s for s in line if s is not own and (s.right < left or s.left > right)]
        for line, own in zip(lines, main, strict=True)
    ]
    amid = sum(main[n - 1].runs_on(main[n]) for n, some in enumerate(outside) if some and n)
    if 3 * amid <= sum(map(bool, outside)):  # each starts something, as in a table
        return []
    for line, some in zip(lines, outside, strict=True):
        line[:] = [span for span in line if span not in some]
    return [span for span in itertools.chain(*outside) if not span.text.isdecimal()]


def _take_footnotes(lines: Lines, page: Page) -> list[Span]:
    """Take out the lines under a short rule at the left of a column's foot."""
    box = Box.around(itertools.chain(*lines)) if lines else page.box
    for rule in reversed(page.across):
        is_short = 20 < rule.right - rule.left < 0.6 * (box.right - box.left)
        if not is_short or abs(rule.left - box.left) > 6 or rule.top < page.box.bottom / 2:
            continue
        below = [joined(line) for line in lines if line[0].top > rule.top - 2]
        if 0 < len(below) < len(lines):
            above, first = lines[-len(below) - 1][0], below[0]
            is_between = above.bottom + 1 < rule.top > first.top - 1.5 * first.size
            if is_between and (FOOTNOTE.match(first.text) or first.size < _SMALL * above.size):
                del lines[-len(below) :]
                return below
    return []


def _column(lines: Lines, ruled: dict[Span, list[Table]], page: Page) -> list[Part]:
    pieces: list[Table | Span] = []
    for has_table, group in itertools.groupby(lines, lambda line: any(s in ruled for s in line)):
        some = list(group)
        found = itertools.chain(*some) if has_table else unruled_tables.find(some, page.across)
        for each in found:
            pieces += (
                tables_of(each, page.number) if isinstance(each, Grid) else ruled.get(each, [each])
            )
    parts: list[Part] = []
    for _, run in itertools.groupby(pieces, type):
        same = list(run)
        if text := [piece for piece in same if isinstance(piece, Span)]:
            parts += paragraphs(text, page.number, page.box.right)
        parts += [piece for piece in same if isinstance(piece, Table)]
    return parts


def _mark_float(column: list[Part], usual_size: float) -> None:
    """Mark as notes the texts of a figure at the top of a column, such as a listing of code."""
    texts = [each for each in column if isinstance(each, Paragraph)]
    inside = list(itertools.takewhile(lambda each: not each.is_caption, texts))
    if not inside or len(inside) + 1 >= len(texts) or inside[0].is_item:
        return
    if any(_is_running_text(each, usual_size) for each in inside):
        return
    is_rest = inside[0].text[0].islower() and inside[0].is_ended
    goes_on_below = texts[len(inside) + 1].text[0].islower()
    is_long = len(inside) > 1 or len(inside[0].lines) > 2
    if (goes_on_below and is_long) or (len(inside) > 2 and not is_rest):
        for each in inside:
            each.is_note = not each.is_item


def _is_running_text(part: Paragraph, usual_size: float) -> bool:
    """Whether it is a heading, or has lines of one width as the body's paragraphs do."""
    widths = [line.right - line.left for line in part.lines[:-1]]
    is_even = len(widths) > 1 and min(widths) > 0.9 * max(widths) and not part.is_item
    is_even &= all(line.is_prose for line in part.lines[:-1])
    return part.first.size > (0.97 if is_even else 1.12) * usual_size


def _mark_notes(column: list[Part], usual_size: float) -> None:
    """Mark a column's figure captions, and the footnotes at its end."""
    small: list[Paragraph] = []
    for each in column:
        if isinstance(each, Paragraph):
            each.is_note = bool(charts.FIGURE_CAPTION.match(each.text))
            if each.first.size >= _SMALL * usual_size and each.text[0] not in "¹²³⁴⁵⁶⁷⁸⁹":
                small.clear()
            else:
                small.append(each)
    for each in itertools.dropwhile(lambda note: not FOOTNOTE.match(note.text), small):
        each.is_note = len(small) < len(column)
    # A few words under a sentence that goes on belong to something else, such as a wide table.
    match column:
        case [*_, Paragraph(lines=[_, _, *_]) as text, Paragraph(lines=[line]) as last]:
            is_apart = line.top - text.last.bottom > 0.5 * line.size
            last.is_note |= text.is_open and is_apart and not (line.is_prose or last.is_item)


def _mark_ends(column: list[Part], usual_size: float) -> None:
    """Mark where running text starts and stops: at the column's ends, and at tables and figures."""
    is_start = True
    for part, following in itertools.pairwise([*column, None]):
        if not isinstance(part, Paragraph):
            is_start = True
            continue
        part.starts_column = is_start
        part.ends_column = not isinstance(following, Paragraph) or following.is_aside
        is_small = part.first.size < _SMALL * usual_size
        is_start = part.is_caption or (is_start and (part.is_note or is_small))


def _has_scraps(parts: list[Part], usual_size: float) -> bool:
    """Whether short texts stand about the page, as in a form or a diagram, and not in one list."""
    firsts = (part.first for part in parts if isinstance(part, Paragraph) and not part.is_item)
    scraps = [line for line in firsts if not line.is_prose and line.size < 1.12 * usual_size]
    lefts = {round(line.left / 10) for line in scraps}
    middles = {round((line.left + line.right) / 20) for line in scraps}
    return min(len(lefts), len(middles)) >= _MOST_SCRAPS - 1 and 2 * len(scraps) > len(parts)
