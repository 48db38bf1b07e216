"""An equation from Word or PowerPoint as one line of text, such as (a+b)/2 or √(x²+1)."""

import re
import unicodedata
from collections.abc import Callable

from blackboard.documents.blocks import subscript, superscript
from blackboard.documents.office import Element, name

M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"

_TERM = re.compile(r"(?:\d+(?:[.,]\d+)*%?|[^\W\d]|∞)[⁰¹²³⁴-⁹⁻₀-₉′]*|\([^()]*\)")
_STYLED_LETTER = re.compile("[ℎ\U0001d400-\U0001d7ff]")
# How each structure is written. A name in braces is one of its arguments.
_FORMS = {
    "sSup": "{base}{sup}",
    "sSub": "{base}{sub}",
    "sSubSup": "{base}{sub}{sup}",
    "sPre": " {sub}{sup}{base}",
    "limLow": "{base}_{lim} ",
    "limUpp": "{base}^{lim} ",
    "func": " {fName}{argument}",
    "nary": "{operator}{sub}{sup} {e}",
    "acc": "{base}{accent}",
    "bar": "{base}\u0305",
}


def linear(element: Element, text_of: Callable[[Element], str]) -> str:
    """Return an equation, or a part of one, as text. `text_of` gives the visible text of a run."""
    tag = name(element)
    if tag == "r":
        text = text_of(element).replace("\u2061", " ")  # which joins a function to its argument
        return _STYLED_LETTER.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    if tag.endswith("Pr") or _is_unseen(element):
        return ""
    children = [(name(child), linear(child, text_of)) for child in element]
    parts = {key: text.strip() for key, text in children}
    listed = [text.strip() for key, text in children if key in ("e", "mr", "oMath")]
    if tag in _FORMS:
        return _FORMS[tag].format_map(_arguments(element, parts))
    if tag == "f":
        bar = " choose " if _setting(element, "type") == "noBar" else "/"
        return _grouped(parts.get("num", "")) + bar + _grouped(parts.get("den", ""))
    if tag == "rad":
        degree = _raised(parts.get("deg", ""))
        return f"{' ' * bool(degree)}{degree}√{_grouped(parts.get('e', ''))}"
    if tag == "d":
        inside = _setting(element, "sepChr", "|").join(listed)
        return _setting(element, "begChr", "(") + inside + _setting(element, "endChr", ")")
    if separator := {"m": "; ", "mr": ", ", "eqArr": "; ", "oMathPara": "; "}.get(tag):
        return separator.join(listed).replace("&", "")  # which only aligns the lines
    return _sequence([child for child in children if child[1]])


def _is_unseen(element: Element) -> bool:
    if name(element) == "phant":
        return _setting(element, "show") in ("0", "off", "false")
    return name(element) in ("del", "moveFrom")


def _setting(element: Element, key: str, default: str = "") -> str:
    found = element.find(f"{element.tag}Pr/{M}{key}")
    return default if found is None else str(found.get(f"{M}val", ""))


def _arguments(element: Element, parts: dict[str, str]) -> dict[str, str]:
    body = parts.get("e", "")
    return {
        "e": body,
        "base": body if body.isalnum() else _grouped(body),
        "argument": _argument(body),
        "fName": parts.get("fName", ""),
        "lim": _grouped(parts.get("lim", "")),
        "sup": _raised(parts.get("sup", "")),
        "sub": _lowered(parts.get("sub", "")),
        "operator": _setting(element, "chr", "∫"),
        "accent": _setting(element, "chr", "\u0302"),
    }


def _argument(text: str) -> str:
    """Brackets show how far it reaches, but a file may put a whole list of formulas there."""
    if ", " in text and text[0] != "(":
        return f" {text}"
    return text if re.fullmatch(r"\([^()]*\)", text) else f"({text})"


def _sequence(children: list[tuple[str, str]]) -> str:
    """Join neighbours so that they stay apart: 1 1/2 is not 11/2, and (1/2)x is not 1/2x."""
    texts = ["", *(text for _, text in children), ""]
    for n, (tag, text) in enumerate(children, 1):
        before, after = texts[n - 1][-1:], texts[n + 1].lstrip()[:1]
        if tag == "f" and before.isdecimal() and re.fullmatch(r"\d+/\d+", text):
            texts[n] = f" {text}" + " " * after.isalnum()
        elif tag == "f" and re.search(r"[\w()√/÷]", before + after):
            texts[n] = f"({text})"
        elif tag != "r" and before.isdecimal() and text[0].isdecimal():
            texts[n] = f"·{text}"
        elif tag != "r" and after.isalnum() and re.search(r"[_^√]\w+$", text[-20:]):
            texts[n] = f"{text} "
    return "".join(texts)


def _grouped(text: str) -> str:
    return text if not text or _TERM.fullmatch(text) else f"({text})"


def _raised(text: str) -> str:
    if re.fullmatch(r"[-−+]?\d+|[′″*†°∘]*", text):
        return superscript(text.replace("∘", "°"))
    return f"^{_grouped(text)}"


def _lowered(text: str) -> str:
    return subscript(text) if not text or text.isdecimal() else f"_{_grouped(text)}"
