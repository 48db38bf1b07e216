"""Segments of the search index. Each holds the postings of some sources, and never changes.

A *posting* says how often a term is in a passage. A segment's postings are sorted by term and cut
into blocks, so that a search reads only the blocks of its own terms.
"""

import functools
import hashlib
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from blackboard.documents import loader
from blackboard.sources.passages import evidence, quotation, to_embed
from blackboard.sources.source import Source, title_of
from blackboard.sources.terms import terms
from blackboard.team.content import read_value
from blackboard.text import steering
from blackboard.text.words import fold, is_chinese

# Raise this when passages or terms come out differently. Older segments are then made anew.
LAYOUT = f"1.{loader.VERSION}"
_BLOCK_POSTINGS = 2000
_SEGMENT_POSTINGS = 3_000_000

Array = NDArray[Any]


class Indexed(NamedTuple):
    """What an index knows of one source without reading it."""

    digest: bytes
    passages: int
    name: int  # a hash, which tells the sources that are called alike
    is_chinese: bool
    texts: bytes = b""  # a hash of what is embedded of it, under which its vectors are stored


class Postings(NamedTuple):
    """Of some sources, whose passages are numbered from 0 in their order."""

    sources: list[Indexed]
    lengths: Array  # of each passage
    marks: Array  # a hash of each, by which a search passes over repeats without reading them
    terms: Array
    rows: Array
    weights: Array  # 2 for each time that the term is in the text, and 1 in its context


class Manifest(msgspec.Struct, array_like=True):
    sources: list[Indexed]
    lengths: bytes
    marks: bytes
    last_terms: bytes  # of each block


class Segment(NamedTuple):
    manifest: Manifest
    blocks: Sequence[bytes] = ()  # empty if they are on the board
    id: int = 0  # on the board


def digest_of(key: str, sha256: bytes) -> bytes:
    """A source's passages depend on its name too."""
    return hashlib.sha256(f"{LAYOUT} {key}".encode() + sha256).digest()[:12]


def name_of(key: str, source: Source) -> str:
    """What a model is told of a source."""
    name = title_of(key, source) + (f" ({source.date})" if source.date else "")
    return "Untitled" if steering.found_in(name) else name


def of_stored(sources: list[tuple[bytes, str, bytes]]) -> Postings:
    """As `of_sources`, with each source as its JSON. It may run in another process."""
    return of_sources((digest, key, read_value(Source, data)) for digest, key, data in sources)


def of_sources(sources: Iterable[tuple[bytes, str, Source]]) -> Postings:
    """Each comes with its digest and its key."""
    indexed, texts, marks = [], [], []
    for digest, key, source in sources:
        own = evidence(key, source)
        texts += [(p.text, f"{p.title} {p.heading} {p.lead_in} {p.columns}") for p in own]
        marks += [zlib.crc32(fold(quotation(p)).encode(errors="replace")) for p in own]
        name = hashlib.sha256(name_of(key, source).encode()).digest()[:7]
        embedded = hashlib.sha256(msgspec.json.encode(to_embed(own))).digest()[:16]
        indexed.append(
            Indexed(digest, len(own), int.from_bytes(name), is_chinese(source.text), embedded)
        )
    return of_texts(indexed, texts)._replace(marks=np.array(marks, np.uint32))


def of_texts(sources: list[Indexed], texts: list[tuple[str, str]]) -> Postings:
    """Each text comes with its context, such as its heading."""
    found: list[int] = []
    counts, lengths, context_terms = [], [], functools.lru_cache(maxsize=1)(terms)
    for text, context in texts:
        (own, length), (around, more) = terms(text), context_terms(context)
        found += own
        found += around
        counts += [len(own), len(around)]
        lengths.append(length + more)
    numbers = np.array(found, np.int64)
    order = np.argsort(numbers, kind="stable")
    parts = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)[order]
    numbers, rows = numbers[order], parts // 2
    firsts = np.flatnonzero(_differs(numbers) | _differs(rows))
    weights = np.add.reduceat(2 - parts % 2, firsts).clip(max=255).astype(np.uint8)
    sizes, marks = np.array(lengths, np.uint32), np.arange(len(texts), dtype=np.uint32)
    return Postings(sources, sizes, marks, numbers[firsts], rows[firsts], weights)


def _differs(values: Array) -> Array:
    """Whether each differs from the one before."""
    found = np.ones(len(values), bool)
    found[1:] = values[1:] != values[:-1]
    return found


def segments_of(parts: Iterable[Postings]) -> Iterator[Segment]:
    """Join postings into as few segments as memory allows."""
    some, size = [], 0
    for part in parts:
        some.append(part)
        if (size := size + len(part.rows)) >= _SEGMENT_POSTINGS:
            yield _joined(some)
            some, size = [], 0
    if some:
        yield _joined(some)


def _joined(parts: list[Postings]) -> Segment:
    offsets = np.cumsum([0, *(len(part.lengths) for part in parts)], dtype=np.uint32)
    numbers = np.concatenate([part.terms for part in parts])
    order = np.argsort(numbers, kind="stable")
    numbers = numbers[order]
    rows = np.concatenate([part.rows + at for part, at in zip(parts, offsets, strict=False)])[order]
    weights = np.concatenate([part.weights for part in parts])[order]
    starts = np.append(np.flatnonzero(_differs(numbers)), len(numbers))
    counts = np.diff(starts).astype(np.uint32)
    # A common term has a block of its own, so that a rare one is quick to read.
    is_first = _differs(starts[:-1] // _BLOCK_POSTINGS) | (counts > _BLOCK_POSTINGS)
    cuts = np.append(np.flatnonzero(is_first), len(counts))
    distinct, compress, blocks = numbers[starts[:-1]], zstandard.ZstdCompressor(1).compress, []
    for first, end in itertools.pairwise(cuts):
        own = slice(starts[first], starts[end])
        # Rising numbers compress well as differences, with their like bytes together.
        gaps = np.diff(rows[own], prepend=np.uint32(0)).view(np.uint8).reshape(-1, 4).T
        columns = distinct[first:end], counts[first:end], gaps, weights[own]
        blocks.append(compress(msgspec.msgpack.encode([each.tobytes() for each in columns])))
    lengths = np.concatenate([part.lengths for part in parts]).tobytes()
    marks = np.concatenate([part.marks for part in parts]).tobytes()
    sources = [source for part in parts for source in part.sources]
    return Segment(Manifest(sources, lengths, marks, distinct[cuts[1:] - 1].tobytes()), blocks)


def block_with(segment: Segment, term: int) -> int | None:
    last_terms = np.frombuffer(segment.manifest.last_terms, np.int64)
    number = int(last_terms.searchsorted(term))
    return number if number < len(last_terms) else None


def read_block(block: bytes, term: int) -> tuple[Array, Array]:
    """Return the rows that have a term, and its weight in each."""
    numbers, counts, gaps, weights = msgspec.msgpack.decode(zstandard.decompress(block))
    is_term = np.frombuffer(numbers, np.int64) == term
    own = np.repeat(is_term, np.frombuffer(counts, np.uint32))
    steps = np.frombuffer(gaps, np.uint8).reshape(4, -1).T.copy().view(np.uint32).ravel()
    return steps.cumsum(dtype=np.uint32)[own], np.frombuffer(weights, np.uint8)[own]


def packed(manifest: Manifest) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(manifest))


def unpacked(data: bytes) -> Manifest:
    return msgspec.msgpack.decode(zstandard.decompress(data), type=Manifest)
