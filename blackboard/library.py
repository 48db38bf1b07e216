"""`Library`: a named, versioned set of sources, read once and indexed once."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from blackboard.asyncio_bridge import awaitable
from blackboard.engine.actions import run_inputs
from blackboard.engine.actions.given import Given
from blackboard.engine.identity import actor
from blackboard.engine.ledger import Ledger
from blackboard.errors import BlackboardError, NotFoundError, UsageError
from blackboard.run import Run
from blackboard.sources.collection import Collection
from blackboard.sources.corpus import Corpus
from blackboard.sources.passages import Passage
from blackboard.sources.source import Source
from blackboard.team.content import Content, of_shared, read_value
from blackboard.team.wiring import SOURCE, Wiring
from blackboard.worker import libraries, references
from blackboard.worker.libraries import Progress
from blackboard.worker.replica import Replica
from blackboard.worker.threads import block

if TYPE_CHECKING:
    from blackboard.audit.outdated import Outdated
    from blackboard.store.libraries import Catalog
    from blackboard.worker.library_update import Update, Updater
    from blackboard.worker.runtime import Runtime

Path = str | os.PathLike[str]


class Library:
    """A named, versioned set of sources, with a search index that all workers share.

    Get one from `Board.library`. It comes to be with the first `add`; until then, any other method
    raises `NotFoundError`. Give it to a run as an input, and the run *pins* it as it stands, by one
    reference. The run then records only the sources that its jobs read.

    Attributes:
        name: Its name. Letter case does not tell two apart.
        artifact: `source`, which is the input that it gives.
    """

    artifact = SOURCE

    def __init__(self, runtime: Runtime, name: str, is_redacted: bool) -> None:
        self.name = name
        self._runtime, self._id, self._is_redacted = runtime, libraries.id_of(name), is_redacted

    def __repr__(self) -> str:
        return f"<Library {self.name}>"

    def add(
        self,
        *paths: Path,
        encoding: str | None = None,
        embedding_model: str | None = None,
        reread: bool = False,
        by: str | None = None,
        progress: Progress = None,
    ) -> Update:
        """Read files, folders and URLs into it, index them, and return what was done.

        A file that it has already is read only if it has changed, and then becomes that source's
        next version. One that was removed or erased stays out, unless `paths` names that very file.
        If it is interrupted, call it again.

        Args:
            paths: Files, folders or URLs. They are remembered for `sync`.
            encoding: Of the text files that are not UTF-8, from now on. By default the likeliest.
            embedding_model: From now on, search by meaning too, with this model. `""` ends that.
            reread: Also replace an unchanged file that an earlier release read differently.
            by: Who adds them. By default the login name.
            progress: Is called with a stage's name, the count of sources through it, and the total.

        Raises:
            UsageError: A path is not there, or the library is new and no file has any text.
            ModelError: The embedding model failed. The sources are stored, and `sync` goes on.
        """
        if not paths or not all(isinstance(each, str | os.PathLike) and each for each in paths):
            raise UsageError("Name the files, folders or URLs to add, each as an argument.")
        return self._updater(by, progress).add(paths, encoding, reread, embedding_model)

    def sync(
        self,
        *,
        encoding: str | None = None,
        embedding_model: str | None = None,
        reread: bool = False,
        by: str | None = None,
        progress: Progress = None,
    ) -> Update:
        """Add all its places again, remove the sources whose files are gone, and say what was done.

        No run changes: see `outdated`.

        Args:
            encoding: As for `add`.
            embedding_model: As for `add`.
            reread: As for `add`.
            by: Who does it. By default the login name.
            progress: As for `add`.

        Raises:
            UsageError: One of its folders is not there. Then nothing is removed.
        """
        self._catalog()
        return self._updater(by, progress).sync(encoding, reread, embedding_model)

    def remove(self, *names: Path, by: str | None = None) -> Update:
        """Take sources out of it from now on, and say which. Runs that have pinned them keep them.

        Args:
            names: Sources' keys or files; or folders and URLs that were added, with their sources.
            by: Who removes them. By default the login name.

        Raises:
            NotFoundError: One is none of those. Then nothing is removed.
        """
        self._catalog()
        return self._updater(by, None).remove(names)

    def sources(self) -> dict[str, str]:
        """Return the ref of each source that it has now, by key."""
        return {key: each.ref for key, each in self._catalog().sources().items()}

    @property
    def places(self) -> list[str]:
        """The folders, files and URLs that `sync` reads."""
        return libraries.settings_of(self._runtime, self._catalog().settings).places

    @property
    def embedding_model(self) -> str | None:
        """The name of the model by which it is searched for meaning, if it has one."""
        return (
            libraries.settings_of(self._runtime, self._catalog().settings).embedding_model or None
        )

    @property
    def record(self) -> Run:
        """Its ledger, as a run that has no roles.

        With that, a source's versions are read, retracted and erased, and the library's history is
        listed, verified, sealed and exported.
        """
        row = self._runtime.database.run(self._catalog().id)
        assert row
        return Run(row, Replica(self._runtime, row.id, {SOURCE: Source}, self._is_redacted))

    def search(self, query: str, *, limit: int = 5) -> list[Passage]:
        """Return the passages that a writer would be given for a query, the best first.

        Args:
            query: Words, or a question.
            limit: At most so many.

        Raises:
            ModelError: Its embedding model failed.
        """
        return corpus_of(self._runtime, [self], {}).best(query, limit)

    def outdated(self) -> list[Outdated]:
        """Return the results that cite a source which has been changed, removed or retracted."""
        from blackboard.audit import outdated

        gone, found = outdated.fates(self._catalog()), []
        run_ids = references.referrers(self._runtime, self._id) if gone else []
        for _, ledger in self._runtime.ledgers.load_many(run_ids):
            if isinstance(ledger, BlackboardError):  # leaving it out would look like an answer
                raise ledger
            if not (self._is_redacted and ledger.state.wiring.restricted):
                found.append((ledger.state.ordinal, outdated.of_run(ledger, gone)))
        return [each for _, each in sorted(found, key=lambda pair: pair[0]) if each]

    def refresh(self, runs: Iterable[Run | Outdated | str], *, by: str | None = None) -> None:
        """Give runs the library as it stands now. A worker then redoes what that touches.

        Args:
            runs: Such as those of `outdated`.
            by: Who gives it. By default the login name.
        """
        author, catalog = actor(by), self._catalog()

        def refresh(ledger: Ledger) -> None:
            state, keys = ledger.state, catalog.sources()
            given = self._inputs(state.wiring, catalog)
            run_inputs.update(ledger, given, author, replace=False, signers=())
            copies = (e for e in state.live_set(SOURCE) if e.origins and not e.pin)
            gone = [e for e in copies if e.origins[0].run == self._id and e.slot.key not in keys]
            libraries.withdraw(ledger, [each.slot.key for each in gone], author)

        for run in runs:
            run_id = run if isinstance(run, str) else run.id if isinstance(run, Run) else run.run
            libraries.change(self._runtime, run_id, refresh)

    aadd = awaitable(add)
    aremove = awaitable(remove)
    asources = awaitable(sources)
    asearch = awaitable(search)
    aoutdated = awaitable(outdated)
    arefresh = awaitable(refresh)

    def _catalog(self) -> Catalog:
        if (catalog := self._runtime.contents.catalogs.get(self._id)) is None:
            raise NotFoundError(
                f"There is no library {self.name} on {self._runtime.database.name}."
            )
        return catalog

    def _updater(self, by: str | None, progress: Progress) -> Updater:
        from blackboard.worker.library_update import Updater

        return Updater(self._runtime, self.name, actor(by), progress)

    def _as_input(self, wiring: Wiring, key: str | None) -> list[Given]:
        if key is not None or SOURCE not in wiring.keyed:
            raise UsageError(
                "A library is given whole, to a team that takes All or Each of Source."
            )
        if _is_empty(catalog := self._catalog()):
            raise UsageError(f"The library {self.name} has no sources.")
        return self._inputs(wiring, catalog)

    def _inputs(self, wiring: Wiring, catalog: Catalog) -> list[Given]:
        if wiring.takes_pins:
            return [libraries.pin_of(catalog)]
        return _one_by_one(self._runtime, catalog)


@functools.lru_cache(maxsize=8)
def _is_empty(catalog: Catalog) -> bool:
    return not catalog.sources()


def _one_by_one(runtime: Runtime, catalog: Catalog) -> list[Given]:
    read = runtime.contents.content
    return [
        Given(SOURCE, e.key, Content(e.sha256, read(e.sha256)), (catalog.pin(e.ref),))
        for e in runtime.contents.ahead(catalog.sources().values(), lambda each: [each.sha256])
    ]


def corpus_of(runtime: Runtime, chosen: Sequence[Library], own: dict[str, Source]) -> Corpus:
    """Return these libraries and other sources as a run would have them. Nothing is recorded."""
    from blackboard.llm.embedder import Embedder

    listing = runtime.contents.listing(tuple(each._catalog().pin() for each in chosen))
    members, hashes = listing.sources, {key: of_shared(each).sha256 for key, each in own.items()}

    @functools.cache
    def load(key: str) -> Source:
        return own.get(key) or read_value(Source, runtime.contents.content(members[key].sha256))

    def ref(key: str) -> str:
        return f"{SOURCE}/{key}@{1 if key in own else members[key].ref.rpartition('@')[2]}"

    index = runtime.indexing.open(listing, frozenset(own), hashes, load)
    return Corpus(
        Collection(
            index.places,
            ref,
            load,
            lambda: index,
            lambda key: key if key in own else members[key].key,
            lambda model, texts: block(Embedder(model).embed(texts, runtime.models.prices)),
        )
    )
