"""The auditor's questions about a run and about a board. They need only read access."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Self, get_args

from blackboard.audit import blame, bundle, lineage, prov, published, report
from blackboard.audit.findings import Verification
from blackboard.audit.seals import Seal, check_seals, note_unsealed, private_key
from blackboard.documents import passage
from blackboard.documents.passage import Passage
from blackboard.engine.actions.people import split_ref
from blackboard.engine.events import ERASED
from blackboard.engine.records import VersionRecord
from blackboard.engine.state import State
from blackboard.engine.views.version import Retraction, Verdict, Version, time_of
from blackboard.errors import NotFoundError, StorageError, UsageError
from blackboard.text.citation import Citation
from blackboard.text.diff import Difference, pieces
from blackboard.text.prose import as_text, main_text
from blackboard.view import RunView
from blackboard.worker.replica import Replica, TrialReplica

if TYPE_CHECKING:
    from blackboard.audit.impact import Affected
    from blackboard.worker.runtime import Runtime

Format = Literal["html", "bundle", "prov-json"]
Ref = Version[Any] | str

_COMMAND_ONLY = "That takes the command, and access to the database."


def ref_of(ref: Ref) -> str:
    if not isinstance(ref, Version | str):
        raise UsageError(f"Expected a version or its ref, such as 'draft@2', not {ref!r:.80}.")
    return ref.ref if isinstance(ref, Version) else ref


class RunAudit(RunView):
    """Where a `ref` is left out, it is the run's result."""

    def at(self, entry: int) -> RunAudit:
        """The run as it stood after this entry of its log, to read."""
        return RunAudit(self._runtime, self._row, TrialReplica(self._replica, entry))

    def veiled(self) -> Self:
        """For those outside the team. It tells nothing of a restricted artifact but its standing,
        nor what the roles that read one have said, and takes no decision on either.
        """
        replica = Replica(self._runtime.contents, self.id, {}, is_redacted=True)
        return type(self)(self._runtime, self._row, replica)

    def diff(self, ref: Ref, since: Ref | None = None) -> Difference | None:
        """Word by word. By default, since the last version that a person decided on, else since
        the one before. It is `None` if there is no earlier one to read.
        """
        with self._replica.state() as state:
            new = self.version(ref_of(ref))
            before = state.versions[new.ref].slot.versions[: new.number - 1]
            readable = [each for each in before if each.sha256 != ERASED]
            decided = [each for each in readable if any(v.job is None for v in each.verdicts)]
            if not (since or readable):
                return None
            old = self.version(ref_of(since) if since else (decided or readable)[-1].ref)
        return Difference(old.ref, new.ref, pieces(as_text(old.data), as_text(new.data)))

    def passage(self, citation: Citation) -> Passage | None:
        """The quotation amid the words around it, if its source can be read and has it."""
        with self._replica.state() as state:
            source = self.version(citation.source) if citation.source in state.versions else None
            if source is None or source.erased or source.hidden:
                return None
            text = main_text(source.data) or as_text(source.data)
        return passage.find(text, citation.quote, citation.place)

    def decisions(self) -> list[Verdict]:
        """Every approval, rejection and challenge by a person, oldest first."""
        with self._replica.state() as state:
            decided = (v for v in state.versions.values() if any(e.job is None for e in v.verdicts))
            found = (each for v in decided for each in Version[Any](self._replica, v).verdicts)
            return sorted((e for e in found if e.is_by_person), key=lambda each: each.created_at)

    def retractions(self) -> list[Retraction]:
        with self._replica.state() as state:
            retracted = (each for each in state.versions.values() if each.retraction)
            return list(
                filter(None, (Version[Any](self._replica, v).retraction for v in retracted))
            )

    def trace(self, ref: Ref | None = None) -> list[lineage.Trace]:
        """A tree for the version, or for each key of the result, down to the model calls."""
        with self._replica.state() as state:
            seen: set[object] = set()
            return [lineage.trace(self._replica, root, seen) for root in self._roots(state, ref)]

    def lineage(self, ref: Ref | None = None) -> lineage.Graph:
        """The same as a graph, with revisions. It has `mermaid()` and `dot()`."""
        with self._replica.state() as state:
            return lineage.graph(state, self._roots(state, ref))

    def blame(self, ref: Ref | None = None, *, text: str | None = None) -> list[blame.Blame]:
        """Who introduced each sentence, or with `text`, the sentences that hold that text."""
        with self._replica.state() as state:
            blamer = blame.Blamer(self._replica, state, self._runtime.contents)
            if text is None:
                return blamer.of(self._roots(state, ref))
            first = self._roots(state, ref) if ref else list(state.live_set(state.wiring.goal))
            return blamer.find(text, first)

    def impact(self, ref: Ref) -> list[Affected]:
        """All that holds this version's content or came from it, in any run and under any name."""
        from blackboard.audit.impact import Impact

        version = self.version(ref_of(ref))
        if version.erased:
            raise NotFoundError(f"{version.ref} was erased, so it cannot be looked for.")
        self._check_visible(version.ref)
        impact = Impact(self._runtime.contents, self._replica.is_redacted)
        with self._replica.ledger() as ledger, self._runtime.database.snapshot():
            stored = None if isinstance(self._replica, TrialReplica) else ledger
            return impact.of(impact.alike([bytes.fromhex(version.sha256)]), stored)

    def verify(
        self,
        *,
        seals: Iterable[Seal] = (),
        key: bytes | None = None,
        text: str | Path | None = None,
    ) -> Verification:
        """Whether its record is unaltered, is as it was sealed, and has `text` as its result.

        `key` is the public key, in PEM, that must have signed the seal. In place of a text, it
        takes the path of a file, which may be Word or HTML.
        """
        from blackboard.audit.verifier import Verifier

        database, given = self._runtime.database, list(seals)
        if text is not None:
            self._check_visible(self.goal)
        if given and all(seal.run != self.id for seal in given):
            raise UsageError(f"That is the seal of run {given[0].run}, not of {self.id}.")
        given = [seal for seal in given if seal.run == self.id]
        with database.snapshot():
            found = _sealed(self._runtime, Verifier(database).run(self.id), given, key)
            if found and text is not None:
                published.check(self._runtime.contents.ledger(self.id), text, found)
        return found

    def seal(self, key: bytes | None = None) -> Seal:
        """Its head, to keep elsewhere. `key` is an Ed25519 private key in PEM, to sign it with."""
        with self._runtime.database.snapshot():
            return seals_of(self._runtime, self.verify(), [self.id], key)[0]

    def export(self, path: str | os.PathLike[str], format: Format = "html") -> None:
        """A report for people, a bundle that holds everything, or W3C PROV-JSON."""
        if format not in get_args(Format):
            raise UsageError(f"The formats are {', '.join(get_args(Format))}, not {format!r}.")
        database = self._runtime.database
        if self._replica.redaction.artifacts:
            raise UsageError(f"Run {self.id} has restricted artifacts. {_COMMAND_ONLY}")
        with database.snapshot(), replacing(self._runtime, path) as file:
            if format == "bundle":
                return bundle.write(database, [self.id], file)
            fresh = RunAudit(
                self._runtime, self._row, Replica(self._runtime.contents, self.id, {}, False)
            )
            with fresh._replica.ledger() as ledger:
                if format == "html":
                    facts = (
                        fresh.log(),
                        fresh.retractions(),
                        fresh.cost(),
                        fresh.verify(),
                        database.now(),
                    )
                    text = report.page(fresh._replica, ledger, *facts)
                else:
                    text = json.dumps(prov.document(ledger), ensure_ascii=False, indent=1)
            file.write(text.encode())

    def _check_visible(self, ref: str) -> None:
        if split_ref(ref)[0].partition("/")[0] in self._replica.redaction.artifacts:
            raise UsageError(f"{ref} is restricted. {_COMMAND_ONLY}")

    def _roots(self, state: State, ref: Ref | None) -> list[VersionRecord]:
        if ref:
            return [state.versions[self.version(ref_of(ref)).ref]]
        if heads := state.live_set(state.wiring.goal):
            return list(heads)
        newest = ", ".join(list(state.versions)[:-5:-1])
        raise NotFoundError(f"Run {self.id} has no {state.wiring.goal}. Name a version: {newest}.")


