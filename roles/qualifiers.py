"""The words around a figure that qualify it: hedges such as "about", and rates such as "a day"."""

import re

from blackboard.roles import units
from blackboard.roles.units import UNIT, Unit

_REACH = 24  # characters before a figure in which a qualifier is looked for

_MORE = "(?:more|greater|higher|larger|longer|older|bigger) than|above|exceed(?:s|ed|ing)?"
_LESS = "(?:less|fewer|lower|smaller|shorter|younger) than|below|under"
_NOT = r"(?:no|not|never|cannot|\w+n't) (?:be |go )?"
# Each hedge, as it is written before its number and after its unit. The first that fits counts.
_HEDGES = {
    "at most": (
        rf"{_NOT}(?:{_MORE}|over)|at most|within|≤|<="
        "|[不未没][得能会应宜可有要]?(?:超过|高于|多于|大于)|最多|至多",
        "or (?:less|fewer|under|below|younger)|and (?:under|younger)|[及或]?以下|[以之]内",
    ),
    "at least": (
        rf"{_NOT}(?:{_LESS})|at least|≥|>="
        "|[不未没][得能会应宜可有要]?(?:低于|少于|小于)|至少|最少",
        r"\+(?! ?\d)|-?plus\b(?! \d)|or (?:more|over|above|older)|and (?:over|older)|[及或]?以上",
    ),
    "over": (
        rf"{_MORE}|over|in excess of|upwards of|>|突破|超过?|高于|多于|大于|逾",
        "[多余](?!年)",
    ),
    "under": (rf"{_LESS}|<|跌破|不到|不足|不满|未满|低于|少于|小于", "(?!)"),
    "up to": ("up to|maximum of|最高|[高多长]达", "(?!)"),
    "down to": ("minimum of|最低|低至", "(?!)"),
    "nearly": ("nearly|almost|将近|接近|(?<![最附])近", "(?!)"),
    "about": (
        r"about|around|roughly|approx(?:imately|\.)?|some|circa|ca?\.|close to|an estimated"
        r"|(?<![\d%])(?<![\d%] )~|≈|大?约|大概|大致",
        "or so|左右|上下",
    ),
}
_HEDGE_BEFORE = re.compile(
    "|".join(rf"(?<![a-z])({before})[为有是了在达]?\s*$" for before, _ in _HEDGES.values()), re.I
)
_HEDGE_AFTER = re.compile(
    "|".join(rf"(?: [a-z]+s\b|[人名个家次位])? ?({after})" for _, after in _HEDGES.values())
)

_PERIODS = {"hour": "hourly|时速|时薪", "day": "daily|日[均产]", "week": "weekly|周[均薪]"}
_PERIODS |= {"month": "monthly|[每/]月|月[均薪产]", "year": "yearly|annual(?:ly)?|annum|年[均产薪]"}
_RATE = re.compile(
    rf"(?:/ ?|\b(?:per|an?|each|every)[ -]|[每一]个?)({UNIT})|(?<= )({UNIT})⁻¹|/(d)\b"
    + "".join(f"|(?:per )?(?P<{name}>{words})" for name, words in _PERIODS.items()),
)
_BEFORE_RATE = re.compile(r"(?: (?!per\b|an?\b|each|every)[a-z]+(?= (?:per|an?) |/)|[次人个])? ?")
_RATE_BEFORE = re.compile(r"(?:每|时速)[^\d,.;。、每]{0,8}$")


def before(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    """Looks for a pattern that ends in `$` just before a position."""
    return pattern.search(text, max(0, position - _REACH), position)


def hedge(text: str, start: int, end: int) -> tuple[str, int, int]:
    """The hedge on the figure at `text[start:end]`, or "", and the span that takes it in."""
    found = before(_HEDGE_BEFORE, text, start) or _HEDGE_AFTER.match(text, end)
    if not found or not found.lastindex:
        return "", start, end
    return list(_HEDGES)[found.lastindex - 1], min(start, found.start()), max(end, found.end())


def per(text: str, start: int, end: int) -> tuple[frozenset[Unit], int]:
    """What the figure at `text[start:end]` is per, as in mg/kg/day, and where that ends."""
    found = []
    while (gap := _BEFORE_RATE.match(text, end)) and (rate := _RATE.match(text, gap.end())):
        found.append(_unit(rate))
        end = rate.end()
    if (lead := before(_RATE_BEFORE, text, start)) and (
        rate := _RATE.match(text, lead.start(), start)
    ):
        found.append(_unit(rate))
    return frozenset(found), end


def rates(text: str) -> frozenset[Unit]:
    """The unit of every "per day" or "annual" in a text."""
    return frozenset(map(_unit, _RATE.finditer(text)))


def _unit(rate: re.Match[str]) -> Unit:
    return units.named(rate.lastgroup or rate[1] or rate[2] or "day")[0]
