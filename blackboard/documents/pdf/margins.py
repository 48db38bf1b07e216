"""Takes out what stands round the text of a page: running heads, page numbers and line numbers."""

import itertools
import re
from collections import Counter

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf.geometry import (
    Box,
    Page,
    Span,
    ends_sentence,
    is_prose,
    joined,
    lines_of,
    runs_on,
)

_NUMBER = re.compile(r"\d{1,6}")
_PAGE_NUMBER = re.compile(
    r"[-–—\s]*(?:page |p\. ?|第 ?)?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d{1,4}| ?页.{0,12})?[-–—\s]*",
    re.IGNORECASE,
)
_MOST_LINES = 4  # in a head or a foot
_MARGIN = 0.2  # of a page's height

Mark = tuple[str, int]


def remove_running_text(pages: list[Page], found: Extraction) -> None:
    """Remove the lines that recur at one height at a page's edge, but for the page's number."""
    edges = [_edges(page) for page in pages]
    seen = Counter[Mark]()
    for page, groups in zip(pages, edges, strict=True):
        lines = itertools.chain(*groups)
        seen.update({mark for line in lines for mark in _marks(joined(line), page.number, 1)})

    said: set[str] = set()
    for page, groups in zip(pages, edges, strict=True):
        running: list[list[Span]] = []
        for group in groups:
            running += itertools.takewhile(
                lambda e, p=page: _is_running(joined(e), p, seen, len(pages)), group
            )
        for line in running:
            # A whole sentence may matter, such as a warning on every page, so it is kept once.
            if (
                ends_sentence(text := joined(line).text)
                and text not in said
                and line[0].size > 0.9 * _usual_size(page)
            ):
                said.add(text)
                continue
            page.spans = [span for span in page.spans if span not in line]
            if not _PAGE_NUMBER.fullmatch(text):
                found.remark("running heads and feet left out")


def _is_running(line: Span, page: Page, seen: Counter[Mark], count: int) -> bool:
    height = line.top / page.box.bottom
    if line.size > 1.15 * _usual_size(page) and height < 0.5 and not line.text.isdecimal():
        # It may be a heading, or on the first page the title.
        return page.number > 1 and seen[line.text, round(line.top / 2)] >= max(3, count / 2)
    if _PAGE_NUMBER.fullmatch(line.text) and not 0.13 < height < 0.8:
        return True
    return max(seen[mark] for mark in _marks(line, page.number, 0)) >= (2 if count <= 4 else 3)


def _usual_size(page: Page) -> float:
    return sorted(span.size for span in page.spans)[len(page.spans) // 2]


def _edges(page: Page) -> list[list[list[Span]]]:
    """Return the lines at the top, and those at the foot, that a gap parts from the rest."""
    lines, height, groups = lines_of(page.spans), page.box.bottom, []
    for ordered, edge in ((lines, 0), (lines[::-1], height)):
        count = 0
        for n, line in enumerate(ordered[:_MOST_LINES], 1):
            if abs((line[0].top + line[0].bottom) / 2 - edge) > _MARGIN * height:
                break
            following = ordered[n] if n < len(ordered) else None
            if following is None or _is_apart(line, following):
                count = n
        groups.append(ordered[:count])
    # Some journals have them beside the text.
    if len(prose := [span for span in page.spans if is_prose(span)]) > 10:
        text = Box.around(prose)
        aside = (s for s in page.spans if s.right < text.left - 15 or s.left > text.right + 15)
        groups += [[[s]] for s in aside if s.top < _MARGIN * height and len(s.text) < 12]
    return [group for group in groups if group]


def _is_apart(line: list[Span], following: list[Span]) -> bool:
    """A table's header recurs too, but has as many cells as the row next to it."""
    if min(len(line), len(following)) > 2 or len(line) == len(following) == 2:
        return abs(line[0].top - following[0].top) > 3 * line[0].size
    return abs(line[0].top - following[0].top) > 1.6 * line[0].size


def _marks(line: Span, number: int, leeway: int) -> set[Mark]:
    """Its text, and that with each number counted from the page's own, at its height."""
    text, height = line.text[:300], round(line.top / 2)
    numbers = itertools.islice(_NUMBER.finditer(text), 8)
    counted = (f"{text[: n.start()]}<{int(n[0]) - number}>{text[n.end() :]}" for n in numbers)
    forms = [text] if ends_sentence(text) and "page" not in text.lower() else [text, *counted]
    return {(form, height + shift) for form in forms for shift in range(-leeway, leeway + 1)}


def remove_line_numbers(page: Page, found: Extraction) -> None:
    """Remove a column of numbers that count the lines of running text."""
    numbers = [span for span in page.spans if len(span.text) <= 5 and span.text.isdecimal()]
    if len(numbers) < 2:
        return
    stacks: list[list[Span]] = []
    for span in sorted(numbers, key=lambda each: each.left):
        if not stacks or span.left > stacks[-1][-1].right:
            stacks.append([])
        stacks[-1].append(span)
    for stack in stacks:
        if _counts_lines(sorted(stack, key=lambda each: each.top), page):
            gone = set(stack)
            page.spans = [span for span in page.spans if span not in gone]
            found.remark("line numbers left out", page.number)


def _counts_lines(stack: list[Span], page: Page) -> bool:
    steps = Counter(int(b.text) - int(a.text) for a, b in itertools.pairwise(stack))
    step, count = steps.most_common(1)[0] if steps else (0, 0)
    if step not in (1, 5, 10) or count < 0.8 * (len(stack) - 1):
        return False
    left, right = min(span.left for span in stack), max(span.right for span in stack)
    level = [s for s in page.spans if s.bottom > stack[0].top and s.top < stack[-1].bottom]
    own = set(stack)
    others = [span for span in level if span not in own]
    if not others or any(span.left < right and span.right > left for span in others):
        return False
    after = [span for span in others if span.left > right]
    lines = lines_of(after or others)
    if len(after) < len(others):  # they stand between two columns, or on the right
        beside = [line[0] if after else line[-1] for line in lines]
        return len(stack) > 4 and 2 * sum(map(runs_on, beside, beside[1:])) > len(beside)
    # The numbers of a list or of a table's rows each begin something new.
    numbered = {round(span.bottom / 4) for span in stack}
    goes_on = sum(
        runs_on(above[0], below[0]) and round(below[0].bottom / 4) in numbered
        for above, below in itertools.pairwise(lines)
    )
    fills_page = len(stack) >= 20 and stack[-1].bottom - stack[0].top > 0.6 * page.box.bottom
    is_text = sum(len(line) == 1 for line in lines) > 0.6 * len(lines)
    return goes_on >= max(1, len(stack) / 4) or (fills_page and is_text)
