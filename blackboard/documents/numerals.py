"""The number of a list item in each of Word's formats: 4, d, iv, 4th, 四, ④."""

from string import ascii_lowercase

from blackboard.documents.symbols import in_font

_LARGEST = 3999  # past it, digits are written
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)
_CARDINALS = "One Two Three Four Five Six Seven Eight Nine Ten Eleven Twelve"
_ORDINALS = "First Second Third Fourth Fifth Sixth Seventh Eighth Ninth Tenth Eleventh Twelfth"
_SERIES = {
    "cardinalText": _CARDINALS.split(),
    "ordinalText": _ORDINALS.split(),
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "ideographEnclosedCircle": "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
}
_ALPHABETS = {
    "lowerLetter": ascii_lowercase,
    "upperLetter": ascii_lowercase.upper(),
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
}
_DIGITS = {
    "decimal": "{}",
    "decimalHalfWidth": "{}",
    "decimalFullWidth": "{}",
    "decimalZero": "{:02}",
    "decimalEnclosedFullstop": "{}.",
    "decimalEnclosedParen": "({})",
    "numberInDash": "- {} -",
    "none": "",
}


def numeral(number: int, style: str) -> str | None:
    """Return a number as the style writes it, or `None` if that is not known."""
    if style in _DIGITS:
        return _DIGITS[style].format(number)
    if not 0 < number <= _LARGEST:
        return None
    if letters := _ALPHABETS.get(style):
        times, place = divmod(number - 1, len(letters))
        return letters[place] * (times + 1)
    if number <= len(series := _SERIES.get(style, "")):
        return series[number - 1]
    if style.endswith("Roman"):
        return _roman(number).upper() if style == "upperRoman" else _roman(number)
    if style == "ordinal":
        last = 0 if 11 <= number % 100 <= 13 else number % 10
        return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
    return _chinese(number, style)


def _roman(number: int) -> str:
    text = ""
    for value, letters in _ROMAN:
        times, number = divmod(number, value)
        text += letters * times
    return text


def _chinese(number: int, style: str) -> str | None:
    if style in ("ideographDigital", "taiwaneseDigital"):
        return "".join("〇一二三四五六七八九"[int(digit)] for digit in str(number))
    if not style.startswith(("chinese", "taiwaneseCounting", "japaneseCounting", "ideographLegal")):
        return None
    import cn2an  # slow to import

    text = str(cn2an.an2cn(number, "up" if "Legal" in style else "low"))
    if style == "ideographLegalTraditional":
        return text.translate(str.maketrans("贰叁陆", "貳參陸"))
    return text


def meaning_of_bullet(bullet: str, font: str) -> str:
    """Return a bullet that says "no" or "done", such as ✗. Any other is only decoration."""
    sign = in_font(bullet, font)
    return sign if sign in tuple("✗✘✕✖❌×☒☑☐") else ""
