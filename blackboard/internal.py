"""What the interfaces and batches ask of boards and runs, beyond the public API."""

import copy
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from blackboard import library
from blackboard.audit import flow
from blackboard.audit.flow import Flow
from blackboard.audit.timeline import Timeline, timeline
from blackboard.board import Board
from blackboard.documents import passage
from blackboard.documents.passage import Passage
from blackboard.engine.actions import run_inputs
from blackboard.engine.actions.given import Input
from blackboard.engine.actions.revisions import revised_artifact
from blackboard.engine.effect import Effect
from blackboard.engine.events import PRUNED
from blackboard.engine.holdings import listing_of, undrawn
from blackboard.engine.state import Listing
from blackboard.engine.summary import Summary
from blackboard.engine.views.version import Retraction, Version, retractions_in
from blackboard.library import Library
from blackboard.messages.blockers import due_text, sleep_text, stuck_text
from blackboard.run import Run
from blackboard.sources.corpus import Corpus
from blackboard.sources.source import Source
from blackboard.store.sheet_places import SheetPlaces
from blackboard.team.artifact import join_key
from blackboard.team.budget import Budget, changes
from blackboard.team.content import Content
from blackboard.team.instructions import Amendment
from blackboard.team.team import Team
from blackboard.team.wiring import EarlyGate, Signer, Wiring
from blackboard.text.citation import Citation
from blackboard.text.prose import as_text, main_text
from blackboard.worker.new_run import NewRun
from blackboard.worker.replica import DetachedReplica, Replica
from blackboard.worker.schedules import Schedule

# Boards


def redacted(board: Board) -> Board:
    """Return the same open board for those outside the team.

    It tells nothing of a restricted artifact but its status, nor what the roles that read one have
    said, and takes no decision on either.
    """
    seen = copy.copy(board)
    seen._is_redacted = True
    return seen


def scoped(board: Board, groups: Sequence[str]) -> Board:
    """Return the same open board, redacted, as if it had only the runs of these groups."""
    from blackboard.scoped_board import ScopedBoard  # SQLAlchemy is slow to import

    return ScopedBoard(redacted(board), groups)


def start_all(board: Board, runs: list[NewRun], spent: Collection[str]) -> list[Run | None]:
    """Start runs that each have their own options. One whose key is a pruned run's is `None`."""
    rows = board._start(runs, spent)
    return [None if row.status == PRUNED else board._handle(row) for row in rows]


def schedule_all(
    board: Board, name: str, runs: list[NewRun], cron: str, timezone: str, budget: Budget | None
) -> Schedule:
    """Schedule a batch. Each tick's runs are a new group, with this budget."""
    return board._schedule(name, runs, cron, timezone, changes(budget))


def sheets_of(board: Board, team: str, batch: str) -> SheetPlaces:
    return SheetPlaces(board._runtime.database, team, board.group(batch).name)


def resume_webhook(board: Board) -> None:
    """Let notices go again to the addresses that answered 410."""
    board._runtime.outbox.forget_gone()


def is_barred(board: Board, value: Content, run_id: str) -> bool:
    board._runtime.retractions.refresh()
    return board._runtime.retractions.bar_on(value, (run_id,)) is not None


def unfinished(board: Board, team: Team, by: str | None, *inputs: Input) -> Run | None:
    """Return the newest run that was given just these inputs and still has work to do."""
    new = NewRun(team, inputs, {"by": by})
    new.store_folder(board._runtime)
    wanted = {join_key(each.artifact, each.key): each.value.sha256.hex() for each in new.inputs}
    sample = new.inputs[0].value if new.inputs else team.stored_wiring
    for row in board._runtime.run_list.runs(
        team=team.name, status="running", holding=sample.sha256
    ):
        run = board._handle(row)
        if {name: version.sha256 for name, version in given_to(run).items()} == wanted:
            return run
    return None


def corpus_of(board: Board, libraries: list[Library], own: dict[str, Source]) -> Corpus:
    return library.corpus_of(board._runtime, libraries, own)


def index_for_finding(board: Board, seconds: float) -> bool:
    """Index changed runs for about so long. Return whether `find` would now answer at once."""
    from blackboard.audit.finder import Finder

    try:
        Finder(board._runtime.contents, seconds).catch_up()
    except TimeoutError:
        return False
    return True


def summaries(board: Board, run_ids: Collection[str]) -> dict[str, Summary]:
    """Return a summary of each run. Ids that are not on the board are left out."""
    return {row.id: Summary.of(row) for row in board._runtime.run_list.with_ids(run_ids)}


