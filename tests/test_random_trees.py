"""Random teams within random teams, which sleep, and in which people step in anywhere."""

import asyncio
import os
import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from blackboard import BlackboardError, Board, Budget, ChildError, internal
from blackboard.engine import snapshot
from blackboard.messages.events import Narrator
from blackboard.testing import move_clock
from tests.simulation import KEYS, random_inputs, random_return, random_team, random_verdicts
from tests.test_random_teams import assert_sound_end

TREES = int(os.environ.get("BLACKBOARD_TEST_EXAMPLES", "400")) // 20


def inputs_for(rng, team):
    return [{key: value} if key else value for key, value in random_inputs(rng, team)]


def random_tree(seed, depth):
    """What a job calls follows from its inputs, as it must for a replay."""
    child = random_tree(seed + 1, depth - 1) if depth else None

    async def call(ctx, key, rng):
        passed_on = [
            {each.key: each.value} if each.key else each.value
            for each in ctx.inputs
            if each.artifact in child.inputs
            and bool(each.key) == (each.artifact in child.wiring.keyed)
        ]
        given = {v.__artifact__: each for each in inputs_for(rng, child) for v in values_of(each)}
        given |= {v.__artifact__: each for each in passed_on for v in values_of(each)}
        if rng.random() < 0.2:
            await ctx.sleep(timedelta(hours=1))
        with suppress(ChildError if rng.random() < 0.5 else ()):
            await ctx.run(child, *given.values(), key=key)

    async def behave(name, ctx):
        rng = random.Random(ascii([seed, name, ctx.key, [each.sha256 for each in ctx.inputs]]))
        if rng.random() < 0.1:
            await ctx.sleep(timedelta(hours=rng.randrange(3)))
        if child and rng.random() < 0.4:
            keys = rng.sample(KEYS, rng.randint(1, 2))
            await asyncio.gather(*(call(ctx, key, random.Random(rng.random())) for key in keys))
        rng.seed(rng.random() + ctx.round)
        judges = team.wiring.roles[name].judges
        random_verdicts(rng, team, name, ctx, [v.key for v in ctx.inputs if v.artifact == judges])
        return random_return(rng, team, name, ctx.said)

    team = random_team(random.Random(seed), behave, f"depth{depth}", [child] if child else [])
    return team


def values_of(given):
    return given.values() if isinstance(given, dict) else [given]


def step_in(rng, board, teams):
    run = rng.choice(board.runs(top_level=rng.random() < 0.4))
    version, team = rng.choice(run.versions() or [None]), teams[run.team]
    kind = rng.choice(list(team.artifacts.values()))
    key = rng.choice(KEYS) if kind.__artifact__ in team.wiring.keyed else ""
    actions = [
        lambda: run.write(kind(n=rng.randrange(6)), key),
        lambda: run.update(*inputs_for(rng, team), replace=True),
        lambda: version and run.retract(version.ref),
        lambda: version and run.redo(version.ref),
        lambda: run.redo_role(rng.choice(list(team.roles))),
        lambda: run.set_budget(Budget(jobs=run.budget().spent.jobs + rng.randrange(4))),
        run.retry,
        run.pause,
        lambda: run.cancel() if rng.random() < 0.4 else run.fork(),
    ]
    with suppress(BlackboardError):
        rng.choice(actions)()


def answer(rng, board):
    for item in board.inbox():
        run = board.get(item.run)
        with suppress(BlackboardError):
            if item.kind == "budget":
                run.set_budget(Budget(jobs=100_000))
            elif "resume" in item.actions:
                run.resume()
            elif verb := next((v for v in ("approve", "keep", "redo") if v in item.actions), None):
                getattr(run, verb)(item.subject, by=f"signer{rng.random()}", item=item)


def assert_in_step(board, is_idle):
    ledgers = {}
    for run in board.runs():
        with internal.replica_of(run).ledger() as ledger:
            ledgers[run.id] = ledger
    with_items = {item.run for item in board.inbox()}

    def needs_a_person(run_id):
        state = ledgers[run_id].state
        return run_id in with_items or any(needs_a_person(e.run) for e in state.open_children)

    for ledger in ledgers.values():
        state, status = ledger.state, ledger.schedule.status()
        stored = snapshot.dump(state)
        assert snapshot.matches(stored, snapshot.load(stored, state.store))
        below = [ledgers[run_id].state.whole_meter().jobs for run_id in state.children]
        assert state.whole_meter().jobs == len(state.jobs) - state.inherited + sum(below)
        for known in state.children.values():
            child = ledgers[known.run]
            own = child.schedule.status()
            assert (known.entries, known.status.replace("sleeping", "running")) == (
                child.number,
                own,
            )
            if own in ("running", "waiting"):
                assert child.state.is_parent_stopped == (state.is_stopped and not state.cancelled)
                assert not (known.is_called and status == "done")
            if own == "done":
                heads = child.state.live_set(child.state.wiring.goal)
                assert [each.sha256 for each in known.result] == [each.sha256 for each in heads]
        if is_idle and status != "running":
            assert_sound_end(ledger, set())
            assert (
                status in ("done", "cancelled")
                or state.is_parent_stopped
                or needs_a_person(ledger.run_id)
            )
        if is_idle and status == "running":
            assert ledger.schedule.is_asleep()
        for task in (task for some in state.tasks.values() for task in some.values()):
            is_own = task.last and task.last.number > state.inherited  # and not from before a fork
            if status == "done" and is_own and task.last.read and task.children:
                present = {v for child in task.children.values() for v in child.result or ()}
                assert present.issuperset(task.last.read)


def work_a_tree(board, seed):
    rng, team = random.Random(seed), random_tree(seed * 10, 1 + seed % 2)
    concurrency = rng.choice([1, 3, 20])
    board.run(team, *inputs_for(rng, team), concurrency=concurrency)
    for _ in range(5):
        if rng.random() < 0.7:
            answer(rng, board)
        for _ in range(rng.randrange(3)):
            step_in(rng, board, team.family)
        assert_in_step(board, is_idle=False)
        move_clock(board, timedelta(hours=rng.randrange(3)))
        board.work(team, concurrency=concurrency)
        assert_in_step(board, is_idle=True)
    errors = [item.message for item in board.inbox() if item.kind == "failed"]
    assert not [each for each in errors if "Error" in each]
    assert board.verify().problems == []
    seen = Counter()
    for run in board.runs():
        narrator = Narrator()
        seen.update(event["event"] for event in run.log() if all(narrator.tell(event)))
    return seen


def test_random_trees_stay_in_step():
    seen = Counter()
    for seed in range(TREES):
        with Board(":memory:") as board:
            seen += work_a_tree(board, seed)

    assert {"child_called", "child_dropped", "parent_stopped", "woke", "retracted"} <= seen.keys()


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_tree_on_a_real_board(board, seed):
    work_a_tree(board, seed)
