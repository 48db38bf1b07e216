"""How numbers are written: 3 million, 3,000,000, 3 × 10⁶, 300万 and 三百万 have one value."""

import re
import unicodedata
from fractions import Fraction

_POWERS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
_POWERS |= {"trillion": 12, "k": 3, "mn": 6, "mln": 6, "bn": 9, "tn": 12}
_POWERS |= {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
# These letters are units as well, so only their place tells which is meant.
LETTERS = {"K": 10**3, "m": 10**6, "M": 10**6, "MM": 10**6, "b": 10**9, "B": 10**9, "T": 10**12}

_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
ninety"""
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh
twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth"""
_WORDS = {
    word: value
    for words in (_CARDINALS, _ORDINALS)
    for word, value in zip(words.split(), [*range(20), *range(20, 100, 10)], strict=True)
}
_SCALES = {word: 10**power for word, power in _POWERS.items()} | {"dozen": 12}
_ROMAN = ["I", "II", "III", "IV", "V"]
RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_LOWERED = str.maketrans(RAISED, "0123456789-+")

POWER = (
    "(?:(?!千[克米瓦卡焦伏帕赫字]|百[分帕])[百千万萬亿億]"
    f"|(?i:{'|'.join(word for word in _POWERS if len(word) > 1)}|dozen)s?(?![a-z])|k(?![A-Za-z]))"
)
MINUS = r"(?:(?:\b[Mm]inus|零下|[负負]) ?)"
NUMBER_WORD = f"(?:{'|'.join(reversed(_CARDINALS.split()))}|hundred|thousand|[mb]illion|trillion)"
GROUPED = r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3}){1,9}(?!\d)"  # 3 000

_TENS = "(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_SMALL = (
    rf"(?:{_TENS}[ -](?:{'|'.join(_CARDINALS.split()[1:10])})|{'|'.join(_CARDINALS.split())})\b"
)
_SCALE = r"(?:hundred|thousand|[mb]illion|trillion|dozen)\b"
_PARTS = rf"half|halves|quarters?|(?:{'|'.join(_ORDINALS.split()[3:11])})s?"
_HAN = "[零〇一二两三四五六七八九十百千万亿]"
_DIGITS = (
    rf"(?:{GROUPED}|[1-9]\d{{0,2}}(?:'\d{{3}}){{1,9}}(?!\d))(?:[.,]\d{{1,40}})?"
    r"|[1-9]\d{0,2}(?:\.\d{3}){1,9},\d{1,2}(?!\d)|[1-9]\d{0,2}(?:\.\d{3}){2,9}(?!\.?\d)"
    r"|[1-9]\d{0,2}(?:,\d\d){0,9}(?:,\d{3}){1,9}(?!\d)(?:\.\d{1,40})?"
    r"|(?<!\d,)(?:0,\d{1,40}|\d{1,3},\d\d?|\d{4},\d)(?![,.]?\d)"
    r"|\d{1,40}(?:[.·]\d{1,40})?|(?<![\w.])\.\d{1,40}"
)
_EXPONENT = f"[⁻⁺]?[{RAISED[:10]}]{{1,3}}(?!,?[{RAISED}])"
NUMBER = re.compile(
    r"(?P<dotted>(?![1-9]\d{0,2}(?:\.\d{3})+(?!\.?\d))\d{1,4}(?:\.\d{1,4}){2,5})"  # 3.11.2
    r"|(?:(?P<whole>\d{1,9}) ?)?(?P<vulgar>[¼-¾⅐-⅞])"
    r"|(?:(?P<units>\d{1,9}) )?(?<![\d/])(?P<ratio>[1-9]/[2-9])(?= (?:of|cups?|t\w+|inch|mile)\b)"
    rf"|(?P<base>10|2)(?P<power>{_EXPONENT})"
    rf"|(?P<digits>{_DIGITS})(?:(?: ?[×x*·] ?10(?={_EXPONENT})|[eE](?=[-+]?\d{{1,3}}(?!\d)))"
    rf"(?P<exponent>{_EXPONENT}|[-+]?\d+)|(?P<suffix>st|nd|rd|th)\b)?"
    rf"|(?<![A-Za-z])(?i:(?P<share>(?:{_SMALL}|an?)[ -](?:{_PARTS})|half)\b"
    rf"|(?P<ordinal>(?:{_TENS}[ -])?(?:{'|'.join(_ORDINALS.split())}))\b"
    rf"|(?P<words>(?:{_SMALL}|{_SCALE})(?:[ -]{_SCALE}(?:(?: and|,)?[ -]{_SMALL}(?=[ -]{_SCALE})"
    rf"|(?: and)?[ -]{_SMALL})?){{0,6}}(?: and a half| point(?: {_SMALL}){{1,6}})?))"
    r"|(?<![A-Za-z])(?P<roman>I{1,3}|I?V)(?![A-Z])"
    rf"|(?:(?P<parts>{_HAN}{{1,3}})(?<![百千])分之)?(?!零下|[百千]分之)"
    rf"(?P<han>{_HAN}(?:(?!千[克米瓦卡]){_HAN}){{0,20}}(?:点[零一二三四五六七八九]{{1,20}})?)"
)


