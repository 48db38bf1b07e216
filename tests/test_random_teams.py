"""Random teams under random schedules and edits."""

import asyncio
import gc
import itertools
import os
import random
import sys
from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st

from blackboard.audit.impact import downstream
from blackboard.audit.lineage import ancestry
from blackboard.engine import confidence, records, snapshot, version_status
from blackboard.engine.diagnosis import Diagnosis
from blackboard.engine.inbox import InboxTracker
from blackboard.engine.ledger import Ledger
from blackboard.messages.blockers import described
from blackboard.store.inbox import detail_of, read_blocker
from tests.simulation import (
    Simulation,
    random_inputs,
    random_return,
    random_team,
    random_verdicts,
)

EXAMPLES = int(os.environ.get("BLACKBOARD_TEST_EXAMPLES", "400"))
MOST_STEPS = 20_000


def assert_sound_inputs(state, job):
    """Uses `standing`, which works from the facts alone and shares nothing with the schedule."""
    role = job.task.role
    assert job.inputs == state.present(role, job.task.key)
    for need, versions in zip(role.needs, job.inputs, strict=True):
        assert versions or need.optional or need.mode in ("all", "before")
        for version in versions:
            assert not version_status.stale(state, version)
            assert not version.tainted and not version.challenges
            if need.min_confidence and not version.is_trusted:
                assert confidence.derived(state, version) >= need.min_confidence
            judged = need.artifact in state.wiring.judged
            if (
                judged
                and not need.unverified
                and (role.judges != need.artifact or need.mode == "before")
            ):
                assert_verified(state, version)
    assert not any(verdict.tainted for verdict in job.feedback)


def assert_verified(state, version):
    assert version_status.status(state, version) == "verified"
    for gate in state.wiring.gates[version.slot.artifact]:
        said = [each for each in version.verdicts if each.gate == gate.name]
        since_rejected = itertools.takewhile(lambda each: each.decision == "approve", said[::-1])
        assert len({each.judge for each in since_rejected}) >= gate.approvals


def picture(ledger):
    def refs(versions):
        return versions and [version.ref for version in versions]

    schedule = ledger.schedule
    roles = {
        name: (
            role_schedule.phases,
            set(role_schedule.due),
            role_schedule.complete,
            {
                key: inputs and list(map(refs, inputs))
                for key, inputs in role_schedule.inputs.items()
            },
        )
        for name, role_schedule in schedule.roles.items()
    }
    feeds = [
        ({key: refs(offer) for key, offer in feed.offers.items()}, feed.closed, refs(feed.whole))
        for written in schedule.written.values()
        for feed in filter(None, [written, written.judged])
    ]
    causes = sorted((each.kind, each.subject, each.id) for each in Diagnosis(ledger).all())
    return roles, feeds, schedule.status(), causes


def simulate(seed):
    rng = random.Random(seed)
    simulation = Simulation(rng, assert_sound_inputs, sleeps=seed % 3 == 0)
    edits, steps, follower = rng.randrange(12), 0, None
    while True:
        ledger = simulation.ledger
        held = {
            s: s.versions[-1] for ss in ledger.state.slots.values() for s in ss.values() if s.held
        }
        if simulation.step():
            steps += 1
            assert steps < MOST_STEPS
            simulation.commit()
            assert all(slot.head is version for slot, version in held.items())
            if rng.random() > 0.08 or not edits:
                continue
        else:
            simulation.commit()
            assert_sound_end(ledger, simulation.edits)
            assert_all_is_put_into_words(simulation)
            assert simulation.rows or ledger.schedule.status() == "done"
            if (not edits or rng.random() < 0.7) and simulation.answer():
                simulation.commit()
                continue
            if not edits:
                break
        edits -= 1
        simulation.edit()
        simulation.commit()
        if follower is None or simulation.ledger is not ledger:
            follower = simulation.loaded()
        if rng.random() < 0.7:
            follower.catch_up(simulation.entries[follower.number :])
            assert picture(follower) == picture(simulation.ledger) == from_scratch(simulation)
    assert picture(simulation.ledger) == from_scratch(simulation)
    return simulation


def from_scratch(simulation):
    ledger = simulation.loaded()
    assert not ledger.schedule.evaluate()
    listed = InboxTracker().update(ledger, ledger.schedule.status())
    assert {row.id: row for row in (listed.added if listed else ())} == simulation.rows
    for version in ledger.state.versions.values():  # all can be read, whatever wiring wrote them
        assert version_status.status(ledger.state, version)
        version_status.gaps(ledger.state, version)
        own = confidence.derived(ledger.state, version)
        for read in version.basis.needed():
            figure = confidence.derived(ledger.state, read)
            assert figure is None or own <= figure
    assert_a_snapshot_goes_on_alike(simulation, ledger)
    return picture(ledger)


