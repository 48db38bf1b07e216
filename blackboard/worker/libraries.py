"""Writes libraries, and turns a folder's sources into a reference to one.

A library is a run of a team without roles. So its sources are versioned, verified, retracted,
erased, sealed and bundled by the same code as any run's inputs.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel

from blackboard.engine import events
from blackboard.engine.actions import people, run_inputs
from blackboard.engine.actions.given import Given
from blackboard.engine.events import ERASED
from blackboard.engine.holdings import FOLDER_KEY, listing_of, pins_in
from blackboard.engine.ledger import Ledger
from blackboard.engine.state import State
from blackboard.errors import StorageError
from blackboard.sources.source import Folder, Source
from blackboard.team import content
from blackboard.team.artifact import schema_of
from blackboard.team.content import Content
from blackboard.team.wiring import LIBRARY_TEAM, SETTINGS, SOURCE, Wiring
from blackboard.text.words import fold

if TYPE_CHECKING:
    from blackboard.store.libraries import Catalog
    from blackboard.worker.cache import Runs
    from blackboard.worker.runtime import Runtime

T = TypeVar("T")
# Takes the name of a stage, how many sources are through it, and how many there are.
Progress = Callable[[str, int, int], object] | None

PREFIX = "library:"
EMBEDDING = "embedding"  # each version is what some calls to the embedding model came to

_FOLDERS_TRIED = 20


class Settings(BaseModel):
    places: list[str] = []  # what `sync` reads: URLs, files, and folders, which end in a slash
    removed: list[str] = []  # the keys that it leaves out
    encoding: str | None = None
    embedding_model: str = ""


@functools.cache
def _wiring() -> tuple[Wiring, Content]:
    schemas = {
        SOURCE: schema_of(Source),
        SETTINGS: {"type": "object"},
        EMBEDDING: {"type": "object"},
    }
    wiring = Wiring(LIBRARY_TEAM, [], [], SOURCE, schemas, {}, SOURCE, {})
    return wiring, content.of_json(wiring.to_json())


def id_of(name: str) -> str:
    return hashlib.sha256(f"{PREFIX}{fold(name)}".encode(errors="replace")).hexdigest()[:16]


def settings_of(runtime: Runtime, sha256: bytes) -> Settings:
    if sha256 in (b"", ERASED):
        return Settings()
    return Settings.model_validate_json(runtime.contents.content(sha256))


def create(runtime: Runtime, library_id: str, name: str, given: list[Given], by: str) -> None:
    """Store a library, unless another process has just done so."""
    from blackboard.worker.commit import Change

    wiring, stored = _wiring()
    runtime.wirings.register(LIBRARY_TEAM, stored)

    def open_library(runs: Runs) -> None:
        ledger = runs[library_id].ledger
        ordinal = runtime.database.ordinal(ledger.now)
        opened = events.Opened(LIBRARY_TEAM, ledger.link(stored), {}, ordinal, label=name)
        run_inputs.open_run(ledger, opened, given, by)

    try:
        runtime.committer.commit(Change((), open_library, (library_id, wiring)))
    except StorageError:
        if not runtime.database.run(library_id):
            raise


def change(runtime: Runtime, run_id: str, action: Callable[[Ledger], T]) -> T:
    from blackboard.worker.commit import Change

    def apply(runs: Runs) -> T:
        runtime.committer.keep(runs[run_id])
        return action(runs[run_id].ledger)

    runtime.retractions.refresh()
    return runtime.committer.commit(Change([run_id], apply))


def withdraw(ledger: Ledger, keys: Collection[str], by: str) -> None:
    for key in keys:
        if (slot := ledger.state.slots[SOURCE].get(key)) and slot.head:
            people.record(ledger, events.Withdrew(slot.head.ref), by)


@functools.lru_cache(maxsize=8)
def pin_of(catalog: Catalog) -> Given:
    pin, key = catalog.pin(), PREFIX + catalog.name if catalog.name else FOLDER_KEY
    count = sum(map(bool, {each.key: each.sha256 for _, each in catalog.changes}.values()))
    about = {"library": catalog.name, "id": pin.run, "entry": pin.entries, "sources": count}
    return Given(SOURCE, key, content.of_json(about), (pin,))


def given_as(folder: Folder) -> list[Given]:
    return [Given(SOURCE, key, content.of_shared(source)) for key, source in folder.items()]


def pinned(runtime: Runtime, folder: Folder, by: str) -> list[Given]:
    """Return what stands for a folder in a new run. All the runs of a batch get the same."""
    if not (folder.pinned and folder.pinned[0] is runtime):
        given = given_as(folder)
        folder.pinned = runtime, stored(runtime, given, by)
        for each in given:  # so that jobs in this process load no second copy
            runtime.contents.share(each.value.sha256, folder[each.key], len(each.value.data))
    return list(folder.pinned[1])


def stored(runtime: Runtime, sources: list[Given], by: str) -> list[Given]:
    """Return the pin of a library of just these. Any that are barred follow, to be left out."""
    from blackboard.worker.new_run import new_id

    runtime.retractions.refresh()
    barred = {each.key: each for each in sources if runtime.retractions.bar_on(each.value, ())}
    if not (kept := [each for each in sources if each.key not in barred]):
        return sources
    wanted, catalogs = {each.key: each.value.sha256 for each in kept}, runtime.contents.catalogs
    rows = [row for row in runtime.run_list.libraries(kept[-1].value.sha256) if not row.search_text]
    for catalog in filter(None, (catalogs.get(row.id) for row in rows[:_FOLDERS_TRIED])):
        if {key: each.sha256 for key, each in catalog.sources().items()} == wanted:
            return [pin_of(catalog), *barred.values()]
    create(runtime, library_id := new_id(), "", kept, by)
    runtime.indexing.index(library_id, None)
    made = catalogs.get(library_id)
    assert made
    return [pin_of(made), *barred.values()]


def for_update(
    runtime: Runtime, state: State, folder: Folder, replace: bool, reread: bool, by: str | None
) -> list[Given]:
    """Return what a folder comes to when it is given to an existing run.

    Files that are added to a run's sources are given one by one. With no `by` it is for a trial,
    and nothing is stored.
    """
    given, heads = given_as(folder), state.live_set(SOURCE) if SOURCE in state.slots else ()
    pin = next((each for each in heads if each.slot.key == FOLDER_KEY and each.pin), None)
    is_lost = listing_of(state, pins_in(state)).missing
    if not state.wiring.takes_pins or (heads and not is_lost and not (replace and pin)):
        return given
    members, own, sources = listing_of(state, (pin,) if pin else ()).sources, [], []
    for each in given:
        slot, member = state.slots[SOURCE].get(each.key), members.get(each.key)
        is_news = run_inputs.is_news(state, each, reread, members)
        if slot and (slot.given or (is_news and slot.live and not slot.is_drawn)):
            own.append(each)  # the run has it apart from the library, or has an edit of it
        if is_news or (member and member.sha256 == each.value.sha256):
            sources.append(each)
        elif member:  # it stays as it was first read
            sources.append(each._replace(value=_stored_value(state, member.sha256)))
    hashes = {each.key: each.value.sha256 for each in sources}
    if pin and hashes == {key: each.sha256 for key, each in members.items()}:
        sources = [Given(SOURCE, FOLDER_KEY, _stored_value(state, pin.sha256), pin.origins)]
    elif by:
        sources = stored(runtime, sources, by)
    elif pin:
        sources = [Given(SOURCE, FOLDER_KEY, content.of_json({"library": ""}), pin.origins)]
    return list({each.key: each for each in (*sources, *own)}.values())


def _stored_value(state: State, sha256: bytes) -> Content:
    return Content(sha256, state.store.content(sha256))
