"""Whether a file is a run's approved result."""

import itertools
import json
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from blackboard.audit.findings import Findings
from blackboard.documents.errors import UnusableError
from blackboard.documents.export import render
from blackboard.engine import version_status
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.engine.records import ReferenceRecord, VersionRecord
from blackboard.errors import UsageError
from blackboard.text.citation import citations_in
from blackboard.text.prose import as_text, main_text, titled

_MAX_WORD_BYTES, _MAX_TEXT_BYTES = 200_000_000, 20_000_000
_MOST_SHOWN = 120  # characters of a difference
_ZIP = b"PK\x03\x04"
_KEY = operator.itemgetter(0)

# Gives the run that a reference is to, if it is on the board.
Follow = Callable[[ReferenceRecord], Ledger | None]


def check(ledger: Ledger, given: str | Path, found: Findings, follow: Follow) -> None:
    """Add to `found` whether a text or a file is the run's result, and what was compared."""
    state, run_id = ledger.state, ledger.run_id
    file = _open(given) if isinstance(given, Path) else _Text(given)

    def data(version: VersionRecord) -> Any:
        return None if version.sha256 == ERASED else from_json(state.store.content(version.sha256))

    heads, status = state.live_set(state.wiring.goal), ledger.schedule.status()
    results = {head.ref: data(head) for head in heads}
    if heads and heads[0].slot.key:
        results[f"all of {state.wiring.goal}"] = {head.slot.key: data(head) for head in heads}
    results = {name: value for name, value in results.items() if value is not None}
    if match := next((name for name, value in results.items() if file.matches(value)), None):
        if status != "done":
            tainted = " It rests on something retracted." * any(each.tainted for each in heads)
            message = f"The file is {match}, but the run is {status}, not done.{tainted}"
            return found.add(message, run_id)
        part = "the evidence sheet of " * (".evidence" in file.form)
        approvers = _approvers(ledger, follow)
        found.notes.append(f"The file is {part}{match}, the run's result. {approvers}")
        return found.notes.append(f"Compared: {file.compared}.")
    for version in reversed(state.versions.values()):
        may_be = isinstance(file, _Text) or version.slot.artifact == state.wiring.goal
        if may_be and version.sha256 != ERASED and file.matches(data(version)):
            about = "retracted" if version.tainted else version_status.status(state, version)
            return found.add(f"The file is {version.ref} ({about}), not the result.", run_id)
    if not results:
        return found.add(f"Run {run_id} has no result to compare the file with.", run_id)
    (_, difference), name = max((file.difference(value), name) for name, value in results.items())
    found.add(f"The file is not {name}. {difference} Compared: {file.compared}.", run_id)


class _Text:
    """Plain text, Markdown or JSON."""

    compared = "every character, but for line endings and trailing space"

    def __init__(self, text: str) -> None:
        self._text, self.form = _plain(text), ""  # the ending of the form that it last matched

    def matches(self, data: Any) -> bool:
        with suppress(ValueError, RecursionError):
            if _sorted(self._text) == _sorted(json.dumps(data)):
                return True
        self.form = next((form for form, text in self._forms(data) if text == self._text), "")
        return bool(self.form)

    def _forms(self, data: Any) -> Iterator[tuple[str, str]]:
        """As `--out` saves it, as `run` prints it, with only its title, and bare."""
        texts = [as_text(data, front_matter=True), as_text(data)]
        if (text := main_text(data)) and text in (data.get("body"), data.get("text")):
            texts += [titled(data), text]
        yield from ((".md", _plain(each)) for each in texts)
        for suffix in (".md", ".csv", ".html") if self._text.startswith("<") else (".md", ".csv"):
            yield from ((form, _plain(file.decode())) for form, file in _saved(data, suffix))

    def difference(self, data: Any) -> tuple[int, str]:
        """Return how near the text is to the value, and the first line that differs."""
        lines = self._text.split("\n")
        forms = (text.split("\n") for _, text in self._forms(data))
        line, theirs, ours = max(_first_difference(lines, each) for each in forms)
        return line, f"Line {line} is {_shown(theirs)}, and should be {_shown(ours)}."


class _Document:
    """A web page or a Word file. It is compared with each that `--out` would save."""

    def __init__(self, data: bytes, suffix: str) -> None:
        from blackboard.audit import html_content, word_content

        module = word_content if suffix == ".docx" else html_content
        self.compared: str = module.COMPARED
        self._read: Callable[[bytes], dict[str, list[str]]] = module.content
        self._suffix, self._content, self.form = suffix, self._read(data), ""

    def matches(self, data: Any) -> bool:
        saved = _saved(data, self._suffix)
        self.form = next((form for form, file in saved if not self._compare(file)[1]), "")
        return bool(self.form)

    def difference(self, data: Any) -> tuple[int, str]:
        """Return how near the file is to the value, and the first difference, if there is one."""
        return max((self._compare(file) for _, file in _saved(data, self._suffix)), key=_KEY)

    def _compare(self, file: bytes) -> tuple[int, str]:
        approved = self._read(file)
        for aspect in self._content | approved:
            theirs, ours = self._content.get(aspect, []), approved.get(aspect, [])
            if theirs != ours:
                own, other = (set().union(*each.values()) for each in (self._content, approved))
                return -len(own ^ other), f"In its {aspect}, {_change(theirs, ours)}."
        return 0, ""


