"""A PDF as its reader sees it.

PDFium gives the characters and the shapes of each `page`. Its `margins` are taken out, and `layout`
finds its columns, paragraphs and tables. `continuations` joins those from page to page, and
`outline` makes the blocks of the whole.
"""

import itertools
import threading
from collections import Counter
from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from blackboard.documents.blocks import Extraction
from blackboard.documents.errors import UnusableError
from blackboard.documents.pdf import continuations, details, layout, margins, outline
from blackboard.documents.pdf.cells import Table
from blackboard.documents.pdf.geometry import Page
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
    usual_size = _usual_size(pages)
    year = details.year(properties, pages)  # a running head may be all that prints it
    margins.remove_running_text(pages, usual_size, found)
    parts = [part for page in pages for part in layout.parts_of(page, usual_size, found)]
    first_page = [part for part in parts if isinstance(part, Paragraph) and part.page == 1]
    parts = continuations.join_tables(outline.with_captions(parts))
    parts = continuations.join_paragraphs(parts, usual_size)
    continuations.mark_halves(parts, found)
    for table in (part for part in parts if isinstance(part, Table) and part.doubt):
        for row in table.rows:
            found.remark(table.doubt, row.page)
    found.blocks = list(outline.blocks(parts, usual_size, bookmarks, found))
    details.describe(found, properties, first_page, usual_size)
    found.date = year
    return found


def _opened(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise UnusableError("unsupported", "it needs a password") from None
        raise


def _usual_size(pages: list[Page]) -> float:
    """Return the size of the running text. Tables and small print may have more characters."""
    sizes = Counter[float]()
    for span in itertools.chain.from_iterable(page.spans for page in pages):
        sizes[max(1, round(span.size, 1))] += len(span.text) * (20 if span.is_prose else 1)
    return sizes.most_common(1)[0][0] if sizes else 10
