"""Finds words in many short texts, in any language, with SQLite's full-text index in memory."""

import functools
import itertools
import math
import re
import sqlite3
import threading
import weakref
from collections.abc import Iterable
from typing import Any

from blackboard.text.words import HAN, plain_forms

_HAN_RUN = re.compile(f"[{HAN}]+")
_CONTEXT_WEIGHT = 0.5
_LEAST_RARITY = 1e-6  # in FTS5
_ROWS_AT_ONCE = 400
_TERMS_KEPT = 2000


class _Simplified(dict[int, str]):
    """A table for `str.translate`. By character, so that a word is the same alone as in a text."""

    def __missing__(self, code: int) -> str:
        self[code] = _converter().convert(chr(code))
        return self[code]


@functools.cache
def _converter() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


_SIMPLIFIED = _Simplified()


def _spaced(text: str) -> str:
    """Each Chinese character, in its simplified form, is a word to the index."""
    if text.isascii():
        return text
    return _HAN_RUN.sub(
        lambda run: f" {' '.join(run[0].translate(_SIMPLIFIED))} ", plain_forms(text)
    )


class Index:
    """Of texts, each with its context, such as a heading. They are known by position, from 0."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(text, context, content='', "
            "tokenize='porter unicode61 remove_diacritics 2')"
        )
        spaced_context = functools.lru_cache(maxsize=1)(_spaced)
        rows = (
            (n, _spaced(text), spaced_context(around)) for n, (text, around) in enumerate(texts)
        )
        # Many rows a statement, because each step takes the interpreter lock back.
        self._count = 0
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            values = ", ".join(["(?, ?, ?)"] * len(some))
            insert = f"INSERT INTO texts (rowid, text, context) VALUES {values}"
            self._database.execute(insert, list(itertools.chain(*some)))
            self._count += len(some)
        self._database.commit()
        self._found: dict[str, dict[int, float]] = {}

    def scores(self, term: str) -> dict[int, float]:
        """The texts that have a word or phrase in any English form, by BM25, the best first."""
        with self._lock:
            if term not in self._found:
                if len(self._found) >= _TERMS_KEPT:
                    self._found.clear()
                phrase = _spaced(term).replace('"', " ")
                score = f"-bm25(texts, 1.0, {_CONTEXT_WEIGHT})"
                query = f"SELECT rowid, {score} FROM texts WHERE texts MATCH ? ORDER BY 2 DESC, 1"
                found = self._database.execute(query, [f'"{phrase}"']).fetchall()
                # FTS5 gives next to nothing for a word that half the texts have. Among a few
                # sources that is the topic itself, so its rarity is reckoned as Lucene does.
                odds = (self._count - len(found) + 0.5) / (len(found) + 0.5)
                factor = math.log(1 + odds) / (math.log(odds) if odds > 1 else _LEAST_RARITY)
                self._found[term] = {row: score * factor for row, score in found}
            return self._found[term]
