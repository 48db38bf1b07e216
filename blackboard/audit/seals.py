"""Seals: the head of a ledger, to keep where no one who can change the board can reach."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from blackboard.audit.findings import Findings, Verification
from blackboard.engine.ledger import Entry
from blackboard.engine.views.version import time_of
from blackboard.errors import StorageError, UsageError

if TYPE_CHECKING:
    from blackboard.store.database import Database

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


@dataclass(frozen=True)
class Seal:
    """The head of a run's ledger, to keep out of reach of those who can change the board.

    Get one from `Run.seal` or `Board.seal`. `str(seal)` is one line of JSON.

    Attributes:
        run: The run's id.
        entries: How many entries its ledger had.
        head: The hash of the last of them, in hexadecimal.
        sealed_at: When it was sealed, in ISO 8601.
        public_key: The Ed25519 key that signed it, in base64, if it is signed.
        signature: The signature, in base64, likewise.
    """

    run: str
    entries: int
    head: str
    sealed_at: str
    public_key: str | None = None
    signature: str | None = None

    def __str__(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def read(cls, text: str) -> list["Seal"]:
        """Return the seals in a text, however its JSON has been wrapped or indented since.

        Args:
            text: One or more results of `str(seal)`, or a JSON list of them.

        Raises:
            UsageError: It holds no seal, or holds anything else.
        """
        found: list[Any] = []
        decoder, position = json.JSONDecoder(), 0
        try:
            while (position := _next_word(text, position)) < len(text):
                value, position = decoder.raw_decode(text, position)
                found += value if isinstance(value, list) else [value]
            seals = [cls(**each) for each in found]
        except (ValueError, TypeError, RecursionError):
            seals = []
        if not seals or not all(seal._is_well_formed() for seal in seals):
            raise UsageError("That is not a seal. Give what `blackboard seal` printed.")
        return seals

    def _is_well_formed(self) -> bool:
        texts = self.run, self.head, self.sealed_at, self.public_key or "", self.signature or ""
        is_count = type(self.entries) is int and self.entries > 0
        return is_count and all(isinstance(each, str) and each.isascii() for each in texts)

    def _message(self) -> bytes:
        return (
            f"blackboard seal 1\n{self.run}\n{self.entries}\n{self.head}\n{self.sealed_at}".encode()
        )

    def signed(self, key: "Ed25519PrivateKey") -> "Seal":
        parts = key.public_key().public_bytes_raw(), key.sign(self._message())
        public_key, signature = (base64.b64encode(part).decode() for part in parts)
        return replace(self, public_key=public_key, signature=signature)

    def _signer(self) -> bytes | None:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            key, signature = (
                base64.b64decode(each or "") for each in (self.public_key, self.signature)
            )
            Ed25519PublicKey.from_public_bytes(key).verify(signature, self._message())
        except (InvalidSignature, ValueError):
            return None
        return key


def _next_word(text: str, position: int) -> int:
    while position < len(text) and text[position].isspace():
        position += 1
    return position


def private_key(pem: bytes) -> "Ed25519PrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        if isinstance(key := load_pem_private_key(pem, password=None), Ed25519PrivateKey):
            return key
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise UsageError(
        "The key must be an Ed25519 private key in PEM, with no password. To make one: "
        "openssl genpkey -algorithm ed25519 -out seal.pem"
    )


def _public_key(pem: bytes) -> bytes:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        if isinstance(key := load_pem_public_key(pem), Ed25519PublicKey):
            return key.public_bytes_raw()
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise UsageError(
        "The key must be an Ed25519 public key in PEM. To get it from the private one: "
        "openssl pkey -in seal.pem -pubout"
    )


def check_seals(
    seals: list[Seal],
    key: bytes | None,
    entries_of: Callable[[str], list[Entry]],
    found: Findings,
) -> None:
    """With `key`, a public one in PEM, each seal must be signed by it."""
    if key is not None and not seals:
        raise UsageError("A key is for checking a seal. Give the seal too.")
    trusted = None if key is None else _public_key(key)
    for seal in seals:
        is_signed = bool(seal.signature or seal.public_key)
        signer, whose = seal._signer() if is_signed else None, f"The seal of run {seal.run}"
        if is_signed and signer is None:
            found.add(f"{whose} does not match its signature.", seal.run)
        elif trusted and signer != trusted:
            found.add(f"{whose} is not signed by that key.", seal.run)
        elif (entries := entries_of(seal.run)) and _holds(seal, entries):
            later = len(entries) - seal.entries
            since = f", and entries up to {len(entries)} came later" if later else ""
            found.notes.append(
                f"Run {seal.run} is as it was sealed at entry {seal.entries}{since}. "
                + _trust(signer, trusted)
            )
        else:
            found.add(_breach(seal, entries), seal.run, min(len(entries) + 1, seal.entries))


def note_unsealed(seals: list[Seal], run_ids: Iterable[str], found: Findings) -> None:
    sealed = {seal.run for seal in seals}
    if seals and (rest := [each for each in run_ids if each not in sealed]):
        named = ", ".join(rest[:10]) + ", ..." * (len(rest) > 10)
        found.notes.append(f"NOT SEALED, so a rewrite would not show ({len(rest):,}): {named}")


def _holds(seal: Seal, entries: list[Entry]) -> bool:
    return (
        len(entries) >= seal.entries and entries[seal.entries - 1].hash.hex() == seal.head.lower()
    )


def _trust(signer: bytes | None, trusted: bytes | None) -> str:
    if signer is None:
        return "The seal is unsigned, so it is as good as the place where you kept it."
    fingerprint = hashlib.sha256(signer).hexdigest()[:16]
    unchecked = "" if trusted else " Give the public key to check that it is the right one."
    return f"The seal is signed by the key {fingerprint}.{unchecked}"


def _breach(seal: Seal, entries: list[Entry]) -> str:
    if not entries:
        return f"Run {seal.run} was sealed, and is missing."
    if '"event":"pruned"' in entries[0].body:
        return f"Run {seal.run} was sealed, and has been pruned."
    if len(entries) < seal.entries:
        return f"Entry {len(entries) + 1} of run {seal.run} is missing: {seal.entries} were sealed."
    return f"Run {seal.run} has been rewritten, at or before entry {seal.entries}."


def seals_of(
    database: "Database", found: Verification, run_ids: Iterable[str], key: bytes | None
) -> list[Seal]:
    """Seal these runs, of which `found` is the verification."""
    signer = None if key is None else private_key(key)
    if not found:
        what = (
            "Run `blackboard db reindex` first."
            if found.is_unaltered
            else "What is altered is not sealed."
        )
        raise StorageError(f"{found.problems[0]} {what}")
    now, made = time_of(database.now()).isoformat(timespec="seconds"), []
    for run_id in run_ids:
        count = database.entry_counts([run_id])[run_id]
        (last,) = database.entries(run_id, after=count - 1)
        seal = Seal(run_id, count, last.hash.hex(), now)
        made.append(seal.signed(signer) if signer else seal)
    return made
