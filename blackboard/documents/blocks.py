"""What every reader gives: a document's blocks in reading order, and what is known about it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

PAGE_END = "\f"
MAX_TEXT_BYTES = 20_000_000

Kind = Literal["heading", "paragraph", "item", "note", "caption", "header", "row"]

_RAISED = str.maketrans("0123456789+-−–=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th", "er", "re", "e", "o", "a"})


class Block(NamedTuple):
    """A heading, a paragraph, a list item, a note, or a part of a table.

    A note, such as a footnote or a figure's caption, does not interrupt a list around it.
    A table is an optional caption, one header (empty if it has none), and its rows. Their cells
    are joined with ` | `. `tables.table` makes these.
    """

    kind: Kind
    text: str  # with `PAGE_END` where it runs on to the next page
    page: int = 0  # on which it starts; 0 if the document has no pages
    level: int = 0  # of a heading, from 1; or how deeply an item is nested, from 0
    line: int = 0  # of a text file, or the row of a spreadsheet


@dataclass
class Extraction:
    """What a reader found in one file. What the file does not give stays empty."""

    blocks: list[Block] = field(default_factory=list)
    title: str = ""
    authors: list[str] = field(default_factory=list)
    date: str = ""  # in ISO form: 2024, 2024-03 or 2024-03-05
    address: str = ""  # a URL
    pages: int = 0
    ocr_pages: list[int] = field(default_factory=list)
    # For the intake report: each remark, with the pages that it concerns.
    remarks: dict[str, set[int]] = field(default_factory=dict)
    is_incomplete: bool = False

    def warn(self, what: str, page: int = 0) -> None:
        """Note that text which the user would expect to be read may be missing or wrong."""
        self.is_incomplete = True
        self.remark(what, page)

    def remark(self, what: str, page: int = 0) -> None:
        """Note something that is left out on purpose, such as "hidden text left out"."""
        pages = self.remarks.setdefault(what, set())
        if page:
            pages.add(page)


def superscript(text: str) -> str:
    """Return raised text in a form that cannot run into the figure before it: 10³, not 103."""
    core = text.strip()
    if core in _ORDINAL_ENDINGS or not any(each.isalnum() for each in core):
        return text
    raised = core.translate(_RAISED)
    if not any(each.isascii() and each.isalnum() for each in raised) and core[0] != "[":
        return text.replace(core, raised.replace(".", "˙"))
    if core[0] == "[":  # a reference mark, which is set apart already
        return text
    return text.replace(core, f"^{core}" if len(core) == 1 else f"^({core})")


def subscript(text: str) -> str:
    """Return lowered text in a form that stays apart from what it follows: CO₂, and t_max."""
    return f"_{text}" if text[:1].isalpha() else text.translate(_LOWERED)
