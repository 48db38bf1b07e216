"""Whether a file is a run's approved result."""

import itertools
import json
import operator
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from blackboard.audit.findings import Verification
from blackboard.core import standing
from blackboard.core.errors import UsageError
from blackboard.core.events import ERASED
from blackboard.core.ledger import Ledger
from blackboard.core.prose import as_text, main_text, titled
from blackboard.core.records import VersionRecord
from blackboard.documents import reading
from blackboard.documents.errors import UnusableError
from blackboard.documents.parts import PAGE_END
from blackboard.documents.writing import render


def check(ledger: Ledger, given: str | Path, found: Verification) -> None:
    """Only line endings, and space at the end of a line or round the whole, may differ."""
    state, run_id = ledger.state, ledger.run_id
    suffix = given.suffix.lower() if isinstance(given, Path) else ""
    suffix = suffix if suffix in reading.CONVERTED else ""
    text = _plain(_read(given, bool(suffix)) if isinstance(given, Path) else given)

    def data(version: VersionRecord) -> Any:
        return None if version.sha256 == ERASED else from_json(state.shelf.content(version.sha256))

    heads, status = state.live_set(state.wiring.goal), ledger.schedule.status()
    results = {head.ref: data(head) for head in heads}
    if heads and heads[0].slot.key:
        results[f"all of {state.wiring.goal}"] = {head.slot.key: data(head) for head in heads}
    if match := next((name for name, value in results.items() if _is(text, value, suffix)), None):
        if status != "done":
            tainted = " It rests on something retracted." * any(each.tainted for each in heads)
            message = f"The file is {match}, but the run is {status}, not done.{tainted}"
            return found.add(message, run_id)
        return found.notes.append(f"The file is {match}, the run's result. {_approvers(ledger)}")
    for version in reversed(state.versions.values()):
        may_be = not suffix or version.slot.artifact == state.wiring.goal
        if may_be and _is(text, data(version), suffix):
            about = "retracted" if version.tainted else standing.status(state, version)
            return found.add(f"The file is {version.ref} ({about}), not the result.", run_id)
    if not any(value is not None for value in results.values()):
        return found.add(f"Run {run_id} has no result to compare the file with.", run_id)
    forms = [(name, form) for name, value in results.items() for form in _forms(value, suffix)]
    line, name, theirs, ours = max(_first_difference(text, *each) for each in forms)
    message = (
        f"The file is not {name}. Line {line} is {theirs!r:.200}, and should be {ours!r:.200}."
    )
    found.add(message, run_id)


def _plain(text: str) -> str:
    lines = text.removeprefix("\ufeff").split("\n")
    return "\n".join(map(str.rstrip, lines)).strip()


def _read(path: Path, is_converted: bool) -> str:
    try:
        return _lines(reading.read(path)) if is_converted else reading.read(path, as_text=True).text
    except UnusableError as error:
        raise UsageError(error.about(path)) from None


def _lines(document: reading.Document) -> str:
    """Word may break the pages elsewhere when it saves a file again."""
    return "\n".join(filter(None, document.text.replace(PAGE_END, "").split("\n")))


def _forms(data: Any, suffix: str) -> Iterator[str]:
    """As `--out` saves it, as `run` prints it, with only its title, and bare."""
    if data is None:
        return
    if suffix in reading.CONVERTED:
        with suppress(UnusableError):
            yield _plain(_lines(reading.from_bytes(render(data, suffix), suffix)))
    yield from (_plain(as_text(data, front_matter=True)), _plain(as_text(data)))
    if (text := main_text(data)) and text in (data.get("body"), data.get("text")):
        yield from (_plain(titled(data)), _plain(text))


def _sorted(data: Any) -> str:
    return json.dumps(data, sort_keys=True)


def _is(text: str, data: Any, suffix: str) -> bool:
    with suppress(ValueError, RecursionError):
        if data is not None and _sorted(json.loads(text)) == _sorted(data):
            return True
    return text in _forms(data, suffix)


def _first_difference(text: str, name: str, form: str) -> tuple[int, str, str, str]:
    pairs = itertools.zip_longest(text.split("\n"), form.split("\n"), fillvalue="(the end)")
    line, (theirs, ours) = next((n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    alike = itertools.takewhile(bool, map(operator.eq, theirs, ours))
    start = max(0, sum(alike) - 60)
    return line, name, theirs[start:], ours[start:]


def _approvers(ledger: Ledger) -> str:
    state = ledger.state
    pending = list(state.live_set(state.wiring.goal))
    seen, names = set[object](), dict[str, None]()
    for version in pending:
        verdicts = [*standing.standing_verdicts(state, version), version.ruling, *version.approvals]
        verdicts.append(standing.arbitration(state, version))
        names |= {each.judge: None for each in verdicts if each and each.decision == "approve"}
        if version.basis not in seen:
            seen.add(version.basis)
            pending += version.basis.needed()
    if not names:
        return "No one judged it, or anything that it came from."
    return f"It, or what it came from, was approved by {', '.join(names)}."
