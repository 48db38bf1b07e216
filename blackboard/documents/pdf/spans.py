"""Joins a page's words into spans, with raised and lowered text marked as such."""

import bisect
import re
import unicodedata

from blackboard.documents.blocks import subscript, superscript
from blackboard.documents.pdf.characters import Run
from blackboard.documents.pdf.geometry import LINE_HYPHEN, Box, Span, joined, lines_of
from blackboard.documents.symbols import from_symbol_font

COVERED = "█"
UNKNOWN = "\ufffd"
BULLET = re.compile(r"[•▪◦●○■□◆◇‣⁃➢➤►▶✓✔❖·∙\uf0a7\uf0b7\uf0d8\uf0fc\uf076\uf06c\uf06e]")
MARKER = re.compile(
    rf"{BULLET.pattern}|[-–—*o☐☒\ufffd]|\.\d{{1,2}}|[(（]?(?:\d{{1,3}}|[A-Za-z]|[ivx]{{2,4}})[.)）、]|\[\w{{1,8}}\]"
    r"|\d{1,2}(?:\.\d{1,2}){2,4}\.?|\d{1,2}\.\d{1,2}\.|[(（]?[一二三四五六七八九十]{1,3}[)）、]"
    r"|第[一二三四五六七八九十百\d]{1,5}[章节条]"
)

_PICTURE_FONT = re.compile("Wingdings|Webdings|Dingbats")
_WIDEST_SPACE = 0.75  # of the font's size. A wider gap may part two cells or columns.
# Noncharacters, which bracket raised and lowered text until a span is whole.
_UP, _DOWN, _BACK = "\ufdd0", "\ufdd1", "\ufdd2"
_SCRIPT = re.compile(f"([{_UP}{_DOWN}])([^{_BACK}]*){_BACK}")
_SCRIPT_GOES_ON = re.compile(f"(?<=([{_UP}{_DOWN}]))([^{_BACK}]*){_BACK}( ?)\\1")
_IS_ODD = re.compile("[\0-\x1f\x7f-\x9f\ud800-\uf8ff\ufb00-\ufb06\ufdd0-\ufdd2´`¨ˆ˜¸ˇ\xad]")
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\ue000-\uf8ff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# Where TeX's fonts keep their ligatures. Old files do not say so.
_TEX_LIGATURES = dict(
    zip("\x0b\x0c\x0e\x1b\x1c\x1d\x1e", ["ff", "fi", "ffi", "ff", "fi", "fl", "ffi"], strict=True)
)
_TEX_LIGATURE = re.compile(f"(?<=[a-z])[{''.join(_TEX_LIGATURES)}]|[\x0c\x1c\x1d](?=[a-z]{{2}})")
_ACCENTS = dict(zip("´`¨ˆ˜¸ˇ", "\u0301\u0300\u0308\u0302\u0303\u0327\u030c", strict=True))
_LOOSE_ACCENT = re.compile("(?<=[A-Za-z]) ?([´¨ˆ˜¸ˇ]) ?([aeiouıyncsrzAEIOU])")


def spans_of(
    text: str, runs: list[Run], hidden: dict[int, bool], walls: list[Box], others: list[Span]
) -> list[Span]:
    """Return the spans of these runs. None crosses one of the `walls`, which are vertical rules.

    others: spans to place among them, such as the values of a form.
    hidden: the words to leave out, by their first index, and whether to mark the gap.
    """
    builder = _Builder(text, sorted(walls))
    for run in runs:
        words = [word[0] for word in run.words]
        if _PICTURE_FONT.search(run.font) and len(words) == len(words[0]) == 1:
            words = [_sign(words[0], run.font)]
        if hidden:
            marks = (hidden.get(word.start()) for word in run.words)
            words = [
                w if mark is None else COVERED * mark for w, mark in zip(words, marks, strict=True)
            ]
        builder.add(run, words)
    for span in builder.spans:
        span.text = _spelled(span.text)
    seen = [span for span in builder.spans if span.text.strip(f" {COVERED}")]
    return _tidied(seen + others, builder)


def _sign(character: str, font: str) -> str:
    """In a font of pictures, a sign that has no meaning of its own is most likely a bullet."""
    if "\u2000" <= character < "\ue000":
        return character
    sign = (
        from_symbol_font(character, "Wingdings")
        if re.search(r"Wingdings(?!.?\d)", font)
        else UNKNOWN
    )
    return sign.replace(UNKNOWN, "•")


