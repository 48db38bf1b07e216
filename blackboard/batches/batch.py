"""A sheet's rows as the runs of one group: started, kept up to date, and reported on."""

import functools
import itertools
import json
import logging
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack, cast

from pydantic_core import from_json

from blackboard import internal
from blackboard.asyncio_bridge import awaitable
from blackboard.batches.saving import save_files, write_whole
from blackboard.batches.sheet import Row, Sheet
from blackboard.board import Board
from blackboard.documents import loader
from blackboard.documents.export import TAINTED, render
from blackboard.engine.actions import run_inputs
from blackboard.engine.actions.given import Input
from blackboard.engine.holdings import FOLDER_KEY, NO_LISTING
from blackboard.engine.origin import Origin, origin
from blackboard.engine.state import Listing
from blackboard.engine.views.version import Version
from blackboard.errors import ConflictError, UsageError
from blackboard.messages.phrases import counted, some
from blackboard.run import Run
from blackboard.sources.source import Folder, Source
from blackboard.team import content
from blackboard.team.artifact import check_label, join_key
from blackboard.team.budget import Budget
from blackboard.team.content import Content
from blackboard.team.files import File
from blackboard.team.team import Team
from blackboard.team.wiring import SOURCE, Signer
from blackboard.text.citation import citations_in
from blackboard.text.words import clipped, fold, slug
from blackboard.worker.new_run import NewRun, StartOptions, apart
from blackboard.worker.schedules import Schedule

# "behind" is unchanged in the sheet, but its run was given other options or sources than these.
Change = Literal["new", "changed", "behind", "unchanged"]

log = logging.getLogger("blackboard")


@dataclass
class Entry:
    """One row of a batch, with its run.

    Attributes:
        row: The row.
        inputs: Its own inputs, and the shared ones.
        change: `new`; `changed` in the sheet; `unchanged`; or `behind`, which is unchanged in the
            sheet, though its run was given other options or sources than these.
        run: Its run. `None` until a new row is submitted.
    """

    row: Row
    inputs: list[Input]
    change: Change
    run: Run | None

    def save(self, folder: Path, format: str) -> Path | None:
        """Write its finished result to a file, and return the path, or `None` if there is none.

        Each version gets a name of its own, and a file that exists is kept, so no one's edits are
        written over. A result that cites sources gets its evidence sheet beside it. An earlier
        file that rests on something retracted gets a `.RETRACTED.txt`.

        Args:
            folder: An existing folder.
            format: The file's extension, such as `md` or `docx`.

        Raises:
            UsageError: The file cannot be written.
        """
        self._mark_tainted(folder)
        if not (found := self.run and result_of(self.run, self.row.id or self.row.subject)):
            return None
        name, data, files = found
        save_files(folder / f"{name}.files", files)
        for form in [format, "evidence.csv"] if citations_in(data) else [format]:
            if not (path := folder / f"{name}.{form}").exists():
                write_whole(path, render(data, path.name))
        return folder / f"{name}.{format}"

    def _mark_tainted(self, folder: Path) -> None:
        """Put a warning beside each saved result that has turned out to rest on something wrong."""
        if not (run := self.run) or not internal.retractions_of(run):
            return
        is_one = run.goal not in internal.wiring_of(run).keyed
        results: list[Version[Any]] = run.history(run.goal) if is_one else []
        for version in results:
            ending = run.id[:8] + f"-v{version.number}" * (version.number > 1)
            stems = {path.name.partition(".")[0] for path in folder.glob(f"*{ending}.*")}
            for stem in stems:
                if version.tainted:
                    write_whole(
                        folder / f"{stem}.RETRACTED.txt", "\n".join([*TAINTED, ""]).encode()
                    )
                else:
                    (folder / f"{stem}.RETRACTED.txt").unlink(missing_ok=True)

    def status(self, file: Path | None) -> dict[str, Any]:
        """Return its line of the status sheet.

        Args:
            file: What `save` returned.

        Returns:
            `row`, `id`, `subject`, `state`, `blocker`, `cost`, `tokens`, `file`, `run`, `gaps` and
            `commands`. A cost or a count of tokens that is not known is `None`.

        Raises:
            UsageError: It has not been submitted.
        """
        if self.run is None:
            raise UsageError("This row has no run yet. Submit its batch first.")
        with self.run.steady():
            state, spent = self.run.status, self.run.cost().total
            blockers, result = self.run.why(), result_of(self.run, "")
        gaps = result[1].get("gaps") if result and "citations" in result[1] else None
        return {
            "row": self.row.number,
            "id": self.row.id,
            "subject": self.row.subject,
            "state": state,
            "blocker": " ".join(each.message for each in blockers[:3]),
            "cost": None if spent.unpriced else round(spent.money, 6),
            "tokens": spent.tokens,
            "file": file.name if file else "",
            "run": self.run.id,
            "gaps": "\n".join(map(str, gaps)) if isinstance(gaps, list) else "",
            "commands": list(blockers[0].commands) if blockers else [],
        }

    asave = awaitable(save)
    astatus = awaitable(status)


