"""A source cut into passages of whole units, each with its place and its context."""

import operator
import threading
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import cachetools
from pydantic import BaseModel, Field

from blackboard.documents import loader
from blackboard.documents.units import Unit, size, units, whole_sentences
from blackboard.sources.source import Source, key_of
from blackboard.text.words import clipped

LONGEST_EMBEDDED = 1000  # characters of a passage or a query
_PASSAGE_SIZE = 400  # some 65 words, or 80 Chinese characters
_PIECES_KEPT = 60_000  # about 40 MB
_LONGEST_TITLE = 80
_PLACE = operator.attrgetter("block", "page", "last_page", "context")


class Piece(NamedTuple):
    """Some sentences of a paragraph, or a list item, or a table's row."""

    text: str
    locator: str
    heading: str
    lead_in: str  # a line for each sentence that introduces its list, or its table's caption
    columns: str  # the header of its table
    title: str
    is_evidence: bool

    @property
    def place(self) -> str:
        return f"{self.locator}, {self.heading}" if self.heading else self.locator


class Passage(BaseModel):
    source: str
    position: int  # among its source's passages
    part: int = Field(default=0, exclude_if=lambda value: not value)  # of a unit, in its passage
    place: str
    heading: str
    title: str = ""  # of a converted document, whose sections are often only "Introduction"
    lead_in: str = ""
    columns: str = ""
    text: str


def quotation(passage: Piece | Passage, text: str | None = None) -> str:
    """Return a passage, or this `text` of it, under the lines that it needs to stay true."""
    return "\n".join(filter(None, [passage.lead_in, passage.columns, text or passage.text]))


def texts_of_units(passage: Piece | Passage) -> list[str]:
    """Return a passage's sentences. An item or a row is one unit."""
    if passage.lead_in or passage.columns or " | " in passage.text:
        return [passage.text]
    return [each.strip() for each in whole_sentences(passage.text)]


def units_of(passage: Passage) -> list[Passage]:
    """Return each unit of a passage as a passage of its own."""
    texts = enumerate(texts_of_units(passage))
    return [passage.model_copy(update={"part": part, "text": text}) for part, text in texts]


def pieces(ref: str, source: Source) -> list[Piece]:
    """Return all the passages of a source."""
    return _cut(key_of(ref), source)


@cachetools.cached(
    cachetools.LRUCache(_PIECES_KEPT, lambda found: min(len(found) + 1, _PIECES_KEPT // 4)),
    lock=threading.Lock(),
)
def _cut(key: str, source: Source) -> list[Piece]:
    return list(_pieces(PurePosixPath(key), source))


def evidence(key: str, source: Source) -> list[Piece]:
    """Return the passages that are searched. A passage's position is its place among these."""
    return [piece for piece in _cut(key, source) if piece.is_evidence]


def to_embed(passages: list[Piece]) -> list[str]:
    """Return the text of each that an embedding model is sent."""
    return [f"{each.heading}\n{quotation(each)}".strip()[:LONGEST_EMBEDDED] for each in passages]


def _pieces(key: PurePosixPath, source: Source) -> Iterator[Piece]:
    blocks = loader.blocks_of(
        source.text, source.reader, is_converted=bool(source.file_sha256), suffix=key.suffix.lower()
    )
    first_heading = next((block.text for block in blocks if block.kind == "heading"), "")
    title = f"{key.stem} {clipped(source.title or first_heading, _LONGEST_TITLE)}".strip()
    for group in _groups(units(blocks)):
        unit, text = group[0], group[0].text
        for each in group[1:]:
            text += each.text if text.endswith(tuple("。！？」』）")) else f" {each.text}"
        lead_ins, columns = list(unit.context), ""
        if unit.kind == "row" and lead_ins:
            columns = lead_ins.pop()
        context = "\n".join(lead_ins), columns
        yield Piece(text, _locator(unit, source), unit.heading, *context, title, unit.is_evidence)


def _groups(found: Iterator[Unit]) -> Iterator[list[Unit]]:
    """Runs of units from one place in one block, up to the size of a passage."""
    group: list[Unit] = []
    total = 0
    for unit in found:
        total += size(unit.text) + 1
        if group and (total > _PASSAGE_SIZE or _PLACE(unit) != _PLACE(group[0])):
            yield group
            group, total = [], size(unit.text) + 1
        group.append(unit)
    if group:
        yield group


def _locator(unit: Unit, source: Source) -> str:
    kind = source.reader.partition(" ")[0]
    if unit.line:
        return f"{'row' if kind in ('csv', 'workbook') else 'line'} {unit.line}"
    if not unit.page:
        return f"para. {unit.paragraph}"
    locator = f"{'slide' if kind == 'slides' else 'p.'} {unit.page}"
    if unit.last_page > unit.page:
        locator += f"–{unit.last_page}"
    if unit.page in source.ocr_pages or unit.last_page in source.ocr_pages:
        locator += " (OCR)"
    return locator
