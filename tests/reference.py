"""Makes docs/reference.md from signatures and docstrings: `python -m tests.reference`."""

import ast
import functools
import importlib
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_origin

from pydantic import BaseModel

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"

INTRODUCTION = """\
# Python reference

This page is made from the docstrings. To change it, edit those and run `python -m tests.reference`.

A method that waits for the database has an awaitable twin, named with an `a` in front:
`await board.aget(id)`. It takes the same arguments and gives the same result. Properties and plain
functions have none, so in async code pass those that query a board to `asyncio.to_thread`.
"""

# Everything in their `__all__` is public.
PACKAGES = [
    "blackboard",
    "blackboard.testing",
    "blackboard.batches",
    "blackboard.interop",
    "blackboard.web",
    "blackboard.roles.patterns",
]
# Public, in modules where the other names are not.
SINGLES = {"blackboard.roles.citations": ["check_claim"], "blackboard.roles.sources": ["Source"]}
# What public functions take and return. Programs seldom import these.
TYPES = {
    "blackboard.audit.blame": ["Blame"],
    "blackboard.audit.findings": ["Problem", "Verification"],
    "blackboard.audit.impact": ["Affected"],
    "blackboard.audit.lineage": ["Graph", "Node", "Trace"],
    "blackboard.audit.outdated": ["Outdated"],
    "blackboard.board": ["RunFilters", "WorkOptions"],
    "blackboard.engine.actions.notes": ["Note"],
    "blackboard.engine.effect": ["Effect"],
    "blackboard.engine.summary": ["Summary"],
    "blackboard.engine.usage": ["Usage"],
    "blackboard.engine.views.calls": ["Call", "Question", "ToolCall"],
    "blackboard.engine.views.cost": ["Account", "Cost"],
    "blackboard.engine.views.version": ["Job", "Origin", "Retraction"],
    "blackboard.group": ["Group"],
    "blackboard.llm.ceiling": ["Ceiling", "Share"],
    "blackboard.messages.blockers": ["Blocker"],
    "blackboard.sources.passages": ["Passage"],
    "blackboard.store.inbox": ["Alert"],
    "blackboard.store.reindex": ["Reindexed"],
    "blackboard.store.tokens": ["Token", "Tokens"],
    "blackboard.store.workers": ["Backlog", "Health", "WorkerState"],
    "blackboard.team.context": ["Said"],
    "blackboard.team.model": ["Model"],
    "blackboard.text.diff": ["Difference"],
    "blackboard.track_record": ["Record"],
    "blackboard.worker.erasure": ["Erasure"],
    "blackboard.worker.library_update": ["Update"],
    "blackboard.worker.schedules": ["Schedule"],
    "blackboard.worker.new_run": ["StartOptions"],
}
# These have no underscore because other modules of the package use them.
INTERNAL = {
    *(f"{name}.of" for name in ("Account", "Call", "Cost", "Job", "Summary", "ToolCall", "Usage")),
    *(f"Description.{name}" for name in ("ask", "instructions", "of", "options")),
    *(f"Team.{name}" for name in ("frozen", "stored_wiring", "wiring")),
    "Call.lost",
    "Seal.signed",
    "Usage.lost",
    "Verification.is_full",
    *(f"Webhook.{name}" for name in ("fingerprint", "is_for_people", "post")),
}
# Only Blackboard makes these, so their constructors are left out.
HANDED_OUT = {"Group", "Library", "Question", "Run", "Tokens", "Verdict", "Version"}
# An artifact's docstring is part of its schema, so adding one would change prompts and wirings.
OUTSIDE_THE_SCHEMA = {
    "Passage": "Some sentences, an item or a row of a source: its `text`, the ref of its "
    "`source`, its `place` there, "
    "and any `heading`, `lead_in` and `columns` that it stands under.",
    "Request": "The brief that a pattern's team is given.",
}

_HEADING = re.compile(r"^(Args|Attributes|Returns|Raises):\n", re.MULTILINE)
_ALIASES = "blackboard.team.artifact"
_LONGEST_SIGNATURE = 100

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Entry:
    """A public name, or a public member of one.

    Attributes:
        name: Such as `Board` or `Board.run`.
        doc: Its docstring.
        function: Its definition, or its constructor's. `None` if it is not called.
        value: The object itself. `None` for a member.
        node: The definition of a class.
    """

    name: str
    doc: str
    function: Function | None = None
    value: object = None
    node: ast.ClassDef | None = None

    def sections(self) -> dict[str, str]:
        """Return the docstring's sections by heading, with the opening text under `""`."""
        parts = ["", *_HEADING.split(self.doc)]
        return dict(zip(parts[::2], parts[1::2], strict=True))

    def items(self, heading: str) -> dict[str, str]:
        """Return the `name: text` items of one section."""
        text = re.sub(r"\n {8}", " ", self.sections().get(heading, ""))
        return dict(re.findall(r"^    (\w+): (.*)", text, re.MULTILINE))

    def parameters(self) -> list[tuple[str, str]]:
        """Return each parameter's name, and how a signature shows it. `*` and `/` have no name."""
        if self.function is None:
            return []
        given = self.function.args
        positional = [*given.posonlyargs, *given.args]
        defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
        found = list(map(_parameter, positional, defaults))
        if given.posonlyargs:
            found.insert(len(given.posonlyargs), ("", "/"))
        if given.vararg:
            found.append(_parameter(given.vararg, None, "*"))
        elif any(not each.arg.startswith("_") for each in given.kwonlyargs):
            found.append(("", "*"))
        found += map(_parameter, given.kwonlyargs, given.kw_defaults)
        if given.kwarg and self.function.name != "__init_subclass__":
            found.append(_parameter(given.kwarg, None, "**"))
        return [each for each in found if each[0] not in ("self", "cls") and each[0][:1] != "_"]

    def attributes(self) -> list[str]:
        """Return the names of a class's public fields, and of those that its constructor sets."""
        if self.node is None:
            return []
        names = [each.target.id for each in self.node.body if isinstance(each, ast.AnnAssign)]
        for method in _methods(self.node, "__init__"):
            names += re.findall(r"^ +self\.(\w+)(?::.+?)? = ", ast.unparse(method), re.MULTILINE)
        return [n for n in names if not n.startswith("_") and f"{self.name}.{n}" not in INTERNAL]

    def twins(self) -> list[str]:
        """Return the names of a class's awaitable counterparts."""
        names = vars(self.value) if self.node else {}
        return [f"a{name}" for name in names if f"a{name}" in names]

    def members(self) -> Iterator["Entry"]:
        """Yield a class's own public methods and properties, without the awaitable twins."""
        for method in _methods(self.node) if self.node else ():
            name, decorators = f"{self.name}.{method.name}", ast.unparse(method.decorator_list)
            if "overload" in decorators:
                continue
            is_private = method.name.startswith("_") and method.name != "__getitem__"
            if is_private or name in INTERNAL or method.name in self.twins():
                continue
            if ".setter" not in decorators:
                function = None if "property" in decorators else method
                yield Entry(name, ast.get_docstring(method) or "", function)


