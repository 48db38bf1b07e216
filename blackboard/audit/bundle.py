"""Bundles: ledgers with their content, in a zip file that verifies with no database."""

import functools
import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from blackboard.audit.findings import Findings, Verification
from blackboard.audit.seals import Seal, check_seals, note_unsealed
from blackboard.engine import chain
from blackboard.engine.chain import BrokenLedgerError
from blackboard.engine.events import Attachment, Forked, Opened, content_fields
from blackboard.engine.ledger import Entry
from blackboard.engine.records import ReferenceRecord
from blackboard.engine.state import Listing
from blackboard.errors import NotFoundError, StorageError
from blackboard.iterables import batched
from blackboard.team.content import MAX_BYTES, Content
from blackboard.team.wiring import Wiring

if TYPE_CHECKING:
    from blackboard.store.database import Database

FORMAT = 2
MAX_UNPACKED_BYTES = 10_000_000_000
MAX_LEDGER_BYTES = 500_000_000

_MANIFEST = "manifest.json"
_MEMBER = re.compile(r"manifest\.json|ledgers/[1-9]\d{0,8}\.jsonl|content/[0-9a-f]{64}")
_FOLDERS = ("content/", "ledgers/")  # which most programs list when they pack it again
_HASHES_AT_ONCE = 100
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)
_LIMITS = (
    f"A bundle may unpack to {MAX_UNPACKED_BYTES // 10**9} GB, a ledger to "
    f"{MAX_LEDGER_BYTES // 10**6} MB, and a piece of content to {MAX_BYTES // 10**6} MB."
)


class Listed(BaseModel, strict=True, defer_build=True):
    id: str = Field(pattern=r"^([0-9a-f]{16}|(group|rate):[^\x00-\x1f\x7f-\x9f]{1,500})$")
    entries: int
    head: str


class _Manifest(BaseModel, strict=True, defer_build=True):
    format: int
    ledgers: list[Listed]


class _Line(BaseModel, strict=True, defer_build=True):
    number: int
    body: str
    hash: str
    links: str


def write(database: "Database", ledger_ids: Iterable[str], file: IO[bytes]) -> None:
    """Call it within a snapshot."""
    listed, written, size = [], set[bytes](), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for place, ledger_id in enumerate(ledger_ids, 1):
            entries = database.entries(ledger_id)
            chain.events_of(ledger_id, entries)
            lines = (
                _Line(number=e.number, body=e.body, hash=e.hash.hex(), links=e.links.hex())
                for e in entries
            )
            text = "".join(f"{line.model_dump_json()}\n" for line in lines).encode()
            archive.writestr(f"ledgers/{place}.jsonl", text)
            listed.append(Listed(id=ledger_id, entries=len(entries), head=entries[-1].hash.hex()))
            hashes = {sha256 for entry in entries for sha256, _ in entry.uses()} - written
            written.update(hashes)
            size += len(text)
            for some in batched(hashes, _HASHES_AT_ONCE):
                found = database.contents(some)
                if len(found) < len(some):
                    raise StorageError(f"Content of run {ledger_id} is missing or altered.")
                for sha256, data in found.items():
                    archive.writestr(f"content/{sha256.hex()}", data)
                    size += len(data)
            if size > MAX_UNPACKED_BYTES or len(text) > MAX_LEDGER_BYTES:
                raise StorageError(f"That is too much for one bundle. {_LIMITS} Export fewer runs.")
        archive.writestr(
            _MANIFEST, _Manifest(format=FORMAT, ledgers=listed).model_dump_json(indent=1)
        )


