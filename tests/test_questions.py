"""`ctx.ask_person`."""

import asyncio
from contextlib import suppress

import pytest
from pydantic import BaseModel, field_validator

from blackboard import Board, ConflictError, Context, NotFoundError, Team, UsageError, role
from blackboard.testing import ScriptedModel
from tests.teams import Brief, Draft, judge, waiting

BRIEF = Brief(topic="x")


class Price(BaseModel):
    amount: float
    currency: str = "EUR"

    @field_validator("amount")
    @classmethod
    def _is_plausible(cls, amount):
        if amount > 1000:
            raise ValueError("no kettle costs so much")
        return amount


@role
async def writer(brief: Brief, ctx: Context) -> Draft:
    name = await ctx.ask(Draft, "Name it.")
    price = await ctx.ask_person(Price, f"What does {name.text} cost?")
    return Draft(text=f"{name.text}: {price.amount:g} {price.currency} #{ctx.round}")


TEAM = Team("pricing", [writer], goal=Draft)


@pytest.fixture
def model():
    return ScriptedModel(writer=lambda prompt: Draft(text="the kettle"))


@pytest.fixture
def board(url, model):
    with Board(url, model=model) as board:
        yield board


def test_a_parked_job_goes_on_without_paying_again(board, url, model):
    run = board.run(TEAM, BRIEF)
    (item,) = board.inbox()
    assert (run.status, item.message) == ("waiting", "writer asks: What does the kettle cost?")
    assert item.commands == (f"blackboard answer {run.id} q1 --item {item.id} amount=NUMBER",)
    with Board(url) as bare:
        assert bare.get(run.id).answer("q1", {"amount": 30}, by="sales")
    board.work(TEAM)
    assert (run[Draft].value.text, len(model.prompts)) == ("the kettle: 30 EUR #1", 1)
    assert [job.outcome for job in run.jobs()] == ["parked", "done"]
    (used,) = run[Draft].jobs[0].answers
    assert (used.by, used.answer) == ("sales", {"amount": 30, "currency": "EUR"})


def test_an_answer_counts_once_and_must_fit(board):
    run = board.run(TEAM, BRIEF)
    for wrong in ({"amount": "much"}, {"amont": 3}, {}, "30", {"amount": float("nan")}):
        with pytest.raises(UsageError):
            run.answer("q1", wrong)
    with pytest.raises(NotFoundError, match="Unanswered: q1"):
        run.answer("q7", {"amount": 30})
    assert run.answer("q1", Price(amount=30), by="sales")
    assert not run.answer("q1", {"Amount": 30})
    with pytest.raises(ConflictError, match="sales has already answered"):
        run.answer("q1", {"amount": 31})


def test_an_answer_that_only_the_class_can_refuse_is_asked_for_again(board):
    run = board.run(TEAM, BRIEF)
    run.answer("q1", {"amount": 5000})
    board.work(TEAM)
    assert "no kettle costs so much" in run.inbox()[0].message
    run.answer("q2", {"amount": 50})
    board.work(TEAM)
    assert run.status == "done"


def test_an_answer_binds_to_the_inputs_that_it_was_asked_on(board):
    run = board.run(TEAM, BRIEF)
    run.write(Brief(topic="y"))
    assert run.inbox() == []
    with pytest.raises(ConflictError, match="too late"):
        run.answer("q1", {"amount": 1})
    board.work(TEAM)
    run.answer("q2", {"amount": 2})
    run.write(Brief(topic="z"))
    board.work(TEAM)
    assert waiting(run) == [("question", "q3")]


def test_an_answer_outlasts_a_revision_but_not_a_redo(board):
    team = Team("pricing", [writer, judge("#1")], goal=Draft)
    run = board.run(team, BRIEF)
    run.answer("q1", {"amount": 30})
    board.work(team)
    assert (run.status, run[Draft].number) == ("done", 2)
    run.redo("draft@2")
    board.work(team)
    assert [item.kind for item in run.inbox()] == ["question"]


def test_the_same_question_twice_needs_two_answers(board):
    @role
    def insistent(brief: Brief, ctx: Context) -> Draft:
        async def count():
            tries = 1
            while not await ctx.ask_person(bool, "Now?"):
                tries += 1
            return tries

        return Draft(text=str(asyncio.run(count())))

    team = Team("insisting", [insistent], goal=Draft)
    run = board.run(team, BRIEF)
    for said in (False, False, True):
        run.answer(run.inbox()[0].subject, said)
        board.work(team)
    assert run[Draft].value.text == "3"


def test_a_role_cannot_publish_by_swallowing_its_parking(board):
    @role
    async def careless(brief: Brief, ctx: Context) -> Draft:
        with suppress(BaseException):
            await ctx.ask_person(bool, "May I?")
        return Draft(text="Taken for a yes.")

    run = board.run(Team("careless", [careless], goal=Draft), BRIEF)
    assert (waiting(run), run.read(Draft)) == ([("question", "q1")], None)


def test_calls_in_flight_arrive_before_the_job_is_parked(url):
    async def slowly(prompt):
        await asyncio.sleep(0.05)
        return Draft(text="slow")

    @role
    async def both(brief: Brief, ctx: Context) -> Draft:
        async with asyncio.TaskGroup() as tasks:
            asked = tasks.create_task(ctx.ask(Draft, "Write."))
            while not model.prompts:
                await asyncio.sleep(0.001)
            told = tasks.create_task(ctx.ask_person(str, "And?"))
        return Draft(text=asked.result().text + told.result())

    model, team = ScriptedModel(both=slowly), Team("both", [both], goal=Draft)
    with Board(url, model=model) as board:
        run = board.run(team, BRIEF)
        run.answer("q1", "!")
        board.work(team)
        assert (run[Draft].value.text, len(model.prompts)) == ("slow!", 1)
