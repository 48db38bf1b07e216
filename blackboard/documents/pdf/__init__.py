"""A PDF as its reader sees it.

PDFium gives the characters and the shapes of each `page`. Its `margins` and the labels of its
`charts` are taken out. The rest is cut into `columns`, in which `grids` finds the tables and
`paragraphs` joins the lines. `outline` then makes the blocks of the whole.
"""

import itertools
import threading
from collections import Counter
from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from blackboard.documents.blocks import Extraction
from blackboard.documents.errors import UnusableError
from blackboard.documents.pdf import charts, columns, details, grids, margins, outline, paragraphs
from blackboard.documents.pdf.cells import Table, table_of
from blackboard.documents.pdf.geometry import Box, Page, Span, is_prose, joined, lines_of
from blackboard.documents.pdf.outline import Part
from blackboard.documents.pdf.page import read_page
from blackboard.documents.pdf.paragraphs import Paragraph

MAX_PAGES = 20_000

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not safe in threads


def read(data: bytes) -> Extraction:
    """Return a PDF's blocks, with remarks on what is left out or doubtful."""
    found = Extraction()
    with _ONE_AT_A_TIME, _opened(data) as document:
        found.pages = len(document)
        if found.pages > MAX_PAGES:
            raise UnusableError("unsupported", f"it has over {MAX_PAGES:,} pages")
        document.init_forms()
        has_layers = b"/OCProperties" in data or b"/OCG" in data
        pages = []
        for number in range(1, found.pages + 1):
            with closing(document[number - 1]) as source:
                pages.append(read_page(source, number, found, has_layers))
        bookmarks = {outline.plain_title(each.get_title()) for each in document.get_toc()}
        properties = document.get_metadata_dict()
    margins.remove_running_text(pages, found)
    usual_size = _usual_size(pages)
    parts = [part for page in pages for part in _parts(page, usual_size, found)]
    first_page = [part for part in parts if isinstance(part, Paragraph) and part.page == 1]
    parts = paragraphs.across_columns(outline.with_captions(parts), usual_size)
    _mark_doubts(parts, found)
    found.blocks = list(outline.blocks(parts, usual_size, bookmarks))
    details.describe(found, properties, first_page)
    return found


def _opened(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise UnusableError("unsupported", "it needs a password") from None
        raise


def _mark_doubts(parts: list[Part], found: Extraction) -> None:
    """Half of a sentence must not pass for a whole one."""
    for part in parts:
        if isinstance(part, Table):
            if part.is_irregular:
                found.remark("a form or an irregular table, read line by line", part.rows[0].page)
            elif part.width > 2 and not part.header_rows:
                found.remark("a table with no header found", part.rows[0].page)
        elif part.is_second_half or part.is_first_half:
            part.text = "… " * part.is_second_half + part.text + " …" * part.is_first_half
            found.remark("a sentence whose other half was not found, marked with …", part.page)


def _usual_size(pages: list[Page]) -> float:
    """Return the size of the running text. Tables and small print may have more characters."""
    sizes = Counter[float]()
    for span in itertools.chain.from_iterable(page.spans for page in pages):
        sizes[round(span.size, 1)] += len(span.text) * (20 if is_prose(span) else 1)
    return sizes.most_common(1)[0][0] if sizes else 0


def _parts(page: Page, usual_size: float, found: Extraction) -> list[Part]:
    """Return a page's paragraphs and tables in reading order."""
    margins.remove_line_numbers(page, found)
    charts.remove_labels(page, found)
    # A ruled table takes its place among the columns as one span.
    ruled: dict[Span, grids.Grid] = {}
    for grid in grids.ruled(page):
        own = set(itertools.chain(*grid.lines))
        box, first = Box.around(own), grid.lines[0][0]
        stand_in = Span(
            "¤", box.left, first.top, box.right, first.bottom, first.size, order=first.order
        )
        page.spans = [span for span in page.spans if span not in own] + [stand_in]
        ruled[stand_in] = grid
    parts: list[Part] = []
    for region in columns.regions(page.spans, page.across):
        lines = lines_of(region)
        if contents := [line for line in lines if grids.is_contents_entry(joined(line).text)]:
            found.remark("table of contents left out", page.number)
            lines = [line for line in lines if line not in contents]
        column = _column(lines, ruled, page)
        paragraphs.mark_notes(column, usual_size)
        is_start = True
        for part in column:
            if isinstance(part, Paragraph):
                part.starts_column = is_start
            is_start = (
                not isinstance(part, Paragraph)
                or part.is_caption
                or (is_start and part.first.size < 0.93 * usual_size)
            )
        for part, following in itertools.pairwise([*column, None]):
            if isinstance(part, Paragraph):
                part.ends_column = not isinstance(following, Paragraph) or following.is_note
        parts += column
    return parts


def _column(lines: grids.Lines, ruled: dict[Span, grids.Grid], page: Page) -> list[Part]:
    pieces: list[grids.Grid | Span] = []
    for has_table, group in itertools.groupby(lines, lambda line: any(s in ruled for s in line)):
        if has_table:
            pieces += [ruled.get(span, span) for span in itertools.chain(*group)]
        else:
            pieces += grids.unruled(list(group), page.across)
    parts: list[Part] = []
    for _, run in itertools.groupby(pieces, type):
        same = list(run)
        if text := [piece for piece in same if isinstance(piece, Span)]:
            parts += paragraphs.paragraphs(text, page.number, page.box.right)
        parts += [table_of(piece, page.number) for piece in same if isinstance(piece, grids.Grid)]
    return parts
