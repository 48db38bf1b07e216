"""What code does for a model that is too small to cite, to count or to judge its own text."""

from blackboard.roles import checks, lines
from blackboard.roles.catalog import Catalog
from blackboard.roles.content.artifacts import FactSheet, Finding
from blackboard.roles.lines import Line, Written
from blackboard.text import lengths
from blackboard.text.markdown import escape
from blackboard.text.words import is_chinese

_CLOSE = 0.6  # the share of a sentence's words that its unit must have
_EXCESS = 1.15  # of its length, at which a section is stopped


def unused(
    findings: list[Finding], sheet: FactSheet, said: checks.Said, length: int
) -> list[Finding]:
    """Return findings without the facts that have been said; if few are left, with others."""

    def fresh(some: list[Finding]) -> list[Finding]:
        facts = ([fact for fact in each.facts if not said.repeated(fact.text)] for each in some)
        return [e.model_copy(update={"facts": f}) for e, f in zip(some, facts, strict=True) if f]

    left = {fact.text for each in fresh(findings) for fact in each.facts}
    others = [each for each in sheet.findings if each not in findings]
    return fresh(findings if lengths.length(" ".join(left)) >= length else [*findings, *others])


def grounded(written: list[Line], catalog: Catalog, length: int) -> list[Line]:
    """Return the sentences that stay close to a unit, each citing that one, up to a length."""
    units = {name: set(lengths.words(each.text)) for name, each in catalog.units.items()}
    kept, size = [], 0
    for line in written:
        words = set(lengths.words(line.plain))
        name = max(units, key=lambda name: len(units[name] & words))
        is_close = len(units[name] & words) >= _CLOSE * len(words) > 0
        if is_close and size + lengths.length(line.plain) <= length * _EXCESS:
            size += lengths.length(line.plain)
            kind: lines.Kind = "paragraph" if line.kind == "paragraph" else "sentence"
            kept.append(Written(units=[name], kind=kind, text=escape(line.plain)))
    return lines.from_reply(kept, catalog)


def can_ground(catalog: Catalog, unit: str) -> bool:
    """Return whether the units are in the script of the article, so that words can be compared."""
    shown = " ".join(each.text for each in catalog.units.values())
    return bool(shown) and is_chinese(shown) == (unit == "characters")
