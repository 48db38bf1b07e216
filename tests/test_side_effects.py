"""A tool's call is made once, and its secrets reach the role but never the board."""

import asyncio
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blackboard import Board, Context, Team, role
from blackboard.testing import ScriptedModel
from blackboard.text.secrets import Secrets
from tests.teams import Brief, Draft, Final, Rubric

KEY = "sk-test-0123456789abcdef"


@pytest.mark.parametrize("fails", [False, True])
def test_a_job_that_succeeds_an_unfinished_one_does_not_repeat_its_call(board, fails):
    keys = []

    async def publish(text: str, idempotency_key: str) -> str:
        """Publishes."""
        keys.append(idempotency_key)
        if len(keys) == 1:
            await run.awrite(Rubric(banned="changed"))
            if fails:
                raise ConnectionError
        return f"Posted {len(keys)}."

    @role
    async def sender(draft: Draft, rubric: Rubric, ctx: Context) -> Final:
        assert ctx.run_id == run.id
        return Final(text=await ctx.call(publish, text=draft.text))

    run = board.start(team := Team("t", [sender], goal=Final), Draft(text="a"), Rubric(banned="x"))
    asyncio.run(board.awork(team))
    assert (len(keys), len(set(keys))) == (1 + fails, 1)
    assert run[Final].value.text == run[Final].jobs[0].tools[-1].result == f"Posted {1 + fails}."


def asking_after(tool, **arguments):
    @role
    async def clerk(brief: Brief, ctx: Context) -> Final:
        clerk.got.append(await ctx.call(tool, **arguments))
        await ctx.ask(Draft, f"Use {KEY}.")
        await ctx.ask_person(bool, "Go on?")
        return Final(text="Done.")

    clerk.got = []
    return Team("t", [clerk], goal=Final), clerk.got


def test_secrets_are_stored_as_placeholders_and_restored(url, monkeypatch, tmp_path):
    said, calls = f"Our customer runs postgres with {KEY}, not ⟦secret SHOP_KEY⟧.", []
    for name, value in ("SHOP_KEY", KEY), ("DB_PASSWORD", "postgres"), ("SORT_KEY", "customer"):
        monkeypatch.setenv(name, value)

    def fetch(api_key: str) -> str:
        """Asks the shop."""
        calls.append(api_key)
        return said

    team, got = asking_after(fetch, api_key=KEY)
    with Board(url, model=ScriptedModel(clerk=[{"text": f"I used {KEY}."}])) as board:
        run = board.run(team, Brief(topic="x"))
        run.answer("q1", True)
        monkeypatch.delenv("SHOP_KEY")
        board.work(team)
        assert run.status == "failed" and "unset variable SHOP_KEY" in run.why()[0].message
        monkeypatch.setenv("SHOP_KEY", KEY)
        run.retry()
        board.work(team)
        assert (run.status, got, calls) == ("done", [said, said], [KEY])
        assert "customer runs postgres with ⟦secret SHOP_KEY⟧" in run.jobs()[0].tools[0].result
        run.export(tmp_path / "b.zip", "bundle")
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        assert not any(KEY.encode() in bundle.read(name) for name in bundle.namelist())


@pytest.mark.parametrize(("password", "status"), [("hunter22", "failed"), ("password", "done")])
def test_a_result_that_cannot_be_restored_fails_the_job_and_is_not_fetched_again(password, status):
    calls = []

    def fetch() -> str:
        """Reads the manual."""
        calls.append(f"Use postgres://ana:{password}@localhost/db.")
        return calls[-1]

    team, got = asking_after(fetch)
    with Board(":memory:", model=ScriptedModel(clerk=[{"text": "x"}])) as board:
        run = board.run(team, Brief(topic="x"))
        run.answer("q1", True)
        board.work(team)
        assert (run.status, len(calls), got[0]) == (status, 1, calls[0])
        assert "hunter22" not in str(run.log())


PARTS = [KEY, KEY[:12], "⟦secret ", "A_KEY", "⟧", "x://u:", "@", "?password=", '"', "é", " ", "pw"]


@given(st.lists(st.sampled_from(PARTS), max_size=9).map("".join))
def test_what_is_hidden_has_no_secret_and_comes_back_as_it_was(text):
    secrets = Secrets({"A_KEY": KEY, "B_TOKEN": KEY[:12]})
    hidden = secrets.hide([text])
    assert KEY[:12] not in hidden[0]
    if "in a URL" not in hidden[0]:
        assert secrets.restore(hidden) == [text]
        assert secrets.fits(*(json.dumps(each, ensure_ascii=False) for each in (hidden, [text])))
