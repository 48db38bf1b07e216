"""A PDF's title, authors, date and address, from its properties and its first page."""

import itertools
import re

from blackboard.documents.blocks import Extraction
from blackboard.documents.metadata import keep_shown, plain_words
from blackboard.documents.pdf.geometry import LINE_HYPHEN, Page
from blackboard.documents.pdf.paragraphs import Paragraph
from blackboard.text.words import is_chinese, one_line

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_NO_TITLE = re.compile(
    r"^[\d\W]*$|^.{,3}$|\.\w{2,4}$|untitled|^(?:page|seite|p[aá]gina) \d"
    r"|^(?:Microsoft |PowerPoint|(?:table of )?contents$|chapter \d|\d[\d.]* )",
    re.IGNORECASE,
)
_BODY = re.compile(r"abstract|summary|1\.? ", re.IGNORECASE)
_DOI = re.compile(r"(?:doi\.org/|\bdoi:? ?)(10\.\d{4,9}/[^\s,;]*\w)", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"[,;，、&|]| and ")
_NAME = re.compile(
    r"(?:[^\W\d_a-z][\w.'’-]* ){1,2}(?:(?:van|von|de[rn]?|la) ){0,2}[^\W\d_a-z][\w'’-]+"
)
_BROKEN_NAME = re.compile(r"((?:,| and) [^\W\d]+)\n(?=[^\W\d]+(?:,| and |$))", re.MULTILINE)
_MARKS = re.compile(r"[⁰¹²³⁴-⁹*∗†‡§¶?´]|\^\(.*?\)|\^.")
_NO_NAME = re.compile(
    r"\b(?:Inc|Ltd|Corp|Labs?|Universit\w+|Institute|Research|Department|School|College|Press)\b"
)


def year(properties: dict[str, str], pages: list[Page]) -> str:
    """Return the year in which the file was made, if the first page to print a year prints it."""
    made = properties.get("CreationDate", "").removeprefix("D:")[:4]
    years = (_YEAR.findall(" ".join(span.text for span in page.spans)) for page in pages[:2])
    return made if made in next(filter(None, years), ()) else ""


def describe(
    found: Extraction, properties: dict[str, str], first_page: list[Paragraph], usual_size: float
) -> None:
    """Fill in the details. Programs put anything in the properties, so the page must agree."""
    found.title = one_line(properties.get("Title", ""))
    names = _names(one_line(properties.get("Author", "")))
    found.authors = [name for name in names if _is_name(name) or is_chinese(name)]
    keep_shown(found)
    largest = max(first_page, key=lambda each: round(each.first.size), default=None)
    printed = _printed_title(largest, first_page, usual_size) if largest else ""
    if _NO_TITLE.search(found.title) or plain_words(found.title) in plain_words(printed):
        found.title = printed
    below = first_page[first_page.index(largest) + 1 :] if largest and printed else []
    lines = [line.text for each in below for line in each.lines][:25]
    lines = list(itertools.takewhile(lambda text: not _BODY.match(text), lines))
    # A name may be broken between its words, at the end of a line.
    lines = _BROKEN_NAME.sub(r"\1 ", "\n".join(lines)).split("\n")
    lists = [names for text in lines if len(names := _byline(text)) > 1 and "|" not in text]
    if lists:
        found.authors = list(dict.fromkeys(itertools.chain(*map(_byline, lines))))
    if len(dois := {each for part in first_page for each in _DOI.findall(part.text)}) == 1:
        found.address = f"https://doi.org/{dois.pop()}"


def _names(text: str) -> list[str]:
    names = (each.strip() for each in _BETWEEN_NAMES.split(text))
    return [e for e in names if len(e) > 1 and not re.search(r"(?i)user|admin|anonymous", e)]


def _printed_title(largest: Paragraph, first_page: list[Paragraph], usual_size: float) -> str:
    """Return the largest text of the page, if it stands out as no section's heading does."""
    same = [each for each in first_page if abs(each.first.size - largest.first.size) < 0.5]
    start = first_page.index(largest)
    is_once = first_page[start : start + len(same)] == same and len(same) < 4
    # A paragraph that goes on in another has its lines, too.
    own = [e for n, e in enumerate(same) if not any(e.first in x.lines for x in same[:n])]
    whole = " ".join(each.text for each in own).replace(LINE_HYPHEN, "-")
    text = one_line(whole.partition(" | ")[0])
    is_large = largest.first.size > 1.2 * usual_size and not largest.is_caption
    return (
        text if is_once and is_large and 3 < len(text) < 250 and not _NO_TITLE.search(text) else ""
    )


def _is_name(text: str) -> bool:
    return len(text) < 40 and bool(_NAME.fullmatch(text)) and not _NO_NAME.search(text)


def _byline(text: str) -> list[str]:
    """Return the names in a line that is little but a list of names."""
    parts = _names(_MARKS.sub("", text[:1000]))
    names = list(filter(_is_name, parts))
    return names if len(names) >= 0.7 * len(parts) else []
