"""Whether an element's text can be seen, and how it is set, from its tag, attributes and style."""

import functools
import re
from collections import ChainMap
from collections.abc import Mapping
from typing import NamedTuple

from blackboard.documents import css, symbols
from blackboard.documents.css import Style, pixels

Attributes = Mapping[str, str | None]
Color = tuple[float, ...]  # red, green, blue and opacity, each from 0 to 1

WHITE: Color = (1, 1, 1, 1)

_FAINTEST = 0.06  # as a difference in color, or as an opacity
_SMALLEST_FONT = 3  # pixels
_OFF_SCREEN = 900  # pixels to the left or upwards
_FAR_OFF = 5000  # pixels to the right

_STRUCK = {"text-decoration": "line-through"}
_DEFAULTS = {
    "del": _STRUCK,
    "s": _STRUCK,
    "strike": _STRUCK,
    "ol": {"list-style": "decimal"},
    "ul": {"list-style": "disc"},
    "menu": {"list-style": "disc"},
    "pre": {"white-space": "pre"},
    "mark": {"background": "yellow", "color": "black"},
}
_LIST_TYPES = {"1": "decimal", "a": "lower-alpha", "A": "upper-alpha"}
_LIST_TYPES |= {"i": "lower-roman", "I": "upper-roman"}
_STYLING = frozenset(
    {"hidden", "popover", "bgcolor", "background", "color", "face", "text", "type"}
)
# Linked style sheets are not read, but these classes mean the same in all of them.
_FOR_SCREEN_READERS = re.compile(
    r"(?<!\S)(?:sr-only|visually-?hidden|screen-reader-(?:text|only))(?!\S)"
)
_VARIABLE = re.compile(r"var\( ?(--[\w-]+) ?(?:, ?((?:[^()]++|\([^()]*+\))*+))?\)")
_VALUE = re.compile(r"[\w#-]++(?:\([^()]*+\))?")
_ARGUMENT = re.compile(r"[^\s,()]+")
_COLLAPSED = re.compile(
    r"(?:scale[xy]?|opacity|circle)\( ?0(?:\.0+)?(?:px|%)? ?[,) ]"
    r"|inset\( ?(?:[5-9]\d%|100%) ?\)|inset\([^()]{0,30}100%"
)
_MOVED = re.compile(r"translate[xy]?\(([^()]*)")
_CLIPPING = frozenset({"clip", "clip-path", "transform", "filter", "scale", "overflow"})


class Look(NamedTuple):
    """What an element passes on to the text and the elements in it."""

    is_hidden: bool = False  # for any of the reasons below
    is_invisible: bool = False
    is_struck: bool = False
    color: Color | None = (0, 0, 0, 1)  # `None` where it is not known
    background: Color | None = WHITE
    opacity: float = 1
    font_size: float = 16
    symbol_font: str = ""
    list_style: str = "disc"
    keeps_lines: bool = False
    variables: ChainMap[str, str] = ChainMap()


def style_of(tag: str, attributes: Attributes, declared: Style | None, outer: Look) -> Style:
    """Return an element's style: what the sheets `declared`, with what its own markup says."""
    style = _DEFAULTS.get(tag, {})
    if tag == "dialog" or not _STYLING.isdisjoint(attributes):
        style = style | _implied(tag, attributes)
    if (classes := attributes.get("class")) and _FOR_SCREEN_READERS.search(classes):
        style = style | {"clip-path": "inset(50%)"}
    inline = attributes.get("style")
    if not declared and not inline:
        return style
    style = style | (declared or {}) | css.declarations(inline or "")
    style |= {name[1:]: value for name, value in style.items() if name[0] == css.IMPORTANT}
    for name, value in style.items():
        if "var(" in value and name[0] != "-":
            style[name] = _resolved(value, style, outer.variables)
    return style


def is_removed(style: Style, outer: Look) -> bool:
    """Whether nothing in the element can be seen, whatever the style of its descendants."""
    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return True
    if not _CLIPPING.isdisjoint(style) and _is_clipped(style):
        return True
    before, after = ["text-indent", "margin-left", "margin-top"], []
    if style.get("position") in ("absolute", "fixed", "relative"):
        before, after = [*before, "left", "top"], ["right", "bottom"]
    offsets = [pixels(style[n], outer.font_size, 0) or 0 for n in before if n in style]
    offsets += [-(pixels(style[n], outer.font_size, 0) or 0) for n in after if n in style]
    for moved in _MOVED.findall(style.get("transform", "")):
        offsets += [pixels(each, whole=0) or 0 for each in _ARGUMENT.findall(moved)]
    if offsets and min(offsets) <= -_OFF_SCREEN:
        return True
    return bool(after) and (pixels(style.get("left")) or 0) >= _FAR_OFF


