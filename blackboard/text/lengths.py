"""The length of a text, in words and in tokens."""

from pydantic_core import to_json

from blackboard.text.words import UNIT, clipped, fold, is_chinese


def length(text: str) -> int:
    """Words, with each Chinese or Japanese character counted as one."""
    return sum(1 for _ in UNIT.finditer(text))


def words(text: str) -> list[str]:
    return UNIT.findall(fold(text))


def unit_name(text: str) -> str:
    return "characters" if is_chinese(text) else "words"


def tokens(data: object) -> int:
    """More than most models count: three bytes of English, or two of Chinese, to a token."""
    text = data if isinstance(data, str) else to_json(data).decode()
    return (len(text) + 7 * (len(text.encode()) - len(text)) // 4) // 3 + 1


def within(text: str, room: int) -> str:
    """As much of its start as fits in so many tokens."""
    size = tokens(text)
    return text if size <= room else clipped(text, max(2, len(text) * room // size))
