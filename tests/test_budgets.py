"""Budgets, prices and rates, checked against what a server on loopback saw."""

import asyncio
import itertools
import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackboard import Board, Budget, Context, Each, Team, UsageError, role
from blackboard.testing import Reply, ScriptedModel
from tests.model_server import chunks, completion, error
from tests.teams import (
    Brief,
    Draft,
    Final,
    Section,
    Task,
    article,
    at_once,
    fan_out,
    judge,
    waiting,
)

TEXT = '{"text": "Words."}'
PRICES = {"some-model": (1000, 2000), "scripted": (1000, 2000)}


@role(name="section_writer", asks=True)
async def asking(task: Each[Task], ctx: Context) -> Section:
    return await ctx.ask(Section, "Write.")


TEAM = fan_out(section_writer=asking)


def sections(count):
    return Brief(topic=" ".join(f"k{n}={n}" for n in range(count)))


def greedy(request):
    """Uses all that it is allowed, up to 300 tokens."""
    allowed = request.get("max_tokens", 10**6)
    return completion(TEXT, "stop" if allowed >= 300 else "length", (100, min(allowed, 300)))


@pytest.fixture
def board(url, server):
    server.answer = greedy
    with Board(url, prices=PRICES) as board:
        yield board


def test_a_limit_on_calls_pauses_the_run_and_raising_it_resumes(board, server):
    run = board.run(TEAM, sections(10), budget=Budget(calls=4))
    (item,) = board.inbox()
    assert (run.status, len(server.requests), item.kind) == ("waiting", 4, "budget")
    assert item.commands == (f"blackboard budget {run.id} --item {item.id} calls=8",)
    assert "max_tokens" not in server.requests[0]
    board.work(TEAM)
    assert len(server.requests) == 4
    run.set_budget(Budget(calls=10), by="lead")
    board.work(TEAM)
    assert (run.status, len(server.requests), board.inbox()) == ("done", 10, [])


def test_there_are_finite_limits_by_default(url):
    @role
    async def endless(brief: Brief, ctx: Context) -> Draft:
        while True:
            await asyncio.gather(*(ctx.ask(Draft, "More.") for _ in range(100)))

    with Board(url, model=ScriptedModel(endless=lambda prompt: TEXT)) as board:
        run = board.run(Team("endless", [endless], goal=Draft), Brief(topic="x"))
        assert (waiting(run), run.cost().total.calls) == ([("budget", "calls")], 1000)
        assert run.budget().limits == Budget(calls=1000, jobs=100_000)
        run.set_budget(Budget(calls=math.inf))
        assert run.budget().limits == Budget(jobs=100_000)


@pytest.mark.parametrize("limit", [Budget(tokens=3000), Budget(money=4.5)], ids=["tokens", "money"])
def test_no_call_is_made_that_could_pass_the_limit(board, server, limit):
    run = board.run(TEAM, sections(20), budget=limit)
    served = [greedy(request)[1]["usage"] for request in server.requests]
    sent, received = (sum(each[name] for each in served) for name in list(served[0])[:2])
    total = run.cost().total
    assert (run.status, len(served) >= 4) == ("waiting", True)
    assert (total.input_tokens, total.output_tokens) == (sent, received)
    assert total.money == pytest.approx(sent / 1000 + received / 500)
    assert total.tokens <= (limit.tokens or math.inf) and total.money <= (limit.money or math.inf)
    run.set_budget(Budget(tokens=10**6, money=1000))
    board.work(TEAM)
    whole = [r for r in server.requests if r.get("max_tokens", 300) >= 300]
    assert (run.status, len(whole)) == ("done", 20)


def test_a_reply_that_the_budget_cut_short_pauses_the_run_and_is_not_repaired(board, server):
    server.answer = lambda request: completion("{", "length", (100, request["max_tokens"]))
    run = board.run(TEAM, sections(1), budget=Budget(tokens=3000))
    assert (waiting(run), len(server.requests)) == ([("budget", "tokens")], 1)
    server.answer = greedy
    run.set_budget(Budget(tokens=50_000))
    board.work(TEAM)
    assert run.status == "done"
    assert "could not be used" not in server.requests[1]["messages"][1]["content"]


