"""Finds the figures in a line of text, each with its value, unit, rate and hedge."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from blackboard.roles import numerals, parameters, qualifiers, units
from blackboard.roles.numerals import MINUS, NUMBER, POWER, RAISED
from blackboard.roles.units import BARE, COUNT, CURRENCY, LABEL, MONTH, NAME, PERCENT, UNIT, Unit
from blackboard.text.words import han_share, plain_forms, visible, with_numbers

Reading = tuple[Fraction, Unit]


@dataclass
class Figure:
    """A number in a text, with what the words around it say of it."""

    start: int
    end: int
    readings: list[Reading]  # all that it may mean: "5m" is five million, or five metres
    needs_source: bool
    spelling: str = ""
    scale: int = 1  # the magnitude that its readings include, such as a million
    hedge: str = ""  # such as "about" or "at least"
    sense: str = ""  # such as "a rise" or "pm"
    per: frozenset[Unit] = frozenset()
    rates: frozenset[Unit] = frozenset()  # every "per day" or "annual" in its line
    is_year: bool = False

    @property
    def has_unit(self) -> bool:
        return any(unit not in (BARE, COUNT) for _, unit in self.readings)


# One character for another, so that places in the text stay the same.
_SIMPLIFIED = str.maketrans(
    "萬億兩點負個噸釐頃畝時鐘週歲攝華歐鎊幣韓圓盧塊錢臺階級約將過於餘幾達滿夠僅來號電馬貝賀茲爾節納侖單為國際湯長間數−‐‑’",
    "万亿两点负个吨厘顷亩时钟周岁摄华欧镑币韩圆卢块钱台阶级约将过于余几达满够仅来号电马贝贺兹尔节纳仑单为国际汤长间数---'",
)
_CARET = re.compile(r"\^(?:([-+]?\d{1,3})(?!\.?\d)|[({]([-+]?[\d, –-]{1,30})[)}])")
_RAISE = str.maketrans("0123456789-+–", f"{RAISED}⁻", " ")
_EMPHASIS = re.compile(r"(?<![\d*] )(?<![\d*])\*{1,3}|(?<!\*)\*{1,3}+(?! ?\d)|`")

# A tab is where a mark of citation was. Raised numbers that are no exponent are such marks too.
_GAP = rf"(?:[{RAISED}][{RAISED},]{{0,20}})?(?:\s{{1,3}}|-)?"
_SCALE = re.compile(
    rf"(?:(?:(?<=alf)|(?<=quarter))(?: of)? an?\b)?"
    rf"(?P<more>[多余+](?!\d))?(?P<powers>(?:{_GAP}{POWER}){{0,3}})(?P<over>[多余])?"
)
_LETTER = re.compile(r"( ?)(MM|[KmMbBT])(?![A-Za-z²³/\d])")
_UNIT_AFTER = re.compile(
    rf"{_GAP}(?:(?:more|additional|extra|further|full|consecutive|straight) |个多)?"
    rf"(?!成[不为员功本年立果分人长绩]|分[之别为析]|[x×] ?\d|b\b|(?<=\d{{3}}0)s\b)"
    rf"({UNIT})(?!'[a-z])"
)
_CURRENCY_BEFORE = re.compile(rf"(?<![A-Za-z])({CURRENCY}) ?-?$|([百千])分之$")
_EXACT_AFTER = re.compile("[片粒滴剂折]")
_AND_A_HALF = re.compile("个半(小时|月|星期)")
_POINTS = re.compile(r"(?<=\d) ?pcts?(?![a-z])")  # as Chinese analysts write them
_TWICE = re.compile(r"\b[Tt]wice(?= (?:an?|per|each|every|daily|weekly)\b)")
_AFTER_YEAR = re.compile(r" ?年| (?:A|[A-Z][a-z]{2,12})\b")  # "the 2019 Cup" is no measure
_MANY = re.compile(r" (?:people|[a-z]{2,20}s)\b| ?[个人名家次位]")
_ERA = re.compile("公元前? ?$")
_LABEL_BEFORE = re.compile(rf"(?<![A-Za-z])({LABEL})[ -]?$")
_LABEL_AFTER = re.compile(rf"[ab]?[ -]?({LABEL})(?![间望待])")
_NAME_BEFORE = re.compile(r"(?:[A-Za-z_]|[A-Z]-|(?i:covid)-)$")
_AFTER_NAME = re.compile(r"\w [A-Z]\w+ $")  # "that Windows 11 runs" counts no runs
_PROPORTION = re.compile(r" times| out of| in (?:ten|five|four|three)\b")
_DECIMAL_COMMAS = re.compile(
    r"(?<![\d,])\d+,\d\d?(?![\d,])|\d\.\d{3}(?:\.\d{3}| ?(?:€|euros|people))"
    rf"|€ ?\d{{1,3}}\.\d{{3}}\b(?! ?{POWER})"
)
_OWN_BEFORE = re.compile(r"\b(?i:step|part|chapter|tip) $|步骤 ?$")
_OWN_AFTER = re.compile(" ?(?:步|章|部分|点(?![零一二三四五六七八九]))")
_OWN_HEADING = re.compile(r"\W*(?:(?i:phase|stage) \w{1,5}|Q\d|第?\w阶段|阶段\w) ?:")
# A dash after a word or a figure may as well be a hyphen, or stand in a range.
_SIGN = re.compile(
    rf"(?:(?P<surely>(?<![^\s(|:=~≈<>为至到是])(?<![\d%] )-|零下 ?|\bminus )|[-–]|{MINUS})$"
)
_COUNTED = re.compile(
    r"[ -](?!(?:and|or|to|in|on|at|of|for|by|with|from|as|is|was|are|were|the|an?|when|after|but"
    r"|before|that|which|out|per|than|has|had|while|during|[ap]m)\b)(?:[a-z]{2}|[A-Z][a-z]+s\b)"
    r"| ?[个人名家次位条件只台辆种项所座张本部户例场枚架艘篇份]"
)
_SHORT_RATES = {"mph": "mi/h", "kph": "km/h", "kmh": "km/h", "Kbps": "kb/s"}
_SHORT_RATES |= {f"{prefix}bps": f"{prefix}b/s" for prefix in "kMG"}
_SHORT_RATES |= {"tps": "transactions/s", "qps": "queries/s", "rps": "requests/s"}
_SHORT_RATE = re.compile(rf"(?<![A-Za-z])(?:{'|'.join(_SHORT_RATES)})\b")
_RANGE = re.compile(r" ?(?:[-–—~±至到]|\+/?-|-?to-?) ?")
_LIST = re.compile(r",? (?:and|or|vs\.?) |, | ?[、和或与/×x] ?| [=+] ")

_MONTHS = "January February March April May June July August September October November December"
_MONTH_NAMES = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split()) + "|Sept"
_MONTH = re.compile(
    r"(?P<day>(?<!\d)\d\d?(?:st|nd|rd|th)?(?: of |[ -])?)?(?P<word>\b(?:[Ii]n|of|by|since|to) )?"
    rf"(?<![A-Za-z])(?P<name>(?i:{_MONTH_NAMES}))(?![A-Za-z])(?P<date>(?=\.?,?[ -]?\d))?"
)
_DATE = re.compile(
    r"(?<!\d)(?:(\d{4})([-/.])(\d\d?)\2(\d\d?)|(\d\d?)([-/.])(\d\d?)\6(\d{4}))(?!\d)"
)
_IDIOM = re.compile(
    r"(?<![\d/])(?:24 ?[/x×] ?7(?:/365)?|7 ?[/x×*] ?24(?:小时)?|[23]-?D\b|9[ -]to[ -]5\b)(?![\d/])"
    "|十万火急|十全十美|三百六十行|十万八千里|三十六计|四周(?![内后前的])|十分(?![钟之])"
    "|三伏|千万(?=[不别要记])|万一(?![千百十])|百姓"
)


def plain(line: str) -> str:
    """A line in the form that `find` reads: without marks of citation, emphasis or wide letters."""
    line = with_numbers(" ".join(visible(plain_forms(line)).split()), lambda _: "\t")
    line = _EMPHASIS.sub("", line.replace("−", "-").replace("⁄", "/"))
    line = _POINTS.sub("个百分点", line) if "pct" in line and han_share(line) > 0.3 else line
    line = _TWICE.sub("two times", line)
    line = _CARET.sub(lambda raised: (raised[1] or raised[2]).translate(_RAISE), line)
    return _SHORT_RATE.sub(lambda rate: _SHORT_RATES[rate[0]], line)


def simplified(line: str) -> str:
    """With the traditional characters of numbers and units as simplified ones."""
    return line.translate(_SIMPLIFIED)


def find(line: str) -> list[Figure]:
    """The figures of a line that `plain` gave."""
    text = _IDIOM.sub(lambda idiom: "#" * len(idiom[0]), simplified(line))
    found = list(_dates(text))
    text = _DATE.sub(lambda date: "#" * len(date[0]), text)
    has_decimal_commas = bool(_DECIMAL_COMMAS.search(text))
    figures: list[Figure] = []
    position = 0
    while number := NUMBER.search(text, position):
        position = number.end()
        value = numerals.value_of(number, has_decimal_commas)
        if value is not None and (figure := _figure(number, value)):
            _add(figures, figure, text)
            position = figure.end
    for first, second in reversed(list(itertools.pairwise(figures))):
        _share_units(first, second, text)
    rates = qualifiers.rates(text) if figures else frozenset()
    in_code = parameters.places(text) if figures else set()
    for figure in [*figures, *found]:
        if figure.end - 1 in in_code and _is_parameter(figure, text):
            figure.readings, figure.needs_source = [(figure.readings[0][0], NAME)], False
        figure.spelling, figure.rates = line[figure.start : figure.end].replace("\t", ""), rates
    return sorted([*figures, *found], key=lambda figure: figure.start)


def _is_parameter(figure: Figure, text: str) -> bool:
    """Even in code, 40%, "4500 users" and the end of a sentence in a string are figures."""
    kind = figure.readings[0][1].kind
    is_in_words = re.search(r"[\"'].*[^\W\d]:? $", text[max(0, figure.start - 80) : figure.start])
    return kind in ("", "version") and figure.scale == 1 and not is_in_words


def _figure(number: re.Match[str], value: Fraction) -> Figure | None:
    text = number.string
    figure = Figure(number.start(), number.end(), [(value, BARE)], needs_source=True)
    is_ordinal = bool(number["ordinal"] or number["suffix"]) or text.endswith("第", 0, figure.start)
    if not is_ordinal and not number["roman"]:
        _read_measure(figure, text)
    if _is_share(number, value) and not figure.has_unit and figure.scale == 1:
        figure.readings.append((value * 100, PERCENT))
    if any(number.group("words", "share", "ordinal", "han")):
        figure.needs_source = _is_definite(number, figure, is_ordinal)
    if not figure.has_unit and figure.scale == 1:
        _read_role(figure, number, is_ordinal)
    if number["roman"] and not figure.has_unit:
        return None
    _read_sign(figure, text)
    if not (figure.is_year or number["dotted"] or is_ordinal):
        figure.per, figure.end = qualifiers.per(text, figure.start, figure.end)
        hedge, figure.start, figure.end = qualifiers.hedge(text, figure.start, figure.end)
        figure.hedge = hedge or figure.hedge
    figure.sense = qualifiers.sense(text, figure.start, figure.end)
    is_small = number["han"] and value > 1 and len(number[0]) == 1
    if is_small and (figure.per or _EXACT_AFTER.match(text, number.end())):  # 每天三次, 五折
        figure.needs_source, figure.end = True, max(figure.end, number.end() + 1)
    return figure


def _is_share(number: re.Match[str], value: Fraction) -> bool:
    """Whether it is a part of a whole, as "half of them" is and "the first half" is not."""
    if number["share"] and value.numerator == 1:
        around = number.string[max(0, number.start() - 8) : number.end() + 4]
        return bool(
            re.search(r"(?<!first )(?<!second )(?<!the )\b(?i:half|an?|one)\b.* (?:of|the)", around)
        )
    return any(number.group("share", "parts", "ratio", "vulgar"))


def _read_measure(figure: Figure, text: str) -> None:
    """Takes in the currency before a number, and the magnitude and the unit after it."""
    value, meant = figure.readings[0][0], [BARE]
    is_like_year = bool(
        re.fullmatch(r"1\d{3}|2[01]\d\d|[〇零一二三四五六七八九]{4}", _own(figure, text))
    )
    before = qualifiers.before(_CURRENCY_BEFORE, text, figure.start)
    if before and before[2]:
        figure.start, meant = before.start(), units.named("%" if before[2] == "百" else "‰")
    elif before and not text[before.start() - 1 : before.start()].isdigit():
        figure.start, meant = before.start(), units.named(before[1])
    if scale := _SCALE.match(text, figure.end):
        figure.scale, figure.end = numerals.scale(scale["powers"]), scale.end()
        figure.hedge = "at least" if scale["more"] or scale["over"] else ""
    if half := _AND_A_HALF.match(text, figure.end):
        unit = units.named(f"个{half[1]}")[0]
        figure.readings, figure.end = [(value + Fraction(1, 2), unit)], half.end()
        return
    letter = _LETTER.match(text, figure.end) if text[figure.end - 1].isdecimal() else None
    others = []
    is_money = meant != [BARE] or (letter and text.startswith(("€", "$"), letter.end()))
    if letter and (is_money or letter[0] in ("K", "M", "MM", "B", "T")):
        figure.scale, figure.end = numerals.LETTERS[letter[2]], letter.end()
    elif letter and letter[0] in ("m", " M"):
        others = [(value * 10**6, COUNT)]
    after = _UNIT_AFTER.match(text, figure.end)
    is_date = is_like_year and _AFTER_YEAR.match(text, figure.end)
    if after and not is_date and not qualifiers.before(_ERA, text, figure.start):
        agreed = [unit for unit in units.named(after[1]) if meant == [BARE] or unit in meant]
        if agreed:
            meant, figure.end = agreed, after.end()
    elif text.startswith("月", figure.end + text.startswith(" ", figure.end)) and value <= 12:
        meant, figure.end = [MONTH], text.index("月", figure.end) + 1
    figure.readings = [(value * figure.scale, unit) for unit in meant] + others
    is_bare = meant == [BARE] and figure.scale == 1
    figure.is_year = is_like_year and is_bare and not _MANY.match(text, figure.end)


def _own(figure: Figure, text: str) -> str:
    return text[figure.start : figure.end]


def _is_definite(number: re.Match[str], figure: Figure, is_ordinal: bool) -> bool:
    """Whether a number in words is a figure. "Two ways", "a third" and 千万 are only prose."""
    value = figure.readings[0][0]
    if number["share"]:
        return value.numerator > 1
    if number["parts"] or figure.start < number.start():
        return True
    if number["ordinal"]:
        return value > 20
    if han := number["han"]:
        is_rough = len(han) > 1 and not re.search("[十百千万亿点零〇]", han) and not figure.is_year
        if (
            is_rough
            or han[0] in "百千万亿"
            or number.string.endswith(("几", "数"), 0, figure.start)
        ):
            return False
    is_percent = figure.readings[0][1].kind in ("percent", "points")
    is_measure = figure.has_unit and (value, COUNT) not in figure.readings and not is_ordinal
    if not is_ordinal and _PROPORTION.match(number.string, number.end()):
        return True
    return value > 10 or (is_measure and (is_percent or value > 1))


def _read_role(figure: Figure, number: re.Match[str], is_ordinal: bool) -> None:
    """Tells what a number without a unit is: a label, part of a name, or a count of things."""
    text, value = number.string, figure.readings[0][0]
    before, after = (
        qualifiers.before(_LABEL_BEFORE, text, figure.start),
        _LABEL_AFTER.match(text, figure.end),
    )
    is_after_name = qualifiers.before(_AFTER_NAME, text, figure.start)
    is_own = text.endswith(("第", "第 "), 0, figure.start) and _OWN_AFTER.match(text, figure.end)
    if is_own or qualifiers.before(_OWN_BEFORE, text, figure.start):
        figure.readings, figure.needs_source = [(value, NAME)], False
    elif figure.is_year:
        return
    elif (
        before and not number["ordinal"] and (before[1].isascii() or before[1] in ("版本", "阶段"))
    ):
        figure.readings, figure.start = [(value, units.named(before[1])[0])], before.start()
        figure.needs_source = not _OWN_HEADING.match(text)
    elif after and (is_ordinal or after[1] == "Q" or not after[1].isascii()):
        figure.readings, figure.end = [(value, units.named(after[1])[0])], after.end()
        figure.start -= text.endswith("第", 0, figure.start)
        is_prose = number["ordinal"] or (number["han"] and (after[1] != "期" or number[0] == "一"))
        figure.needs_source = not (is_prose or _OWN_HEADING.match(text))
    elif number["ordinal"]:
        figure.readings = [(value, NAME)]
    elif number[0][0].isdigit() and qualifiers.before(_NAME_BEFORE, text, figure.start):
        figure.readings, figure.needs_source = [(value, NAME)], False
    elif _COUNTED.match(text, figure.end) and not (is_ordinal or is_after_name):
        figure.readings[0] = value, COUNT


def _read_sign(figure: Figure, text: str) -> None:
    sign = qualifiers.before(_SIGN, text, figure.start)
    negative = [(-value, unit) for value, unit in figure.readings]
    if sign and sign["surely"]:
        figure.readings, figure.start = negative, sign.start()
    elif re.match(r"\D{1,4}(?<![A-Za-z])-\d", _own(figure, text)):  # $-5
        figure.readings = negative
    elif sign and not re.search(r"[\d%] ?$", text[max(0, sign.start() - 2) : sign.start()]):
        figure.readings += negative


def _add(figures: list[Figure], figure: Figure, text: str) -> None:
    """Adds a figure, or the lesser part of one such as 1亿2000万 to the greater."""
    last = figures[-1] if figures else None
    if (
        last
        and last.end == figure.start
        and last.scale > figure.readings[0][0]
        and text[last.end - 1] in "千万亿"
        and not (
            text[figure.start].isalpha() and text.startswith("个", figure.end)
        )  # 9万亿三个台阶
    ):
        readings = [(last.readings[0][0] + value, unit) for value, unit in figure.readings]
        figures[-1] = replace(last, end=figure.end, readings=readings, scale=figure.scale)
    else:
        figures.append(figure)


def _share_units(first: Figure, second: Figure, text: str) -> None:
    """In "$10 to 20 million" and "5, 10 or 20 mg", what is written once holds for each number."""
    between = text[first.end : second.start]
    is_range = bool(_RANGE.fullmatch(between)) or (
        between == " and " and text.endswith("etween ", 0, first.start)
    )
    is_change = is_range and first.sense and first.has_unit  # "rose 5% to 8 million"
    if (is_change and first.readings[0][1] == PERCENT) or not (
        is_range or _LIST.fullmatch(between)
    ):
        return
    low, high = first.readings[0][0], second.readings[0][0]
    if first.is_year and is_range and not second.has_unit and high < 100:  # 1998–99
        second.readings.append((low + (high - low) % 100, BARE))
    elif is_range and first.scale == 1 and 0 < low * second.scale < high * 10 and not first.is_year:
        first.readings = [(value * second.scale, unit) for value, unit in first.readings]
        first.scale = second.scale
    elif first.scale == 1 < second.scale and low * second.scale < high:
        first.readings += [(low * second.scale, unit) for _, unit in second.readings]
    for taker, giver in (first, second), (second, first):
        if giver.has_unit and not taker.has_unit and giver.readings[0][1] != NAME:
            given = list(dict.fromkeys(unit for _, unit in giver.readings))
            shared = [(value, unit) for value, _ in taker.readings[:2] for unit in given]
            is_sure = is_range and not taker.is_year and (taker is first or "±" in between)
            taker.readings = shared if is_sure else taker.readings + shared
            taker.per = taker.per or giver.per


def _dates(text: str) -> Iterator[Figure]:
    """The months that are named in dates, and the parts of dates such as 2020-03-05."""
    for month in _MONTH.finditer(text):
        name, in_date = month["name"], bool(month["day"]) or month["date"] is not None
        if name[0].isupper() and (in_date or month["word"] or name.lower() != "may"):
            number = [each[:3] for each in _MONTHS.split()].index(name[:3].title()) + 1
            yield Figure(*month.span("name"), [(Fraction(number), MONTH)], needs_source=in_date)
    for date in _DATE.finditer(text):
        meant = {1: [BARE], 3: [MONTH], 4: [BARE], 5: [BARE, MONTH], 7: [BARE, MONTH], 8: [BARE]}
        for group in filter(date.group, meant):
            readings = [(Fraction(date[group]), unit) for unit in meant[group]]
            yield Figure(*date.span(), readings, needs_source=True, is_year=group in (1, 8))
