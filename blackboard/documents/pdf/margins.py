"""Takes out what stands round the text of a page: running heads, page numbers and line numbers."""

import itertools
import re
from collections import Counter

from blackboard.documents.blocks import Extraction
from blackboard.documents.pdf.geometry import (
    Box,
    Lines,
    Page,
    Span,
    joined,
    lines_of,
)
from blackboard.documents.pdf.grid import count_run_on

_NUMBER = re.compile(r"\d{1,6}")
_PAGE_NUMBER = re.compile(
    r"[-–—\s]*(?:page |p\. ?|第 ?)?(?:\d{1,4}|[ivx]{1,5})"
    r"(?: ?(?:of|/) ?\d{1,4}| ?页.{0,12})?[-–—\s]*",
    re.IGNORECASE,
)
_MOST_LINES = 4  # in a head or a foot
_MARGIN = 0.2  # of a page's height

Mark = tuple[str, int]


def remove_running_text(pages: list[Page], usual_size: float, found: Extraction) -> None:
    """Remove the lines that recur at one height at a page's edge, but for the page's number."""
    edges = [_edges(page) for page in pages]
    seen = Counter[Mark]()
    for page, sides in zip(pages, edges, strict=True):
        lines = (joined(line) for side in sides for group in side for line in group)
        seen.update({mark for line in lines for mark in _marks(line, page.number, 1)})

    def is_running(line: list[Span], page: Page) -> bool:
        whole = joined(line)
        height = whole.top / page.box.bottom
        if _has_page_number(line, height):
            return True
        if not 0.045 < height < 0.945 and whole.size < 0.95 * usual_size:
            return True  # small print at the very edge, as a browser adds
        if whole.size > 1.15 * usual_size and height < 0.5 and len(whole.text) > 5:
            # It may be a heading, or on the first page the title.
            count = seen[whole.text, round(whole.top / 2)]
            return page.number > 1 and count >= max(3, len(pages) / 3)
        count = max(seen[mark] for mark in _marks(whole, page.number, 0))
        is_body = whole.text[0].islower() and whole.is_ended
        return count >= (2 if len(pages) <= 4 else 3) and not is_body

    said: set[str] = set()
    for page, sides in zip(pages, edges, strict=True):
        running: Lines = []
        for side in sides:
            for group in side:
                if not all(is_running(line, page) for line in group):
                    break
                running += group
        _remove(running, page, said, usual_size, found)


def _has_page_number(line: list[Span], height: float) -> bool:
    if len(line) == 1:
        return bool(_PAGE_NUMBER.fullmatch(line[0].text)) and not 0.13 < height < 0.8
    is_number = any(_PAGE_NUMBER.fullmatch(span.text) for span in (line[0], line[-1]))
    return is_number and len(line) <= 4 and not 0.06 < height < 0.92


def _remove(lines: Lines, page: Page, said: set[str], usual_size: float, found: Extraction) -> None:
    """A sentence may matter, such as a warning on every page, and so may a page's only text.

    Those are kept the first time, and then added to what has been `said`.
    """
    is_all = len(set(itertools.chain(*lines))) == len(page.spans) and not page.pictures
    for line in lines:
        whole = joined(line)
        is_number = _PAGE_NUMBER.fullmatch(whole.text)
        matters = is_all or (whole.is_ended and whole.size > 0.9 * usual_size)
        if matters and not is_number and whole.text not in said:
            said.add(whole.text)
            continue
        page.spans = [span for span in page.spans if span not in line]
        if not is_number:
            found.remark("running heads and feet left out")


def _edges(page: Page) -> list[list[Lines]]:
    """Return the groups of lines that stand apart at each edge of a page, from there inward."""
    lines, height, sides = lines_of(page.spans), page.box.bottom, []
    for ordered, edge in ((lines, 0), (lines[::-1], height)):
        groups, start = [], 0
        for end, line in enumerate(ordered[:_MOST_LINES], 1):
            if abs((line[0].top + line[0].bottom) / 2 - edge) > _MARGIN * height:
                break
            if _is_apart(line, ordered[end : end + 2]):
                groups.append(ordered[start:end])
                start = end
        sides.append(groups)
    # Some journals have them beside the text.
    if len(prose := [span for span in page.spans if span.is_prose]) > 10:
        text = Box.around(prose)
        aside = (s for s in page.spans if s.right < text.left - 15 or s.left > text.right + 15)
        sides += [[[[s]]] for s in aside if s.top < _MARGIN * height and len(s.text) < 30]
    return sides


def _is_apart(line: list[Span], following: Lines) -> bool:
    """A table's header recurs too, but its cells stand over those of the next row."""
    if not following:
        return True
    step = abs(line[0].top - following[0][0].top) / line[0].size
    below = following[0]
    is_row = len(line) > 1 and len(below) > 1 and not all(span.is_prose for span in below)
    if is_row and not any(_PAGE_NUMBER.fullmatch(span.text) for span in line):
        return step > 3
    return step > 1.6


def _marks(line: Span, number: int, leeway: int) -> set[Mark]:
    """Its text, and that with each number counted from the page's own, at its height."""
    text, height = line.text[:300], round(line.top / 2)
    numbers = itertools.islice(_NUMBER.finditer(text), 8)
    counted = (f"{text[: n.start()]}<{int(n[0]) - number}>{text[n.end() :]}" for n in numbers)
    forms = [text] if line.is_ended and "page" not in text.lower() else [text, *counted]
    if line.top < 60 and line.is_prose:  # an excerpt's page numbers may jump
        forms.append(text.strip("0123456789 "))
    return {(form, height + shift) for form in forms for shift in range(-leeway, leeway + 1)}


def take_labels(page: Page) -> list[Span]:
    """Take out the labels in smaller type that stand in the left margin, close to the text."""
    starts = Counter((round(s.left), round(s.size)) for s in page.spans if s.is_prose)
    (edge, size), count = starts.most_common(1)[0] if starts else ((0, 0), 0)
    labels = [span for span in page.spans if span.left < edge - 3]
    if count < 4 or not all(edge - size < s.right < edge and s.size < size - 0.5 for s in labels):
        return []
    page.spans = [span for span in page.spans if span.left >= edge - 3]
    return labels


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
        return len(beside) > 4 and 2 * count_run_on(beside) > len(beside)
    # The numbers of a list or of a table's rows each begin something new.
    numbered = {round(span.bottom / 4) for span in stack}
    goes_on = sum(
        above[0].runs_on(below[0]) and round(below[0].bottom / 4) in numbered
        for above, below in itertools.pairwise(lines)
    )
    fills_page = len(stack) >= 20 and stack[-1].bottom - stack[0].top > 0.6 * page.box.bottom
    is_text = sum(len(line) == 1 for line in lines) > 0.6 * len(lines)
    return goes_on >= max(1, len(stack) / 4) or (fills_page and is_text)