@settings(max_examples=15)
@given(st.integers(0, 30_000), st.integers(1, 8), st.randoms(use_true_random=False))
def test_spending_stays_within_any_limit_whatever_the_replies(limit, concurrency, rng):
    used = []

    async def reply(prompt):
        await asyncio.sleep(rng.random() / 500)
        counts = len(prompt.user), rng.randint(0, prompt.max_tokens)
        used.append(sum(counts))
        return Reply(rng.choice([TEXT, TEXT, "no"]), "complete", *rng.choice([counts, counts, ()]))

    with Board(":memory:", model=ScriptedModel(section_writer=reply)) as board:
        run = board.run(TEAM, sections(6), budget=Budget(tokens=limit), concurrency=concurrency)
        assert sum(used) <= run.budget().spent.tokens <= limit


def test_missing_usage_is_unknown_and_counts_at_its_ceiling(board, server):
    server.script(completion(TEXT, usage=None))
    run = board.run(TEAM, sections(9), budget=Budget(tokens=20_000))
    total = run.cost().total
    assert (run.status, total.tokens, total.unknown) == ("waiting", None, len(server.requests))
    assert sum(request["max_tokens"] for request in server.requests) < 20_000


def test_a_refused_request_is_a_call_that_costs_nothing(board, server, quick_retries):
    server.script(error(503, "Busy."), completion(TEXT))
    total = board.run(TEAM, sections(1)).cost().total
    assert (total.calls, total.tokens, total.unpriced) == (2, 18, 0)


def test_a_limit_on_jobs_lets_running_jobs_end(board):
    run = board.run(TEAM, sections(5), budget=Budget(jobs=3))
    assert [job.outcome for job in run.jobs()] == ["done"] * 3
    assert waiting(run) == [("budget", "jobs")]


def test_time_counts_only_while_a_job_runs(board, skip_ahead):
    @role(name="writer")
    async def slow(brief: Brief, ctx: Context) -> Draft:
        skip_ahead(40)
        return Draft(text=f"#{ctx.round}")

    team = article(judge("#1", "#2"), writer=slow)
    run = board.start(team, Brief(topic="x"), budget=Budget(seconds=60))
    skip_ahead(86_400)
    board.work(team)
    assert (waiting(run), run[Draft].number) == ([("budget", "seconds")], 2)
    assert 80 <= run.budget().spent.seconds < 90
    run.set_budget(Budget(seconds=200))
    board.work(team)
    assert run.status == "done"


def test_a_group_s_budget_holds_across_runs_and_workers(board, server, url):
    board.group("week").set_budget(Budget(calls=13), by="lead")
    runs = [board.start(TEAM, sections(4), group="week") for _ in range(6)]
    outsider = board.start(TEAM, sections(4))

    def work():
        with Board(url, prices=PRICES) as other:
            other.work(TEAM, concurrency=3)

    assert at_once(work, work, work) == [None] * 3
    assert (len(server.requests), outsider.status) == (13 + 4, "done")
    assert {item.commands for item in board.inbox()} == {
        ("blackboard budget --group week calls=26",)
    }
    board.group("week").set_budget(Budget(calls=24), by="head")
    board.work(TEAM)
    assert [run.status for run in board.runs(group="week")] == ["done"] * 6
    spent = board.group("week").budget().spent
    assert (spent.calls, spent.tokens, spent.jobs) == (24, 9600, sum(len(r.jobs()) for r in runs))
    assert [change["by"] for change in board.group("week").log()] == ["lead", "head"]


def test_a_limit_on_money_is_refused_for_a_model_with_no_price(url, server, monkeypatch):
    server.answer = greedy
    with Board(url) as board:
        for begin in board.run, board.start:
            with pytest.raises(UsageError, match="some-model has no known price"):
                begin(TEAM, sections(1), budget=Budget(money=5))
        assert board.runs() == []
        with monkeypatch.context() as elsewhere:  # only the worker knows the model
            elsewhere.delenv("BLACKBOARD_MODEL")
            stored = board.start(TEAM, sections(1), budget=Budget(money=5))
        board.work(TEAM)
        assert "no known price" in stored.inbox()[0].message and not server.requests
        unlimited = board.run(TEAM, sections(1), group="week")
        assert (unlimited.budget().spent.money, unlimited.cost().total.unpriced) == (None, 1)
        for owner in (unlimited, board.group("week")):
            with pytest.raises(UsageError, match="had no price"):
                owner.set_budget(Budget(money=5))