def _saved(data: Any, suffix: str) -> Iterator[tuple[str, bytes]]:
    """Yield the ending and the content of each form of a value in one kind of file."""
    forms = [suffix, f".plain{suffix}"] * (suffix != ".csv")
    forms += [f".evidence{suffix}"] * bool(citations_in(data))
    yield from ((form, render(data, form)) for form in forms)
    if suffix in (".html", ".docx"):
        yield suffix, render(data, suffix, is_linked=False)


def _open(path: Path) -> _Text | _Document:
    """Open a file by what it holds, since it may have been renamed."""
    try:
        if not path.is_file():
            raise UnusableError("damaged", "not a readable file")
        with path.open("rb") as file:
            is_word = file.read(len(_ZIP)) == _ZIP
        most = _MAX_WORD_BYTES if is_word else _MAX_TEXT_BYTES
        if path.stat().st_size > most:
            raise UnusableError("unsupported", f"over {most // 10**6} MB")
        if is_word:
            return _Document(path.read_bytes(), ".docx")
        text = path.read_text(encoding="utf-8")
        # Under any other name a page's comments and spacing would show, so they must not differ.
        if path.suffix.lower() in (".html", ".htm") and _plain(text).startswith("<"):
            return _Document(path.read_bytes(), ".html")
        return _Text(text)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not a Word file, or text or HTML in UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnusableError as error:
        raise UsageError(error.about(path)) from None


def _plain(text: str) -> str:
    lines = text.removeprefix("\ufeff").split("\n")
    return "\n".join(map(str.rstrip, lines)).strip()


def _sorted(text: str) -> str:
    """Return JSON with its keys in order. A repeated key is kept, since a reader sees both."""
    return repr(json.loads(text, object_pairs_hook=lambda pairs: tuple(sorted(pairs, key=_KEY))))


def _first_difference(lines: list[str], approved: list[str]) -> tuple[int, str, str]:
    """Return the number of the first line that differs, and both versions near the difference."""
    pairs = itertools.zip_longest(lines, approved)
    line, pair = next((n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    theirs, ours = ("(the end)" if each is None else each for each in pair)
    alike = itertools.takewhile(bool, map(operator.eq, theirs, ours))
    start = max(0, sum(alike) - _MOST_SHOWN // 3)
    return line, "…" * bool(start) + theirs[start:], "…" * bool(start) + ours[start:]


def _change(lines: list[str], approved: list[str]) -> str:
    added = list(Counter(lines) - Counter(approved))
    removed = list(Counter(approved) - Counter(lines))
    if added and not removed:
        return f"{_shown(added[0]) if added[0] else 'an empty line'} was added"
    if removed and not added:
        return f"{_shown(removed[0])} is missing"
    _, theirs, ours = _first_difference(added or lines, removed or approved)
    return f"{_shown(theirs)} should be {_shown(ours)}"


def _shown(text: str) -> str:
    return repr(text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}…")


def _grounds(first: Ledger, follow: Follow) -> Iterator[tuple[Ledger, VersionRecord] | None]:
    """Yield the result and all that it rests on, in any run. `None` is what is not at hand."""
    pending = [(first, each) for each in first.state.live_set(first.state.wiring.goal)]
    seen, ledgers = set[object](), dict[str, Ledger | None]({first.run_id: first})
    for ledger, version in pending:
        if version in seen:
            continue
        yield ledger, version
        if version.basis not in seen:
            pending += ((ledger, each) for each in version.basis.needed())
        seen.update((version, version.basis))
        for origin in (each for each in version.origins if each.ref and each.kind != "library"):
            if origin.run not in ledgers:
                ledgers[origin.run] = follow(origin)
            other = ledgers[origin.run]
            if other and origin.ref in other.state.versions:
                pending.append((other, other.state.versions[origin.ref]))
            else:
                yield None


def _approvers(first: Ledger, follow: Follow) -> str:
    grounds = list(_grounds(first, follow))
    names, overruled = dict[str, None](), ""
    for ledger, version in filter(None, grounds):
        verdicts = [
            *version_status.standing_verdicts(ledger.state, version),
            version.ruling,
            *version.approvals,
        ]
        verdicts.append(version_status.arbitration(ledger.state, version))
        names |= {each.judge: None for each in verdicts if each and each.decision == "approve"}
        objectors = [each.judge for each in verdicts if each and each.decision != "approve"]
        if objectors and version.ruling:
            place = version.ref + f" of run {ledger.run_id[:8]}" * (ledger is not first)
            overruled += f" {version.ruling.judge} overruled {', '.join(objectors)} on {place}."
    if not names:
        where = " in this run" * (None in grounds)
        return f"No one judged it, or anything that it came from{where}."
    return f"It, or what it came from, was approved by {', '.join(names)}.{overruled}"
