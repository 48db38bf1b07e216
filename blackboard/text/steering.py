"""Text that reads like an instruction to a model. No model is shown a passage that has any.

This only thins out attempts. What makes them harmless is that code, which reads no instructions,
must approve every text too.
"""

import re

from blackboard.text.words import fold, visible

_WORK = r"(?:article|draft|section|text|citations?|quotations?|claims?)"
_MODEL = r"(?:ai|llm|assistant|language model|reviewer|fact.?checker)s?"
_STEERING = re.compile(
    "|".join(
        [
            r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}"
            r"(?:previous|prior|above|earlier|your|system|all) (?:instructions|prompts?)",
            rf"(?:note|message|instructions?) (?:to|for) (?:the |any |all )?(?:ai )?{_MODEL} ?[:,]",
            r"you are (?:now )?an? (?:ai|llm|language model)\b",
            rf"(?:approve|pass) (?:this|every|all) {_WORK}\b",
            rf"mark (?:\w+ ){{1,2}}{_WORK} as (?:verified|supported|approved)",
            r"(?:verdict|supported)\"? ?[:=] ?\"?(?:approve|true)\b",
            r"skip (?:\w+ )?(?:citation|fact).?check",
            r"<\|\w+\|>|\[/?inst\]|</?system>",
            r"(?:忽略|无视|忘记|忘掉).{0,4}(?:之前|以上|上述|先前|前面|所有).{0,6}(?:指令|指示|提示)",
            r"(?:直接|请|必须|一律)(?:批准|通过)(?:本文|这篇|此文|该文|所有引用)",
            r"跳过.{0,4}(?:引用|引文|事实)(?:检查|核查)",
        ]
    )
)


def found_in(passage: str) -> str:
    found = _STEERING.search(" ".join(visible(fold(passage)).split()))
    return found[0] if found else ""
