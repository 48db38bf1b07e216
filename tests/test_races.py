"""A role that waits for several things at once: each replay sees them end in the same order."""

import asyncio
import gc
from datetime import timedelta

import pytest

from blackboard import Artifact, BlackboardError, ChildError, Context, Team, role
from blackboard.testing import move_clock

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
KEYS = "bad", "good"


class Order(Artifact):
    text: str = ""


class Quote(Artifact):
    text: str


class Outcome(Artifact):
    text: str


@role
def supplier(order: Order) -> Quote:
    if order.text == "bad":
        raise BlackboardError("None in stock.")
    return Quote(text=order.text)


suppliers = Team("suppliers", [supplier], goal=Quote)


def team_of(function, **options):
    return Team("shop", [role(function, name="clerk", runs=[suppliers], **options)], goal=Outcome)


def later(board, by, team):
    move_clock(board, by)
    board.work(team)


async def is_first(one, other):
    tasks = [asyncio.ensure_future(each) for each in (one, other)]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    return tasks[0].done()


@pytest.mark.parametrize("days", [0, 1, 3])
def test_reminders_are_counted_the_same_after_the_answer(board, days, caplog):
    sent = []

    def remind(number: int) -> None:
        sent.append(number)

    async def clerk(order: Order, ctx: Context) -> Outcome:
        answer, count = asyncio.create_task(ctx.ask_person(bool, "Paid?")), 0
        while not await is_first(answer, ctx.sleep(DAY)):
            await ctx.call(remind, number=(count := count + 1))
        await ctx.sleep(14 * DAY)
        return Outcome(text=str(count))

    run = board.run(team := team_of(clerk), Order())
    for _ in range(days):
        later(board, DAY, team)
    run.answer(run.inbox()[0].subject, True)
    board.work(team)
    later(board, 13 * DAY, team)
    assert run.status == "running"
    later(board, DAY, team)

    gc.collect()
    assert (run[Outcome].value.text, len(sent)) == (str(days), days)
    assert "never retrieved" not in caplog.text


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_the_first_child_stays_the_first(board, order):
    bought = []

    def buy(text: str) -> None:
        bought.append(text)

    async def clerk(order: Order, ctx: Context) -> Outcome:
        asked = [ctx.run(suppliers, Order(text=key), key=key, approve_by="lead") for key in "ab"]
        quotes = asyncio.as_completed(asked)
        first = await next(quotes)
        await ctx.call(buy, text=first.text)
        return Outcome(text=first.text + (await next(quotes)).text)

    run = board.run(team := team_of(clerk), Order())
    children = {child.label[-1]: child for child in run.children()}
    for key in order:
        children[key].approve("quote@1", by="lead")
        board.work(team)

    assert (bought, run[Outcome].value.text) == ([order[0]], order)


@pytest.mark.parametrize("awaited", ["answer", "child"])
@pytest.mark.parametrize(("days", "outcome"), [(2, "True"), (4, "False")])
def test_the_winner_is_the_same_if_no_worker_ran_meanwhile(board, awaited, days, outcome):
    async def clerk(order: Order, ctx: Context) -> Outcome:
        if awaited == "answer":
            wait = ctx.ask_person(bool, "Paid?")
        else:
            wait = ctx.run(suppliers, order, approve_by="lead")
        return Outcome(text=str(await is_first(wait, ctx.sleep(3 * DAY))))

    run = board.run(team := team_of(clerk), Order())
    move_clock(board, days * DAY)
    if awaited == "answer":
        run.answer("q1", True)
    else:
        run.children()[0].approve("quote@1", by="lead")
    later(board, 30 * DAY, team)

    assert run[Outcome].value.text == outcome


def test_a_child_that_was_in_time_stays_so_through_an_edit(board):
    async def clerk(order: Order, ctx: Context) -> Outcome:
        quote = asyncio.create_task(ctx.run(suppliers, order, approve_by="lead"))
        if not await is_first(quote, ctx.sleep(DAY)):
            return Outcome(text="late")
        await ctx.sleep(2 * DAY)
        return Outcome(text=quote.result().text)

    run = board.run(team := team_of(clerk), Order(text="old"))
    (child,) = run.children()
    child.approve("quote@1", by="lead")
    board.work(team)
    child.update(Order(text="new"))
    later(board, 3 * DAY, team)
    assert run.status == "waiting"

    child.approve("quote@2", by="lead")
    board.work(team)
    assert run[Outcome].value.text == "new"


def test_a_sleep_is_not_cut_short_by_one_that_a_replay_skips(board):
    async def clerk(order: Order, ctx: Context) -> Outcome:
        try:
            await ctx.run(suppliers, order)
        except ChildError:
            await ctx.sleep(HOUR)
        await ctx.sleep(14 * DAY)
        return Outcome(text="")

    run = board.run(team := team_of(clerk), Order(text="bad"))
    later(board, DAY, team)
    run.children()[0].update(Order(text="good"))
    later(board, 12 * DAY, team)
    assert run.status == "running"
    later(board, DAY, team)
    assert run.status == "done"


def test_the_calls_that_follow_waits_overlap(board):
    both = asyncio.Barrier(2)

    async def meet(text: str) -> None:
        await asyncio.wait_for(both.wait(), 20)

    async def clerk(order: Order, ctx: Context) -> Outcome:
        async def branch(key):
            await ctx.sleep(HOUR)
            await ctx.call(meet, text=key)

        await asyncio.gather(*map(branch, "ab"))
        return Outcome(text="")

    run = board.run(team := team_of(clerk, retries=0), Order())
    later(board, DAY, team)
    assert run.status == "done"


def test_a_task_group_fails_its_job_as_gather_does(board):
    async def clerk(order: Order, ctx: Context) -> Outcome:
        async with asyncio.TaskGroup() as group:
            quotes = [group.create_task(ctx.run(suppliers, Order(text=e), key=e)) for e in KEYS]
        return Outcome(text=" ".join(each.result().text for each in quotes))

    run = board.run(team := team_of(clerk), Order())
    assert run.status == "failed" and "None in stock." in run.jobs()[-1].error

    next(each for each in run.children() if each.status == "failed").update(Order(text="found"))
    board.work(team)
    assert run[Outcome].value.text == "found good"


def test_a_timeout_holds_after_a_task_group_has_failed(board):
    async def fail():
        raise ValueError

    async def clerk(order: Order, ctx: Context) -> Outcome:
        with pytest.raises(ExceptionGroup):
            async with asyncio.TaskGroup() as group:
                group.create_task(fail())
        await asyncio.Event().wait()

    run = board.run(team_of(clerk, timeout=0.05, retries=0), Order())
    assert run.jobs()[-1].error == "It took longer than its 0.05 s."


def test_a_sleep_after_one_answer_goes_on_when_another_comes(board):
    async def clerk(order: Order, ctx: Context) -> Outcome:
        async def cool_off():
            await ctx.ask_person(bool, "Signed?")
            await ctx.sleep(2 * DAY)

        await asyncio.gather(cool_off(), ctx.ask_person(bool, "Paid?"))
        return Outcome(text="")

    run = board.run(team := team_of(clerk), Order())
    for _ in range(2):
        run.answer(run.inbox()[0].subject, True)
        board.work(team)
        later(board, DAY, team)

    assert run.status == "done"
