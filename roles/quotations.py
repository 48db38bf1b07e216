"""Whether a quotation stands in a passage, and whether it keeps the passage's negation."""

import functools
import itertools
import math
import re

from blackboard.roles.numerals import GROUPED, MINUS, NUMBER_WORD, POWER
from blackboard.text.words import HAN, plain_forms, visible

_SHORTEST = 3  # words or characters

_ALIKE = str.maketrans("‐‑‒–−‘’′⁄∕аеорсухАВЕКМНОРСТХ", "-----'''//aeopcyxABEKMHOPCTX")
_LETTER = rf"[^\W\d_{HAN}]"
_JOINING = re.compile(rf"(?<={_LETTER})(?:-\s*|')(?={_LETTER})")
_NUMERALS = "零〇一二两三四五六七八九十百千万亿萬億"
_CURRENCY = "$¢£¥\u20a0-\u20c0"
# A number is one unit with its sign, its separators and its magnitude, so no part of it can be
# quoted as if it were the whole. Signs that change the meaning are units; punctuation is not.
_UNIT = re.compile(
    rf"(?:(?<![0-9A-Za-z])-[{_CURRENCY}]?|{MINUS})?(?:(?<![\w.])\.)?"
    rf"(?:{GROUPED}|\d+)(?:-{GROUPED}|(?:[-.,:/'·]|[eE][-+]?)\d+)*[⁻⁰¹²³⁴-⁹¼-¾⅐-⅞]*"
    rf"(?: ?(?:%|[百千万亿萬億]+|(?i:{POWER})))*"
    rf"|{MINUS}?(?i:{NUMBER_WORD}(?:(?: ?|(?<=red) and ){NUMBER_WORD})*)(?!{_LETTER})"
    rf"|{MINUS}?[{_NUMERALS}](?: ?[{_NUMERALS}]|点[零一二三四五六七八九])*"
    rf"|[{HAN}]|(?:{_LETTER}|[\u0300-\u036f\u0900-\u0dff])+|[%‰{_CURRENCY}<>≤≥=≠≈+±×~]"
)
_RANGE = re.compile(r"(?<=\d)- (?=\d)")
_NEGATION = re.compile(
    r"(\b(?:not(?! only| just)|no(?!\.)|never|cannot|neither|nor|none|nobody|nothing|without"
    r"|avoid|[a-z]{1,9}n['’]t)\b|禁止|严禁|嚴禁|避免|[勿没沒]|不(?![同断斷仅僅但过過少久错錯管论論])"
    r"|[并並绝絕]非|未(?![来來])|[无無](?![论論数數线線])|(?<![特分区區类類级級性个個识識差告])[别別](?![人的]))",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:against|avoid|forb[ia]d|prohibit|bans?\b|banned|den[iy]|reject|refus|warn|discourag"
    r"|rules? out|wrong|false|myth|mistake)|反[对對]|否[认認定]|[错錯][误誤]",
    re.IGNORECASE,
)
# A colon ends no clause: "Never do these:" governs the item after it.
_CLAUSE_END = re.compile(
    r"[.,;!?](?!\w)|[。，；！？]|\b(?:but|because|so|unless|while)\b|但是?|而是"
)
_ASIDE = re.compile(r"\b(not|never|n['’]t), [^,.]{1,60},", re.IGNORECASE)


@functools.lru_cache(maxsize=2000)  # four judges look at each quotation and its passage
def _units(text: str) -> list[str]:
    plain = " ".join(visible(plain_forms(text)).translate(_ALIKE).split())
    return [
        unit.replace(" ", "") for unit in _UNIT.findall(_JOINING.sub("", _RANGE.sub("-", plain)))
    ]


def stands_in(quote: str, passage: str) -> bool:
    """Word for word. Line breaks, hyphens, ligatures, look-alike forms and punctuation may differ,
    and the case of the first letter.
    """
    wanted, there = _units(quote), f" {' '.join(_units(passage))} "
    joined = " ".join(wanted)
    return bool(wanted) and any(
        f" {first}{joined[1:]} " in there for first in {joined[0].lower(), joined[0].upper()}
    )


def is_too_short(quote: str, passage: str) -> bool:
    """A word or two stand anywhere, and prove nothing."""
    return len(_units(quote)) < min(_SHORTEST, len(_units(passage)))


def drops_negation(quote: str, passage: str) -> bool:
    """Whether the passage has these words only under a negation that they leave out."""
    wanted = [unit.casefold() for unit in _units(quote)]
    there: list[str] = []
    distances: list[float] = []  # of each unit, from the last negation in its clause
    for clause in _clauses(passage):
        distance = math.inf
        for part in filter(
            None, re.split(f"(:(?!\\d)|：)|{_NEGATION.pattern}", clause, flags=re.I)
        ):
            for unit in _units(part):
                there.append(unit.casefold())
                distances.append(distance)
                distance += 1
            if _NEGATION.fullmatch(part) or (part in ":：" and distance < math.inf):
                distance = 0
    starts = [at for at in range(len(there)) if wanted and there[at : at + len(wanted)] == wanted]
    if not starts:  # "do add meat", from "do not add meat"
        affirmed = re.sub(r"(?<=can)(?:not|['’]t)\b|(?<!\bca)n['’]t\b", "", passage)
        return stands_in(quote, _NEGATION.sub(" ", affirmed)) and not stands_in(quote, passage)
    # A title, or a word or two, far from the negation is a name, and not what was denied.
    is_name = len(wanted) < _SHORTEST or len(re.findall(r"\b[A-Z][a-z]", quote)) * 2 > len(wanted)
    reach = _SHORTEST if is_name else math.inf
    return all(distances[start] < reach for start in starts)


def keeps_negation(sentence: str, quote: str) -> bool:
    """Whether a sentence itself denies the words that it quotes, in their own clause."""
    clauses = _clauses(re.sub(f"(?<=[“\"＂„»«「『'‘]){re.escape(quote)}", "\0", sentence))
    return any(_NEGATION.search(c) or _REFUSAL.search(c) for c in clauses if "\0" in c)


def _clauses(text: str) -> list[str]:
    """The clauses of a text. "Do not, ever, add meat" is one."""
    text = _ASIDE.sub(lambda aside: aside[0].replace(",", ":"), text)
    starts = [0, *(end.start() for end in _CLAUSE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(starts)]
