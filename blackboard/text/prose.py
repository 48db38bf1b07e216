"""A value as text: its form for reading, its sentences, and what tells one text from another."""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import from_json

from blackboard.text.citation import citations_in
from blackboard.text.words import UNIT, cited_sentences, fold, held_marks, one_line, with_numbers

PHRASE_WORDS = 8
_LONG_TEXT = 200
_LETTERS_BEFORE_MARK = 8  # by which its place is known in a copy
_DIGIT = "[0-9⁰¹²³⁴-⁹]"

# The parts that `as_text` puts before a text.
FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n\n?|$)", re.DOTALL)
TITLE = re.compile(r"\A\s*# (.*)(?:\n\n?|$)")
REFERENCE = re.compile(r"^- \[(\d{1,3})\] ", re.MULTILINE)  # begins one in a list of sources

_BLOCK_END = re.compile(r"\n\s*\n|\n(?=[ \t>]*(?:[-*+•#|]|\d{1,3}[.)] ))|(?<=[。！？])\n")
_HEADING = re.compile(r"^(#+ .*)$", re.MULTILINE)
_LEAD = re.compile(r"^[ \t>]*(?:(?:[-*+•]|#+|\d{1,3}[.)])[ \t]+)?", re.MULTILINE)
_CITATION = re.compile(r" ?\\?\[\^?\d{1,4}\\?\](?!\()")
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]{0,2000}\)")
_WORD = re.compile(rf"{UNIT.pattern}|[%$€£¥<>≤≥]|[-−](?=\d)")


def main_field(is_text: dict[str, bool]) -> str | None:
    """The field that makes a value a text: its only one, or its `body` or `text`."""
    return next(
        (n for n in (is_text if len(is_text) == 1 else ("body", "text")) if is_text.get(n)), None
    )


def as_text(data: Any, *, front_matter: bool = False) -> str:
    """A value for reading: a lone text as it is, a titled body as Markdown, else as an outline."""
    if not isinstance(data, dict):
        return "\n".join(_outline(data))
    main = main_field({name: isinstance(value, str) for name, value in data.items()})
    if main is None:
        return "\n".join(_outline(data))
    rest = {name: value for name, value in data.items() if name != main and value not in ("", [])}
    cited = citations_in(data)
    if cited and all(f"\n- [{each.number}] " in data[main] for each in cited):
        del rest["citations"]  # the text lists them
    title = rest.pop("title") if isinstance(rest.get("title"), str) else ""
    text = f"# {' '.join(title.split())}\n\n{data[main]}" if title else str(data[main])
    if not rest:
        return text
    if front_matter:
        lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in rest.items())
        return "\n".join(["---", *lines, "---", "", text])
    return "\n".join([text, "", "---", *_outline(rest)])


def titled(data: Any) -> str:
    """A text under its title, without the value's other fields. Any other value as an outline."""
    text = data.get("body", data.get("text")) if isinstance(data, dict) else None
    return as_text(
        {"title": data.get("title", ""), "body": text} if isinstance(text, str) else data
    )


def _outline(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and data:
        for name, value in data.items():
            first, *more = lines = list(_outline(value))
            if more or (isinstance(value, dict | list) and value):
                yield from (f"{name}:", *(f"  {line}" for line in lines))
            else:
                yield f"{name}: {first}"
    elif isinstance(data, list) and data:
        for item in data:
            first, *more = _outline(item)
            yield from (f"- {first}", *(f"  {line}" for line in more))
    else:
        yield from data.split("\n") if isinstance(data, str) else [json.dumps(data)]


def strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from strings(part)


def main_text(data: Any) -> str:
    """The text that a value is, whatever else it holds: its main field, or a long string."""
    if not isinstance(data, dict):
        return ""
    text = data.get("body") or data.get("text") or (len(data) == 1 and next(iter(data.values())))
    if isinstance(text, str):
        return text
    longest = max(strings(data), key=len, default="")
    return longest if len(longest) >= _LONG_TEXT else ""


def text_key(text: str) -> int | None:
    """By which the board finds a text under any name. Line endings and outer space do not count."""
    if not (text := text.strip()):
        return None
    if "\r" in text:  # much quicker than a replacement that finds nothing
        text = text.replace("\r\n", "\n")
    digest = hashlib.sha256(text.encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def keys_of(content: bytes) -> tuple[int | None, int | None]:
    """Those of a value's text, and of the file that it says it was read from."""
    if not content.startswith(b"{"):
        return None, None
    try:
        data = from_json(content)
    except ValueError:  # a file's own bytes
        return None, None
    file = data.get("file_sha256")
    return text_key(main_text(data)), text_key(file) if isinstance(file, str) else None


def bare(text: str) -> str:
    """The text that `words` finds its words in."""
    return fold(_LINK_TARGET.sub("", _CITATION.sub("", text)) if "]" in text else text)


def words(text: str) -> list[str]:
    """Without case, markup or punctuation, but with every digit and sign."""
    return _WORD.findall(bare(text))


def phrases(text: str) -> set[int]:
    """Its runs of words, as hashes for this process. A shorter text is one run."""
    found = words(text)
    return set(map(hash, runs_of(found, min(PHRASE_WORDS, len(found)))))


def runs_of(found: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(found[start:] for start in range(length)), strict=False)


def sentences_of(text: str) -> Iterator[str]:
    return (sentence for sentence, _ in citing_sentences(text))


def citing_sentences(
    text: str, is_wanted: Callable[[str], bool] = bool
) -> Iterator[tuple[str, list[int]]]:
    """Of Markdown or plain text, however its lines are wrapped, each with the numbers it cites.

    A paragraph is passed over unless it `is_wanted`.
    """
    blocks = _BLOCK_END.split(_HEADING.sub(r"\1\n", text.replace("\r\n", "\n")))
    for block in filter(is_wanted, blocks):
        found = cited_sentences(one_line(held_marks(_LEAD.sub("", block))))
        if block.lstrip().startswith("|") and found:  # a table's row is one sentence
            row = " ".join(sentence for sentence, _ in found)
            found = [(row, [number for _, numbers in found for number in numbers])]
        yield from (each for each in found if UNIT.search(each[0]))


def readings(pasted: str, original: str) -> Iterator[str]:
    """Yield what a text may have been, if it was copied from a saved form of `original`.

    A footnote's number arrives glued to the text. It is taken out only where the original has a
    mark, since anywhere else it is part of a figure. Each line may be a row or an item.
    """
    yield pasted
    parts = with_numbers(_LINK_TARGET.sub("", original), lambda _: "\0").split("\0")
    for before, after in itertools.pairwise(parts):
        if letters := re.findall(r"[^\W_]", before.rpartition("\n")[2])[-_LETTERS_BEFORE_MARK:]:
            figure = re.sub(r"\W*+(\d*).*", r"\1", after.partition("\n")[0], count=1)
            lead = r"[\W_]{0,9}".join(letters) + r"[^\w\s]{0,9}\t?"
            note = rf"{_DIGIT}{{1,4}}?(?:,{_DIGIT}{{1,3}})*(?=(?:{figure})?(?!{_DIGIT}))"
            pasted = re.sub(f"({lead}){note}", r"\1 ", pasted)
    yield from (pasted, pasted.replace("\n", "\n\n"))
