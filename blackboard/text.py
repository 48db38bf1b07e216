"""Words and sentences, in languages with and without spaces."""

import re
import unicodedata

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
_WIDE = f"{HAN}\u3001-\u303f\uff00-\uffef"
_LETTER = rf"(?:[^\W_{HAN}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff])"
UNIT = re.compile(rf"[{HAN}]|{_LETTER}+(?:(?:['’-]|(?<=\d)[.,](?=\d)){_LETTER}+)*")

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ufeff]")
_SPACE_IN_HAN = re.compile(f"(?<=[{_WIDE}]) (?=[{_WIDE}])")
_SENTENCE_END = re.compile(r"[。！？]+[”’」』）]*|(?<![.!?])[.!?]{1,3}[\"'”’)]* (?![a-z])")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|e\.g|i\.e|Mrs?|Ms|Dr|Prof|St|No|Fig|vs|approx)\. $")


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def one_line(text: str) -> str:
    line = " ".join(_CONTROLS.sub(" ", text).split())
    return line if line.isascii() else _SPACE_IN_HAN.sub("", line)


def sentences(text: str) -> list[str]:
    """Joined together, they are the text again."""
    found, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text, max(start, end.end() - 10), end.end()):
            found.append(text[start : end.end()])
            start = end.end()
    return [*found, text[start:]] if text[start:] else found
