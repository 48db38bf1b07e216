"""A stand-in for a model that does each duty of `content` and `solo` properly, from the prompt."""

import json
import random
import re

from blackboard.roles import text
from blackboard.text import han_share, sentences

_WORDS = """garden soil water leaves season people often work care slowly warm layer fresh steady
small habit useful simple patience neighbours morning routine air light gentle clean""".split()  # noqa: SIM905
JOINS = ["the", "and", "with", "for", "of", "to"]
_CHARACTERS = (
    "花园土壤水分叶子季节人们经常劳作照料慢慢温暖层新鲜稳定习惯有用简单耐心邻居早晨空气阳光"
)


def prose(length, seed, is_chinese=False):
    """Sentences of so many words or characters, with no figure in them and no two alike."""
    rng, parts = random.Random(seed), []
    while length > 0:
        count, length = min(length, 12), length - 12
        if is_chinese:
            parts.append("".join(rng.choices(_CHARACTERS, k=count)) + "。")
        else:
            words = [rng.choice(JOINS if n % 3 == 1 else _WORDS) for n in range(count)]
            parts.append(" ".join(words).capitalize() + ". ")
    return "".join(parts).strip()


def _is_chinese(inputs):
    return inputs["brief"]["language"] == "中文"


def _unnumbered(heading):
    return re.sub(r"\d[\d.]*", "", heading).strip()


def plan(inputs, system, _):
    most = int(re.search(r"to (\d+) sections", system)[1])
    passages = inputs.get("survey", {}).get("passages", {}).values()
    under = {each.get("under", ""): each["text"] for each in passages}
    under = {_unnumbered(heading): point for heading, point in under.items() if heading}
    spare = "开头 做法 细节 结尾" if _is_chinese(inputs) else "Why How When Where Who What"
    topic = inputs["brief"]["topic"]
    headings = [*under, *spare.split(), *(f"More {a}{b}" for a in "abcdefgh" for b in "abcdefgh")]
    sections = [
        {"heading": each, "points": [under.get(each, topic)[:80]], "keywords": [each]}
        for each in headings[:most]
    ]
    return {"title": topic, "sections": sections, "confidence": 0.9}


def write(inputs, system, user):
    """It cites the first sentence of up to two passages that have its heading, and repeats it."""
    length, is_chinese = int(re.search(r"length: (\d+)", system)[1]), _is_chinese(inputs)
    heading = inputs.get("section", {}).get("heading", "")
    fitting = [
        (name, sentences(each["text"])[0].strip())
        for name, each in inputs["passages"].items()
        if heading in _unnumbered(each.get("under", ""))
        and (han_share(each["text"]) > 0.5) == is_chinese
    ]
    quotes = list({quote: name for name, quote in fitting}.items())[: 1 + (length > 90)]
    cited = [{"citations": [{"passage": p, "quote": quote}], "text": quote} for quote, p in quotes]
    rest = prose(length - sum(text.length(quote) for quote, _ in quotes), user, is_chinese)
    return {"sentences": [*cited, *({"text": each} for each in sentences(rest))], "confidence": 0.8}


def edit(inputs, *_):
    return {"text": inputs["draft"], "confidence": 0.7}


def check_facts(inputs, *_):
    findings = [
        {"claim": c["claim"], "reason": "So it says.", "supported": True} for c in inputs["claims"]
    ]
    return {"findings": findings}


def review(*_):
    return {"problems": [], "verdict": "approve", "confidence": 0.6}


def assemble(inputs, *_):
    is_chinese = _is_chinese(inputs)
    summary, tag, picture = (
        ("简而言之。", "土壤", "肥堆") if is_chinese else ("In short.", "soil", "A heap")
    )
    return {"summary": summary, "tags": [tag, ""], "pictures": [picture], "sections": []}


def write_alone(inputs, *arguments):
    return write(inputs, *arguments) | assemble(inputs) | {"title": inputs["brief"]["topic"]}


# By role: the words that its instructions begin with, and what it does.
DUTIES = {
    "planner": ("You are the planner", plan),
    "writer": ("You are the writer", write),
    "editor": ("You are the editor", edit),
    "fact_checker": ("You are the fact checker", check_facts),
    "reviewer": ("You are the reviewer", review),
    "assembler": ("You finish", assemble),
    "author": ("You write a whole", write_alone),
}


def reply(system, user):
    duty = next(duty for opening, duty in DUTIES.values() if system.startswith(opening))
    return duty(json.JSONDecoder().raw_decode(user)[0]["inputs"], system, user)


def answer(request):
    """For a server: the text of the reply to a request."""
    return json.dumps(reply(*(each["content"] for each in request["messages"])), ensure_ascii=False)
