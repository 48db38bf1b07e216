"""The words around a figure that qualify it: hedges such as "about", and rates such as "a day"."""

import re

from blackboard.roles import units
from blackboard.roles.units import UNIT, Unit

_REACH = 30  # characters before a figure in which a qualifier is looked for

_MORE = "(?:more|greater|higher|larger|longer|older|bigger) than|above|exceed(?:s|ed|ing)?"
_LESS = "(?:less|fewer|lower|smaller|shorter|younger) than|below|under"
# One verb may stand between, as in "never used more than".
_NOT = r"(?:no |(?:not|never|cannot|\w+n't) (?:(?!just|\w+ly )[a-z]{2,9} )?)"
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
_PERIODS |= {
    "month": "monthly|[每/]月|月[均薪产]",
    "year": "yearly|annual(?:ly)?|annum|年[均产薪假]|年休假",
}
_RATE = re.compile(
    rf"(?:/ ?|\b(?:per|an?|each|every)[ -]|[每一]个?)({UNIT})|(?<= )({UNIT})⁻¹|/(d)\b"
    + "".join(f"|(?:per )?(?P<{name}>{words})" for name, words in _PERIODS.items()),
)
_BEFORE_RATE = re.compile(
    r"(?: (?!per\b|an?\b|each|every|for\b|after)[a-z]+(?= (?:per|an?) |/)|[次人个])? ?"
)
_RATE_BEFORE = re.compile(r"(?:每|时速)[^\d,.;。、每前后]{0,8}$")


# Words that make opposite claims of one number, as they are written before it and after its unit.
_BY = r"\w*(?: (?:by|of|to))? "
_SENSES = {
    "a rise": (
        rf"\b(?:rose|ris(?=e|ing)|gr[eo]w|increas|gain|climb|jump|surge(?!o|r)|up\b(?! to)){_BY}"
        r"|(?<![\d%] )(?<![\d%])\+|(?<!负)(?:增长|增加|上涨|上升|提高|提升|涨)[了到至]?",
        r" (?:increase|rise|gain|higher)\b|的?增[长幅]",
    ),
    "a fall": (
        rf"\b(?:f[ae]ll|drop|declin|decreas|shr[aiu]nk|reduc|plung|slump|down\b(?! to)){_BY}"
        "|(?:下降|减少|下跌|下滑|降低|跌|负增长)[了到至]?",
        r" (?:decrease|fall|drop|decline|reduction|lower)\b|的?降幅",
    ),
    "am": ("(?:上午|早上|凌晨) ?", r"(?::\d\d)? ?(?:am|a\.m|AM)\b"),
    "pm": ("(?:下午|晚上) ?", r"(?::\d\d)? ?(?:pm|p\.m|PM)\b"),
    "AD": (r"\b(?-i:AD) |公元 ?", r" (?:AD|CE)\b"),
    "BC": ("公元前 ?", r" BCE?\b"),
}
OPPOSITES = {frozenset(pair) for pair in [("a rise", "a fall"), ("am", "pm"), ("AD", "BC")]}
_SENSE_BEFORE = re.compile("|".join(f"({before})$" for before, _ in _SENSES.values()), re.I)
_SENSE_AFTER = re.compile("|".join(f"({after})" for _, after in _SENSES.values()))
_DENIAL = re.compile(r"(?:\b(?:not?|never|without)|n't) (?:\w+ ){0,2}$|[不未没][有会得能]?$")


def before(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    """Looks for a pattern that ends in `$` just before a position."""
    return pattern.search(text, max(0, position - _REACH), position)


def hedge(text: str, start: int, end: int) -> tuple[str, int, int]:
    """The hedge on the figure at `text[start:end]`, or "", and the span that takes it in."""
    found = before(_HEDGE_BEFORE, text, start) or _HEDGE_AFTER.match(text, end)
    if not found or not found.lastindex:
        return "", start, end
    return list(_HEDGES)[found.lastindex - 1], min(start, found.start()), max(end, found.end())


def sense(text: str, start: int, end: int) -> str:
    """Which of two opposites the words beside a figure make it, such as "a rise", or ""."""
    found = before(_SENSE_BEFORE, text, start) or _SENSE_AFTER.match(text, end)
    if not found or not found.lastindex or before(_DENIAL, text, min(start, found.start())):
        return ""
    return list(_SENSES)[found.lastindex - 1]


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
