"""Finds the tables among the lines of a column, by the gaps that their lines share."""

import itertools
import re
from collections.abc import Iterator

from blackboard.documents.pdf.charts import FIGURE_CAPTION, TABLE_CAPTION
from blackboard.documents.pdf.geometry import Box, Lines, Span, joined
from blackboard.documents.pdf.grid import Grid, count_run_on, shared_gaps
from blackboard.documents.tables import SEPARATOR, is_figure

_LABEL = re.compile(r"\D[:：]")
_SECTION_NUMBER = re.compile(r"\d{1,2}(?:\.\d{1,2})*\.?")
_TALLEST = 8  # lines in a cell


def find(lines: Lines, rules: list[Box]) -> Iterator[Grid | Span]:
    """Yield each table, and each other line as one span."""
    lines = [[joined(line)] if _is_one_text(line) else line for line in lines]
    done = start = 0
    while start < len(lines):
        if len(lines[start]) < 2:
            start += 1
            continue
        end = _end(lines, start, rules)
        start += _count_form_lines(lines[start:end])
        if splits := _splits(lines[start:end]):
            while start > done and _is_top_header(lines[start - 1][0], lines[start], splits):
                start -= 1
            box = Box.around(itertools.chain(*lines[start:end])).grown(lines[start][0].size)
            yield from map(_as_one, lines[done:start])
            yield Grid(lines[start:end], splits, [rule for rule in rules if box.touches(rule)])
            done = end
        start = end
    yield from map(_as_one, lines[done:])


def _gaps(line: list[Span]) -> list[float]:
    return [(right.left - left.right) / left.size for left, right in itertools.pairwise(line)]


def _as_one(line: list[Span]) -> Span:
    """Texts that stand well apart must not read as one phrase."""
    whole = joined(line)
    if len(line) > 1 and max(_gaps(line)) > 2.5:
        whole.text = SEPARATOR.join(span.text for span in line)
    return whole


def _is_one_text(line: list[Span]) -> bool:
    """A justified line has even gaps between its words, and a heading one after its number."""
    if len(line) < 2:
        return False
    first, gaps = line[0].text, _gaps(line)
    if TABLE_CAPTION.match(first) or FIGURE_CAPTION.match(first):
        return len(line) == 2
    if first[0] in "☐☒" and max(gaps) < 2.5:
        return True
    if len(line) == 2 and line[1].is_bold and _SECTION_NUMBER.fullmatch(first):
        return line[1].text[0].isalpha()
    if len(gaps) > 1 and max(gaps) - min(gaps) < 0.12 and max(gaps) < 3:
        return sum(" " in span.text or span.text[0].isdigit() for span in line) <= len(line) / 3
    if max(gaps) < 1 and line[0].is_prose and not is_figure(line[-1].text):
        return True
    are_sentences = all(span.text[-1] in ".?!:;,”)。，；：" for span in line[:-1])
    return max(gaps) < 2 and are_sentences and any(span.is_prose for span in line)


def _end(lines: Lines, start: int, rules: list[Box]) -> int:
    """Return the line after the last that may belong to a table that starts here."""
    end, second = start + 1, lines[start][1].left
    pitch = 2.0  # the least step so far, in the font's size
    for number in range(start + 1, len(lines)):
        line, above = lines[number], lines[number - 1]
        first, step = line[0], (line[0].top - above[0].top) / line[0].size
        has_rule = step > 2 and any(above[0].bottom - 2 < r.top < first.top + 2 for r in rules)
        if step > max(2.2 * pitch, 4.5 * has_rule) or TABLE_CAPTION.match(first.text):
            break
        if len(line) > 1:
            end, pitch = number + 1, max(1.2, min(pitch, step))
        elif first.left < second - first.size < second < first.right or number - end > _TALLEST:
            break
        elif first.size > 1.15 * lines[start][0].size or (first.is_bold and step > 1.5 * pitch):
            break  # a heading
        elif number == end and step < 1.45 and _is_wrapped(above, first):
            end += 1
    return end


def _is_wrapped(above: list[Span], span: Span) -> bool:
    """Whether a lone text goes on from a cell of the line above."""
    return span.left > above[0].right or span.text[0].islower() or len(above) == 1


def _count_form_lines(lines: Lines) -> int:
    """A form's labels and values may stand right over a table."""
    labelled = itertools.takewhile(lambda e: any(_LABEL.search(s.text) for s in e), lines)
    count = sum(1 for _ in labelled)
    return count if 1 < count < len(lines) / 4 else 0


def _splits(lines: Lines) -> list[float]:
    """Return where the columns part, or nothing if these lines are no table."""
    rows = [line for line in lines if len(line) > 1]
    if len(rows) < 2:
        return []
    is_tight = all(gap < 1.5 for row in rows for gap in _gaps(row))
    if is_tight and 3 * count_run_on(list(map(joined, lines))) > len(lines):
        return []
    splits = shared_gaps(lines)
    below = shared_gaps(lines[1:]) if len(rows) > 2 else []
    if len(rows[0]) <= len(below) + 1 < len(splits) + 1:
        splits = _under_headings(lines, splits, below)
    parted = sum(any(row[0].right <= x <= row[-1].left for x in splits) for row in rows)
    return splits if parted >= max(2, 0.6 * len(rows)) else []


def _under_headings(lines: Lines, splits: list[float], below: list[float]) -> list[float]:
    """A heading that stands over a gap, or to one side of its figures, makes no column of its own.

    splits: those of all the lines. below: those of all but the first.
    """
    header, fullest = lines[0], max(lines[1:], key=len)

    def count_before(x: float, line: list[Span]) -> int:
        return sum(span.left < x for span in line)

    shared = {n: x for x in splits if (n := count_before(x, header)) == count_before(x, fullest)}
    return list(shared.values()) if len(shared) == len(below) else below


def _is_top_header(span: Span, below: list[Span], splits: list[float]) -> bool:
    is_near = below[0].top - span.bottom < span.size and abs(span.size - below[0].size) < 1.5
    is_caption = TABLE_CAPTION.match(span.text) or span.text.endswith((".", ":", "："))
    return is_near and span.left > splits[0] - span.size and not is_caption
