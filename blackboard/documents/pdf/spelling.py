"""Characters as they look, where a PDF's fonts do not say so plainly."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from blackboard.documents.blocks import subscript, superscript
from blackboard.documents.pdf.geometry import LINE_HYPHEN
from blackboard.documents.symbols import UNKNOWN, from_symbol_font

COVERED = "█"
BULLET = re.compile(r"[•▪◦●○■□◆◇‣⁃➢➤►▶✓✔❖·∙]")
# Noncharacters, which bracket raised and lowered text until a span is whole.
UP, DOWN, BACK = "\ufdd0", "\ufdd1", "\ufdd2"

_SCRIPT = re.compile(f"([{UP}{DOWN}])([^{BACK}]*){BACK}")
_SAME_SCRIPT = re.compile(f"([{UP}{DOWN}])[^{BACK}]*{BACK}(?: ?\\1[^{BACK}]*{BACK})+")
_FRACTION = re.compile(f"(?:(?<=(\\d))|(?<![^ (])){UP}(\\d+){BACK} ?{DOWN}(\\d+){BACK}")
_SPACES = re.compile("[ \t\r\n\xa0]+")
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\ue000-\uf8ff\U000f0000-\U0010ffff]")  # or private use
_IS_ODD = re.compile(f"{_CONTROL.pattern}|[\ud800-\udfffﬀ-ﬆ{UP}{DOWN}{COVERED}´¨ˆ˜¸ˇ\xad]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_ACCENTS = dict(zip("´¨ˆ˜¸ˇ", "\u0301\u0308\u0302\u0303\u0327\u030c", strict=True))
_LOOSE_ACCENT = re.compile("(?<=[A-Za-z]) ?([´¨ˆ˜¸ˇ]) ?([aeiouıyncsrzAEIOU])")
_ACCENT_AFTER = re.compile("([aeiouıyncsrzAEIOU])([´¨ˆ˜¸ˇ])")
# TeX's fonts keep these signs at the codes of control characters, and old files do not say so.
_TEX_SIGNS = {
    "CMMI": dict(enumerate("ΓΔΘΛΞΠΣΥΦΨΩαβγδεζηθικλμνξπρστυφχ")),
    "CMSY": dict(enumerate("−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻"))
    | dict(zip(b"0123467fghijkp", "′∞∈∋△\u0338↦{}⟨⟩|‖√", strict=True)),
}
_SIGN = "[=<>≤≥∈∋∃⊂⊃⊆⊇≡∼≈≃≅≍≺≻⊢⊨←→↔⇐⇒⇔]"  # TeX negates one with a slash, drawn before or after
_OVERLAID = re.compile(f"\u0338 ?(?:{_SIGN}|[|∣∥])|{_SIGN} ?\u0338(?! ?{_SIGN})|/∈|∈/(?= )")
_TEX_LIGATURES = {"\x0b": "ff", "\x0c": "fi", "\x0e": "ffi"}
_TEX_LIGATURES |= {"\x1b": "ff", "\x1c": "fi", "\x1d": "fl", "\x1e": "ffi"}
_TEX_LIGATURE = re.compile(f"(?<=[a-z])[{''.join(_TEX_LIGATURES)}]|[\x0c\x1c\x1d](?=[a-z]{{2}})")


def odd_fonts(runs: Iterable[tuple[str, list[re.Match[str]]]]) -> set[str]:
    """Return the fonts whose characters are not what their codes say, given the words of each."""
    odd, worded = set(), set()
    for font, words in runs:
        if _is_odd(font):
            odd.add(font)
            # Some publishers' fonts for text and for signs have the same kind of name.
            if "Adv" in font and any(re.match("[A-Za-z]{2}", word[0]) for word in words):
                worded.add(font)
    return odd - worded


@functools.lru_cache(maxsize=256)
def _is_odd(font: str) -> bool:
    return bool(re.search(r"dings|Dingbats|CMMI|CMSY|Symbol(?:MT)?$|Adv(?:P|Math)|Math\w*Pi", font))


def in_font(word: str, font: str) -> str:
    """Return a word that is set in an odd font, with one character for each of its own."""
    for name, signs in _TEX_SIGNS.items():
        if name in font:
            return word.translate(signs)
    if "Adv" in font or "Pi" in font:
        return UNKNOWN * len(word)
    if "Symbol" in font:  # PDFium knows its signs, but not always its letters
        is_right = re.search("Segoe|Noto|Open|Apple", font)
        return word if is_right else re.sub("[A-Za-z]", lambda e: from_symbol_font(e[0]), word)
    if named := re.search(r"(W\w+dings)\W?(\d)?", font):
        drawn = from_symbol_font(word, " ".join(filter(None, named.groups())))
        return re.sub("[①-⓿❶-❿]", UNKNOWN, drawn)  # a subset may keep anything at their codes
    return re.sub("[!-~]", UNKNOWN, word)


def with_whole_signs(text: str) -> str:
    """Return a text of the same length, in which a sign drawn in two parts is one character."""
    return _OVERLAID.sub(_negated, text).replace("↦→", " ↦").replace("\u0338", UNKNOWN)


def _negated(found: re.Match[str]) -> str:
    parts = re.sub("[\u0338/]", " ", found[0].replace("|", "∣"))
    return parts.replace(parts.strip(), unicodedata.normalize("NFC", f"{parts.strip()}\u0338"))


def spelled(text: str) -> str:
    """Return the text of a span as it is to be stored."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text.strip()
    text = _SPACES.sub(" ", text).strip(" ")
    if text.startswith(LINE_HYPHEN):  # PDFium takes any character with the code 2 for one
        text = "•" + text[1:]
    text = text[:-1].replace(LINE_HYPHEN, "-") + text[-1:]
    if not _IS_ODD.search(text):
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub("\xad$", LINE_HYPHEN, text).replace("\xad", "-")
    text = re.sub(f"{COVERED}(?: ?{COVERED})*", COVERED * 3, text)
    text = _TEX_LIGATURE.sub(lambda found: _TEX_LIGATURES[found[0]], text)
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _with_accents(text)
    text = re.sub("^[\uf0a7\uf0b7\uf0d8\uf076\uf06c\uf06e]", "•", text)
    text = re.sub("[\uf020-\uf0ff]+", lambda found: from_symbol_font(found[0]), text)
    text = _SAME_SCRIPT.sub(lambda e: e[1] + re.sub(f"[{e[1]}{BACK}]", "", e[0]) + BACK, text)
    text = _FRACTION.sub(lambda run: " " * bool(run[1]) + f"{run[2]}/{run[3]}", text)
    text = _SCRIPT.sub(lambda run: (superscript if run[1] == UP else subscript)(run[2]), text)
    return _CONTROL.sub(UNKNOWN, text)


def _with_accents(text: str) -> str:
    """TeX draws an accent before its letter. Others draw it after, where TeX's makes no letter."""
    is_after = any(len(_accented(*pair)) > 1 for pair in _LOOSE_ACCENT.findall(text))
    if is_after:
        return _ACCENT_AFTER.sub(lambda found: _accented(found[2], found[1]), text)
    return _LOOSE_ACCENT.sub(lambda found: _accented(found[1], found[2]), text)


def _accented(accent: str, letter: str) -> str:
    return unicodedata.normalize("NFC", letter.replace("ı", "i") + _ACCENTS[accent])