def _sealed(
    runtime: Runtime, found: Verification, given: list[Seal], key: bytes | None
) -> Verification:
    if found:
        check_seals(given, key, runtime.database.entries, found)
    return found


def seals_of(
    runtime: Runtime, found: Verification, run_ids: Iterable[str], key: bytes | None
) -> list[Seal]:
    signer = None if key is None else private_key(key)
    if not found:
        raise StorageError(f"{found.problems[0]} What is altered is not sealed.")
    now, made = time_of(runtime.database.now()).isoformat(timespec="seconds"), []
    for run_id in run_ids:
        count = runtime.database.entry_counts([run_id])[run_id]
        (last,) = runtime.database.entries(run_id, after=count - 1)
        seal = Seal(run_id, count, last.hash.hex(), now)
        made.append(seal.signed(signer) if signer else seal)
    return made


@contextmanager
def replacing(runtime: Runtime, path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the path only once it is whole."""
    target, board = Path(path), Path(runtime.database.name).expanduser()
    try:
        if target.exists() and (
            not target.is_file() or (board.exists() and target.samefile(board))
        ):
            raise UsageError(f"{target} is the board itself, or is not a plain file.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".blackboard-") as folder:
            with (draft := Path(folder, "file")).open("wb") as file:
                yield file
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror}.") from None


class BoardAudit:
    _runtime: Runtime
    _is_redacted = False

    def impact(self, text: str | Path) -> list[Affected]:
        """All that holds this text or document, or came from it, in any run and under any name."""
        from blackboard.audit.impact import Impact, texts_in

        impact = Impact(self._runtime.contents, self._is_redacted)
        with self._runtime.database.snapshot():
            if isinstance(text, Path):
                return impact.of(impact.in_file(text))
            texts, hashes = texts_in(text)
            return impact.of(impact.alike(hashes, texts))

    def verify(self, *, seals: Iterable[Seal] = (), key: bytes | None = None) -> Verification:
        """Whether every run, and all that is shown of it, is unaltered and is as it was sealed."""
        from blackboard.audit.verifier import Verifier

        with self._runtime.database.snapshot():
            given, found = list(seals), Verifier(self._runtime.database).board()
            if _sealed(self._runtime, found, given, key) and given:
                note_unsealed(given, (row.id for row in self._runtime.run_list.runs()), found)
            return found

    def seal(self, key: bytes | None = None) -> list[Seal]:
        """One for every run, so that a run which vanishes is missed."""
        database = self._runtime.database
        with database.snapshot():
            run_ids = [row.id for row in reversed(self._runtime.run_list.runs())]
            return seals_of(self._runtime, self.verify(), run_ids, key)

    def export(self, path: str | os.PathLike[str]) -> None:
        """A bundle of the whole board, with its groups' budgets and its rates."""
        from blackboard.store.inspector import Inspector

        database = self._runtime.database
        if self._is_redacted:
            raise UsageError(f"A whole board may have restricted artifacts. {_COMMAND_ONLY}")
        with database.snapshot(), replacing(self._runtime, path) as file:
            if not (ledger_ids := Inspector(database).ledger_ids()):
                raise NotFoundError(f"There are no runs on {database.name}.")
            bundle.write(database, ledger_ids, file)
