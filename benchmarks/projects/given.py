"""Stand-ins for what Blackboard's examples import ready-made. These lines are not counted."""

from collections.abc import Callable

from pydantic import BaseModel

PASSAGES = [
    "Compost needs greens, browns, air and water.",
    "A heap smells when it is too wet or has too little air.",
    "Finished compost helps soil to hold water.",
]


class Outline(BaseModel):
    headings: list[str]


class Article(BaseModel):
    title: str
    body: str


def search(query: str) -> list[str]:
    words = set(query.lower().split())
    return [passage for passage in PASSAGES if words & set(passage.lower().split())]


def write_article(brief: str, ask: Callable) -> Article:
    """Outline, draft and revise, in three calls of `ask(schema, prompt)`."""
    outline = ask(Outline, f"Outline an article.\n{brief}")
    draft = ask(Article, f"Write the article.\n{brief}\n{outline}\n{search(brief)}")
    return ask(Article, f"Revise the article.\n{brief}\n{draft}")
