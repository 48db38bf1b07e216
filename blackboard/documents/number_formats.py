"""A cell's number as Excel displays it: 0.125 in the format 0.0% is 12.5%."""

import functools
import operator
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

_LONGEST_FORMAT = 255  # as in Excel
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[-+]0+|y+|m+|d+|h+|s+(?:\.0+)?|a{3,4}|.',
    re.IGNORECASE | re.DOTALL,
)
_TIME_PART = re.compile(r"[ymdh]+|s+(\.0+)?|\[(h+|m+|s+)\]|a{3,4}", re.IGNORECASE)
_CONDITION = re.compile(r"\[([<>=]{1,2})(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "<>": "ne"}
_PLACES = ("0", "#", "?")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_ROUNDING = Context(prec=800, rounding=ROUND_HALF_UP)


@functools.lru_cache(10_000)
def displayed(value: float, code: str, epoch: datetime) -> str:
    """Return a number in a format. Raise `ValueError` or `ArithmeticError` if it cannot be."""
    if code == "General":
        return general(value)
    tokens, sign = _section(value, _sections(code))
    if is_time(tokens):
        return _time(value, tokens, epoch)
    if "/" in tokens and any(each in _PLACES for each in tokens):
        return sign + _fraction(abs(value), tokens)
    return sign + _number(abs(value), tokens).strip()


def general(value: float) -> str:
    return f"{value:.{15 if abs(value) >= 1e9 else 10}G}"


def is_date(code: str) -> bool:
    return is_time(_sections(code)[0])


@functools.lru_cache(1000)
def is_time(tokens: tuple[str, ...]) -> bool:
    return any(map(_TIME_PART.fullmatch, tokens))


def moment(value: float, epoch: datetime) -> datetime:
    """Return the time that is `value` days after a workbook's epoch."""
    # Excel counts a 29 February 1900, which never was.
    days = value + (1 <= value < 60 and epoch.year < 1900)
    return epoch + timedelta(milliseconds=round(days * 86_400_000))


@functools.lru_cache(1000)
def _sections(code: str) -> list[tuple[str, ...]]:
    """Return the tokens for positive numbers, and then any for negative ones and for zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_LONGEST_FORMAT].replace("G/通用格式", "General")):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [tuple(each) for each in sections[:3] if "@" not in each] or [("General",)]


def _section(value: float, sections: list[tuple[str, ...]]) -> tuple[tuple[str, ...], str]:
    """Return the section that applies, and the minus sign if the section does not show one."""
    chosen = sections[0]
    if any(_CONDITION.fullmatch(each) for each in chosen if each[0] == "["):
        chosen = next((each for each in sections if _holds(value, each)), ("General",))
    elif value < 0 and len(sections) > 1:
        chosen = sections[1]
    elif value == 0 and len(sections) > 2:
        chosen = sections[2]
    # A number that is only red would lose its sign in plain text.
    marks = "".join(map(_literal, chosen)) if value < 0 else ""
    is_marked = len(sections) > 1 and re.search("[-−(▲△▼↓]|CR|DR", marks)
    has_digits = any(each in _PLACES or each.lower() == "general" for each in chosen)
    return chosen, "-" * (value < 0 and has_digits and not is_marked)


def _holds(value: float, tokens: tuple[str, ...]) -> bool:
    found = _CONDITION.search("".join(tokens))
    return not found or getattr(operator, _COMPARISONS.get(found[1], "eq"))(value, float(found[2]))


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, and a language
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # a colour, a condition, or padding
        return ""
    return token[-1] if token[0] == "\\" else token.strip('"')


def _number(value: float, tokens: tuple[str, ...]) -> str:
    places = [n for n, each in enumerate(tokens) if each in _PLACES]
    texts = [general(value) if each.lower() == "general" else _literal(each) for each in tokens]
    if not places:
        return "".join(texts)
    point = tokens.index(".") if "." in tokens[: places[-1] + 2] else len(tokens)
    whole, decimals = [n for n in places if n < point], [n for n in places if n > point]
    commas = [n for n, each in enumerate(tokens) if each == "," and n > places[0]]
    # A comma among the whole digits groups them, and each one after them divides by 1,000.
    thousands = sum(n > max(whole, default=0) for n in commas)
    number = Decimal(f"{value:.15g}").scaleb(2 * tokens.count("%") - 3 * thousands)
    for n, token in enumerate(tokens):
        if n in commas:
            texts[n] = ""
        elif token[:2].upper() in ("E+", "E-"):
            step = max(1, len(whole))
            power = number.adjusted() // step * step if number else 0
            number, texts[n] = number.scaleb(-power), f"E{power:+0{len(token) - 1}}"
    rounded = number.quantize(Decimal(1).scaleb(-len(decimals)), context=_ROUNDING)
    digits, _, rest = f"{rounded:f}".partition(".")
    digits = digits.lstrip("0").zfill(len("".join(tokens[n] for n in whole).lstrip("#?")))
    if len(commas) > thousands and digits:
        digits = f"{int(digits):,}"
    for n in reversed(whole[1:]):
        digits, texts[n] = digits[:-1], digits[-1:]
    for count, n in enumerate(decimals):
        texts[n] = rest[count] if tokens[n] == "0" or rest[count:].strip("0") else ""
    if whole:
        texts[whole[0]] = digits
    else:
        texts[point] = f"{digits}."
    return "".join(texts)


def _fraction(value: float, tokens: tuple[str, ...]) -> str:
    text = "".join(map(_literal, tokens))
    if not (found := re.search(r"([#0][#0,]* +)?[#0?]+ */ *([1-9]\d*|[#0?]+)", text)):
        raise ValueError("not a fraction")
    whole = int(value) if found[1] else 0
    if found[2][0] in _PLACES:
        most = 10 ** len(found[2]) - 1
        above, below = Fraction(value - whole).limit_denominator(most).as_integer_ratio()
    else:
        above, below = round((value - whole) * int(found[2])), int(found[2])
    shown = f"{whole or ''} {above}/{below}" if above % below else str(whole + above // below)
    return text.replace(found[0], shown.strip()).strip()


def _time(value: float, tokens: tuple[str, ...], epoch: datetime) -> str:
    if value < 0:
        raise ValueError("a time before the first")
    codes = [each.lower() for each in tokens]
    if not any(".0" in code for code in codes):
        value = round(value * 86_400) / 86_400
    time, seconds = moment(value, epoch), round(value * 86_400)
    hour = (time.hour - 1) % 12 + 1 if {"am/pm", "a/p"} & set(codes) else time.hour
    month, day = _MONTHS.split()[time.month - 1], _DAYS.split()[time.weekday()]
    weekday, half = "一二三四五六日"[time.weekday()], "AP"[time.hour >= 12]
    words = {"mmm": month[:3], "mmmm": month, "mmmmm": month[0], "ddd": day[:3], "dddd": day}
    words |= {"aaa": weekday, "aaaa": f"星期{weekday}", "am/pm": f"{half}M", "a/p": half}
    words |= {"yy": f"{time:%y}", "yyyy": str(time.year), "e": str(time.year)}
    numbers = {"y": time.year, "m": time.month, "d": time.day, "h": hour, "s": time.second}
    numbers |= {"[h": seconds // 3600, "[m": seconds // 60, "[s": seconds}
    parts = [n for n, code in enumerate(codes) if _TIME_PART.fullmatch(code)]
    texts = [words.get(code) or _literal(token) for code, token in zip(codes, tokens, strict=True)]
    for before, n, after in zip([parts[0], *parts], parts, [*parts[1:], parts[-1]], strict=False):
        code, _, decimals = codes[n].partition(".")
        if code not in words:
            is_minute = code[0] == "m" and ("h" in codes[before] or "s" in codes[after])
            number = time.minute if is_minute else numbers.get(code[:2], numbers.get(code[0]))
            fraction = f".{time:%f}"[: len(decimals) + 1] if decimals else ""
            texts[n] = f"{number:0{len(code.strip('[]'))}}{fraction}"
    return "".join(texts).strip()
