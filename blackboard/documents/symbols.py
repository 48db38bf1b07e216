"""Text in the Symbol and Wingdings fonts as Unicode. In Symbol, the letter "m" is drawn as μ."""

import re

UNKNOWN = "\ufffd"

_PRIVATE = 0xF000  # files give a character's code either as it is, or with this added
_PRIVATE_USE = re.compile("[\uf020-\uf0ff]+")
_CODE = re.compile("[!-~\x80-\x9f\xa1-\xff\uf020-\uf0ff]")


def _table(rows: dict[int, str]) -> dict[int, str]:
    codes = {start + n: sign for start, signs in rows.items() for n, sign in enumerate(signs)}
    return codes | {_PRIVATE + code: sign for code, sign in codes.items()}


_SYMBOL = _table(
    {
        0x20: " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
        0x60: "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
        0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
        0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
        0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
    }
)
# Of the picture fonts, only the signs that carry meaning in text: ticks, boxes, arrows, bullets.
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": _table(
        {
            0x20: " ",
            0x28: "☎✆✉",
            0x43: "👍👎☜☞",
            0x4A: "☺😐☹",
            0x6C: "●❍■□◻❑❒⬧⧫◆❖⬥☒",
            0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
            0x9E: "·•▪○",
            0xA7: "▪☐",
            0xAB: "★",
            0xD8: "➢",
            0xDF: "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳",
            0xFB: "✗✓☒☑",
        }
    ),
    "wingdings 2": _table({0x20: " ", 0x4F: "✗✓☒☑☒☒", 0x97: "●", 0xA3: "☐"}),
    "wingdings 3": _table({0x20: " ", 0x70: "▲▼△▽◀▶", 0x91: "←→↑↓", 0xA7: "←→"}),
    "webdings": _table({0x20: " ", 0x61: "✓", 0x72: "✗"}),
}


def in_font(text: str, font: str, symbol_font: str = "") -> str:
    """Return text that is set in any font. Private-use characters are those of `symbol_font`."""
    if font.lower() in _FONTS:
        return from_symbol_font(text, font)
    if text.isascii():
        return text
    return _PRIVATE_USE.sub(lambda found: from_symbol_font(found[0], symbol_font or "Symbol"), text)


def from_symbol_font(text: str, font: str = "Symbol") -> str:
    """Return what the font draws for the text, with `UNKNOWN` for a sign that is not listed here.

    Plain letters are converted too, so pass only the characters that are set in that font.
    """
    table = _FONTS.get(font.lower(), {})
    return _CODE.sub(lambda code: table.get(ord(code[0]), UNKNOWN), text)
