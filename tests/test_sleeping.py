"""`ctx.sleep`."""

import asyncio
import random
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from blackboard import Artifact, Board, Context, Each, Team, UsageError, role
from blackboard.testing import ScriptedModel, move_clock
from tests.commands import blackboard

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Order(Artifact):
    hours: float = 24


class Payment(Artifact):
    amount: int


class Outcome(Artifact):
    text: str


@role
async def clerk(order: Order, paid: Payment | None, ctx: Context) -> Outcome:
    if paid is None:
        await ctx.sleep(order.hours * HOUR)
    return Outcome(text="paid" if paid else "lapsed")


team = Team("orders", [clerk], goal=Outcome)


def team_of(function, **options):
    return Team("orders", [role(function, name="clerk")], goal=Outcome, **options)


def later(board, by, who=team):
    move_clock(board, by)
    board.work(who)


def test_a_sleeping_run_is_running_says_until_when_and_is_not_in_the_inbox(board):
    run = board.run(team, Order())

    assert (run.status, board.inbox(), board.health().queue) == ("running", [], [])
    (blocker,) = run.why()
    until = datetime.fromtimestamp(blocker.parameters["until"] / 1000, UTC)
    assert blocker.kind == "sleeping" and f"until {until:%Y-%m-%d %H:%M:%S} UTC" in blocker.message
    assert abs(until - run.created_at - DAY) < timedelta(minutes=1)
    assert run.roles() == {"clerk": {"sleeping": 1}}

    entries = run.entries
    later(board, 23 * HOUR)
    assert run.entries == entries
    later(board, HOUR)
    assert run[Outcome].value.text == "lapsed"
    assert "woke" in [event["event"] for event in run.log()]


def test_a_changed_input_wakes_the_role_afresh(board):
    paid, longer = board.run(team, Order()), board.run(team, Order())
    later(board, 20 * HOUR)
    paid.write(Payment(amount=5))
    longer.update(Order(hours=10))
    board.work(team)
    assert paid[Outcome].value.text == "paid"

    later(board, 9 * HOUR)
    assert longer.status == "running"
    later(board, HOUR)
    assert longer.status == "done"


def test_a_duration_survives_a_restart_and_a_deploy(url):
    with Board(url) as board:
        run_id = board.run(team, Order()).id

    class Receipt(Artifact):
        text: str

    @role(name="clerk")
    async def patient(order: Order, paid: Payment | None, ctx: Context) -> Outcome:
        await ctx.sleep(HOUR)
        return Outcome(text="new code")

    @role
    def printer(outcome: Outcome) -> Receipt:
        return Receipt(text=outcome.text)

    newer = Team("orders", [patient, printer], goal=Outcome)
    with Board(url) as board:
        later(board, 2 * HOUR, newer)
        assert board.get(run_id).status == "running"
        later(board, 22 * HOUR, newer)
        assert board.get(run_id)[Receipt].value.text == "new code"


def test_a_replay_pays_for_nothing_twice_and_keeps_a_random_duration(url):
    sent = []

    def remind(number: int) -> None:
        sent.append(number)

    async def nag(order: Order, ctx: Context) -> Outcome:
        outcome = await ctx.ask(Outcome, "Write.")
        for number in range(3):
            await ctx.sleep(DAY - random.random() * HOUR)
            await ctx.call(remind, number=number)
        return outcome

    nagging = team_of(nag, timeout=60)
    with Board(url, model=ScriptedModel(clerk=[Outcome(text="done")])) as board:
        run = board.run(nagging, Order())
        for days in range(3):
            assert sent == [0, 1, 2][:days]
            later(board, DAY, nagging)

        assert (run.status, sent, run.cost().total.calls) == ("done", [0, 1, 2], 1)


def test_each_branch_keeps_its_own_timers(board):
    woken = []

    def note(name: str) -> None:
        woken.append(name)

    async def branches(order: Order, ctx: Context) -> Outcome:
        async def branch(name, *hours):
            for each in hours:
                await ctx.sleep(each * HOUR)
            await ctx.call(note, name=name)

        await asyncio.gather(branch("at 6", 2, 4), branch("at 5", 1, 4), branch("at 4", 4))
        return Outcome(text="")

    both = team_of(branches)
    board.run(both, Order())
    for hour in range(1, 7):
        later(board, HOUR, both)
        assert woken == [f"at {n}" for n in range(4, hour + 1)]