@pytest.mark.parametrize(
    ("name", "money"),
    [
        ("gpt-4o-2024-08-06", 2.5 * 0.6 + 1.25 * 0.4 + 10),
        *(
            (name, None)
            for name in ("deepseek-r1:7b", "deepseek-chat", "gpt-oss-20b", "mistral-nemo")
        ),
    ],
)
def test_list_prices_hold_for_a_sold_model_and_not_for_a_local_namesake(server, name, money):
    status, body = completion(TEXT, usage=(10**6, 10**6))
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": 400_000}
    server.script((status, body))
    with Board(":memory:", model=name) as board:
        (call,) = board.run(TEAM, sections(1)).jobs()[1].calls
    assert call.money == money


def test_cost_is_broken_down_by_role_and_model(url, server, monkeypatch):
    @role(name="joiner", model="big")
    async def joining(brief: Brief, ctx: Context) -> Final:
        return await ctx.ask(Final, "Join.")

    monkeypatch.setenv("BLACKBOARD_PRICES", "some-model=1/2, big = $10/$20")
    server.answer = greedy
    team = Team("two", [TEAM.roles["splitter"], asking, joining], goal=Final)
    with Board(url) as board:
        parts = board.run(team, sections(2)).cost().parts
    assert {part: (usage.calls, usage.money) for part, usage in parts.items()} == {
        ("section_writer", "some-model"): (2, 0.0014),
        ("joiner", "big"): (1, 0.007),
    }


def test_the_ceiling_is_above_the_worst_run(url):
    @role(name="writer")
    async def writer(brief: Brief, ctx: Context) -> Draft:
        return await ctx.ask(Draft, "Write.")

    turns = itertools.count(1)

    def worst(prompt):
        turn = next(turns)
        return Reply("no" if turn % 3 else f'{{"text": "#{turn}"}}', "complete", 500, 8192)

    team = Team("worst", [writer, judge("#")], goal=Draft)
    with Board(url, model=ScriptedModel(writer=worst), prices=PRICES) as board:
        ceiling = board.ceiling(team, Brief(topic="x")).total
        assert board.runs() == []
        spent = board.run(team, Brief(topic="x")).budget().spent
        assert (ceiling.jobs, ceiling.calls) == (spent.jobs, spent.calls) == (8, 12)
        assert spent.tokens < ceiling.tokens and spent.money < ceiling.money
        wide = board.ceiling(TEAM, sections(1), budget=Budget(calls=10, money=3))
        assert (wide.roles["section_writer"].calls, wide.total.calls) == (math.inf, 10)
        assert wide.total.money == 3


def test_a_rate_is_shared_by_workers_and_waiting_on_it_costs_no_retry(board, server, url):
    arrived = []
    server.answer = lambda request: arrived.append(time.time()) or completion(TEXT)
    board.run(TEAM, sections(1))  # so that no import counts against the timeout below
    team = fan_out(section_writer=role(asking, name="section_writer", timeout=1.5, retries=0))
    board.set_rate("some-model", 240)
    runs, started = [board.start(team, sections(3)) for _ in range(3)], time.time()

    def work():
        with Board(url, prices=PRICES) as other:
            other.work(team, concurrency=5)

    at_once(work, work)
    assert [run.status for run in runs] == ["done"] * 3
    assert all(at >= started + nth * 0.25 - 0.02 for nth, at in enumerate(arrived[1:]))
    board.set_rate("some-model", None)
    assert board.rates() == {}


def test_a_paused_run_starts_no_job_and_no_call(url):
    @role(name="writer")
    async def writer(brief: Brief, ctx: Context) -> Draft:
        await ctx.ask(Draft, "First.")
        if len(run.jobs()) == 1:
            assert await run.apause(by="lead", reason="Wait.")
        return await ctx.ask(Draft, "Second.")

    model, team = ScriptedModel(writer=[TEXT, TEXT]), Team("two", [writer, judge()], goal=Draft)
    with Board(url, model=model) as board:
        run = board.start(team, Brief(topic="x"))
        board.work(team)
        assert (run.status, len(model.prompts)) == ("waiting", 1)
        assert [item.message for item in run.inbox()] == ["The run was paused by lead. Wait."]
        assert (run.pause(), run.resume(), run.resume()) == (False, True, False)
        board.work(team)
        assert (run.status, len(model.prompts)) == ("done", 2)