def count_by_group(board: Board, groups: Collection[str]) -> dict[str, Counter[str]]:
    return board._runtime.run_list.counts_by_group(groups)


def inbox_size(board: Board) -> int:
    return board._runtime.inbox.count()


def oldest_blockers(board: Board, run_ids: Collection[str]) -> dict[str, str]:
    """Return a message for each of these runs that is held up. It reads no ledger."""
    due = board._runtime.registry.unstarted(run_ids)
    found = {run_id: due_text(role) for run_id, role in due.items()}
    for run_id, until in board._runtime.registry.sleeping(run_ids).items():
        found.setdefault(run_id, sleep_text("A role", until))
    for (run_id, worker), since in board._runtime.registry.lost(run_ids).items():
        found[run_id] = stuck_text("A job", [worker], since)
    for item, count in board._runtime.inbox.firsts(run_ids, board._is_redacted):
        found[item.run] = f"(1 of {count:,}) {item.message}" if count > 1 else item.message
    return found


# Runs


def replica_of(run: Run) -> Replica:
    return run._replica


def given_to(run: Run) -> dict[str, Version[Any]]:
    """As `Run.given`, with each library as its pin."""
    with run._replica.state() as state:
        return {each.slot.name: Version(run._replica, each) for each in state.given()}


def label_of(version: Version[Any]) -> str:
    """Return the label of its run, which for a library is its name."""
    with version._source.state() as state:
        return state.label


def sources_of(run: Run, pin: Version[Any]) -> Listing:
    with run._replica.state() as state:
        return listing_of(state, (pin._record,))


def effects_of_retracting(run: Run, ref: str, by: str | None) -> list[Effect]:
    """Return the effect on the run itself, and then on the others that it reaches."""
    effect = run.preview(lambda trial: trial.retract(ref, by=by))
    return [replace(effect, others=[]), *effect.others]


def labels_of_children(run: Run) -> dict[str, str]:
    """Return each child's role and keys by its id, without loading the children."""
    with run._replica.state() as state:
        return {each.run: each.name for each in state.children.values()}


def is_asleep(run: Run) -> bool:
    """Whether it is `running`, and only time will give it or its children anything to do."""
    with run._replica.ledger() as ledger:
        return ledger.schedule.is_asleep()


def instructions_of(run: Run) -> list[Amendment]:
    with run._replica.state() as state:
        return run_inputs.instructions_of(state.instructions, state.store)


def wiring_of(run: Run) -> Wiring:
    with run._replica.state() as state:
        return state.wiring


def artifacts_of(run: Run) -> list[str]:
    """Return the names of those that have a version, in the order in which they got one."""
    with run._replica.state() as state:
        return list({version.slot.artifact: None for version in state.versions.values()})


def signers_of(run: Run) -> tuple[Signer, ...]:
    """Return the people who were named to approve this run alone."""
    with run._replica.state() as state:
        return state.signers


def approvers_of(run: Run) -> list[str]:
    """Return who has signed off what the run now has."""
    with run._replica.state() as state:
        heads = (
            head
            for gate in state.wiring.people.values()
            if not isinstance(gate, EarlyGate)
            for head in state.live_set(gate.judges)
        )
        return sorted({approval.judge for head in heads for approval in head.approvals})


def may_be_revised(run: Run) -> bool:
    with run._replica.ledger() as ledger:
        artifact = revised_artifact(ledger)
        return bool(artifact and ledger.state.live(artifact, "") and not ledger.state.cancelled)


def retractions_of(run: Run) -> list[Retraction]:
    return retractions_in(run._replica)


def flow_of(run: Run) -> Flow:
    with run._replica.ledger() as ledger:
        return flow.flow(ledger, run._lost_workers(ledger))


def time_of_view(run: Run) -> int:
    """Return the present in milliseconds, or for a run as it once stood, that moment."""
    with run._replica.ledger() as ledger:
        is_past = isinstance(run._replica, DetachedReplica)
        return ledger.changed_at if is_past else run._runtime.database.now()


def timeline_of(run: Run) -> Timeline:
    with run._replica.state() as state:
        return timeline(state, time_of_view(run))


def passage_of(run: Run, citation: Citation) -> Passage | None:
    """Return the quotation amid the words around it, if its source can be read and has it."""
    with run._replica.state() as state:
        is_there = citation.source in state.versions or undrawn(state, citation.source)
        source = run.version(citation.source) if is_there else None
        if source is None or source.erased or source.hidden:
            return None
        text = main_text(source.data) or as_text(source.data)
    return passage.find(text, citation.quote, citation.place)
