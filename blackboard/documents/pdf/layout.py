"""A page's paragraphs and tables, in reading order."""

import itertools
import re

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf import charts, columns, margins, ruled_tables, unruled_tables
from blackboard.documents.pdf.cells import tables_of
from blackboard.documents.pdf.continuations import Part
from blackboard.documents.pdf.geometry import (
    Box,
    Lines,
    Page,
    Span,
    is_prose,
    joined,
    lines_of,
    runs_on,
)
from blackboard.documents.pdf.grid import Grid
from blackboard.documents.pdf.paragraphs import FOOTNOTE, Paragraph, paragraphs

_CONTENTS_ENTRY = re.compile(r"(?:[.·…] ?){5} ?(?:\d{1,4}|[ivxlc]{1,7})$")
_SMALL = 0.93  # of the usual size
_MOST_SCRAPS = 5  # short texts in a row


def parts_of(page: Page, usual_size: float, found: Extraction) -> list[Part]:
    """Return a page's parts, and note in `found` what is left out or doubtful."""
    margins.remove_line_numbers(page, found)
    ruled = _take_ruled_tables(page)
    charts.remove_labels(page, set(ruled), usual_size, found)
    parts: list[Part] = []
    for region in columns.regions(page.spans, page.across):
        lines = lines_of(region)
        kept = [line for line in lines if not _CONTENTS_ENTRY.search(joined(line).text[-24:])]
        if len(kept) < len(lines):
            found.remark("table of contents left out", page.number)
        asides, footnotes = _take_asides(kept), _take_footnotes(kept, page)
        column = _column(kept, ruled, page)
        _mark_notes(column, usual_size)
        _mark_ends(column, usual_size)
        parts += [*column, *_notes(asides, page), *(notes := _notes(footnotes, page))]
        if notes:  # a long one goes on at the foot of the next column
            notes[0].starts_column = notes[-1].ends_column = True
    if _has_scraps(parts, usual_size):
        found.remark("scattered labels or fields, whose order may be wrong", page.number)
    return parts


def _notes(lines: list[Span], page: Page) -> list[Paragraph]:
    notes = list(paragraphs(lines, page.number, page.box.right)) if lines else []
    for note in notes:
        note.is_note = True
    return notes


def _take_ruled_tables(page: Page) -> dict[Span, Grid]:
    """Put one span in place of each, by which it takes its place among the columns."""
    ruled = {}
    for grid in ruled_tables.find(page):
        own = set(itertools.chain(*grid.lines))
        box, first = Box.around(own), grid.lines[0][0]
        place = Span(
            "¤", box.left, first.top, box.right, first.bottom, first.size, order=first.order
        )
        page.spans = [span for span in page.spans if span not in own] + [place]
        ruled[place] = grid
    return ruled


def _take_asides(lines: Lines) -> list[Span]:
    """Take out the notes in a margin, which stand beside a sentence that runs on past them."""
    main = [max(line, key=lambda span: span.right - span.left) for line in lines]
    prose = list(filter(is_prose, main))
    if len(prose) < 4 or 2 * len(prose) < len(lines) or all(len(line) == 1 for line in lines):
        return []
    left, right = sorted(span.left for span in prose)[1], sorted(span.right for span in prose)[-2]
    outside = [
        [s for s in line if s is not own and (s.right < left or s.left > right)]
        for line, own in zip(lines, main, strict=True)
    ]
    amid = sum(runs_on(main[n - 1], main[n]) for n, some in enumerate(outside) if some and n)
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


def _column(lines: Lines, ruled: dict[Span, Grid], page: Page) -> list[Part]:
    pieces: list[Grid | Span] = []
    for has_table, group in itertools.groupby(lines, lambda line: any(s in ruled for s in line)):
        if has_table:
            pieces += [ruled.get(span, span) for span in itertools.chain(*group)]
        else:
            pieces += unruled_tables.find(list(group), page.across)
    parts: list[Part] = []
    for _, run in itertools.groupby(pieces, type):
        same = list(run)
        if text := [piece for piece in same if isinstance(piece, Span)]:
            parts += paragraphs(text, page.number, page.box.right)
        for grid in (piece for piece in same if isinstance(piece, Grid)):
            parts += tables_of(grid, page.number)
    return parts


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


def _mark_ends(column: list[Part], usual_size: float) -> None:
    """Mark where running text starts and stops: at the column's ends, and at tables and figures."""
    is_start = True
    for part, following in itertools.pairwise([*column, None]):
        if not isinstance(part, Paragraph):
            is_start = True
            continue
        part.starts_column = is_start
        part.ends_column = (
            not isinstance(following, Paragraph) or following.is_note or following.is_caption
        )
        is_start = part.is_caption or (is_start and part.first.size < _SMALL * usual_size)


def _has_scraps(parts: list[Part], usual_size: float) -> bool:
    """Whether short texts stand about the page, as in a form or a diagram, and not in one list."""
    scraps = [
        part
        for part in parts
        if isinstance(part, Paragraph)
        and not is_prose(part.first)
        and not part.is_item
        and part.first.size < 1.12 * usual_size
    ]
    lefts = {round(part.first.left / 10) for part in scraps}
    middles = {round((part.first.left + part.first.right) / 20) for part in scraps}
    return min(len(lefts), len(middles)) >= _MOST_SCRAPS - 1 and 2 * len(scraps) > len(parts)