class _Builder:
    def __init__(self, text: str, walls: list[Box]) -> None:
        self.spans: list[Span] = []
        self._text, self._walls, self._places = text, walls, [wall.left for wall in walls]
        self._end = 0  # of the last word, among the page's characters
        self._baseline = 0.0

    def add(self, run: Run, words: list[str]) -> None:
        lefts, rights, widest = run.lefts, run.rights, _WIDEST_SPACE * run.size
        middle = run.baseline - 0.3 * run.size
        cuts = [
            n
            for n in range(1, len(words))
            if lefts[n] - rights[n - 1] > widest
            or (self._walls and self.is_walled(rights[n - 1], lefts[n], middle))
        ]
        for first, end in zip([0, *cuts], [*cuts, len(words)], strict=True):
            matches = run.words[first:end]
            text = self._text[matches[0].start() : matches[-1].end()]
            if len(words[first:end]) != len(
                [m for m, w in zip(matches, words[first:end], strict=True) if m[0] == w]
            ):
                spaces = (" " * (self._text[m.start() - 1] == " ") for m in matches)
                text = "".join(s + w for s, w in zip(spaces, words[first:end], strict=True)).strip()
            if text:
                edges = lefts[first], rights[first], lefts[end - 1], rights[end - 1]
                self._append(run, text, min(edges), max(edges), matches[0].start())
            self._end = matches[-1].end()

    def is_walled(self, left: float, right: float, height: float) -> bool:
        first = bisect.bisect(self._places, left - 0.5)
        between = self._walls[first : bisect.bisect(self._places, right + 0.5, first)]
        return any(wall.top < height < wall.bottom for wall in between)

    def _append(self, run: Run, text: str, left: float, right: float, start: int) -> None:
        if not (self.spans and self._extend(self.spans[-1], run, text, left, right, start)):
            top, bottom = run.baseline - 0.8 * run.size, run.baseline + 0.2 * run.size
            self.spans.append(Span(text, left, top, right, bottom, run.size, run.is_bold, start))
            self._baseline = run.baseline

    def _extend(self, span: Span, run: Run, text: str, left: float, right: float, at: int) -> bool:
        """Add words to the last span if they go on from it, and return whether they do."""
        size = max(span.size, run.size)
        gap, rise = (left - span.right) / size, (self._baseline - run.baseline) / size
        is_smaller = run.size < 0.9 * span.size
        # A subscript and a superscript may stand one over the other.
        if (
            not (-3 if is_smaller and span.text[-1] == _BACK else -0.6) < gap <= _WIDEST_SPACE
            or abs(rise) > 0.65
        ):
            return False
        if self._walls and self.is_walled(span.right, left, run.baseline - 0.3 * run.size):
            return False
        has_space = gap > 0.2 or (gap > 0.05 and " " in self._text[self._end : at])
        if rise > (0.15 if is_smaller else 0.28) and run.size <= span.size and gap < 0.4:
            text = f"{_UP}{text}{_BACK}"
        elif rise < -0.08 and is_smaller:
            text = f"{_DOWN}{text}{_BACK}"
        elif span.size < 0.9 * run.size and rise < -0.15 and len(span.text) <= 8:
            span.text = f"{_UP}{span.text}{_BACK}"  # as a footnote begins
            self._restyle(span, run)
        elif abs(rise) > 0.4:
            return False
        elif len(text) > len(span.text):
            self._restyle(span, run)
        span.text += f" {text}" if has_space else text
        span.right = max(span.right, right)
        span.is_bold &= run.is_bold or not any(map(str.isalpha, text)) or text[0] == _UP
        return True

    def _restyle(self, span: Span, run: Run) -> None:
        span.size, self._baseline = run.size, run.baseline
        span.top, span.bottom = run.baseline - 0.8 * run.size, run.baseline + 0.2 * run.size


def _spelled(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    text = re.sub(
        f"{LINE_HYPHEN}(?!$)", "-", " ".join(filter(None, re.split("[ \t\r\n\xa0]", text)))
    )
    if not _IS_ODD.search(text):
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub("\xad$", LINE_HYPHEN, text).replace("\xad", "-")
    text = _TEX_LIGATURE.sub(lambda found: _TEX_LIGATURES[found[0]], text)
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _LOOSE_ACCENT.sub(_accented, text)
    text = "•" + text[1:] if BULLET.match(text) else text
    text = _CONTROL.sub(
        UNKNOWN, from_symbol_font(text) if re.search("[\uf020-\uf0ff]", text) else text
    )
    count = 1
    while count:
        text, count = _SCRIPT_GOES_ON.subn(r"\2\3", text)
    return _SCRIPT.sub(lambda run: (superscript if run[1] == _UP else subscript)(run[2]), text)


def _accented(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", found[2].replace("ı", "i") + _ACCENTS[found[1]])


def _tidied(spans: list[Span], builder: _Builder) -> list[Span]:
    """Drop overprinting. Join what was drawn apart, and each item's marker to its text."""
    found: list[Span] = []
    for line in lines_of(spans):
        kept = line[:1]
        for span in line[1:]:
            last = kept[-1]
            gap = (span.left - last.right) / max(last.size, span.size)
            if gap < 0 and span.text in last.text and span.right < last.right + 0.3 * span.size:
                continue
            is_next = -0.3 < gap < 0.5 or _is_marker(kept, span, gap, len(line))
            if is_next and not builder.is_walled(
                last.right, span.left, (span.top + span.bottom) / 2
            ):
                kept[-1] = joined([last, span])
                kept[-1].text = last.text + " " * (gap > 0.15) + span.text
            else:
                kept.append(span)
        found += kept
    return found


def _is_marker(before: list[Span], text: Span, gap: float, count: int) -> bool:
    """Whether the last span before a text is its bullet or number, and not the end of a line."""
    marker = before[-1]
    if gap > (12 if count == 2 else 4) or not MARKER.fullmatch(marker.text):
        return False
    is_drawn_with_it = 0 <= text.order - marker.order < len(marker.text) + 4 and len(before) == 1
    is_bullet = not any(map(str.isalnum, marker.text)) and marker.text not in "-–—*"
    is_first = len(before) == 1 or marker.left - before[-2].right > 1.2 * marker.size
    is_near = is_first and gap < 2.5 and abs(text.order - marker.order) < 500
    return (is_drawn_with_it or is_bullet or is_near) and any(map(str.isalpha, text.text))
