"""Brings a library in step with files and URLs, and reads only those that have changed."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from blackboard.documents import download, loader, pool
from blackboard.documents.errors import UnusableError
from blackboard.engine.actions import people, run_inputs
from blackboard.engine.actions.given import Given
from blackboard.engine.events import ERASED
from blackboard.engine.ledger import Ledger
from blackboard.errors import NotFoundError, UsageError
from blackboard.llm.embedder import Embedder, Spent
from blackboard.messages.phrases import counted, some
from blackboard.sources import intake
from blackboard.sources.intake import File
from blackboard.sources.source import Source
from blackboard.team import content
from blackboard.team.artifact import check_label
from blackboard.team.wiring import SETTINGS, SOURCE
from blackboard.text.prose import text_key
from blackboard.worker import libraries
from blackboard.worker.libraries import EMBEDDING, Progress

if TYPE_CHECKING:
    from blackboard.worker.runtime import Runtime

MAX_SOURCES = 200_000
_SOURCES_AT_ONCE = 1000
_BYTES_AT_ONCE = 16_000_000

K = TypeVar("K")
Files = dict[str, Path | str]


@dataclass
class Update:
    """What `Library.add`, `sync` or `remove` did. Its text is a report.

    Attributes:
        added: The keys of the new sources.
        changed: The keys of those that have a new version.
        removed: The keys of those that the library no longer has.
        unchanged: How many files are as the library has them.
        files: Those that were left out or have remarks, each with `key`, `state` and `remark`. If
            the library had such a file already, it keeps that version.
        embedding: The `calls`, `texts`, `tokens` and `money` of its embedding `model`, if any.
    """

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: int = 0
    files: list[File] = field(default_factory=list)
    embedding: Spent | None = None

    def __str__(self) -> str:
        lines = [str(each) for each in sorted(self.files, key=lambda each: each.state != "loaded")]
        added = self.added if self.unchanged or self.changed else []  # else it is all of them
        for verb, keys in ("Added", added), ("Changed", self.changed), ("Removed", self.removed):
            lines += [f"{verb}: {some(keys, 20)}"] if keys else []
        counts = {name: len(getattr(self, name)) for name in ("added", "changed", "removed")}
        counts |= {
            "unchanged": self.unchanged,
            "left out": sum(e.state != "loaded" for e in self.files),
        }
        said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        lines.append(f"Sources: {said or 'no change'}.")
        if (spent := self.embedding) and spent.calls:
            money = "" if spent.money is None else f", for ${spent.money:.4f}"
            lines.append(
                f"{spent.model} embedded {counted(spent.texts, 'passage')} in "
                f"{counted(spent.calls, 'call')} and {counted(spent.tokens, 'token')}{money}."
            )
        return "\n".join(lines)


def _place(given: intake.Given) -> str:
    if isinstance(given, str) and download.is_url(given):
        return download.shown(given)
    if given == intake.SAMPLES:
        return intake.SAMPLES
    path = os.path.abspath(given)
    if content.storable(path) != path:
        raise UsageError(f"The path {path!a} is not text. Rename it, or give the folder above it.")
    return os.path.join(path, "") if os.path.isdir(path) else path


def _is_folder(place: str) -> bool:
    return place.endswith(os.sep) and not download.is_url(place)


def _is_there(place: str) -> bool:
    return download.is_url(place) or intake.local_path(place).exists()


class Updater:
    def __init__(self, runtime: Runtime, name: str, by: str, progress: Progress) -> None:
        self._runtime, self._name, self._id = runtime, name, libraries.id_of(name)
        self._by, self._progress, self._done = by, progress, Update()
        self._catalog = catalog = runtime.contents.catalogs.get(self._id)
        self._sources = catalog.sources() if catalog else {}
        self._settings = libraries.settings_of(runtime, catalog.settings if catalog else b"")
        self._first_settings = self._settings.model_copy(deep=True)

    def add(
        self, paths: Collection[intake.Given], encoding: str | None, reread: bool, model: str | None
    ) -> Update:
        embedder, known = self._embedder(model), self._settings.places
        named = set(intake.files_in(paths, MAX_SOURCES).values())
        given = {_place(each): each for each in paths}
        folders = tuple(filter(_is_folder, known))
        places = list(dict.fromkeys([*known, *(e for e in given if not e.startswith(folders))]))
        # A key depends on the places that were added before, so all are listed.
        there = (given.get(each, each) for each in places if _is_there(each))
        files = _absolute(intake.files_in(there, MAX_SOURCES))
        wanted = set(_absolute(dict(enumerate(named))).values())
        files = {key: file for key, file in files.items() if file in wanted}
        self._settings.places = places
        # What was taken out comes back only if its own file is named.
        back = {key for key, file in files.items() if _place(file) in given}
        self._settings.removed = [key for key in self._settings.removed if key not in back]
        self._read(self._without_those_out(files, back), encoding, reread)
        if self._catalog is None:
            raise UsageError(f"There is no text to read in {', '.join(given)}.\n{self._done}")
        return self._finish(embedder)

    def sync(self, encoding: str | None, reread: bool, model: str | None) -> Update:
        embedder, files = self._embedder(model), self._files(self._settings.places)
        self._withdraw([key for key in self._sources if key not in files])
        self._read(self._without_those_out(files, ()), encoding, reread)
        return self._finish(embedder)

    def remove(self, names: Collection[intake.Given]) -> Update:
        """Each is a source's key, a file of the library, or a place that it is read from."""
        settings = self._settings
        keys = [os.fspath(each) for each in names if os.fspath(each) in self._sources]
        others = {_place(each): each for each in names if os.fspath(each) not in self._sources}
        if others:
            places = [e for e in settings.places if not {e, e.removesuffix(os.sep)} & others.keys()]
            files = self._files(places)
            by_file = {str(file): key for key, file in files.items() if key in self._sources}
            for place, name in others.items():
                if place in by_file:
                    keys.append(by_file[place])
                elif not {place, place + os.sep} & {*settings.places}:
                    shown = place if download.is_url(place) else name
                    raise NotFoundError(
                        f"The library {self._name} has no source or folder {shown}."
                    )
            if places != settings.places:
                settings.places = places
                self._withdraw([key for key in self._sources if key not in files])
        settings.removed = sorted({*settings.removed, *keys})
        self._withdraw([key for key in dict.fromkeys(keys) if key in self._sources])
        return self._done

    def _files(self, places: list[str]) -> Files:
        """A folder that is not there may only be out of reach, so its sources are not given up."""
        for place in (each for each in places if _is_folder(each) and not _is_there(each)):
            raise UsageError(
                f"The library {self._name} is read from {place}, which is not there. If it has "
                "moved, add the new path first, and then remove this one."
            )
        return _absolute(intake.files_in((e for e in places if _is_there(e)), MAX_SOURCES))

    def _without_those_out(self, files: Files, back: Collection[str]) -> Files:
        changes = self._catalog.changes if self._catalog else ()
        newest = {each.key: each.sha256 for _, each in changes if each.sha256}
        out = dict.fromkeys(self._settings.removed, "removed")
        out |= {key: "erased" for key in newest if newest[key] == ERASED and key not in back}
        for key in (key for key in files if key in out):
            self._done.files.append(
                File(key, "kept out", f"it was {out[key]}; to undo, add this file")
            )
        return {key: file for key, file in files.items() if key not in out}

    def _embedder(self, model: str | None) -> Embedder | None:
        """Made first, so that a missing key is reported before any file is read."""
        if model is not None:
            self._settings.embedding_model = model and check_label(model, "A model's name")
        return Embedder(name) if (name := self._settings.embedding_model) else None

    # Reading

    def _read(self, files: Files, encoding: str | None, reread: bool) -> None:
        from blackboard.store.inspector import Inspector

        if len(files.keys() | self._sources.keys()) > MAX_SOURCES:
            raise UsageError(f"A library holds at most {MAX_SOURCES:,} sources. Make two.")
        reread_all = reread or encoding not in (None, self._settings.encoding)
        self._settings.encoding = encoding = encoding or self._settings.encoding
        stored = Inspector(self._runtime.database).keys(e.sha256 for e in self._sources.values())
        keys = {key: stored.get(each.sha256, (None, None)) for key, each in self._sources.items()}
        wanted = {}
        for count, (key, file) in enumerate(files.items(), 1):
            if key in keys and not reread_all and _is_same(file, *keys[key]):
                self._done.unchanged += 1
            else:
                wanted[key] = file
            self._report("Comparing", count, len(files))
        firsts = {keys[key][0]: key for key in reversed(keys) if key not in wanted}
        waiting, size = [], 0
        for given in self._values(wanted, encoding, firsts):
            waiting.append(given)
            if (size := size + len(given.value.data)) >= _BYTES_AT_ONCE or len(
                waiting
            ) >= _SOURCES_AT_ONCE:
                self._write(waiting, reread)
                waiting, size = [], 0
        if waiting or self._catalog:
            self._write(waiting, reread)

    def _values(
        self, files: Files, encoding: str | None, firsts: dict[int | None, str]
    ) -> Iterator[Given]:
        documents = zip(files, pool.read_all(list(files.values()), encoding), strict=True)
        for count, (key, document) in enumerate(documents, 1):
            self._report("Reading", count, len(files))
            if isinstance(document, UnusableError):
                self._done.files.append(File(key, document.state, str(document)))
                continue
            first = firsts.setdefault(text_key(document.text), key)
            if first != key and key not in self._sources:
                self._done.files.append(File(key, "duplicate", f"of {first}"))
                continue
            self._done.files += (
                [File(key, "loaded", document.remark)] if document.is_incomplete else []
            )
            yield Given(SOURCE, key, content.of_value(Source._of(document)))

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(stage, done, total)

    # Writing

    def _write(self, given: list[Given], reread: bool) -> None:
        if self._catalog is None:
            libraries.create(self._runtime, self._id, self._name, [], self._by)
            self._catalog = self._runtime.contents.catalogs.get(self._id)

        def write(ledger: Ledger) -> tuple[set[str], set[str]]:
            names = run_inputs.update(
                ledger, given, self._by, replace=False, signers=(), reread=reread
            )
            self._write_settings(ledger)
            live = {each.key for each in given if ledger.state.live(SOURCE, each.key)}
            return {name.removeprefix(f"{SOURCE}/") for name in names}, live

        written, live = libraries.change(self._runtime, self._id, write)
        for key in (each.key for each in given):
            if key in written:
                (self._done.changed if key in self._sources else self._done.added).append(key)
            elif key in live:
                self._done.unchanged += 1
            else:
                self._done.files.append(File(key, "kept out", "it is retracted"))

    def _withdraw(self, keys: list[str]) -> None:
        def withdraw(ledger: Ledger) -> None:
            libraries.withdraw(ledger, keys, self._by)
            self._write_settings(ledger)

        libraries.change(self._runtime, self._id, withdraw)
        self._done.removed += keys
        for key in keys:
            del self._sources[key]

    def _write_settings(self, ledger: Ledger) -> None:
        """Another process may have added a place meanwhile, and that must not be lost."""
        head, own = ledger.state.live(SETTINGS, ""), self._settings.model_copy()
        theirs = libraries.settings_of(self._runtime, head.sha256 if head else b"")
        for name in ("places", "removed"):
            added = (
                e for e in getattr(theirs, name) if e not in getattr(self._first_settings, name)
            )
            setattr(own, name, list(dict.fromkeys([*getattr(own, name), *added])))
        people.write(ledger, SETTINGS, "", content.of_value(own), self._by)

    def _finish(self, embedder: Embedder | None) -> Update:
        self._runtime.indexing.index(self._id, self._progress)
        if embedder:
            self._done.embedding = embedder.spent
            try:
                self._runtime.indexing.embed(self._id, embedder, self._progress)
            finally:
                if embedder.spent.calls:
                    libraries.change(
                        self._runtime, self._id, functools.partial(self._note, embedder.spent)
                    )
        self._runtime.contents.catalogs.forget(self._id)
        return self._done

    def _note(self, spent: Spent, ledger: Ledger) -> None:
        said = content.of_json(dataclasses.asdict(spent) | {"at": ledger.now})
        people.write(ledger, EMBEDDING, "", said, self._by)


def _absolute(files: dict[K, Path | str]) -> dict[K, Path | str]:
    """Without any `..`, so that a file is known however it was named."""
    return {k: Path(os.path.abspath(e)) if isinstance(e, Path) else e for k, e in files.items()}


def _is_same(file: Path | str, of_text: int | None, of_file: int | None) -> bool:
    """A source has the hash of its file, unless the file is its text."""
    with suppress(OSError, UnicodeDecodeError):
        if (
            isinstance(file, Path)
            and file.is_file()
            and file.stat().st_size <= loader.MAX_FILE_BYTES
        ):
            data = file.read_bytes()
            if of_file is None:
                return text_key(data.decode("utf-8-sig")) == of_text
            return text_key(hashlib.sha256(data).hexdigest()) == of_file
    return False
