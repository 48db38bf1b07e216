"""The cascade: which CSS declarations apply to each element, on a desktop screen.

Only the page's own style sheets count. They are split here, since a full tokenizer would take
several times as long as all the rest of reading. The HTML parser matches the selectors.
"""

import functools
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from blackboard.documents.errors import UnusableError

Style = dict[str, str]
IMPORTANT = "!"  # before the name of a property, in a `Style`

_SCREEN = {"width": 1280, "height": 800}
_FEATURES = frozenset({"hover", "fine", "landscape", "light", "no-preference"})
_UNITS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "rem": 16}
_UNITS |= {"vw": 12.8, "vh": 8}
_LONGEST_SELECTOR = 20_000
_MOST_COMPARISONS = 200_000_000  # of a selector with an element
_MOST_STEPS = 5_000_000_000  # from one element to the next, at some 2 ns each
_MOST_APPLIED = 5_000_000  # declarations, over all elements
_LARGE_PAGE = 20_000  # elements
_TOO_MANY_RULES = "it has too many or too intricate style rules for a page of its size"

_QUOTED = r"""\\.|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
_COMMENT = re.compile(rf"({_QUOTED}|url\([^)\s]*+)|/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_UP_TO_BRACE = re.compile(rf"""((?:[^{{}}"'\\]++|{_QUOTED})*+)([{{}}]?)""", re.DOTALL)
_DECLARATION = re.compile(rf"""(?:[^;"'\\(]++|{_QUOTED}|\([^()]*+\)?)++""", re.DOTALL)
_ESCAPE = re.compile(r"\\([0-9a-fA-F]{1,6}) ?|\\(.)")
_GROUP = r"\((?:[^()]++|\([^()]*+\))*+\)|\[[^\[\]]*+\]"
_SELECTOR = re.compile(rf"(?:\\.|{_GROUP}|[^,])++")
_NAME = re.compile(rf"{_GROUP}|([.#][\w-]++)(?!\\)|\\.")
_SIMPLE = re.compile(
    r":where\([^()]*+\)|:(?:not|is|has)\(|\[[^\[\]]*+\]|[.#:]?(?:[\w-]|\\.)++(?:\([^()]*+\))?"
)
_ANCESTOR = re.compile(r"(?<=[^\s>+~,(])\s++(?=[^>+~,)])|:has\(")
_PLAIN = re.compile(r"([.#]?[a-zA-Z_][a-zA-Z0-9_-]*+)[^(,)\\|]*")
_GENERATED = re.compile(r"::?(before|after)$")
_NEVER = re.compile(r":(?:focus-within|focus-visible|target|visited)\b")
_LENGTH = re.compile(r"([-+]?(?:\d{1,12}(?:\.\d*)?|\.\d+)(?:e-?\d\d?)?)([a-z%]*)")
_MEDIA_FEATURE = re.compile(r"\(([^()]{1,99})\)")
_SHORTHANDS = {
    "background-color": "background",
    "text-decoration-line": "text-decoration",
    "list-style-type": "list-style",
    "-webkit-text-fill-color": "fill",
    "-webkit-background-clip": "background-clip",
    "overflow-y": "overflow",
}
_PROPERTIES = frozenset(
    """animation background background-clip background-image bottom clip clip-path color
    color-scheme content content-visibility display fill filter font-family font-size height left
    list-style margin-left margin-right margin-top max-height max-width opacity overflow
    padding-bottom padding-top position right scale text-decoration text-indent top transform
    vertical-align visibility white-space width""".split()  # noqa: SIM905
)
_FONT = re.compile(r"(?:^| )(0|[\d.]{1,20}[a-z%]+)(?: ?/ ?\S+)? (.+)")


def cascade(tree: LexborHTMLParser) -> dict[tuple[int, str], Style]:
    """Return what the sheets declare, by an element's `mem_id` and "", "before" or "after"."""
    sheets = [s.text() for s in tree.css("style") if _applies(s.attributes.get("media") or "")]
    if not sheets:
        return {}
    names = {f".{c}" for e in tree.css("[class]") for c in (e.attrs["class"] or "").lower().split()}
    names |= {f"#{each.id}".lower() for each in tree.css("[id]")} | {""}
    rules = [
        ((not is_layered, _specificity(selector)), selector, declarations(body))
        for sheet in sheets
        for selectors, body, is_layered in _rules(sheet)
        for selector in _SELECTOR.findall(selectors)
        # Most rules are for the site's other pages, and are not worth a search.
        if names.issuperset(_NAME.findall(selector.lower())) and declarations(body)
    ]
    elements = len(tree.css("*"))
    if len(rules) * elements > _MOST_COMPARISONS:
        raise UnusableError("unsupported", _TOO_MANY_RULES)
    styles: dict[tuple[int, str], Style] = {}
    applied, matcher = 0, _Matcher(tree, elements)
    for _, selector, style in sorted(rules, key=lambda rule: rule[0]):
        plain, part, *_ = *_GENERATED.split(selector.strip()), ""
        if part and style.keys().isdisjoint({"content", "display", "opacity", "visibility"}):
            continue
        if elements > _LARGE_PAGE and ":nth-" in plain and list(style) == ["background"]:
            continue  # the stripes of a long table, which take quadratic time to match
        try:
            matches = matcher.find(_NEVER.sub(":hover", plain))
        except SelectolaxError:  # a browser too ignores a selector that it does not know
            continue
        if (applied := applied + len(matches) * len(style)) > _MOST_APPLIED + 20 * elements:
            raise UnusableError("unsupported", _TOO_MANY_RULES)
        for element in matches:
            styles.setdefault((element.mem_id, part), {}).update(style)
    return styles


class _Matcher:
    """Matches selectors within a budget, since the parser may try every way to fit one."""

    def __init__(self, tree: LexborHTMLParser, elements: int) -> None:
        self._tree, self._elements, self._steps = tree, elements, 0
        self._longest = functools.cache(self._longest_chain)

    def find(self, selector: str) -> list[LexborNode]:
        parts = _ANCESTOR.split(selector)
        ways = depth = self._longest("*", ">", (24, 48, 96), 500) if parts[1:] else 1
        for name in map(_PLAIN.fullmatch, parts[1:-1]):
            ways *= self._longest(name[1], " ", (1, 2, 4, 8), depth) if name else depth
        if siblings := selector.count("~") - selector.count("~="):
            ways *= self._longest("*", "+", (32, 256), self._elements) ** siblings
        if (steps := self._steps + ways * self._elements) > _MOST_STEPS:
            LexborHTMLParser("").css(selector)  # raises if it is no selector at all
            raise UnusableError("unsupported", _TOO_MANY_RULES)
        self._steps = steps
        return self._tree.css(selector)

    def _longest_chain(self, name: str, link: str, limits: tuple[int, ...], most: int) -> int:
        """Return a bound on how many such elements stand each within, or after, the one before."""
        return next((n for n in limits if not self._tree.css_first((name + link) * n + name)), most)


@functools.lru_cache(4096)
def declarations(text: str) -> Style:
    """Parse a style attribute or a rule's body, keeping what bears on the text that is seen."""
    style: Style = {}
    for each in _DECLARATION.findall(_without_comments(text)):
        name, _, value = _ESCAPE.sub(_unescaped, each).partition(":")
        name = name.strip().lower()
        name = _SHORTHANDS.get(name, name)
        if name not in _PROPERTIES and name != "font" and not name.startswith("--"):
            continue
        start, mark, end = value.rpartition("!")
        prefix = ""
        if mark and end.strip().lower() == "important":
            prefix, value = IMPORTANT, start
        value = " ".join(value.split())
        value = value if name == "content" else value.lower()
        if name == "font" and (font := _FONT.search(value)):
            style[f"{prefix}font-size"], style[f"{prefix}font-family"] = font.groups()
        elif value:
            style[prefix + name] = value
    return style


def pixels(value: str | None, font_size: float = 16, whole: float = 1280) -> float | None:
    """Return a length in pixels, or `None` if it is no plain length. `whole` is what 100% is."""
    if not value or not (found := _LENGTH.fullmatch(value)):
        return None
    relative = {"em": font_size, "ex": font_size / 2, "ch": font_size / 2, "%": whole / 100}
    unit = _UNITS.get(found[2]) or relative.get(found[2])
    return None if unit is None else float(found[1]) * unit


def _without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text) if "/*" in text or "<!--" in text else text


def _unescaped(found: re.Match[str]) -> str:
    return found[2] or chr(min(int(found[1], 16), 0x10FFFF))


def _rules(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each rule that applies: its selectors, its body, and whether it is in a layer."""
    # The blocks that are open. The selectors are `None` in one that does not apply.
    opened: list[tuple[str | None, bool]] = [("", False)]
    for text, brace in _UP_TO_BRACE.findall(_without_comments(sheet)):
        selectors, is_layered = opened[-1]
        body, _, head = text.rpartition(";") if brace == "{" else (text, "", "")
        if selectors and body:
            yield selectors, body, is_layered
        if brace == "{":
            head = head.strip()
            opened.append((_nested(head, selectors), is_layered or head.startswith("@layer")))
        elif len(opened) > 1:
            opened.pop()


def _nested(head: str, outer: str | None) -> str | None:
    """Return the selectors that hold inside a block."""
    if outer is None or len(outer) * (1 + head.count("&") + head.count(",")) > _LONGEST_SELECTOR:
        return None
    if head.startswith("@"):
        head = head.lower()
        if head.startswith("@media"):
            return outer if _applies(head.removeprefix("@media")) else None
        return outer if re.match(r"@layer|@supports(?!\s*not)", head) else None
    if not outer:
        return head
    parts = (each if "&" in each else f"& {each}" for each in _SELECTOR.findall(head))
    return ",".join(parts).replace("&", f":is({outer})" if "," in outer else outer)


def _applies(media: str) -> bool:
    """Whether a list of media queries holds on a desktop screen."""
    for query in media.lower().split(","):
        words = set(_MEDIA_FEATURE.sub(" ", query).split())
        features = map(_has_feature, _MEDIA_FEATURE.findall(query))
        holds = any(features) if "or" in words else all(features)
        holds &= words <= {"only", "not", "and", "or", "all", "screen"}
        if holds != ("not" in words):
            return True
    return False


def _has_feature(feature: str) -> bool:
    feature = feature.replace(" ", "").replace("device-", "")
    feature = re.sub(r"min-(\w+):", r"\1>=", re.sub(r"max-(\w+):", r"\1<=", feature))
    first, *rest = re.split("([<>]=?)", feature)
    if not rest:
        return feature.partition(":")[2] in _FEATURES
    sizes = [_SCREEN.get(each) or pixels(each) for each in (first, *rest[1::2])]
    return all(
        a is not None and b is not None and ("=" in sign if a == b else (a < b) == ("<" in sign))
        for a, sign, b in zip(sizes, rest[::2], sizes[1:], strict=False)
    )


def _specificity(selector: str) -> tuple[int, int, int]:
    ignored = (":where(", ":not(", ":is(", ":has(")
    starts = [each[0] for each in _SIMPLE.findall(selector) if not each.startswith(ignored)]
    ids, classes = starts.count("#"), sum(map(starts.count, ".:["))
    return ids, classes, len(starts) - ids - classes