def assert_a_snapshot_goes_on_alike(simulation, replayed):
    """One from any earlier entry, with the rest replayed, gives the state of the live run."""
    count = len(simulation.entries)
    earlier = Ledger.load("run", simulation.entries[: 1 + count * 7 % 11 * count // 11], simulation)
    restored = Ledger("run", snapshot.load(snapshot.dump(earlier.state), simulation))
    restored.number, restored.hash = earlier.number, earlier.hash
    restored.catch_up(simulation.entries[earlier.number :])
    assert picture(restored) == picture(replayed)
    stored = snapshot.dump(simulation.ledger.state)
    assert snapshot.matches(stored, restored.state) and snapshot.matches(stored, replayed.state)


def assert_all_is_put_into_words(simulation):
    for record in [*Diagnosis(simulation.ledger).all(), *simulation.rows.values()]:
        assert read_blocker(detail_of(record)) == record
        assert described("run", record, simulation.contents, False).message


def assert_gates_above_have_approved(state, version):
    above = state.wiring.upstream[version.slot.task.role.name]
    approved = {each.gate for each in version.verdicts if each.decision == "approve"}
    assert {gate.name for gate in state.wiring.people.values() if gate.judges in above} <= approved


def assert_its_ruling_saw_every_objection(state, version):
    def said(verdict):
        return verdict.judge, verdict.decision, verdict.reason

    seen = set(map(said, version.verdicts[: version.ruling.index]))
    standing = version_status.standing_verdicts(state, version)
    assert {said(each) for each in standing if each.decision != "approve"} <= seen


def assert_sound_end(ledger, edits):
    state, status = ledger.state, ledger.schedule.status()
    assert status != "running"
    assert bool(Diagnosis(ledger).all()) == (status != "done")
    rests_on = list(state.live_set(state.wiring.goal)) if status == "done" else []
    assert rests_on or status != "done"
    retracted = {each: "holds" for each in state.versions.values() if each.retraction}
    affected = downstream(state, retracted)
    if all(job.number for each in affected for job in each.jobs[1:]):  # else a person has kept one
        assert all(each.tainted for each, how in affected.items() if how == "derived")
        if not any(each.tainted for each in rests_on):
            assert retracted.keys().isdisjoint(ancestry(state, rests_on))
    while rests_on:
        version = rests_on.pop()
        if (version.ref, version.sha256) in edits and version.slot.held and version.slot.task:
            assert_gates_above_have_approved(state, version)
        if version.ruling:
            assert_its_ruling_saw_every_objection(state, version)
        assert version.slot.live is version or version.is_result
        assert not version_status.stale(state, version)
        if version.slot.artifact in state.wiring.judged:
            assert_verified(state, version)
        rests_on += version.basis.needed() if version.slot.task else ()


@settings(max_examples=EXAMPLES)
@given(st.integers(0, 2**32))
@example(1_371_929_515)  # a key waits for an earlier one that is retracted at its gate
def test_runs_end_with_sound_inputs_and_evaluate_the_same_from_scratch(seed):
    simulate(seed)


def test_the_simulation_reaches_every_kind_of_event_and_end():
    seen = Counter()
    for seed in range(250):
        simulation = simulate(seed)
        seen += simulation.seen
        seen[simulation.ledger.schedule.status()] += 1
    events = "skipped sent_back superseded released wrote kept ruled redo retracted retried"
    events += " approved parked woke answered paused resumed exhausted limited rewired forked"
    events += " challenged dismissed doubted trusted withdrew gated before amended gap"
    assert {*events.split(), "done", "waiting", "failed"} <= (+seen).keys()


def test_random_teams_on_a_real_board(board):
    for seed in range(15):
        work_a_random_team(board, random.Random(seed))


def work_a_random_team(board, rng):
    async def behave(name, ctx):
        judges = team.wiring.roles[name].judges
        await asyncio.sleep(rng.random() / 1000)
        random_verdicts(rng, team, name, ctx, [v.key for v in ctx.inputs if v.artifact == judges])
        return random_return(rng, team, name, ctx.said)

    team = random_team(rng, behave)
    inputs = [{key: value} if key else value for key, value in random_inputs(rng, team)]
    run = board.run(team, *inputs, concurrency=rng.choice([1, 3, 20]))
    failures = [each.message for each in run.why() if each.kind == "failed"]
    assert run.status != "running" and all("and there is none" in each for each in failures)
    assert bool(run.why()) == (run.status != "done")
    if run.status == "done":
        assert not any(version.stale for version in run.heads(team.goal).values())


def test_records_are_freed_with_their_run_though_the_collector_does_not_see_them():
    def alive():
        gc.collect()
        return [sys.getrefcount(kind) for kind in records.Record.__subclasses__()]

    simulate(0)
    before = alive()
    for seed in range(120):
        simulate(seed)
    assert alive() == before