def look_of(style: Style, outer: Look) -> Look:
    """Return how the text in an element with this style looks."""
    color, background = _colors(style, outer)
    size = pixels(style.get("font-size"), outer.font_size, outer.font_size)
    size = outer.font_size if size is None else size
    if style.get("font-size", "").startswith(("calc", "clamp", "initial", "medium", "small", "la")):
        size = max(size, 16)
    opacity = pixels(style.get("opacity"), whole=1)
    if opacity is None or re.search("forwards|both", style.get("animation", "")):  # it fades in
        opacity = 1
    opacity *= outer.opacity
    is_invisible = outer.is_invisible
    if style.get("visibility", "inherit") != "inherit":
        is_invisible = style["visibility"] in ("hidden", "collapse")
    font = outer.symbol_font
    if style.get("font-family", "inherit") != "inherit":
        font = style["font-family"].partition(",")[0].strip("\"' ")
        font = font if symbols.in_font("a", font) != "a" else ""
    variables = {name: value for name, value in style.items() if name[0] == "-"}
    return Look(
        is_invisible or size < _SMALLEST_FONT or _contrast(color, background) * opacity < _FAINTEST,
        is_invisible,
        outer.is_struck or "line-through" in style.get("text-decoration", ""),
        color,
        background,
        opacity,
        size,
        font,
        style.get("list-style", outer.list_style),
        style["white-space"].startswith("pre") if "white-space" in style else outer.keeps_lines,
        outer.variables.new_child(variables) if variables else outer.variables,
    )


def rise(style: Style, look: Look, outer: Look) -> float:
    """Return how far inline text is raised: above 0 for a superscript, below for a subscript."""
    align = style.get("vertical-align", "")
    if align in ("super", "sub"):
        return 1 if align == "super" else -1
    if look.font_size >= outer.font_size:  # an icon or a badge that is only nudged into place
        return 0
    if align in ("top", "text-top"):
        return 1
    offset = pixels(align) or 0
    if style.get("position") == "relative":
        offset += (pixels(style.get("bottom")) or 0) - (pixels(style.get("top")) or 0)
    return offset if abs(offset) > 2 else 0


def stands_apart(style: Style) -> bool:
    """Whether an inline element is set off from the next word, as a badge is."""
    is_block = style.get("display", "").startswith(("block", "table", "flex", "grid", "list"))
    return is_block or (pixels(style.get("margin-right")) or 0) >= 2


def _implied(tag: str, attributes: Attributes) -> Style:
    """Return the style that older and special attributes stand for."""
    is_closed = (tag == "dialog" and "open" not in attributes) or "popover" in attributes
    style = {
        "display": "none" * (is_closed or attributes.get("hidden", "until-found") != "until-found"),
        "background": attributes.get("bgcolor"),
        "background-image": attributes.get("background") and "url()",
    }
    if tag in ("font", "body"):
        style["color"] = attributes.get("color") or attributes.get("text")
        style["font-family"] = attributes.get("face")
    if tag in ("ol", "li"):
        style["list-style"] = _LIST_TYPES.get(attributes.get("type") or "")
    return {k: re.sub("^(?=[0-9a-f]{6}$)", "#", v.lower()) for k, v in style.items() if v}


def _resolved(value: str, own: Style, inherited: Mapping[str, str]) -> str:
    def variable(found: re.Match[str]) -> str:
        return (own.get(found[1]) or inherited.get(found[1]) or found[2] or "unknown")[:200]

    for _ in range(4):  # variables may name each other in a circle
        value = _VARIABLE.sub(variable, value[:400])
    return value


def _is_clipped(style: Style) -> bool:
    effects = " ".join(style.get(name, "") for name in ("clip-path", "transform", "filter"))
    if _COLLAPSED.search(effects) or style.get("scale") == "0":
        return True
    edges = [pixels(each) for each in _ARGUMENT.findall(style.get("clip", ""))[1:]]
    if len(edges) == 4 and None not in edges and style.get("position") in ("absolute", "fixed"):
        top, right, bottom, left = (each or 0 for each in edges)
        if min(bottom - top, right - left) <= 1:
            return True
    # Padding gives a box of no height its room, as around a video.
    is_padded = pixels(style.get("padding-bottom")) or pixels(style.get("padding-top"))
    if style.get("overflow", "visible") == "visible" or is_padded:
        return False
    sizes = (pixels(style.get(name)) for name in ("width", "height", "max-width", "max-height"))
    return any(size is not None and size <= 1 for size in sizes)


def _colors(style: Style, outer: Look) -> tuple[Color | None, Color | None]:
    color, background = outer.color, outer.background
    given = style.get("fill") if style.get("fill") == "transparent" else style.get("color")
    if given and given not in ("inherit", "currentcolor", "unset"):
        color = _color(given)
    if style.get("position") in ("absolute", "fixed") or style.get("color-scheme") == "dark":
        background = None  # it may lie over a picture
    painted = f"{style.get('background', '')} {style.get('background-image', '')}"
    if "text" in style.get("background-clip", ""):
        return None, background
    if painted == " ":
        return color, background
    if re.search(r"url\(|gradient\(|unknown", painted):
        return color, None
    own = color if "currentcolor" in painted else None
    own = own or next(filter(None, map(_color, _VALUE.findall(painted))), None)
    if own and own[3] < 1 and background:
        mixed = (own[3] * a + (1 - own[3]) * b for a, b in zip(own[:3], background, strict=False))
        return color, (*mixed, 1)
    if own:
        return color, own if own[3] == 1 else None
    return color, None if "(" in painted else background


def _contrast(color: Color | None, background: Color | None) -> float:
    if color is None or background is None:
        return color[3] if color else 1
    return color[3] * max(abs(color[n] - background[n]) for n in range(3))


@functools.lru_cache(1024)
def _color(value: str) -> Color | None:
    from tinycss2 import color4  # type: ignore[import-untyped]

    try:
        found = color4.parse_color(value[:100])
        if found is None or isinstance(found, str):
            return None
        return (*(each or 0 for each in found.to("srgb").coordinates), found.alpha)
    except (NotImplementedError, ValueError):  # a color space that it cannot convert
        return None
