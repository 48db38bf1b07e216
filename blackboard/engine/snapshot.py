"""Snapshots: a run's state in a form that is quicker to load than its ledger is to replay.

A snapshot is only a cache. It is MessagePack, with a table for each class of record and a column
for each field, in which a record names another by its row. A column leaves out the rows that have
the field's default. A job names a large set of versions by its place among the shared sets. The
classes' annotations drive both directions, and loading can make nothing but those classes.
"""

import dataclasses
import functools
import hashlib
import itertools
from collections import deque
from collections.abc import Callable
from operator import attrgetter
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec

from blackboard.engine import records
from blackboard.engine.events import plain
from blackboard.engine.state import ContentStore, State
from blackboard.engine.taint import Taint
from blackboard.engine.usage import Usage
from blackboard.team.budget import Meter
from blackboard.team.wiring import RoleSpec, Signer, Wiring

# Raise this when a reducer changes, so that older snapshots are ignored.
_REDUCERS_VERSION = 4
_SMALLEST = 5000  # events and versions; fewer are replayed in about 30 ms

_CLASSES: list[Any] = [
    State, Meter, Usage, *records.Record.__subclasses__(), records.ActionRecord, records.BudgetStop,
    records.Doubt, records.Reservation, records.CallRecord, records.ReferenceRecord,
]  # fmt: skip
# These describe the team, and are stored whole, once for each distinct value.
_CODE: list[Any] = [Wiring, RoleSpec]

_INPUTS = tuple[tuple[records.VersionRecord, ...], ...]

_Convert = Callable[[Any], Any]
_Column = tuple[list[int], list[Any]]  # rows, and their values


def size_of(state: State) -> int:
    return state.events + len(state.versions)


def is_due(state: State, last_size: int, is_running: bool) -> bool:
    """Snapshots grow apart with the run, so that all of them cost a few times the last one."""
    size = state.events + len(state.versions)
    return size - last_size >= _SMALLEST and size - last_size >= size // (3 if is_running else 10)


def _fields(kind: Any) -> list[str]:
    if issubclass(kind, records.Record):
        return list(kind.__struct_fields__)
    return [each.name for each in dataclasses.fields(kind) if not each.metadata]


