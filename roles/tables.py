"""Reads the figures of a quotation, where a cell takes its unit from its header or caption."""

import functools
import itertools
import re
from dataclasses import replace
from typing import NamedTuple

from blackboard.roles import figures, numerals, qualifiers, units
from blackboard.roles.figures import Figure
from blackboard.roles.numerals import POWER
from blackboard.roles.units import CURRENCY, UNIT, Unit

# Where a text names a unit in passing: "(ms)", "in millions", "单位：万元", "Share, %".
_NOTE = re.compile(r"(?:[(\[]|\b[Ii]n |单位 ?:|[,/] (?=\S{1,20}$)|(?<!\d)(?=%))([^()\[\]]{1,60})")
_MEASURE = re.compile(
    rf"(?<![A-Za-z\d/每])(?<!\d[ -])(?<!per )(?P<currency>{CURRENCY})? ?"
    rf"(?P<scale>(?:{POWER}){{1,3}}|'?000s?\b|(?(currency)[KmMbB]\b|M\b))?(?: of)? ?"
    rf"(?P<unit>{UNIT})?"
)
_OF_THINGS = re.compile(
    r"(?i)\b(?:number|count|no\.|rank)|#|[人个次]数|数量|序号|排名|\([人个家次]\)"
)
_NO_DIGITS = re.compile(r"\D*")
_SELDOM_UNITS = re.compile(r"(?i)second|hour|day|week|month|year|[^\W\d]")  # "Day 1", "Plan A"


class Measure(NamedTuple):
    """What a header or a caption says of the numbers under it."""

    spelling: str = ""
    scale: int = 1
    units: tuple[Unit, ...] = ()
    per: frozenset[Unit] = frozenset()


@functools.lru_cache(maxsize=500)  # four judges look at each quotation
def figures_in(text: str) -> tuple[Figure, ...]:
    """The figures of a text of any number of lines. Lines with `|` are rows, under a header."""
    found: list[Figure] = []
    caption, header = "", list[str]()
    for line in filter(None, map(figures.plain, text.splitlines())):
        cells = [cell.strip() for cell in line.split("|")]
        if len(cells) == 1:
            found += figures.find(line)
            caption, header = line, []
            continue
        label = " ".join([cells[0], *itertools.takewhile(_NO_DIGITS.fullmatch, cells[1:])])
        for cell, column in zip(cells, itertools.chain(header, itertools.repeat("")), strict=False):
            own = figures.find(cell)
            if own and not re.search(r"[^\W\d⁰-⁹¹²³]{3}", cell):  # else it speaks for itself
                measures = _measures(column, label.strip() or cells[1], caption)
                own = [_in_measure(figure, measures) for figure in own]
            if len(own) == 1 and re.fullmatch(r"\(.*\)", cell):  # as accounts write a loss
                own = [replace(own[0], sense="a fall")]
            found += own
        header = header or cells
    return tuple(found)


def _measures(column: str, row: str, caption: str) -> list[Measure]:
    """Those that bear on a cell, the nearest first."""
    if _OF_THINGS.search(figures.simplified(column)):
        return [_measure(column, is_header=True)]
    return [_measure(column, is_header=True), _measure(row, is_header=True), _measure(caption)]


@functools.lru_cache(maxsize=500)
def _measure(text: str, is_header: bool = False) -> Measure:
    text = figures.simplified(text)
    notes = [note.strip() for note in _NOTE.findall(text)]
    measure = Measure()
    for index, part in enumerate([*notes, text] if is_header else notes):
        for found in _MEASURE.finditer(part):
            said, power = found[0].strip(), found["scale"] or ""
            if not said:
                continue
            per, end = qualifiers.per(part, found.start(), found.end())
            is_meant = index < len(notes) and (power or (found.start(), end) == (0, len(part)))
            if _SELDOM_UNITS.fullmatch(said) and not is_meant:
                continue
            if power and measure.scale == 1:
                scale = 1000 if "000" in power else numerals.LETTERS.get(power)
                measure = measure._replace(spelling=said, scale=scale or numerals.scale(power))
            if not measure.units and (name := found["currency"] or found["unit"]):
                spelling = part[found.start() : end].strip()
                measure = Measure(spelling, measure.scale, tuple(units.named(name)), per)
    return measure


def _in_measure(figure: Figure, measures: list[Measure]) -> Figure:
    """A cell's figure with the nearest unit and magnitude that are named, where it has none."""
    named = next((each for each in measures if each.units and not figure.has_unit), Measure())
    readings = [(value, unit) for value, own in figure.readings for unit in named.units or [own]]
    unit = readings[0][1]
    # "In millions of dollars" says nothing of a column in days, and no magnitude suits a percent.
    fitting = [each for each in measures if unit in each.units or not each.units]
    scaled = next((each for each in fitting if each.scale > 1), Measure())
    if figure.scale > 1 or unit.kind in ("percent", "points"):
        scaled = Measure()
    readings = [(value * scaled.scale, unit) for value, unit in readings]
    if figure.is_year:
        readings = figure.readings + readings
    spelling = " ".join(
        dict.fromkeys(filter(None, [figure.spelling, scaled.spelling, named.spelling]))
    )
    return replace(figure, readings=readings, per=figure.per or named.per, spelling=spelling)