def test_a_time_of_day_is_kept_and_one_that_is_past_does_not_park(board):
    moment = datetime.now(UTC) + DAY

    async def embargo(order: Order, ctx: Context) -> Outcome:
        await ctx.sleep(moment - 2 * DAY)
        await ctx.sleep(0)
        await ctx.sleep(moment)
        return Outcome(text="")

    run = board.run(held := team_of(embargo), Order())
    later(board, 23 * HOUR, held)
    assert (run.status, len(run.jobs())) == ("running", 1)
    later(board, HOUR, held)
    assert run.status == "done"


def test_a_question_can_time_out(board):
    async def asker(order: Order, ctx: Context) -> Outcome:
        answer = asyncio.create_task(ctx.ask_person(str, "Go on?"))
        waits = [answer, asyncio.create_task(ctx.sleep(DAY))]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return Outcome(text=answer.result() if answer.done() else "no answer")

    asking = team_of(asker)
    quick, slow = board.run(asking, Order()), board.run(asking, Order())
    quick.answer("q1", "yes")
    board.work(asking)
    later(board, DAY, asking)

    assert [run[Outcome].value.text for run in (quick, slow)] == ["yes", "no answer"]
    assert board.inbox() == []


def test_keys_sleep_apart(board):
    @role
    async def each_order(order: Each[Order], ctx: Context) -> Outcome:
        await ctx.sleep(order.hours * HOUR)
        return Outcome(text="")

    keyed = Team("keyed", [each_order], goal=Outcome)
    run = board.run(keyed, {"late": Order(hours=2), "soon": Order(hours=1)})
    assert [each.subject for each in run.why()] == ["each_order/soon"]
    later(board, HOUR, keyed)
    assert list(run.heads(Outcome)) == ["soon"]


def test_a_pause_holds_a_timer_and_a_cancel_ends_it_but_a_fork_keeps_it(board):
    paused, cancelled = board.run(team, Order()), board.run(team, Order())
    fork = cancelled.fork()
    paused.pause()
    cancelled.cancel()
    later(board, DAY)
    assert [run.status for run in (paused, cancelled, fork)] == ["waiting", "cancelled", "done"]

    paused.resume()
    board.work(team)
    assert paused.status == "done"


def test_a_parent_sleeps_with_its_child(board):
    @role(runs=[team])
    async def shop(order: Order, ctx: Context) -> Outcome:
        return await ctx.run(team, order)

    outer = Team("shop", [shop], goal=Outcome, timeout=60)
    run = board.run(outer, Order())
    assert run.status == "running" and "clerk sleeps until" in run.why()[0].message
    later(board, DAY, outer)
    assert run.status == "done"


def test_a_worker_that_stays_wakes_it_by_the_real_clock(board):
    run = board.start(team, Order(hours=0.3 / 3600))
    worker = threading.Thread(target=board.work, args=[team], kwargs={"until_idle": False})
    worker.start()
    try:
        while run.status != "done":
            time.sleep(0.02)
    finally:
        board.drain()
        worker.join()

    first, second = run.jobs()
    assert second.started_at - first.started_at >= timedelta(seconds=0.3)


@pytest.mark.parametrize(
    ("until", "message"),
    [
        (datetime(2030, 1, 1), "needs a time zone"),
        ("tomorrow", "takes a datetime, a timedelta or seconds"),
        (float("nan"), "takes a datetime"),
        (True, "takes a datetime"),
        (timedelta(days=40_000), "at most 100 years"),
        (datetime.max.replace(tzinfo=UTC), "at most 100 years"),
        (DAY, "needs a board"),
    ],
)
def test_a_wrong_time_is_refused(until, message):
    with pytest.raises(UsageError, match=message):
        asyncio.run(Context().sleep(until))


def test_the_command_says_that_it_sleeps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = blackboard("run tests.test_sleeping:team --hours 2", code=3).output

    assert "sleeps.\nclerk sleeps until" in shown and "Stopped" not in shown
    assert "clerk sleeps until" in blackboard("status last").output
