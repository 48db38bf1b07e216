"""Words, sentences and marks of citation, in languages with and without spaces."""

import re
import unicodedata
from collections.abc import Callable

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
HAN_DIGITS = "一二三四五六七八九十"  # as lists, sections and tables are numbered
_WIDE = f"{HAN}\u3001-\u303f\uff00-\uffef"
_LETTER = rf"(?:[^\W_{HAN}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff])"
UNIT = re.compile(rf"[{HAN}]|{_LETTER}+(?:(?:['’-]|(?<=\d)[.,](?=\d)){_LETTER}+)*")

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ufeff]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]")
_IS_HAN = re.compile(f"[{HAN}]")
_SPACE_IN_HAN = re.compile(f"(?<=[{_WIDE}]) (?=[{_WIDE}])")
_SENTENCE_END = re.compile(
    r"[。！？]+[”’」』）]*|(?<![.!?])[.!?]{1,3}[\"'”’)]*"
    r"(?:[⁰¹²³⁴-⁹][⁰¹²³⁴-⁹,⁻]{0,20}|(?:\[\d{1,3}\]){1,9})? (?![a-z,;.|])"
)
# In doubt a sentence goes on: two as one are still true, and half of one may not be.
_ABBREVIATION = re.compile(
    r"(?:(?<![°\w'’])(?:[A-Z]|(?:[A-Za-z]{1,2}\.){1,3}[A-Za-z]|Mrs?|Ms|Messrs|Dr|Prof|St|Mt|Jr|Sr"
    r"|Rev|Hon|Gen|Gov|Sen|Rep|Lt|Col|Capt|Sgt|Inc|Ltd|Co|Corp|Bros|Dept|Univ|Ave|Blvd|Rd|Pub|Stat"
    r"|vs?|cf|viz|et al|(?i:approx|appr|ca|incl|excl|esp|resp|figs?|eqs?|eqn|vols?|pp?|eds?))\. "
    r"|\b(?i:c|nos?|nr|art|secs?|sect|ch|chap|para|par|tab|table|refs?|op|est|max|min|avg|tel|ext|ver|rs"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\. [\d$£€§(\[]"
    r"|^(?:\d{1,3}\.){1,4} |\d{4}\. ?\d\d?\. ?\d\d?\. ).?$"
)

# Normalising sorts a run of combining marks in quadratic time, so a long one is cut up.
_MANY_MARKS = re.compile(r"((?:[^\x00-\x7f\w]|[\uff9e\uff9f]){64})")
_APART_FROM_FIGURES = re.compile("[^²³¹¼-¾⁰-₉⅐-⅟①-⒛]+")
# PDF writers often name these for the characters that look the same, and NFKC leaves them.
_RADICALS = dict(
    zip(
        "⺟⺠⻁⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳",
        "母民虎西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟",
        strict=True,
    )
)
_RADICAL = re.compile(f"[{''.join(_RADICALS)}]")

_CODE_OR_MARK = re.compile(
    r"^ {0,3}(`{3,}+(?!.*`)|~{3,}+)[\s\S]*?(?:^ {0,3}\1|\Z)"
    r"|(?<![\\`])(``?)(?!`).+?(?<!`)\2(?!`)"
    r"|(?<!\\)[\[【［]\^?(?P<numbers>\d{1,3}(?:\s?[-–,，、;]\s?\d{1,3}){0,9})[\]】］]"
    r"(?!\([^\s\[【［]*\))",
    re.MULTILINE,
)
_FIRST_HELD = 0x100000  # a plane for private use
_HELD = re.compile("[\U00100000-\U001003e7]")
_LIKE_HELD = re.compile(rf"{_HELD.pattern}|&#(?:[xX]100[0-9a-fA-F]{{3}}|104[89]\d{{3}});")
_SPACE_BEFORE_HELD = re.compile(f" (?={_HELD.pattern})")
_MARKS_AFTER_STOP = re.compile(f"([.!?。！？]{{1,3}}[\"'”’)」』）]{{0,3}})({_HELD.pattern}+)")


def _normal(text: str) -> str:
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFKC", part) for part in _MANY_MARKS.split(text))


def fold(text: str) -> str:
    return _normal(text).casefold()


def visible(text: str) -> str:
    """Without the characters that take no room, and so can part a word or a number unseen."""
    return _INVISIBLE.sub("", text)


def one_line(text: str) -> str:
    line = " ".join(_CONTROLS.sub(" ", text).split())
    return line if line.isascii() else _SPACE_IN_HAN.sub("", line)


def clipped(text: str, limit: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def width(text: str) -> int:
    """In columns, of which a Chinese character takes two."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def han_share(text: str) -> float:
    """Of its words, with each Chinese or Japanese character counted as one."""
    return len(_IS_HAN.findall(text)) / max(1, len(UNIT.findall(text)))


def is_chinese(text: str) -> bool:
    return han_share(text[:5000]) > 0.5


def sentences(text: str) -> list[str]:
    """Joined together, they are the text again."""
    found, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text[max(start, end.end() - 16) : end.end() + 1]):
            found.append(text[start : end.end()])
            start = end.end()
    return [*found, text[start:]] if text[start:] else found


def slug(text: str, most: int = 40) -> str:
    """For a key or a file's name."""
    return "-".join(re.findall(r"[^\W_]+", fold(text)))[:most].rstrip("-")


def plain_forms(text: str) -> str:
    """With ligatures, wide letters and radicals as what they look like. A ³ or a ½ stays itself."""
    if text.isascii():
        return text
    plain = _APART_FROM_FIGURES.sub(lambda run: _normal(run[0]), text)
    return _RADICAL.sub(lambda radical: _RADICALS[radical[0]], plain)


def with_numbers(text: str, renumber: Callable[[list[int]], str]) -> str:
    """Markdown with each mark of citation, such as `[1]` or `[2, 3]`, replaced.

    Brackets in code are no mark, nor are escaped ones, in which a source's own are quoted.
    """

    def replaced(found: re.Match[str]) -> str:
        if not found["numbers"]:
            return found[0]
        numbers: list[int] = []
        for first, last in re.findall(r"(\d+)(?:\s*[-–]\s*(\d+))?", found["numbers"]):
            numbers += range(int(first), max(int(first), int(last or first)) + 1)
        return renumber(numbers)

    return _CODE_OR_MARK.sub(replaced, text)


def held_marks(markdown: str) -> str:
    """Each mark of citation as one character, which no parser takes for a link or a figure."""
    return with_numbers(
        _LIKE_HELD.sub("\ufffd", markdown), lambda ns: "".join(chr(_FIRST_HELD + n) for n in ns)
    )


def cited_sentences(paragraph: str) -> list[tuple[str, list[int]]]:
    """Of text from `held_marks`: each sentence without its marks, and the numbers in them.

    A mark just after a full stop belongs to the sentence before it.
    """
    paragraph = _MARKS_AFTER_STOP.sub(r"\2\1", _SPACE_BEFORE_HELD.sub("", paragraph))
    return [
        (_HELD.sub("", each).strip(), [ord(mark) - _FIRST_HELD for mark in _HELD.findall(each)])
        for each in sentences(paragraph)
    ]
