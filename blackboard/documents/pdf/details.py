"""A PDF's title, authors, date and address, from its properties and its first page."""

import itertools
import re

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf.paragraphs import Paragraph
from blackboard.text import fold, one_line

_DATE = re.compile(r"(?:D:)?((?:19|20)\d\d)(0[1-9]|1[0-2])?([0-3]\d)?")
_DOI = re.compile(r"(?:doi\.org/|\bdoi:? ?)(10\.\d{4,9}/[^\s,;]*\w)", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"[,;，、&]| and ")
_NAME = re.compile(
    r"(?:[^\W\d_a-z][\w.'’-]* ){1,2}(?:(?:van|von|de[rn]?|la) ){0,2}[^\W\d_a-z][\w'’-]+"
)
_MARKS = re.compile(r"[⁰¹²³⁴-⁹*∗†‡§¶]|\^\(.*?\)|\^.")
_NO_NAME = re.compile(
    r"\b(?:Inc|Ltd|Corp|Labs?|Universit\w+|Institute|Research|Department|School)\b"
)


def describe(found: Extraction, properties: dict[str, str], first_page: list[Paragraph]) -> None:
    """Fill in the details. Programs put anything in the properties, so the page must agree."""
    shown = _letters(" ".join(block.text for block in found.blocks if block.page <= 2))
    title = one_line(properties.get("Title", ""))
    largest = max(first_page, key=lambda each: round(each.first.size), default=None)
    headings = [block for block in found.blocks[:20] if block.kind == "heading" and block.page == 1]
    if len(title) > 3 and _letters(title) in shown:
        found.title = title
    elif largest and (same := [h for h in headings if _letters(h.text) == _letters(largest.text)]):
        found.title = same[0].text
    elif " " in title and not re.search(
        r"\.\w{2,4}$|^Microsoft |untitled|^PowerPoint", title, re.I
    ):
        found.title = title
    stated = _names(one_line(properties.get("Author", "")))
    below = first_page[first_page.index(largest) + 1 :][:8] if largest else []
    byline = list(itertools.chain(*(_byline(each.text) for each in below if each.lines < 8)))
    found.authors = byline or [n for n in stated if _NAME.fullmatch(n) or _letters(n) in shown]
    if date := _DATE.match(properties.get("CreationDate", "")):
        found.date = "-".join(filter(None, date.groups()))
    if len(dois := {each for part in first_page for each in _DOI.findall(part.text)}) == 1:
        found.address = f"https://doi.org/{dois.pop()}"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", fold(text))


def _names(text: str) -> list[str]:
    names = (each.strip() for each in _BETWEEN_NAMES.split(text))
    return [
        name for name in names if len(name) > 1 and not re.search(r"(?i)user|admin|anonymous", name)
    ]


def _byline(text: str) -> list[str]:
    """Return the names in a line that is little but a list of names."""
    parts = _names(_MARKS.sub("", text[:1000]))
    names = [
        each
        for each in parts
        if len(each) < 40 and _NAME.fullmatch(each) and not _NO_NAME.search(each)
    ]
    return names if len(names) >= 2 and len(names) >= 0.7 * len(parts) else []