def result_of(run: Run, name: str) -> tuple[str, Any, list[File]] | None:
    """The result of a run that is done: a name that no other version gets, its data, its files."""
    with run.steady():
        heads: dict[str, Version[Any]] = run.heads(run.goal) if run.status == "done" else {}
        if not heads or any(head.erased or head.hidden for head in heads.values()):
            return None
        values = {key: head.data for key, head in heads.items()}
        files = [file for head in heads.values() for file in head.files]
    number = sum(head.number - 1 for head in heads.values()) + 1
    parts = slug(name), run.id[:8], f"v{number}" * (number > 1)
    return "-".join(filter(None, parts)), values.get("", values), files


class _Pinned(NamedTuple):
    """The folder that some runs have pinned."""

    hashes: dict[str, str]
    differing: set[str]  # from the folder that is given now
    is_old: bool


@dataclass(eq=False)
class _Earlier:
    run: Run
    label: str
    subject: str
    given: dict[str, str]
    folder: _Pinned
    cells: str
    signers: tuple[Signer, ...]
    is_old: bool  # an earlier release read its sources


class Batch:
    """A sheet's rows as the runs of one team in one group.

    Making one reads the board, to match each row with any earlier run, and stores nothing. In async
    code, make it with `asyncio.to_thread`.

    Args:
        board: Where the runs are.
        team: Who does the work.
        name: The batch's name, which is also that of the group.
        sheet: What `read_sheet` returned.
        shared: Inputs for every row. A row's own replace them. Sources are stored once, as a
            library that each run refers to.

    Attributes:
        entries: One for each row, in the sheet's order.
        left_out: The group's runs of this team that no row matches.
        is_from_elsewhere: Whether the batch was started from another sheet than this one.
    """

    def __init__(self, board: Board, team: Team, name: str, sheet: Sheet, *shared: Input) -> None:
        self.name = check_label(name, "A batch's name")
        self._board, self._team, self._sheet = board, team, sheet
        self._shared = _with_folder(shared)
        folder, others = apart(self._shared)
        self._common, self._folder = self._hashes(others), self._hashes([folder or {}])
        self._shared_artifacts = _artifacts([*self._common, *self._folder])
        self._pinned: dict[Listing, _Pinned] = {}
        # By name and hash, every input that is read from files: those of any row, and the shared.
        own = (run_inputs.values(team.wiring, list(row.keyed.values())) for row in sheet.rows)
        self._files: dict[str, dict[str, Content]] = defaultdict(dict)
        for artifact, key, value, _ in itertools.chain(
            run_inputs.values(team.wiring, shared), *own
        ):
            self._files[join_key(artifact, key)][value.sha256.hex()] = value
        runs = reversed(board.runs(team=team.name, group=name))
        self._earlier = sorted(map(self._recall, runs), key=lambda e: e.run.status == "cancelled")
        matched = self._match()
        self.entries = [self._entry(row, matched.get(row.number)) for row in sheet.rows]
        kept = {entry.run for entry in self.entries}
        self.left_out = [each.run for each in self._earlier if each.run not in kept]
        self._places = internal.sheets_of(board, team.name, name)
        is_unknown = bool(self._earlier) and sheet.place not in self._places
        self._is_doubtful = is_unknown and not self._is_alike(matched)
        self.is_from_elsewhere = is_unknown and bool(
            self._is_doubtful or self._places or not matched
        )

    def _is_alike(self, matched: dict[int, _Earlier]) -> bool:
        """Whether it is safe to take these runs for the rows of a sheet from an unknown place."""
        pairs = [(e, matched[e.row.number]) for e in self.entries if e.row.number in matched]
        if self._places or not pairs:
            return all(entry.change in ("new", "unchanged") for entry, _ in pairs)
        # An earlier release kept no places. A row, and most of its files, must be as they were.
        return any(
            earlier.cells == self._own_cells(entry.row)
            and _has_most(earlier.folder.hashes | earlier.given, self._wanted(entry.row))
            and _has_most(earlier.given, self._hashes(list(entry.row.keyed.values())))
            for entry, earlier in pairs
        )

    def _hashes(self, inputs: Collection[Input]) -> dict[str, str]:
        values = run_inputs.values(self._team.wiring, inputs)
        return {join_key(each.artifact, each.key): each.value.sha256.hex() for each in values}

    def _wanted(self, row: Row) -> ChainMap[str, str]:
        """The hashes of a row's inputs by name: its own, the shared, and the shared folder's."""
        return ChainMap(self._hashes(row.over(())), self._common, self._folder)

    def _cells(self, values: dict[str, Any]) -> str:
        """Of the inputs, by artifact, just the fields that the sheet has columns for."""
        fields = sorted(each for each in self._sheet.fields if each.field)
        return json.dumps([values.get(name, {}).get(field) for name, field in fields])

    def _recall(self, run: Run) -> _Earlier:
        with run.steady():
            given = internal.given_to(run)
            names = {each.artifact for each in self._sheet.fields if each.field}
            pin = given.pop(join_key(SOURCE, FOLDER_KEY), None)
            folder = self._folder_of(run, internal.sources_of(run, pin) if pin else NO_LISTING)
            values = {n: v.data for n, v in given.items() if n in names and not v.erased}
            hashes = {
                name: self._as_read_now(run, name, each.sha256) for name, each in given.items()
            }
            is_old = any(hashes[name] != version.sha256 for name, version in given.items())
            subject = self._team.wiring.subject_in(values)
            return _Earlier(
                run,
                run.label,
                subject,
                hashes,
                folder,
                self._cells(values),
                internal.signers_of(run),
                is_old or folder.is_old,
            )

    def _folder_of(self, run: Run, listing: Listing) -> _Pinned:
        if listing not in self._pinned:
            stored = {join_key(SOURCE, k): each.sha256.hex() for k, each in listing.sources.items()}
            hashes = {name: self._as_read_now(run, name, sha256) for name, sha256 in stored.items()}
            differing = {name for name, _ in hashes.items() ^ self._folder.items()}
            self._pinned[listing] = _Pinned(hashes, differing, hashes != stored)
        return self._pinned[listing]

    def _as_read_now(self, run: Run, name: str, given: str) -> str:
        """The hash that an input has today, if its file is the same and only the reader is not."""
        values = self._files.get(name, {})
        if values and given and given not in values:
            read = internal.replica_of(run).content
            stored = origin(bytes.fromhex(given), lambda: read(bytes.fromhex(given)))
            for sha256, value in values.items():
                if _origin(value).is_reread_of(stored):
                    return sha256
        return given

    def _own_cells(self, row: Row) -> str:
        return self._cells({n: from_json(content.of_value(v).data) for n, v in row.singles.items()})

    def _match(self) -> dict[int, _Earlier]:
        """By row number. Rows may have been moved, renumbered or edited, so the surest go first."""
        cells = {row.number: self._own_cells(row) for row in self._sheet.rows}
        files = {row.number: self._hashes(list(row.keyed.values())) for row in self._sheet.rows}
        # What a row and a run must share, with `None` for one that has no such thing.
        ways: list[tuple[Callable[[Row], Hashable], Callable[[_Earlier], Hashable]]] = [
            (lambda row: (row.id, cells[row.number]), lambda run: (run.label, run.cells)),
            (lambda row: cells[row.number], lambda run: run.cells),
            (lambda row: row.id or None, lambda run: run.label),
            (lambda row: fold(row.subject) or None, lambda run: fold(run.subject)),
        ]
        matched: dict[int, _Earlier] = {}
        for way, (of_row, of_run) in enumerate(ways):
            free: dict[Hashable, list[_Earlier]] = {}
            taken = set(matched.values())
            for earlier in (each for each in self._earlier if each not in taken):
                free.setdefault(of_run(earlier), []).append(earlier)
            for row in (each for each in self._sheet.rows if each.number not in matched):
                runs = free.get(of_row(row), [])
                fits = (r for r in runs if way > 1 or files[row.number].items() <= r.given.items())
                # Two ids that differ are two articles, whatever their subject.
                if found := next((r for r in fits if way < 3 or not (row.id and r.label)), None):
                    runs.remove(found)
                    matched[row.number] = found
        return matched

    def _entry(self, row: Row, earlier: _Earlier | None) -> Entry:
        inputs = row.over(self._shared)
        if earlier is None:
            return Entry(row, inputs, "new", None)
        wanted, had = self._wanted(row), ChainMap(earlier.given, earlier.folder.hashes)
        own = wanted.maps[0]
        names = {*own, *self._common, *earlier.given, *earlier.folder.differing}
        differing = {name for name in names if wanted.get(name) != had.get(name)}
        differing -= {name for name in differing if self._is_barred(name, wanted, earlier.run)}
        columns = {each.artifact for each in self._sheet.fields if not each.field}
        shared = self._shared_artifacts
        # A folder may always have held files that the earlier release could not read.
        added = {name for name in differing if earlier.is_old and name not in had}
        unread = {n for n in added if n in own and self._is_new_kind(n, own[n])}
        is_changed = earlier.cells != self._own_cells(row) or any(
            (kind := name.partition("/")[0]) in columns and (name in own or kind not in shared)
            for name in differing - unread
        )
        if is_changed and earlier.run.status == "cancelled":
            return Entry(row, inputs, "new", None)
        is_behind = differing and earlier.run.status != "cancelled"
        change: Change = "changed" if is_changed else "behind" if is_behind else "unchanged"
        return Entry(row, inputs, change, earlier.run)

    def _is_barred(self, name: str, hashes: Mapping[str, str], run: Run) -> bool:
        value = self._files.get(name, {}).get(hashes.get(name, ""))
        return value is not None and internal.is_barred(self._board, value, run.id)

    def _is_new_kind(self, name: str, sha256: str) -> bool:
        value = self._files[name].get(sha256)
        return value is not None and loader.is_new_kind(_origin(value).reader)

    def concerns(
        self,
        *,
        retry: bool = False,
        refresh: bool = False,
        reread: bool = False,
        **terms: Unpack[StartOptions],
    ) -> list[str]:
        """Return what a person must agree to before `submit` with these options, a sentence each.

        That is each signed-off result that it would reopen, and any doubt that this sheet belongs
        to the batch. It changes nothing.

        Args:
            retry: As for `submit`.
            refresh: As for `submit`.
            reread: As for `submit`.
            terms: As for `submit`.
        """
        found = []
        if self._is_doubtful:
            rows = counted(sum(bool(entry.run) for entry in self.entries), "row")
            found.append(
                f"The batch {self.name} was started from a sheet in another place, or an upload. "
                f"Its runs would be taken for {rows} of this one, though not all their cells and "
                "sources are the same."
            )
        update = functools.partial(self._update, reread=reread, gates=self._gates(terms), by=None)
        for entry in self.entries:
            run, is_updated = entry.run, entry.change == "changed" or refresh or reread
            if run and is_updated and run.status == "done" and (who := internal.approvers_of(run)):
                effect = run.preview(functools.partial(update, entry))
                if effect.status != "done":
                    found.append(
                        f"Row {entry.row.number} ({clipped(entry.row.subject, 60)}) would reopen "
                        f"run {run.id[:8]} ({clipped(run.subject, 60)}), which {some(who)} "
                        "signed off."
                    )
        return found

    def _gates(self, terms: StartOptions) -> dict[str, Any]:
        asked = run_inputs.signers(terms.get("approve_by"), terms.get("approve_outline"))
        # An option left out the second time must not let later rows skip a sign-off.
        inherited = (name for earlier in self._earlier for name in earlier.signers)
        signers = list(dict.fromkeys([*asked, *inherited]))
        run_inputs.check(self._team.wiring, [], signers)
        return {
            "approve_by": [name for name, artifact in signers if not artifact],
            "approve_outline": [name for name, artifact in signers if artifact],
        }

    @staticmethod
    def _update(
        entry: Entry, run: Run, reread: bool, gates: dict[str, Any], by: str | None
    ) -> bool:
        return bool(run.update(*entry.inputs, by=by, replace=True, reread=reread, **gates))

    def submit(
        self,
        *,
        retry: bool = False,
        refresh: bool = False,
        reread: bool = False,
        confirm: bool = False,
        **terms: Unpack[StartOptions],
    ) -> None:
        """Start the new rows and update the changed ones. A worker does the rest.

        Args:
            retry: Also bring the failed and waiting rows up to date, and make failed jobs due.
            refresh: Also bring every row that is behind up to date, finished ones too.
            reread: As `refresh`, and also replace the sources that an earlier release read.
            confirm: A person has agreed to what `concerns` gives.
            terms: See `StartOptions`. The batch sets `group` and `label` itself.

        Raises:
            ConflictError: There are `concerns`, and no `confirm`.
            UsageError: A row lacks a required input, or without `refresh`, a shared input that the
                batch had before.
        """
        refresh = refresh or reread
        self._check_inputs(refresh)
        if found := not confirm and self.concerns(refresh=refresh, reread=reread, **terms):
            raise ConflictError(
                "\n".join([*found, "Nothing was done. To go on, give confirm=True."])
            )
        by, gates = terms.get("by"), self._gates(terms)
        asked = terms.get("approve_by") or terms.get("approve_outline")
        if self.is_from_elsewhere:
            log.warning("This sheet joins the batch %s, which another has started.", self.name)
        self._places.add(self._sheet.place)
        for entry in self.entries:
            if entry.run is None or (status := entry.run.status) == "cancelled":
                continue
            if is_stuck := retry and status in ("failed", "waiting"):
                entry.run.retry(by=by)  # first: a new input would hide the failure from it
            if entry.change == "changed" or refresh or is_stuck:
                if self._update(entry, entry.run, reread, gates, by):
                    entry.change = "changed"
                entry.change = "unchanged" if entry.change == "behind" else entry.change
            elif asked and status != "done":
                entry.run.update(by=by, **gates)
        told = self._instructions(terms)
        self._start_new(cast(StartOptions, terms | gates | told | {"group": self.name}))

    def _instructions(self, terms: StartOptions) -> dict[str, dict[str, str]]:
        """Left out the second time, they still hold for later rows."""
        if terms.get("instructions") or terms.get("more_instructions") or not self._earlier:
            return {}
        last = internal.instructions_of(max((e.run for e in self._earlier), key=_start_of))
        return {
            "instructions": {each.role: each.text for each in last if each.replaces},
            "more_instructions": {each.role: each.text for each in last if not each.replaces},
        }

    def schedule(
        self,
        *,
        cron: str,
        timezone: str = "UTC",
        group_budget: Budget | None = None,
        **terms: Unpack[StartOptions],
    ) -> Schedule:
        """Have these rows, as they are now, started afresh at each tick. See `Board.schedule`.

        The schedule has the batch's name. Each tick's runs are a batch of their own, named as
        `NAME-2027-01-11-0900`.

        Args:
            cron: Minute, hour, day, month and weekday.
            timezone: Such as `Asia/Shanghai`.
            group_budget: For all the runs of one tick together.
            terms: For each run. See `StartOptions`. The batch sets `group` and `label` itself.

        Raises:
            UsageError: The expression, the time zone or a row is invalid.
        """
        self._check_inputs(refresh=True)
        runs = [
            NewRun(self._team, e.inputs, terms | StartOptions(group=None, label=e.row.id or None))
            for e in self.entries
        ]
        return internal.schedule_all(self._board, self.name, runs, cron, timezone, group_budget)

    aconcerns = awaitable(concerns)
    aschedule = awaitable(schedule)
    asubmit = awaitable(submit)

    def _start_new(self, terms: StartOptions) -> None:
        """Under keys that a second command on this sheet uses too, so that both get one run."""
        taken = {earlier.run.id for earlier in self._earlier}
        turns: dict[str, Iterator[int]] = defaultdict(itertools.count)

        def new_run(entry: Entry) -> NewRun:
            row = ascii([self.name, entry.row.id, self._own_cells(entry.row)])
            options = terms | StartOptions(label=entry.row.id or None)
            return NewRun(self._team, entry.inputs, options, f"{row} {next(turns[row])}")

        # A key may be spent: on a run that has since become another row's, or was pruned.
        while left := [entry for entry in self.entries if entry.run is None]:
            started = internal.start_all(self._board, list(map(new_run, left)), taken)
            for entry, run in zip(left, started, strict=True):
                entry.run = None if run and run.id in taken else run

    def _check_inputs(self, refresh: bool) -> None:
        last = self._earlier[-1:] * (not refresh)
        had = _artifacts([name for each in last for name in (*each.given, *each.folder.hashes)])
        in_sheet = {each.artifact for each in self._sheet.fields}
        for entry in self.entries:
            has = self._shared_artifacts | entry.row.singles.keys() | entry.row.keyed.keys()
            if missing := self._team.required - has:
                raise UsageError(f"Row {entry.row.number} has no {min(missing)}, and needs one.")
            if entry.change in ("new", "changed") and (lost := had - has - in_sheet):
                raise UsageError(
                    f"The batch {self.name} was given {' and '.join(sorted(lost))} before, and is "
                    "not now. Give the same options again, or --refresh to take that from all rows."
                )


def _start_of(run: Run) -> datetime:
    return run.created_at


def _with_folder(inputs: Collection[Input]) -> list[Input]:
    """Return these with all their dicts of sources as one folder."""
    folder, others = Folder(), []
    for each in inputs:
        if isinstance(each, dict) and all(type(value) is Source for value in each.values()):
            folder.update(each)
        else:
            others.append(each)
    return [*others, folder] if folder else others


def _has_most(given: dict[str, str], inputs: Mapping[str, str]) -> bool:
    """Whether a run was given most of the files among these inputs, if there are any."""
    files = {name: sha256 for name, sha256 in inputs.items() if "/" in name}
    known = min(len(files), sum("/" in name for name in given))  # adding files changes none
    return not known or 2 * len(files.items() & given.items()) > known


def _origin(value: Content) -> Origin:
    return origin(value.sha256, lambda: value.data)


def _artifacts(names: Collection[str]) -> set[str]:
    return {name.partition("/")[0] for name in names}
