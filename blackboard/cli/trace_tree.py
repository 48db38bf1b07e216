"""Draws where a version came from, as a tree."""

import itertools
from collections.abc import Iterator
from typing import Any

from blackboard.cli import display
from blackboard.cli.output import to_json
from blackboard.messages.phrases import because, counted, some
from blackboard.text.words import clipped

_MOST_INPUTS = 8


def draw(node: dict[str, Any], lead: str, indent: str, full: bool) -> Iterator[str]:
    if "repeated" in node:
        yield f"{lead}{node['ref']}  (above)"
        return
    yield lead + display.headline(node) + (", from a job above" if "job_is_above" in node else "")
    for detail in (*_details(node, full), *_calls(node, full), *_confirmations(node, full)):
        yield f"{indent}{'│' if node['inputs'] else ' '} {detail}"
    children = node["inputs"] if full else _folded(node["inputs"])
    for count, child in enumerate(children, 1):
        branch, below = ("└── ", "    ") if count == len(children) else ("├── ", "│   ")
        if isinstance(child, str):
            yield indent + branch + child
        else:
            yield from draw(child, indent + branch, indent + below, full)


def _details(node: dict[str, Any], full: bool) -> Iterator[str]:
    if "at_hand" in node:
        yield f"{counted(node['at_hand'], 'source')} at hand. Those that were read are listed apart"
    if origins := [f"{each['ref'] or 'all'} of run {each['run'][:8]}" for each in node["origins"]]:
        how = "a copy of" if node["origins"][0]["is_copy"] else "made from"
        yield f"{how} {some(origins, 10**9 if full else 4)}"
    yield from (display.verdict_line(e) for e in node["verdicts"] if e["run"] == node["run"])
    if node.get("job"):
        yield f"job {node['job']}, code {node['code']}"
    elif node.get("previous"):
        yield f"edited from {some(node['previous'])}"
    for each in node.get("feedback", ()):
        yield f"revised after {each['ref']} was {display.verdict_line(each)}"
    for each in node.get("answers", ()):
        answer = clipped(to_json(each["answer"]), 80)
        yield f"{each['by']} answered {answer} to{because(each['question'])}"
    for query, hits in node.get("searches", {}).items() if full else ():
        yield f"searched for “{query}”, and took {', '.join(hits) or 'nothing'}"
    for call in node.get("tools", ()):
        limit = 10**9 if full else 90
        end = "" if call["end"] == "complete" else f" ({call['end']})"
        yield f"called {call['tool']} with {clipped(to_json(call['arguments'], None), limit)}{end}"
        yield f"  result: {clipped(to_json(call['result'], None), limit)}"


def _calls(node: dict[str, Any], full: bool) -> Iterator[str]:
    for call in node["calls"]:
        reused = f", reused from run {call['reused_from'][:8]}" if call["reused_from"] else ""
        end = "" if call["end"] == "complete" else f" ({call['end'].replace('_', ' ')})"
        yield f"asked {call['model']}{end}{reused}"
        texts = {"system": call["prompt"].get("system"), "user": call["prompt"].get("user")}
        for name, text in (texts | {"reply": call["reply"]}).items():
            lines = text.split("\n") if full and text else [clipped(text or "", 90)]
            yield from (
                f"  {'' if n else name + ':':8}{line}" for n, line in enumerate(lines) if text
            )


def _confirmations(node: dict[str, Any], full: bool) -> Iterator[str]:
    confirmations = node["confirmations"]
    if not full and len(confirmations) > 3:
        yield f"confirmed {len(confirmations) - 3} times, and then:"
    for each in confirmations if full else confirmations[-3:]:
        how = f"job {each['job']}, code {each['code']}" if each["job"] else each["by"]
        yield f"confirmed by {how}, from {some(each['inputs']) or 'no inputs'}"


def _folded(nodes: list[dict[str, Any]]) -> list[Any]:
    """A long row of inputs with nothing more to say of them, such as sources, as one line."""

    def plain_kind(node: dict[str, Any]) -> str:
        is_bare = not (
            node.get("inputs") or node.get("verdicts") or node.get("job") or "at_hand" in node
        )
        is_plain = is_bare and node.get("status", "unverified") == "unverified"
        return str(node["ref"].partition("/")[0]) if is_plain else ""

    found: list[Any] = []
    for kind, row in itertools.groupby(nodes, plain_kind):
        some = list(row)
        found += some[:_MOST_INPUTS] if kind else some
        if kind and len(some) > _MOST_INPUTS:
            found.append(f"and {len(some) - _MOST_INPUTS:,} more of {kind}; --full lists them")
    return found