@functools.cache
def _columns(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {name: hints[name] for name in _fields(kind)}


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    fields = msgspec.structs.fields(kind) if issubclass(kind, records.Record) else ()
    return {
        each.name: each.default_factory() if callable(each.default_factory) else each.default
        for each in fields
        if not each.required
    }


_NAMES = [[kind.__name__, *_fields(kind)] for kind in _CLASSES]
LAYOUT = hashlib.sha256(ascii([_REDUCERS_VERSION, _NAMES]).encode()).hexdigest()[:8]


def _converter(hint: Any, leaves: dict[Any, _Convert], is_loading: bool) -> _Convert | None:
    """Return a function that converts a value of this type, or `None` if it is plain data."""
    origin, args = get_origin(hint), get_args(hint)
    if hint in leaves:
        return leaves[hint]
    if origin not in (Union, UnionType, tuple, list, set, frozenset, dict):
        return None
    parts = [_converter(each, leaves, is_loading) for each in args]
    first = parts[0] or _same
    if origin in (Union, UnionType):
        return parts[0] and (lambda value: None if value is None else first(value))
    if origin is dict:
        second = parts[1] or _same
        if is_loading:
            return lambda pairs: {first(key): second(value) for key, value in pairs}
        return lambda value: [(first(key), second(each)) for key, each in value.items()]
    if origin is tuple and args[-1] is not ...:
        return lambda value: tuple(
            [(f or _same)(each) for f, each in zip(parts, value, strict=True)]
        )
    container = origin if is_loading else sorted if origin in (set, frozenset) else list
    return lambda value: container(map(first, value))


def _same(value: Any) -> Any:
    return value


def dump(state: State) -> bytes:
    """Return the snapshot of a state."""
    rows: dict[Any, list[Any]] = {kind: [] for kind in (*_CLASSES, *_CODE)}
    known: dict[object, int] = {}

    def row_of(record: Any) -> int:
        if (row := known.get(id(record))) is None:
            table = rows[type(record)]
            stored = record.to_snapshot() if type(record) in _CODE else record
            if type(record) in _CODE and stored in table:
                row = table.index(stored)
            else:
                row = len(table)
                table.append(stored)
            known[id(record)] = row
        return row

    leaves: dict[Any, _Convert] = dict.fromkeys(rows, row_of) | {Signer: tuple}
    shared = {id(versions): place for place, versions in enumerate(state.shared_sets)}
    leaves[_INPUTS] = lambda inputs: [
        shared[id(each)] if each and id(each) in shared else list(map(row_of, each))
        for each in inputs
    ]
    tables: list[list[_Column]] = [[([], []) for _ in _columns(kind)] for kind in _CLASSES]
    stored = dict.fromkeys(_CLASSES, 0)
    row_of(state)
    while any(len(rows[kind]) > stored[kind] for kind in _CLASSES):  # a column may name new ones
        for kind, table in zip(_CLASSES, tables, strict=True):
            new = list(enumerate(rows[kind][stored[kind] :], stored[kind]))
            stored[kind] += len(new)
            for (name, hint), column in zip(_columns(kind).items(), table, strict=True):
                get, default = attrgetter(name), _defaults(kind).get(name, msgspec.NODEFAULT)
                cells = {row: value for row, record in new if (value := get(record)) != default}
                column[0].extend(cells)
                column[1].extend(map(_converter(hint, leaves, False) or _same, cells.values()))
    code = [msgspec.json.encode(rows[kind], enc_hook=plain) for kind in _CODE]
    return msgspec.msgpack.encode([tables, code], enc_hook=plain)


def load(data: bytes, store: ContentStore) -> State:
    """Return the state of which this is the snapshot."""
    # One column is decoded at a time, so that little garbage lives long.
    tables, code = msgspec.msgpack.decode(data, type=tuple[list[list[msgspec.Raw]], list[bytes]])
    decode = msgspec.msgpack.Decoder(_Column).decode
    rows: dict[Any, list[Any]] = {}
    for kind, stored in zip(_CODE, code, strict=True):
        rows[kind] = list(map(kind.from_snapshot, msgspec.json.decode(stored)))
    # Records are made blank at first, since they name each other.
    for kind, table in zip(_CLASSES[1:], tables[1:], strict=True):
        blanks = [None] * (len(table) - len(_defaults(kind)))
        rows[kind] = [kind(*blanks) for _ in decode(table[0])[0]]
    state = State(rows[Wiring][0], store)
    rows[State] = [state]
    leaves: dict[Any, _Convert] = {kind: found.__getitem__ for kind, found in rows.items()}
    leaves[Signer], version = Signer._make, leaves[records.VersionRecord]
    sets = decode(tables[0][_fields(State).index("shared_sets")])[1][0]
    shared = [tuple(map(version, each)) for each in sets]
    leaves[_INPUTS] = lambda inputs: tuple(
        [shared[each] if isinstance(each, int) else tuple(map(version, each)) for each in inputs]
    )
    for kind, table in reversed(list(zip(_CLASSES, tables, strict=True))):
        put = setattr if issubclass(kind, records.Record) else object.__setattr__
        for (name, hint), column in zip(_columns(kind).items(), table, strict=True):
            (places, cells), convert = decode(column), _converter(hint, leaves, True)
            values = map(convert, cells) if convert else cells
            deque(map(put, map(leaves[kind], places), itertools.repeat(name), values), maxlen=0)
    state.shared_sets = shared
    if any(version.retraction for version in state.versions.values()):
        state.taint = Taint(state.finished)
    return state


def matches(data: bytes, state: State) -> bool:
    """Whether this is the state's snapshot. A whole number may be stored as 1 or as 1.0."""
    first, second = (msgspec.msgpack.decode(each) for each in (data, dump(state)))
    return bool(first[0] == second[0] and _code(first) == _code(second))


def _code(snapshot: list[Any]) -> list[Any]:
    return list(map(msgspec.json.decode, snapshot[1]))
