"""Compares the figures of a sentence with those of its quotations."""

import re
from collections.abc import Iterator
from fractions import Fraction

from blackboard.roles.figures import Figure, Reading
from blackboard.roles.qualifiers import OPPOSITES
from blackboard.roles.tables import figures_in
from blackboard.roles.units import BARE, COUNT, MONTH, NAME, Unit

MOST_FIGURES = 200  # in one sentence
_FARTHEST_BOUND = 2  # "over 100" may rest on 200 at most
_BOUNDS = {"over": 1, "at least": 1, "under": -1, "at most": -1}  # the side of the true value
_SIDES = _BOUNDS | {"nearly": -1, "up to": -1, "down to": 1}  # these must be near it as well
_DAY = 86400
_DECREASE = re.compile(
    r"\b(?:f[ae]ll|drop|declin|decreas|down|los[ste]|shr[aiu]nk|contract|reduc|cut|lower|less"
    r"|below|deficit|negative|slid|sank|slump|plung)|[降跌减減亏虧缩縮少低滑]",
    re.IGNORECASE,
)


def unsupported(sentence: str, quotations: tuple[str, ...]) -> Iterator[str]:
    """Says, for each figure that no quotation bears out, what is wrong with it."""
    held = [figure for quotation in quotations for figure in figures_in(quotation)]
    is_decrease = bool(_DECREASE.search(sentence))
    stated = [figure for figure in figures_in(sentence) if figure.needs_source]
    if len(stated) > MOST_FIGURES:
        yield f"It has more than {MOST_FIGURES} figures, which is too many to check."
        return
    for figure in stated:
        if not any(_supports(each, figure, is_decrease) for each in held):
            yield _cause(figure, held)


def _supports(source: Figure, claim: Figure, is_decrease: bool) -> bool:
    if _is_opposite(source, claim) or not _same_rate(source, claim):
        return False
    for value, unit in source.readings:
        # "It fell by 5" may rest on -5.
        found = [(value, unit), (-value, unit)] if is_decrease and value < 0 else [(value, unit)]
        for stated in claim.readings:
            if _comparable(unit, stated[1]) and any(
                _is_true(claim, stated, source, each) for each in found
            ):
                return True
    return False


def _is_opposite(source: Figure, claim: Figure) -> bool:
    return frozenset((source.sense, claim.sense)) in OPPOSITES


def _comparable(source: Unit, claim: Unit) -> bool:
    if claim in (BARE, NAME):
        return source != MONTH
    return source.kind == claim.kind or (source == BARE and claim.kind in ("count", "version"))


def _same_rate(source: Figure, claim: Figure) -> bool:
    if not claim.per <= (source.per or source.rates):
        return False
    dropped = source.per - claim.per - claim.rates
    if not dropped or claim.readings[0][1] == BARE:
        return True
    # "3 tonnes a year" is still 3 tonnes, but 60 km/h is not 60 km.
    is_period = all(
        per.kind == "months" or (per.kind == "s" and per.size >= _DAY) for per in dropped
    )
    return (is_period or not claim.has_unit) and claim.rates <= source.rates | source.per


def _is_true(claim: Figure, stated: Reading, source: Figure, found: Reading) -> bool:
    """Whether the stated value, with its hedge, is true of the source's."""
    (value, unit), (actual, its_unit) = stated, found
    if unit.kind == its_unit.kind:
        actual = actual * its_unit.size / unit.size
    side, its_side = _SIDES.get(claim.hedge, 0), _SIDES.get(source.hedge, 0)
    is_time = unit.kind in ("s", "months")
    if side * its_side < 0 and (source.hedge != "nearly" or value == actual):
        return False
    if value == actual:
        # "Over 3 days" may mean "during". Else "over 40" needs more than 40.
        is_strict = claim.hedge == "under" or (claim.hedge == "over" and not is_time)
        return not is_strict or side == its_side
    is_alike = unit.kind == its_unit.kind or {unit, its_unit} <= {BARE, COUNT}
    if not is_alike or source.is_year or its_unit in (NAME, MONTH) or value * actual <= 0:
        return False
    if (actual - value) * side < 0:
        return False
    if claim.hedge in _BOUNDS:
        return 1 / Fraction(_FARTHEST_BOUND) <= actual / value <= _FARTHEST_BOUND
    if claim.hedge:
        return _is_near(value, actual, unit)
    # Miles have no exact value in kilometres that anyone would write.
    is_converted = not is_time and str(its_unit.size / unit.size).strip("10/") != ""
    return is_converted and _is_near(value, actual, unit) and abs(actual / value - 1) < 0.02


def _is_near(value: Fraction, actual: Fraction, unit: Unit) -> bool:
    """Whether `value` is `actual` rounded, or within 5% and one step of its last digit."""
    steps = (factor * Fraction(10) ** power for power in range(15, -15, -1) for factor in (5, 1))
    step = next((each for each in steps if value % each == 0), abs(value) / 10)
    if unit.kind == "percent":
        step = min(step, Fraction(10))
    size = abs(actual)
    return abs(value - actual) <= max(min(step / 2, size / 5), min(step, size / 20))


def _cause(claim: Figure, held: list[Figure]) -> str:
    """Names the source's figure that was most likely meant."""

    def likeness(source: Figure) -> int:
        digits = [re.sub(r"\D", "", each.spelling).strip("0") for each in (source, claim)]
        is_same = digits[0] == digits[1] != "" or source.readings[0][0] == claim.readings[0][0]
        is_akin = claim.has_unit and source.readings[0][1].kind == claim.readings[0][1].kind
        return 2 * is_same + is_akin

    meant = max(held, key=likeness, default=None)
    problem = f"The figure {claim.spelling} has no source."
    if meant and _is_opposite(meant, claim):
        return f"{problem} The source gives {meant.spelling} as {meant.sense}, not {claim.sense}."
    if meant and likeness(meant) and meant.spelling != claim.spelling:
        return f"{problem} The source says {meant.spelling}, not {claim.spelling}."
    return problem