class Bundle:
    """Nothing is ever unpacked to disk."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._wirings = functools.lru_cache(maxsize=64)(self._read_wiring)
        self._chains = functools.lru_cache(maxsize=1024)(self._read_chain)
        members = [each for each in archive.infolist() if each.orig_filename not in _FOLDERS]
        for member in members:
            if not _MEMBER.fullmatch(member.orig_filename):
                raise StorageError(
                    f"The bundle holds {member.orig_filename!r:.100}, which none may."
                )
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise StorageError("The bundle is packed in a way that is not deflate.")
            if member.file_size > (MAX_BYTES if member.filename[0] == "c" else MAX_LEDGER_BYTES):
                raise StorageError(f"The bundle's {member.filename} is too large. {_LIMITS}")
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise StorageError(f"The bundle is too large. {_LIMITS}")
        self._names = {member.filename for member in members}
        if len(self._names) < len(members):
            raise StorageError("The bundle holds two files of one name.")
        try:
            manifest = _Manifest.model_validate_json(self._read(_MANIFEST))
        except ValidationError:
            raise StorageError("The bundle's manifest is damaged.") from None
        if not 1 <= manifest.format <= FORMAT:
            raise StorageError(f"The bundle is in format {manifest.format}. Upgrade Blackboard.")
        self.ledgers = {each.id: (place, each) for place, each in enumerate(manifest.ledgers, 1)}
        if not self.ledgers or len(self.ledgers) < len(manifest.ledgers):
            raise StorageError("The bundle's manifest is damaged.")

    @classmethod
    @contextmanager
    def opened(cls, path: str | os.PathLike[str]) -> Iterator["Bundle"]:
        if not os.path.isfile(path):
            raise NotFoundError(f"There is no file {os.fspath(path)}.")
        try:
            archive = zipfile.ZipFile(path)
        except (*_DAMAGE, OSError) as error:
            raise StorageError(f"{os.fspath(path)} is damaged, or is no bundle: {error}.") from None
        with archive:
            yield cls(archive)

    def _read(self, name: str) -> bytes:
        if name not in self._names:
            raise StorageError(f"The bundle lacks {name}.")
        try:
            with self._archive.open(name) as member:
                # With a size, no more than that is inflated, whatever the data hold.
                return member.read(self._archive.getinfo(name).file_size + 1)
        except (*_DAMAGE, OSError):
            raise StorageError(f"The bundle's {name} is damaged.") from None

    def content(self, sha256: bytes) -> bytes:
        data = self._read(f"content/{sha256.hex()}")
        if hashlib.sha256(data).digest() != sha256:
            raise StorageError(f"The bundle's content {sha256.hex()[:16]} has been altered.")
        return data

    def bar_on(self, value: Content, run_ids: tuple[str, ...]) -> None:
        """Nothing is written to a bundle."""

    def listing(self, pins: tuple[ReferenceRecord, ...]) -> Listing:
        raise AssertionError("A replay asks for no library.")

    def wiring(self, sha256: bytes) -> Wiring:
        return self._wirings(sha256)

    def _read_wiring(self, sha256: bytes) -> Wiring:
        return Wiring.from_json(from_json(self.content(sha256)))

    def entries(self, ledger_id: str) -> list[Entry]:
        if ledger_id not in self.ledgers:
            return []
        place, listed = self.ledgers[ledger_id]
        entries: list[Entry] = []
        for text in self._read(f"ledgers/{place}.jsonl").splitlines():
            try:
                line = _Line.model_validate_json(text)
                hashes = bytes.fromhex(line.hash), bytes.fromhex(line.links)
            except ValueError:
                raise BrokenLedgerError(ledger_id, len(entries) + 1, "is damaged") from None
            entries.append(Entry(line.number, line.body, *hashes))
        chain.events_of(ledger_id, entries)
        if (len(entries), entries[-1].hash.hex()) != (listed.entries, listed.head):
            last = min(len(entries) + 1, listed.entries)
            raise BrokenLedgerError(ledger_id, last, "is not as the manifest has it")
        return entries

    def verify(self) -> Findings:
        found, named = Findings(), {_MANIFEST}
        for ledger_id, (place, _) in self.ledgers.items():
            named.add(f"ledgers/{place}.jsonl")
            try:
                self._verify(ledger_id, named, found)
            except StorageError as error:
                found.add(str(error), ledger_id, getattr(error, "entry", None))
        if found and (strays := self._names - named):
            found.add(f"The bundle holds {min(strays)}, which no ledger names.")
        return found

    def _head_of(self, reference: ReferenceRecord) -> str | None:
        created_at, heads = self._chains(reference.run)
        if created_at != reference.created_at:
            return None
        return "".join(each.hex() for each in heads[reference.entries - 1 : reference.entries])

    def _read_chain(self, ledger_id: str) -> tuple[int | None, list[bytes]]:
        """Return when a run began, unless it is pruned or absent, and the hash of each entry."""
        entries = self.entries(ledger_id)
        starts = (e.at for e in entries if any(isinstance(x, Opened | Forked) for x in e.read()[0]))
        return next(reversed(list(starts)), None), [each.hash for each in entries]

    def _verify(self, ledger_id: str, named: set[str], found: Findings) -> None:
        entries = self.entries(ledger_id)
        found.entries += len(entries)
        if ledger_id.startswith(("group:", "rate:")):
            chain.limits_of(ledger_id, entries)
            return
        from blackboard.store.indexes import of_run  # SQLAlchemy is slow to import

        indexes = of_run(ledger_id, entries, self)
        found.count(indexes.row.status)
        found.check_references(ledger_id, indexes.references, self._head_of)
        found.add_erasures(ledger_id, indexes.erasures)
        files = {
            moment.content(getattr(part, field))
            for events, moment in (each.read() for each in entries if '"files"' in each.body)
            for part, field, _ in content_fields(events)
            if isinstance(part, Attachment)
        }
        for (sha256, _), entry in indexes.uses.items():
            if (name := f"content/{sha256.hex()}") not in named:
                try:
                    data = self.content(sha256)
                    if sha256 not in files:
                        from_json(data)
                except (StorageError, ValueError):
                    fault = "names content that is missing or altered"
                    raise BrokenLedgerError(ledger_id, entry, fault) from None
                named.add(name)
                found.contents += 1


def verify_bundle(
    path: str | os.PathLike[str], *, seals: Iterable[Seal] = (), key: bytes | None = None
) -> Verification:
    """Check a bundle with no database, and return what was found.

    Args:
        path: What `Board.export` or `Run.export(format="bundle")` wrote.
        seals: Seals kept elsewhere, against which a cut-off end or a whole rewrite shows.
        key: The public key, in PEM, that must have signed them.

    Returns:
        It is true if nothing was wrong. A damaged file is one of its problems, and raises nothing.

    Raises:
        NotFoundError: There is no such file.
        UsageError: The key is invalid, or comes with no seal.
    """
    try:
        with Bundle.opened(path) as bundle:
            if found := bundle.verify():
                given = list(seals)
                own = [seal for seal in given if seal.run in bundle.ledgers] or given[:1]
                check_seals(own, key, bundle.entries, found)
                note_unsealed(given, (each for each in bundle.ledgers if ":" not in each), found)
                if others := len(given) - len(own):
                    found.notes.append(f"Seals of runs that are NOT IN this bundle: {others:,}.")
    except StorageError as error:
        found = Findings()
        found.add(str(error))
    return found