@pytest.mark.parametrize(
    "limits", [{"calls": -1}, {"calls": 1.5}, {"money": "5"}, {"money": math.nan}]
)
def test_a_limit_that_makes_no_sense_is_refused(limits):
    with pytest.raises(UsageError):
        Budget(**limits)


def test_a_limit_that_is_far_away_changes_no_request(board, server):
    for budget in None, Budget(tokens=10**6, money=1000):
        assert board.run(TEAM, sections(1), budget=budget).status == "done"
    assert server.requests[0] == server.requests[1]


def test_a_model_that_thinks_at_length_is_paid_once(board, server):
    def thinker(request):
        allowed = request.get("max_tokens", 10**6)
        return (
            completion(TEXT, usage=(100, 30_000))
            if allowed >= 30_000
            else completion("", "length", (100, allowed))
        )

    server.answer = thinker
    assert board.run(TEAM, sections(2), budget=Budget(tokens=100_000)).status == "done"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "refusal",
    [
        error(
            400,
            "'max_tokens' or 'max_completion_tokens' is too large: 9000. It has a "
            "maximum context length of 8192 tokens",
        ),
        error(
            400,
            "Its maximum context length is 8192 tokens. You requested 9000 (900 in the "
            "messages, 8100 in the completion).",
        ),
        error(
            400,
            "max_tokens is too large: 90000. This model supports at most 8192 completion tokens",
        ),
        error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        error(429, "Request too large for it on tokens per min (TPM): Limit 8192"),
    ],
)
def test_a_cap_that_the_server_cannot_take_fails_nothing(board, server, refusal):
    server.answer = lambda request: (
        refusal if request.get("max_tokens", 0) > 8192 else completion(TEXT)
    )
    run = board.run(TEAM, sections(1), budget=Budget(tokens=100_000))
    assert (run.status, run.cost().total.calls) == ("done", 1)
    assert server.requests[-1]["response_format"]["type"] == "json_schema"


def test_a_reply_cut_at_the_servers_own_limit_is_not_blamed_on_the_budget(board, server):
    server.script(completion("{", "length", (100, 4096)), completion(TEXT))
    assert board.run(TEAM, sections(1), budget=Budget(tokens=100_000)).status == "done"


def test_a_server_with_no_counts_does_not_use_up_a_large_budget(board, server):
    server.script(completion(TEXT, usage=None))
    assert board.run(TEAM, sections(30), budget=Budget(tokens=10**6)).status == "done"


def test_a_gateways_timeout_has_an_unknown_cost(board, server, quick_retries):
    server.script(error(504, "Gateway timeout"), completion(TEXT))
    run = board.run(TEAM, sections(1))
    assert (run.status, run.cost().total.unknown, run.cost().total.unpriced) == ("done", 1, 1)


@pytest.mark.parametrize("fault", ["stream", "gateway"])
def test_one_call_that_breaks_off_does_not_use_up_a_budget(board, server, quick_retries, fault):
    broken = 200, iter(list(chunks(completion(TEXT)[1]))[:2])
    server.script(broken if fault == "stream" else error(504, "Timeout"), completion(TEXT))
    run = board.run(TEAM, sections(1), budget=Budget(tokens=50_000))
    assert (run.status, run.cost().total.unknown) == ("done", 1)
    assert 8192 < run.budget().spent.tokens < 25_000


def test_writes_to_a_cache_cost_more(server):
    status, body = completion(TEXT, usage=(100_000, 0))
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": 20_000, "cache_write_tokens": 40_000}
    server.script((status, body))
    costs = []
    for prices in (
        None,
        {"claude-sonnet-4-5": (3, 15, 0.3)},
        {"claude-sonnet-4-5": (3, 15, 0.3, 3.75)},
    ):
        with Board(":memory:", model="claude-sonnet-4-5", prices=prices) as board:
            costs.append(board.run(TEAM, sections(1)).cost().total.money)
    assert costs == [pytest.approx(0.12 + 0.006 + 0.15)] * 3


def test_a_rate_in_tokens_goes_by_the_real_counts(board, server, monkeypatch):
    waits, sleep = [0], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(waits.append(seconds) or 0))
    server.script(completion(TEXT, usage=(4000, 1000)))
    board.set_rate("some-model", 60_000, unit="tokens")
    assert (board.rates(), board.rates("tokens")) == ({}, {"some-model": 60_000})
    assert board.run(TEAM, sections(5), concurrency=1).status == "done"
    assert 15 < max(waits) <= 20 and board.verify()
