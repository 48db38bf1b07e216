"""The formatting of Word's paragraphs, runs and cells, with what they inherit from styles."""

from blackboard.documents.office import Element, attribute

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
VALUE = f"{W}val"

# By the name of a setting, such as "vanish" or "sz". A switch with no value is "on".
Format = dict[str, str]

_DEEPEST_INHERITANCE = 50
_OFF = ("", "0", "false", "off")


def child(element: Element, path: str) -> Element:
    """Return the element at a path, or `None`. This is quicker than lxml's `find`."""
    for step in path.split("/"):
        if (element := next(element.iterchildren(W + step), None)) is None:
            break
    return element


def value(element: Element, path: str, default: str = "") -> str:
    """Return the value of the setting at a path such as "tcPr/gridSpan"."""
    found = child(element, path)
    return default if found is None else str(found.get(VALUE, "on"))


def is_on(setting: str | None) -> bool:
    return setting is not None and setting not in _OFF


def settings(properties: Element) -> Format:
    """Return what a `pPr`, `rPr` or `tcPr` element sets."""
    found: Format = {}
    for each in () if properties is None else properties:
        key = each.tag[len(W) :]
        if key == "numPr":
            found |= settings(each)
        elif key == "shd":
            found[key] = _shading(each)
        elif key != "rFonts":
            found[key] = each.get(VALUE, "on")
        elif font := each.get(f"{W}asciiTheme") or each.get(f"{W}ascii") or each.get(f"{W}hAnsi"):
            found[key] = font
    return found


def _shading(shading: Element) -> str:
    if shading.get(VALUE) == "solid":  # the pattern covers the fill
        return str(shading.get(f"{W}color", "auto").replace("auto", "000000"))
    if shading.get(VALUE, "clear") not in ("clear", "nil"):
        return "pattern"
    return str(shading.get(f"{W}fill", "").replace("auto", ""))


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = {each.get(f"{W}styleId"): each for each in root.iterfind(f"{W}style")}
        self._defaults = settings(root.find(f"{W}docDefaults/{W}rPrDefault/{W}rPr"))
        self._normal = ""
        for key, style in self._styles.items():
            if style.get(f"{W}type") == "paragraph" and is_on(style.get(f"{W}default")):
                self._normal = key
        self._inherited: dict[tuple[str, str], Format] = {}

    def paragraph(self, paragraph: Element) -> Format:
        """Return a paragraph's format. It has its style's id as "pStyle", and its "name"."""
        own = settings(child(paragraph, "pPr"))
        style = own.setdefault("pStyle", self._normal)
        return self.of(style, f"{W}pPr") | own

    def run(self, properties: Element, paragraph_style: str, table_style: str) -> Format:
        own = settings(properties)
        found = self._defaults.copy()
        for style in table_style, paragraph_style, own.get("rStyle"):
            if style:
                found |= self.of(style, f"{W}rPr")
        return found | own

    def cell_shadings(self, style: str, areas: list[str]) -> list[str]:
        """Return the colours that a table's style gives to all cells, and to these areas."""
        paths = [f"{W}tcPr", *(f"{W}tblStylePr[@{W}type='{each}']/{W}tcPr" for each in areas)]
        return [found for path in paths if (found := self.of(style, path).get("shd"))]

    def of(self, style: str, path: str) -> Format:
        """Return the settings at `path` in a style and in those that it is based on."""
        if (style, path) not in self._inherited:
            found: Format = {}
            element = self._styles.get(style)
            for _ in range(_DEEPEST_INHERITANCE):
                if element is None:
                    break
                called = attribute(element, f"{W}name", VALUE).lower()
                own = settings(element.find(path)) | {"name": called}
                # A heading need not state its level, which the styles based on it inherit.
                if called[:-1] == "heading " and called[-1] in "123456789":
                    own.setdefault("outlineLvl", str(int(called[-1]) - 1))
                found = own | found
                element = self._styles.get(value(element, "basedOn"))
            self._inherited[style, path] = found
        return self._inherited[style, path]
