"""A stand-in for a model that does each duty of `content` and `solo` properly, from the prompt."""

import json
import random
import re

from blackboard.text import lengths
from blackboard.text.markdown import escape
from blackboard.text.words import han_share, sentences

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


def units(inputs):
    """By id, each unit that is shown, with the heading that it stands under."""
    excerpts = (excerpt for some in inputs["sources"].values() for excerpt in some)
    return {
        name: (unit, excerpt.get("under", ""))
        for excerpt in excerpts
        for name, unit in excerpt.items()
        if re.fullmatch(r"u\d+", name)
    }


def unit(inputs, words):
    return next(name for name, (said, _) in units(inputs).items() if words in said)


def plan(inputs, system, _):
    """A section for each heading of the sources that are on the topic, with one question."""
    least, most = map(int, re.search(r"in (\d+) to (\d+) sections", system).groups())
    sources, topic = inputs.get("sources", {}), inputs["brief"]["topic"]
    own = (h for name in sources.get("excerpts", ()) for h in sources["headings"][name].split("; "))
    under = sorted(each for each in dict.fromkeys(map(_unnumbered, own)) if each)[:most]
    spare = "开头 做法 细节 结尾" if _is_chinese(inputs) else "Why How When Where Who What"
    spare = [*spare.split(), *(f"More {a}{b}" for a in "abcdefghi" for b in "abcdefghi")]
    sections = [
        {"heading": each, "length": 1, "questions": [{"question": each, "keywords": topic}]}
        for each in [*under, *spare][: max(least, len(under), min(2, most))]
    ]
    return {"title": topic, "sections": sections, "confidence": 0.9}


def research(inputs, system, _):
    """The units under a heading that has the question's words, or else its share of all."""
    most, answers = int(re.search(r"up to (\d+) units", system)[1]), []
    for number, question in inputs["questions"].items():
        own = [name for name, (_, under) in units(inputs).items() if question in under]
        share = [*units(inputs)][int(number) - 1 :: len(inputs["questions"])]
        answers.append({"number": int(number), "units": (own or share or [*units(inputs)])[:most]})
    return {"answers": answers}


def _is_filler(said):
    return all(word in _WORDS or word in JOINS for word in lengths.words(said))


def _lines(names, length, inputs, seed, said):
    """It repeats up to two units that it has not used, and fills the rest with prose."""
    is_chinese, known = _is_chinese(inputs), units(inputs)
    fitting = (n for n in names if (han_share(known[n][0]) > 0.5) == is_chinese and n not in said)
    chosen = [n for n in fitting if "|" not in known[n][0] and not _is_filler(known[n][0])][
        : 1 + (length > 20)
    ]
    said.update(chosen)
    cited = [{"units": [name], "text": escape(known[name][0])} for name in chosen]
    rest = prose(length - sum(lengths.length(each["text"]) for each in cited), seed, is_chinese)
    return [*cited, *({"text": each} for each in sentences(rest))]


def _extras(inputs):
    summary, tag, picture = (
        ("简而言之。", "土壤", "肥堆") if _is_chinese(inputs) else ("In short.", "soil", "A heap")
    )
    return {"summary": summary, "tags": [tag, ""], "pictures": [picture], "confidence": 0.8}


def write(inputs, _, user):
    so_far = str(inputs.get("text_so_far"))
    said = {name for name, (words, _) in units(inputs).items() if words[:40] in so_far}
    written = {}
    for key, task in inputs["write"].items():
        names = [name for some in task.get("questions", {}).values() for name in some]
        written[key] = _lines(names, int(task["length"].split()[0]), inputs, key + user, said)
    return written | _extras(inputs)


def edit(inputs, *_):
    """It deletes each line that is objected to, and puts any new facts after the line named."""
    patches, known = {}, units(inputs)
    for task in inputs["to_do"]:
        added = [{"units": [n], "text": known[n][0]} for n in task.get("units", ())]
        for number in task.get("lines", [len(inputs["lines"])] if added else []):
            action = "insert" if added else "replace"
            patch = {"action": action, "first": number, "last": number, "lines": added}
            patches[action, number] = patch
    return {"patches": list(patches.values()), "confidence": 0.7}


def check_facts(inputs, *_):
    lines = [each for line in inputs["text"] for each in line.items() if each[0].isdigit()]
    kinds = {int(number): "fact" if "[u" in said else "inference" for number, said in lines}
    return {"findings": [{"number": n, "kind": kind, "holds": True} for n, kind in kinds.items()]}


def review(*_):
    return {"problems": [], "verdict": "approve", "confidence": 0.6}


def write_alone(inputs, system, user):
    length = int(re.search(r"to have (\d+) words", system)[1])
    written = _lines(units(inputs), length, inputs, user, set())
    return {"title": inputs["brief"]["topic"], "lines": written} | _extras(inputs)


# By role: the words that its instructions begin with, and what it does.
DUTIES = {
    "planner": ("You are the planner", plan),
    "researcher": ("You are the researcher", research),
    "writer": ("You are the writer", write),
    "editor": ("You are the editor", edit),
    "fact_checker": ("You are the fact checker", check_facts),
    "reviewer": ("You are the reviewer", review),
    "author": ("You write a whole", write_alone),
}


def duty_of(system):
    """Not always the role: the editor does research too."""
    return next(name for name, (opening, _) in DUTIES.items() if system.startswith(opening))


def reply(system, user):
    duty = DUTIES[duty_of(system)][1]
    return duty(json.JSONDecoder().raw_decode(user)[0]["inputs"], system, user)


def answer(request):
    """For a server: the text of the reply to a request."""
    return json.dumps(reply(*(each["content"] for each in request["messages"])), ensure_ascii=False)
