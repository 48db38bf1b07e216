"""The commands that ask where something came from, and where it went."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, BinaryIO

import click

from blackboard import Run, UsageError
from blackboard.audit.blame import Blame
from blackboard.audit.impact import Affected, leading
from blackboard.audit.lineage import Trace
from blackboard.cli import facts, typed
from blackboard.cli.output import note, result, table, to_json
from blackboard.cli.shared import db_option, json_option, on_run, open_board
from blackboard.engine.views.version import Job
from blackboard.messages.phrases import RELATIONS, because, counted, some
from blackboard.service.schemas import BlameFacts, CallFacts, JobFacts
from blackboard.text.words import clipped

_MOST_ROWS = 200
_MOST_INPUTS = 8


@click.command()
@on_run
@click.argument("ref", required=False)
@click.option("--full", is_flag=True, help="Print each prompt and reply whole.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "mermaid", "dot"], case_sensitive=False),
    default="tree",
    help="A tree with every detail, or a graph to draw.",
)
@json_option
def trace(run: Run, ref: str | None, full: bool, form: str, as_json: bool) -> None:
    if form != "tree":
        return result(getattr(run.lineage(ref), form)())
    with run.steady():
        roots = run.trace(ref)
        trees = list(map(_tree, roots))
    if as_json:
        result(to_json(trees[0] if ref or not roots[0].version.key else trees))
    else:
        result("\n".join(line for tree in trees for line in _draw(tree, "", "", full)))


def _job_facts(job: Job) -> dict[str, Any]:
    told = JobFacts.of(job).model_dump(include={"previous", "feedback", "answers", "tools"})
    return {"job": job.number or None, "code": job.code or None} | told


def _tree(node: Trace) -> dict[str, Any]:
    if node.repeated:
        return {"ref": node.version.ref, "repeated": True}
    confirmations = [
        {"job": job.number or None, "by": job.role, "code": job.code or None, "inputs": job.inputs}
        for job in node.confirmations
    ]
    return {
        **facts.of_version(node.version),
        **(_job_facts(node.job) if node.job else {"job_is_above": True}),
        "calls": [CallFacts.of(call).model_dump() for call in node.calls],
        "confirmations": confirmations,
        "inputs": list(map(_tree, node.inputs)),
    }


def _details(node: dict[str, Any], full: bool) -> Iterator[str]:
    yield from map(facts.verdict_line, node["verdicts"])
    if node.get("job"):
        yield f"job {node['job']}, code {node['code']}"
    elif node.get("previous"):
        yield f"edited from {some(node['previous'])}"
    for each in node.get("feedback", ()):
        yield f"revised after {each['ref']} was {facts.verdict_line(each)}"
    for each in node.get("answers", ()):
        answer = clipped(to_json(each["answer"]), 80)
        yield f"{each['by']} answered {answer} to{because(each['question'])}"
    for call in node.get("tools", ()):
        limit = 10**9 if full else 90
        end = "" if call["end"] == "complete" else f" ({call['end']})"
        yield f"called {call['tool']} with {clipped(to_json(call['arguments'], None), limit)}{end}"
        yield f"  result: {clipped(to_json(call['result'], None), limit)}"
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
    confirmations = node["confirmations"]
    if not full and len(confirmations) > 3:
        yield f"confirmed {len(confirmations) - 3} times, and then:"
    for each in confirmations if full else confirmations[-3:]:
        how = f"job {each['job']}, code {each['code']}" if each["job"] else each["by"]
        yield f"confirmed by {how}, from {some(each['inputs']) or 'no inputs'}"


def _draw(node: dict[str, Any], lead: str, indent: str, full: bool) -> Iterator[str]:
    if "repeated" in node:
        yield f"{lead}{node['ref']}  (above)"
        return
    yield lead + facts.headline(node) + (", from a job above" if "job_is_above" in node else "")
    for detail in _details(node, full):
        yield f"{indent}{'│' if node['inputs'] else ' '} {detail}"
    children = node["inputs"] if full else _folded(node["inputs"])
    for count, child in enumerate(children, 1):
        branch, below = ("└── ", "    ") if count == len(children) else ("├── ", "│   ")
        if isinstance(child, str):
            yield indent + branch + child
        else:
            yield from _draw(child, indent + branch, indent + below, full)


def _folded(nodes: list[dict[str, Any]]) -> list[Any]:
    """A long row of inputs with nothing more to say of them, such as sources, as one line."""

    def plain_kind(node: dict[str, Any]) -> str:
        is_bare = not (node.get("inputs") or node.get("verdicts") or node.get("job"))
        is_plain = is_bare and node.get("status", "unverified") == "unverified"
        return str(node["ref"].partition("/")[0]) if is_plain else ""

    found: list[Any] = []
    for kind, row in itertools.groupby(nodes, plain_kind):
        some = list(row)
        found += some[:_MOST_INPUTS] if kind else some
        if kind and len(some) > _MOST_INPUTS:
            found.append(f"and {len(some) - _MOST_INPUTS:,} more of {kind}; --full lists them")
    return found


@click.command()
@on_run
@click.argument("ref", required=False)
@click.option("--text", help="Only the sentence that holds this, pasted from anywhere.")
@json_option
def blame(run: Run, ref: str | None, text: str | None, as_json: bool) -> None:
    with run.steady():
        found = run.blame(ref, text=text)
        if as_json:
            return result(to_json(list(map(BlameFacts.of, found))))
        is_result = found and run.version(found[0].path[-1]) in run.heads(run.goal).values()
        if text and not is_result:
            note(f"Found in {found[0].path[-1]}, which is not the run's result.\n")
        lines: list[str] = []
        for before, each in zip([None, *found], found, strict=False):
            if before is None or (before.path, before.field) != (each.path, each.field):
                lines += ["", *_credit(each)]
            lines.append(f"    {each.sentence}")
            lines += [f"      ↳ {c.source}, {c.place}: “{c.one_line}”" for c in each.citations]
    result("\n".join(lines[1:])) if lines else note("It has no text.")


def _credit(found: Blame) -> Iterator[str]:
    origin = found.origin
    who = f"{origin.author} (a person)" if origin.is_by_person else origin.author
    models = f" with {', '.join(found.models)}" if found.models else ""
    through = f", through {some(found.path[1:-1])}" if len(found.path) > 2 else ""
    yield f"{origin.ref}  by {who}{models}{through}  [{found.field}]"
    for verdict in found.feedback:
        yield f"  after {verdict.ref} was {facts.verdict_line(facts.of_verdict(verdict))}"
    if found.is_uncertain:
        yield "  or from an erased version before it"


@click.command()
@click.argument("run_id", metavar="[RUN", required=False)
@click.argument("ref", metavar="REF]", required=False)
@click.option(
    "--file", type=click.File("rb"), help="A document, text or JSON file, in place of a version."
)
@db_option
@json_option
def impact(run_id: str | None, ref: str | None, file: BinaryIO | None, as_json: bool) -> None:
    if file and not run_id:
        found = open_board(create=False).impact(typed.text_or_document(file))
    elif run_id and ref and not file:
        found = open_board(create=False).get(run_id).impact(ref)
    else:
        raise UsageError("Give either RUN and REF, or --file.")
    if as_json:
        result(to_json(list(map(asdict, found))))
    elif not found:
        note("No run holds that text. Only a whole text is matched, not a part or an edited copy.")
    else:
        result(affected_table(found))
        results = counted(sum(each.is_result for each in found), "finished result")
        runs = counted(len({each.run for each in found}), "run")
        citing = sum(each.is_result and each.relation == "cites" for each in found)
        results += f", {citing:,} citing it" if citing else ""
        note(f"\n{counted(len(found), 'version')} in {runs}, with {results}.")


def affected_table(found: list[Affected]) -> str:
    rows = [["RUN", "TEAM", "VERSION", "BY", "STATUS", "HOW", ""]]
    shown = leading(found, _MOST_ROWS)
    for each in shown:
        place = "finished result" if each.is_result else "" if each.is_head else "replaced"
        cells = each.team, each.ref, each.author, each.status, RELATIONS[each.relation], place
        rows.append([each.run[:8], *cells])
    left = len(found) - len(shown)
    return table(rows) + (f"\nAnd {left:,} more; --json lists all." if left else "")
