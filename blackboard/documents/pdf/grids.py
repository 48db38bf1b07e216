"""Finds the tables of a page: by their rules, or else by the gaps that their lines share."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from blackboard.documents.pdf.charts import FIGURE_CAPTION, TABLE_CAPTION
from blackboard.documents.pdf.geometry import Box, Page, Span, is_prose, joined, lines_of, runs_on
from blackboard.documents.tables import is_figure

_SNAP = 3  # points
_MOST_CROSSINGS = 400_000  # of rules on a page. With more it is a drawing.
_LABEL = re.compile(r"\D[:：]")
_LEADER = re.compile(r"(?:[.·…] ?){5}")

Lines = list[list[Span]]


class Grid(NamedTuple):
    """A table's lines of text, where its columns part, and its rules."""

    lines: Lines
    splits: list[float]
    across: list[Box]
    down: Sequence[Box] = ()
    walled: Collection[float] = ()  # the splits that have a rule

    def column(self, span: Span) -> int:
        return bisect.bisect(self.splits, span.left + 1)


def ruled(page: Page) -> Iterator[Grid]:
    """Yield each table that has rules between its columns."""
    for across, down in _connected(page.across, page.down):
        box = Box.around([*across, *down])
        inner = [rule for rule in down if box.left + _SNAP < rule.left < box.right - _SNAP]
        if len(across) < 2 or not inner:
            continue
        # A frame round a whole page may touch a table, and so hold much else.
        parts = bands([[span for span in page.spans if box.holds(span)]], across)
        for is_cells, group in itertools.groupby(parts, lambda band, w=inner: _is_cells(band, w)):
            lines = list(itertools.chain(*group))
            if is_cells and len(lines) > 1 and (walled := _walled(lines, inner)):
                splits = sorted(walled + _further_splits(lines, walled))
                yield Grid(lines, splits, across, down, walled)


def bands(lines: Lines, rules: list[Box]) -> list[Lines]:
    """Return the lines between each horizontal rule and the next."""
    heights, found = distinct([rule.top for rule in rules]), defaultdict(list)
    for span in itertools.chain(*lines):
        found[bisect.bisect(heights, (span.top + span.bottom) / 2)].append(span)
    return [lines_of(found[number]) for number in sorted(found)]


def _is_cells(band: Lines, walls: list[Box]) -> bool:
    """Not so if it is a passage with no rule in it, or a page of prose with one down the middle."""
    if len(band) < 3:
        return True
    box = Box.around(itertools.chain(*band))
    if any(box.touches(wall) and wall.top < band[1][0].top for wall in walls):
        return len(band) < 25 or _count_run_on(band) < 8
    crossing = (s for line in band for s in line if any(s.left < w.left < s.right for w in walls))
    return 5 * sum(1 for _ in crossing) < len(band) < 2 * sum(len(line) > 2 for line in band)


def _walled(lines: Lines, walls: list[Box]) -> list[float]:
    box = Box.around(itertools.chain(*lines))
    places = distinct([wall.left for wall in walls if box.touches(wall)])
    return [x for x in places if any(e[0].right <= x + 1 < e[-1].left + 2 for e in lines)]


def distinct(places: list[float]) -> list[float]:
    """Return them in order, with a double rule as one."""
    found: list[float] = []
    for place in sorted(places):
        if not found or place - found[-1] > _SNAP + 1:
            found.append(place)
    return found


def _connected(across: list[Box], down: list[Box]) -> Iterator[tuple[list[Box], list[Box]]]:
    if len(across) * len(down) > _MOST_CROSSINGS:
        return
    groups: list[tuple[set[Box], list[Box]]] = []
    for wall in down:
        reach = wall.grown(_SNAP)
        met, walls = {rule for rule in across if reach.touches(rule)}, [wall]
        for group in [each for each in groups if not met.isdisjoint(each[0])]:
            groups.remove(group)
            met, walls = met | group[0], walls + group[1]
        if met:
            groups.append((met, walls))
    for met, walls in groups:
        yield sorted(met, key=lambda rule: rule.top), walls


def _count_run_on(lines: Lines) -> int:
    firsts = [line[0] for line in lines]
    return sum(map(runs_on, firsts, firsts[1:]))


def _further_splits(lines: Lines, known: list[float]) -> list[float]:
    """Some tables have rules only between groups of columns."""

    def parts_figures(x: float, line: list[Span]) -> bool:
        return any(
            a.right <= x <= b.left
            and not any(a.right - 1 <= rule <= b.left + 1 for rule in known)
            and (len(a.text) > 1 or a.text.isdigit())
            for a, b in itertools.pairwise(line)
        )

    return [
        x
        for x in _splits(lines)
        if sum(parts_figures(x, e) for e in lines) > max(1, len(lines) / 5)
    ]


