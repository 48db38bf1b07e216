"""The units of sources that one prompt shows, each under an id by which the model cites it."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from blackboard import Citation
from blackboard.sources.passages import Passage, quotation
from blackboard.text import lengths

_AROUND_A_UNIT = 16  # characters of JSON, with its id and its share of the headings


class Catalog:
    """Holds units up to a size.

    Args:
        titles: By ref, what each source is called in the prompt.
        room: The tokens that the window has for the units.
    """

    def __init__(self, titles: Mapping[str, str], room: float) -> None:
        self.units: dict[str, Passage] = {}
        self.bytes = 0
        self._titles, self._room = titles, room
        self._ids: dict[tuple[str, str], str] = {}
        self._contexts: set[tuple[str, ...]] = set()

    def add(self, units: Iterable[Passage]) -> bool:
        """Add these units, or none if they do not all fit. Return whether they did."""
        fresh = {(each.source, quotation(each)): each for each in units}
        fresh = {key: each for key, each in fresh.items() if key not in self._ids}
        contexts = set(map(_context, fresh.values())) - self._contexts
        shown = "".join(each.text + " " * _AROUND_A_UNIT for each in fresh.values())
        shown += "".join(part for context in contexts for part in context[1:])
        if shown and lengths.tokens(shown) > self._room:
            return False
        self._room -= lengths.tokens(shown) if shown else 0
        self.bytes += len(shown.encode())
        self._contexts |= contexts
        for key, unit in fresh.items():
            self._ids[key] = name = f"u{len(self.units) + 1}"
            self.units[name] = unit
        return True

    def ids(self, cited: Iterable[Passage | Citation]) -> list[str]:
        """Return the ids of those that it holds."""
        keys = ((e.source, e.quote if isinstance(e, Citation) else quotation(e)) for e in cited)
        return list(dict.fromkeys(self._ids[key] for key in keys if key in self._ids))

    def cite(self, name: str, number: int) -> Citation:
        """Quote a unit. An id that is not here is an unknown source, which a check will refuse."""
        if (unit := self.units.get(name.strip())) is None:
            return Citation(number=number, source=name, place="", quote="")
        return Citation(number=number, source=unit.source, place=unit.place, quote=quotation(unit))

    def shown(self) -> dict[str, list[dict[str, str]]]:
        """Return, by source, its excerpts: units that stand together, under their context."""
        found: dict[str, list[dict[str, str]]] = {}
        ordered = sorted(self.units.items(), key=lambda e: (e[1].source, e[1].position, e[1].part))
        for _, alike in itertools.groupby(ordered, lambda each: _context(each[1])):
            last = None
            for name, unit in alike:
                excerpts = found.setdefault(self._titles.get(unit.source, unit.source), [])
                is_listed = unit.lead_in or unit.columns
                if last is None or not (is_listed or unit.position - last.position <= 1):
                    about = {
                        "under": unit.heading,
                        "lead_in": unit.lead_in,
                        "columns": unit.columns,
                    }
                    excerpts.append({field: each for field, each in about.items() if each})
                excerpts[-1][name], last = unit.text, unit
        return found


def as_unit(cited: Citation) -> Passage:
    """Return a quotation as a unit, so that a model can cite it again."""
    about: dict[str, Any] = {"source": cited.source, "place": cited.place, "text": cited.quote}
    return Passage(position=0, heading=cited.place, **about)


def _context(unit: Passage) -> tuple[str, ...]:
    return unit.source, unit.heading, unit.lead_in, unit.columns
