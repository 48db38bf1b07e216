"""A MathML formula as one line of text, such as x = (a+b)/2 or 10⁻³."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from blackboard.documents.blocks import subscript, superscript
from blackboard.documents.errors import UnusableError
from blackboard.text.words import one_line, visible

_DEEPEST = 100
_UNSEEN = frozenset({"annotation", "annotation-xml", "mphantom", "none", "-comment"})
_RELATIONS = frozenset("=≠≈<>≤≥≡∝→⇒∈∉")
_LOOSE_SPACE = re.compile(r"(?<=[(\[]) | (?=[)\],;])")
_ONE_TERM = re.compile(r"(?:\d+(?:\.\d+)?|[^\W\d]+|.)[⁰-₉¹²³]*+|\([^()]*\)")


def linear(node: LexborNode, is_shown: Callable[[LexborNode], bool]) -> str:
    """Return the text of a `math` element, without the parts for which `is_shown` is false."""
    return _LOOSE_SPACE.sub("", one_line(visible(_text(node, is_shown, 0))))


def _text(node: LexborNode, is_shown: Callable[[LexborNode], bool], depth: int) -> str:
    tag = (node.tag or "").rpartition(":")[2]
    if tag == "-text":
        return (node.text_content or "").strip(" \t\n")
    if tag in _UNSEEN or (depth and not is_shown(node)):
        return ""
    if depth > _DEEPEST:
        raise UnusableError("unsupported", f"a formula is nested more than {_DEEPEST} deep")
    nodes = node.iter(include_text=True)
    children = [e for e in nodes if e.is_element_node or (e.text_content or "").strip()]
    parts = [_text(child, is_shown, depth + 1) for child in children]
    if tag == "mmultiscripts" and parts:
        tags = [(child.tag or "").rpartition(":")[2] for child in children]
        at = [*tags, "mprescripts"].index("mprescripts")
        return _scripts(parts[at + 1 :]) + parts[0] + _scripts(parts[1:at])
    return _with_scripts(tag, parts) or _laid_out(tag, parts, node.attributes)


def _with_scripts(tag: str, parts: list[str]) -> str:
    match tag, parts:
        case "mover" | "munder", [base, accent] if len(accent) == 1 and not accent.isalnum():
            return _grouped(base) + accent
        case "msup" | "mover", [base, above]:
            return (_grouped(base) if "/" in base else base) + _raised(above)
        case "msub" | "munder" | "msubsup" | "munderover", [base, *scripts]:
            return base + _scripts(scripts)
    return ""


def _laid_out(tag: str, parts: list[str], attributes: dict[str, str | None]) -> str:
    match tag, parts:
        case "mfrac", [above, below]:
            if re.fullmatch(r"0+(?:\.0+)?[a-z]*", attributes.get("linethickness") or ""):
                return f"{above}; {below}"  # stacked without a bar, as in a binomial
            return f" {_grouped(above)}/{_grouped(below)} "
        case "msqrt", _:
            return f"√{_grouped(''.join(parts))} "
        case "mroot", [base, index]:
            return f" {_raised(index)}√{_grouped(base)} "
        case "mfenced", _:
            opening, closing = attributes.get("open", "("), attributes.get("close", ")")
            between = (attributes.get("separators", ",") or " ")[0]
            return (opening or "") + between.join(parts) + (closing or "")
        case "mtable", _:
            return "; ".join(parts)
        case "mtr" | "mlabeledtr" | "mspace", _:
            return " ".join(parts) or " "
        case "mo", [sign] if sign in _RELATIONS:
            return f" {sign} "
        case "mo", ["\u2061"]:  # stands unseen between a function and its argument
            return " "
        case "menclose", _ if "strike" in (attributes.get("notation") or ""):
            return f"cancel({''.join(parts)})"
    return "".join(parts)


def _raised(text: str) -> str:
    text = one_line(text)
    if text.isalpha() and superscript(text) == text:  # in a formula, xᵃ is no ordinal
        return f"^{text} "
    raised = superscript(text)
    return raised + " " * (raised == f"^{text}")


def _scripts(parts: list[str]) -> str:
    """Return pairs of a subscript and a superscript."""
    text = ""
    for number, part in enumerate(map(str.strip, parts)):
        if number % 2:
            text = text.rstrip() + _raised(part) if part else text
        elif part.isdecimal():
            text += subscript(part)
        elif part:
            text += f"_{part} " if len(part) == 1 else f"_({one_line(part)})"
    return text


def _grouped(text: str) -> str:
    text = one_line(text)
    return text if _ONE_TERM.fullmatch(text) else f"({text})"