def _parameter(given: ast.arg, default: ast.expr | None, stars: str = "") -> tuple[str, str]:
    text = stars + ast.unparse(given)
    return given.arg, f"{text} = {ast.unparse(default)}" if default else text


def _methods(node: ast.ClassDef, *names: str) -> list[Function]:
    found = (each for each in node.body if isinstance(each, Function))
    return [each for each in found if not names or each.name in names]


@functools.cache
def _statements(module: str) -> list[ast.stmt]:
    return ast.parse(inspect.getsource(importlib.import_module(module))).body


def _entry(module: str, name: str) -> Entry:
    value = getattr(importlib.import_module(module), name)
    if get_origin(value):  # an alias, whose docstring is the statement after it
        body = _statements(_ALIASES)
        at = next(i for i, each in enumerate(body) if ast.unparse(each).startswith(f"{name} = "))
        return Entry(name, inspect.cleandoc(ast.literal_eval(body[at + 1].value)), value=value)
    *_, node = (each for each in _statements(value.__module__) if getattr(each, "name", "") == name)
    doc = ast.get_docstring(node) or OUTSIDE_THE_SCHEMA.get(name, "")
    if isinstance(node, Function):
        return Entry(name, doc, node, value)
    constructors = _methods(node, "__init__", "__new__", "__init_subclass__")
    function = constructors[0] if constructors and name not in HANDED_OUT else None
    return Entry(name, doc, function, value, node)


def chapters() -> dict[str, list[Entry]]:
    """Return the public names, under the headings that the page gives them."""
    exported = {name: importlib.import_module(name).__all__ for name in PACKAGES} | SINGLES
    found = {f"`{m}`": [_entry(m, name) for name in names] for m, names in exported.items()}
    types = (_entry(module, name) for module, names in TYPES.items() for name in names)
    return found | {"Options and results": sorted(types, key=lambda each: each.name)}


def _signature(entry: Entry) -> str:
    function, shown = entry.function, [text for _, text in entry.parameters()]
    start = "async " * isinstance(function, ast.AsyncFunctionDef) + entry.name
    end = "" if entry.node else f" -> {ast.unparse(function.returns)}"
    if len(line := f"{start}({', '.join(shown)}){end}") <= _LONGEST_SIGNATURE:
        return line
    return "\n".join([f"{start}(", *(f"    {each}," for each in shown), f"){end}"])


def _table(heading: str, rows: dict[str, str]) -> str:
    cells = ((name, text.replace("|", r"\|")) for name, text in rows.items())
    return "\n".join([f"| {heading} | |", "|---|---|", *(f"| `{n}` | {t} |" for n, t in cells)])


def _fields(model: Entry) -> Iterator[tuple[str, str]]:
    for each in model.node.body:
        if isinstance(each, ast.AnnAssign):
            description = model.value.model_fields[each.target.id].description or ""
            yield each.target.id, f"`{ast.unparse(each.annotation)}`. {description}".strip()


def _blocks(entry: Entry, level: int) -> Iterator[str]:
    sections = entry.sections()
    yield f"{'#' * level} `{entry.name}`"
    if entry.function and entry.function.name != "__init_subclass__":
        yield f"```text\n{_signature(entry)}\n```"  # tests/test_docs.py would run a python block
    yield sections[""].strip()
    for heading, title in ("Args", "argument"), ("Attributes", "attribute"):
        if rows := entry.items(heading):
            yield _table(title, rows)
    if entry.node and issubclass(entry.value, BaseModel) and entry.value.model_fields:
        yield _table("field", dict(_fields(entry)))
    if "Returns" in sections:
        yield f"**Returns:** {' '.join(sections['Returns'].split())}"
    if rows := entry.items("Raises"):
        yield _table("raises", rows)
    if twins := entry.twins():
        yield f"**Awaitable:** {', '.join(f'`{name}`' for name in twins)}."
    for member in entry.members():
        yield from _blocks(member, level + 1)


def page() -> str:
    """Return the whole reference as Markdown."""
    blocks = [INTRODUCTION.strip()]
    for title, entries in chapters().items():
        links = (f"[`{each.name}`](#{each.name.lower()})" for each in entries)
        blocks += [f"## {title}", ", ".join(links)]
        for entry in entries:
            blocks += _blocks(entry, 3)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
