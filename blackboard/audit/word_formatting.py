"""The formatting that applies to a piece of a Word document, once its styles are resolved.

A property counts unless it is listed here as harmless. So one that is unknown is a difference.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

Element = Any  # lxml has no types
Properties = dict[str, str]  # such as {"rPr/color.val": "FF0000"}

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_MOST_PROPERTIES, _MOST_ANCESTORS = 200, 20

# What Word or LibreOffice adds, drops or rewrites when it saves a file, and which can neither
# add text nor hide it. Column widths, styles and headers are compared by other means.
_HARMLESS = re.compile(
    r"(name|aliases|basedOn|next|link|uiPriority|qFormat|rsid|semiHidden|unhideWhenUsed|locked"
    r"|autoRedefine|pStyle|lvlJc)\b.*"
    r"|(pPr/)?rPr/(rStyle|lang|noProof|kern|szCs|bCs|iCs|rFonts\.hint)\b.*"
    r"|pPr/(pStyle|keepNext|keepLines|widowControl|suppressAutoHyphens|contextualSpacing"
    r"|outlineLvl|pBdr/bottom\.theme\w+)\b.*"
    r"|tblPr/(tblStyle|tblLook|tblLayout|tblBorders|tblW\.w)\b.*|tcPr/(tcBorders|tcW\.w)\b.*"
    r"|sectPr/(headerReference|footerReference|titlePg|docGrid|formProt|pgMar\.(header|footer)"
    r"|cols\.space|pgSz\.code)\b.*"
    r"|.*\.rsid\w*"
)
# Values that say the same as leaving the property out.
_DEFAULT = re.compile(
    r"(rPr/(b|i|strike|dstrike|vanish|caps|smallCaps)|pPr/bidi)\.val=(0|false|off)"
    r"|(rPr/spacing\.val|pPr/(spacing\.(before|after)|ind\.\w+|numPr/\w+\.val)|tblPr/tblInd\.w)=0"
    r"|rPr/color\.val=auto|[pt]\w*Pr/jc\.val=(left|start)|pPr/spacing\.lineRule=auto"
    r"|t\w+Pr/(tblW|tcW|tblInd)\.type=(dxa|auto)|sectPr/pgMar\.gutter=0"
    r"|sectPr/(type\.val=nextpage|pgNumType\.fmt=decimal|textDirection\.val=lrtb"
    r"|pgSz\.orient=portrait)"
    r"|(sectPr/)?footnotePr/numFmt\.val=decimal"
    # The fonts for other scripts follow the language of the program that saved the file.
    r"|rPr/rFonts\.(eastAsia|cs)\w*=(?!.*(dings|symbol)).*"
)
# What our own files use. Any other property counts even where a later style turns it off.
ORDINARY = re.compile(r"rPr/(b|i|strike|sz|color|spacing|rFonts)\.|pPr/(spacing|ind|jc|tabs)\b")
_GROUPS = ("pPr", "rPr", "pPr/rPr", "tblPr", "trPr", "tcPr", "sectPr/cols")
_SYNONYMS = {"start": "left", "end": "right", "true": "on", "1": "on"}


def name(tag: str) -> str:
    """Return a name without Word's namespace. One from elsewhere never equals one of Word's."""
    if tag.startswith(W):
        return tag.removeprefix(W)
    return ":" + tag.rpartition("}")[2]


def value(parent: Element, path: str) -> str:
    """Return the `val` of the element at a path such as `pPr/pStyle`, or an empty string."""
    found = parent.find("/".join(W + step for step in path.split("/")))
    return "" if found is None else str(found.get(W + "val", ""))


def _flatten(elements: list[Element], prefix: str = "") -> Iterator[tuple[str, str]]:
    seen = Counter[str]()
    for element in elements:
        path = prefix + name(element.tag)
        seen[path] += 1
        if seen[path] > 1:  # programs disagree on which of the two applies
            yield f"repeated {path}" * (not _HARMLESS.fullmatch(path)), "on"
        for key, text in element.attrib.items():
            yield f"{path}.{_SYNONYMS.get(name(key), name(key))}", text.lower()
        if not (len(element) or element.attrib or path in _GROUPS):
            yield f"{path}.val", "on"
        yield from _flatten(list(element), path + "/")


def properties(*elements: Element) -> Properties:
    """Return what these property elements set."""
    found = {key: text for key, text in _flatten(list(elements)) if key}
    found = {key: text for key, text in found.items() if not _HARMLESS.fullmatch(key)}
    for key in found.keys() & {"rPr/b.val", "rPr/i.val", "rPr/strike.val", "trPr/tblHeader.val"}:
        found[key] = _SYNONYMS.get(found[key], found[key])
    for script in ("ascii", "hAnsi"):  # a theme's font wins over one that is named beside it
        if theme := found.pop(f"rPr/rFonts.{script}Theme", None):
            found[f"rPr/rFonts.{script}"] = f"<{theme[:5]}>"
    return merged(found)


def merged(*layers: Properties) -> Properties:
    """Return the properties that result when each layer overrides those before it."""
    result: Properties = {}
    for layer in layers:
        for key, text in layer.items():
            if ORDINARY.match(key) or "/numPr/" in key or not _DEFAULT.fullmatch(f"{key}={text}"):
                result[key] = text
    if len(result) > _MOST_PROPERTIES:
        return {"more formatting than can be compared": "on"}
    return result


def described(found: Properties, *skipped: str) -> list[str]:
    """Return `name=value` for each that is not at its default, nor has a skipped prefix."""
    pairs = (f"{key}={text}" for key, text in sorted(found.items()) if not key.startswith(skipped))
    return [pair for pair in pairs if not _DEFAULT.fullmatch(pair)]


class Styles:
    """A document's styles and list definitions. Their ids and names do not count."""

    def __init__(self, styles: Element, numbering: Element, theme: Element) -> None:
        self._fonts = {
            f"<{kind}>": font.get("typeface", "").lower()
            for kind in ("major", "minor")
            for font in theme.iterfind(f"{{*}}themeElements/*/{{*}}{kind}Font/{{*}}latin")
        }
        self.defaults = properties(*styles.findall(f"{W}docDefaults/*/*"))
        self._styles: dict[tuple[str, str], list[Element]] = {}
        for style in styles.iter(W + "style"):
            kind = style.get(W + "type", "paragraph")
            self._styles.setdefault((kind, style.get(W + "styleId")), []).append(style)
            if style.get(W + "default") in ("1", "true", "on"):
                self._styles.setdefault((kind, ""), []).append(style)
        self._lists: dict[tuple[str, str], list[Element]] = {}
        for kind in ("num", "abstractNum"):
            for each in numbering.iter(W + kind):
                self._lists.setdefault((kind, each.get(f"{W}{kind}Id")), []).append(each)
        self._cache: dict[tuple[str, str], Properties] = {}

    def style(self, kind: str, style_id: str, depth: int = 0) -> Properties:
        """Return a style's properties with those it inherits. An empty id is the default style."""
        if (kind, style_id) not in self._cache:
            found = self._styles.get((kind, style_id), [])
            result = {}
            if len(found) == 1 and depth < _MOST_ANCESTORS:
                parent = value(found[0], "basedOn")
                inherited = self.style(kind, parent, depth + 1) if parent else {}
                result = merged(inherited, properties(*found[0]))
                if result.get("rPr/strike.val") == "on":  # two such styles cancel each other
                    result["a style that strikes out"] = "on"
            elif found or style_id:
                result = {"a style that is missing or ambiguous": "on"}
            self._cache[kind, style_id] = result
        return self._cache[kind, style_id]

    def of_run(self, run: Element, paragraph: Properties) -> Properties:
        """Return the formatting of a run's characters, with the theme's fonts by their names."""
        style = self.style("character", value(run, "rPr/rStyle"))
        applied = merged(paragraph, style, properties(*run.findall(W + "rPr")))
        return {key: self._fonts.get(text, text) for key, text in applied.items()}

    def lists_of(self, paragraph: Properties) -> tuple[str, str]:
        """Return a paragraph's list and its definition. Programs count items by either."""
        list_id = paragraph["pPr/numPr/numId.val"]
        return list_id, "of " + value(self._lists["num", list_id][0], "abstractNumId")

    def list_level(self, paragraph: Properties) -> Properties:
        """Return the bullet or number that a paragraph with these properties has, if any."""
        list_id, level = (paragraph.get(f"pPr/numPr/{key}.val", "0") for key in ("numId", "ilvl"))
        key = (f"list {list_id}", level)
        if list_id != "0" and key not in self._cache:
            self._cache[key] = {"a list that is missing, ambiguous or overridden": "on"}
            uses = self._lists.get(("num", list_id), [])
            if len(uses) == 1 and len(uses[0]) == 1:
                lists = self._lists.get(("abstractNum", value(uses[0], "abstractNumId")), [])
                levels = [e for each in lists for e in each if e.get(W + "ilvl") == level]
                if len(levels) == 1 and not value(lists[0], "numStyleLink"):
                    found = properties(*levels[0])
                    found.pop("rPr/rFonts.cs", None)  # LibreOffice repeats the bullet's font here
                    self._cache[key] = {k.replace("rPr/", "bullet/"): v for k, v in found.items()}
        return self._cache.get(key, {})