def _splits(lines: Lines) -> list[float]:
    """Return the places where many lines have a gap, and few have text."""
    events = []
    for line in lines:
        events += [(line[0].left, 0, 1), (max(span.right for span in line), 0, -1)]
        events += [e for span in line for e in ((span.left, 1, 0), (span.right, -1, 0))]
    events.sort()
    strips, crossing, passing = [], 0, 0
    for (left, text, line_of_text), (right, _, _) in itertools.pairwise(events):
        crossing, passing = crossing + text, passing + line_of_text
        if right - left > 0.01:
            is_gap = 2 * crossing < passing - crossing or (passing and not crossing)
            strips.append((bool(is_gap), crossing, left, right))
    found = []
    for is_gap, group in itertools.groupby(strips, lambda strip: strip[0]):
        if is_gap:
            run = list(group)
            fewest = min(strip[1] for strip in run)
            parts = [list(g) for low, g in itertools.groupby(run, lambda s: s[1] == fewest) if low]
            gaps = [(part[0][2], part[-1][3]) for part in parts]
            gaps = [max(gaps, key=lambda gap: gap[1] - gap[0])] if fewest else gaps
            found += [(left + right) / 2 for left, right in gaps if right - left > 1]
    return found


def unruled(lines: Lines, rules: list[Box]) -> Iterator[Grid | Span]:
    """Yield the tables among the lines of a column, and each other line as one span."""
    lines = [[joined(line)] if _is_one_text(line) else line for line in lines]
    done = at = 0
    while at < len(lines):
        if len(lines[at]) < 2:
            at += 1
            continue
        end = _end(lines, at)
        # A form's labels and values may stand right over a table.
        labelled = [any(_LABEL.search(span.text) for span in line) for line in lines[at:end]]
        if 0 < (count := labelled.index(False) if False in labelled else 0) < len(labelled) / 4:
            at += count * (count > 1)
        if splits := _table_splits(lines[at:end]):
            while at > done and _is_top_header(lines[at - 1][0], lines[at], splits):
                at -= 1
            box = Box.around(itertools.chain(*lines[at:end])).grown(lines[at][0].size)
            yield from map(joined, lines[done:at])
            yield Grid(lines[at:end], splits, [rule for rule in rules if box.touches(rule)])
            done = end
        at = end
    yield from map(joined, lines[done:])


def _is_one_text(line: list[Span]) -> bool:
    """A justified line has even gaps between its words, and a caption one after its number."""
    if len(line) < 2:
        return False
    if TABLE_CAPTION.match(line[0].text) or FIGURE_CAPTION.match(line[0].text):
        return len(line) == 2
    gaps = [(b.left - a.right) / a.size for a, b in itertools.pairwise(line)]
    if len(gaps) > 1 and max(gaps) - min(gaps) < 0.12 and max(gaps) < 3:
        return sum(" " in span.text or span.text[0].isdigit() for span in line) <= len(line) / 3
    if max(gaps) < 1 and is_prose(line[0]) and not is_figure(line[-1].text):
        return True
    are_sentences = all(span.text[-1] in ".?!:;,”)。，；：" for span in line[:-1])
    return max(gaps) < 2 and are_sentences and any(map(is_prose, line))


def _end(lines: Lines, start: int) -> int:
    """Return the line after the last that may belong to a table that starts here."""
    end, second = start + 1, lines[start][1].left
    pitch = None
    for number in range(start + 1, len(lines)):
        line, above = lines[number], lines[number - 1]
        step, size = line[0].top - above[0].top, line[0].size
        if step > max(2.4 * (pitch or 1.6 * size), 2.2 * size) or TABLE_CAPTION.match(line[0].text):
            break
        if len(line) > 1:
            end, second, pitch = number + 1, max(second, line[1].left), min(pitch or step, step)
        elif (line[0].left < second - size and line[0].right > second) or number - end > 5:
            break
        elif (
            number == end
            and step < 1.45 * size
            and (line[0].left > above[0].right or line[0].text[0].islower() or (len(above) == 1))
        ):
            end += 1  # a cell of the last row goes on
    return end


def _table_splits(lines: Lines) -> list[float]:
    rows = [line for line in lines if len(line) > 1]
    if len(rows) < 2:
        return []
    splits = _splits(lines)
    size = rows[0][0].size
    parted = [
        row
        for row in rows
        if any(a.right <= x <= b.left for a, b in itertools.pairwise(row) for x in splits)
    ]
    is_tight = all(
        b.left - a.right < 1.5 * size for row in rows for a, b in itertools.pairwise(row)
    )
    is_prose_with_gaps = (
        is_tight and _count_run_on([[joined(line)] for line in lines]) > len(lines) / 3
    )
    if len(parted) < max(2, 0.6 * len(rows)) or is_prose_with_gaps:
        return []
    return splits


def _is_top_header(span: Span, below: list[Span], splits: list[float]) -> bool:
    is_near = below[0].top - span.bottom < span.size and abs(span.size - below[0].size) < 1.5
    is_caption = TABLE_CAPTION.match(span.text) or span.text.endswith((".", ":", "："))
    return is_near and span.left > splits[0] - span.size and not is_caption


def is_contents_entry(text: str) -> bool:
    return bool(_LEADER.search(text)) and bool(
        re.search(r"[.·…] ?(?:\d{1,4}|[ivxlc]{1,7})$", text[-10:])
    )