def scale(powers: str) -> int:
    """The factor of all the magnitudes in a text, such as "million" or 千万."""
    factor = 1
    for word in re.findall(POWER, powers):
        factor *= _SCALES[word.lower().removesuffix("s")]
    return factor


def value_of(number: re.Match[str], has_decimal_commas: bool = False) -> Fraction | None:
    """The value of a match of `NUMBER`, or `None` where the characters make no number."""
    if number["digits"]:
        exponent = int((number["exponent"] or "0").translate(_LOWERED))
        return _decimal(number["digits"], has_decimal_commas) * Fraction(10) ** exponent
    if number["base"]:
        return Fraction(number["base"]) ** int(number["power"].translate(_LOWERED))
    if number["dotted"]:  # no quantity, but each one gets a value of its own
        return Fraction("".join(part.zfill(4) for part in ["1", *number[0].split(".")]))
    if number["vulgar"]:
        part = Fraction(unicodedata.numeric(number["vulgar"])).limit_denominator(10)
        return int(number["whole"] or 0) + part
    if number["ratio"]:
        return int(number["units"] or 0) + Fraction(number["ratio"])
    if number["roman"]:
        return Fraction(_ROMAN.index(number[0]) + 1)
    if number["han"]:
        return _chinese(number["han"], number["parts"] or "一")
    if number["share"]:
        *count, name = re.split("[ -]", number[0].lower())
        parts = _WORDS.get(name.removesuffix("s")) or (4 if name.startswith("q") else 2)
        return (_english(" ".join(count)) or Fraction(1)) / parts
    return _english(number[0].lower())


def _decimal(digits: str, has_decimal_commas: bool) -> Fraction:
    digits = digits.replace("·", ".")
    # 1.250 has three decimals, unless its text writes 2,5 elsewhere. 3.000 hardly ever has.
    is_grouped = re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+", digits) and (
        has_decimal_commas or digits.endswith(".000") or digits.count(".") > 1
    )
    if is_grouped or re.search(r"^0,|[ '.].*,|,\d\d?$", digits):
        digits = digits.replace(".", "").replace(",", ".")
    return Fraction(re.sub("[ ',]", "", digits))


def _english(words: str) -> Fraction:
    whole, _, decimals = words.partition(" point ")
    parts: list[int] = []  # largest first: 2,000,000, 300, 5
    for word in re.split("[ ,-]+", whole):
        if word in _WORDS:
            parts.append(_WORDS[word])
        elif factor := _SCALES.get(word):
            smaller = sum(part for part in parts if part < factor)
            parts = [*(part for part in parts if part >= factor), (smaller or 1) * factor]
    digits = "".join(str(_WORDS[word]) for word in re.findall("[a-z]+", decimals) if word in _WORDS)
    return sum(parts) + Fraction(f"0.{digits}0") + Fraction(whole.endswith("half"), 2)


def _chinese(numerals: str, parts: str) -> Fraction | None:
    import cn2an  # slow to import

    try:
        value, divisor = (
            Fraction(str(cn2an.cn2an("一" * (each[0] in "百千万亿") + each, "smart")))
            for each in (numerals, parts)
        )
        return value / divisor
    except (ValueError, LookupError, ZeroDivisionError):
        return None
