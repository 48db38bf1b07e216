"""What each reader finds in a document, and the one text that is made of it."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from blackboard.text import one_line

PAGE_END = "\f"

_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_NOT_TEXT = re.compile("[\u00ad\ud800-\udfff\ufffe\uffff]")


class Part(NamedTuple):
    kind: Literal["heading", "paragraph", "row"]
    text: str
    page: int = 0  # unknown
    starts_table: bool = False


def joined(parts: Iterable[Part]) -> str:
    """An empty line between paragraphs, `# ` before a heading, `| ` before a table's row, and a
    form feed after each page.
    """
    lines: list[str] = []
    page = 0
    for part in parts:
        if not (text := one_line(_NOT_TEXT.sub("", part.text))).strip(" |"):
            continue
        turned = max(0, part.page - max(page, 1))
        lines += [f"\n\n{PAGE_END * turned}"] if turned else []
        page = max(page, part.page)
        lines.append("\n" if part.kind == "row" and not part.starts_table else "\n\n")
        mark = {"heading": "# ", "row": "| "}.get(part.kind, " " * text.startswith(("# ", "| ")))
        lines.append(mark + text)
    return "".join(lines).lstrip("\n") + f"\n\n{PAGE_END}" * bool(page)


def raised(text: str) -> str:
    """A superscript must not run into the figure before it: 10³ is not 103."""
    return text.translate(_RAISED)


def is_garbled(text: str) -> bool:
    """As from a font with no table of its characters, or from bytes in another encoding."""
    sample = text[:20_000]
    odd = [e for e in set(sample) if e == "\ufffd" or unicodedata.category(e) in ("Co", "Cn")]
    return sum(map(sample.count, odd)) > len(sample) / 5
