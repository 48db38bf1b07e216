"""The examples of whole projects: as they are meant to go, and with workers killed at random."""

import os
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from blackboard import Board, Budget
from blackboard.testing import move_clock
from tests import projects
from tests.commands import blackboard, suggested
from tests.dashboards import dashboard
from tests.faults import Scene, until
from tests.projects import FOLDER, briefs, campaign, launch, research, samples

KILLS = int(os.environ.get("BLACKBOARD_TEST_KILLS", "60"))
DAY = timedelta(days=1)


@pytest.fixture
def board(url, server):
    server.answer = projects.answer
    with Board(url) as board:
        yield board


def test_research_keeps_every_rounds_findings_and_redoes_only_what_an_edit_touches(board, server):
    run = board.run(research.team, research.Topic(text="Composting"), samples())
    rounds = run.children()

    assert [len(each.heads("finding")) for each in rounds] == [2, 2, 2]
    assert (run.status, len(server.requests)) == ("done", 3 + 6 + 1)

    rounds[1].write(research.Finding(question="heat", answer="Checked by hand."), "0")
    board.work(research.team)
    assert "Checked by hand." in run[research.Report].value.text
    assert len(server.requests) == 10 + 2  # the last round's questions, and the report


def test_a_campaign_is_signed_off_and_translated_under_one_budget(board, server):
    run = board.run(campaign.team, briefs(), samples(), budget=Budget(calls=4))
    assert (run.status, len(server.requests), run.cost().total.calls) == ("waiting", 4, 4)

    run.set_budget(Budget(calls=100))
    board.work(campaign.team)
    first, *others = board.inbox()
    assert [item.gate for item in (first, *others)] == ["lead"] * 3
    board.get(first.run).approve(first.subject, by="lead")
    board.work(campaign.team)
    assert (run.status, len(run.heads("translation"))) == ("waiting", 1)

    for item in others:
        board.get(item.run).approve(item.subject, by="lead")
    board.work(campaign.team)
    assert run.status == "done" and run.cost().total.calls == len(server.requests)
    assert "writer" in {e.earlier.origin.author for e in run.blame("final/start@1") if e.earlier}


def test_a_campaign_from_the_command_and_on_the_dashboard(board, url, monkeypatch):
    monkeypatch.setenv("BLACKBOARD_DB", url)
    given = f"--input {FOLDER}/briefs.json --sources builtin:samples"
    waiting = blackboard(f"run {FOLDER}/campaign.py {given}", code=3)
    run = board.get("last")
    assert len(blackboard("runs").stdout.splitlines()) == 2
    assert "commissioner/start" in blackboard("status last").stdout

    with dashboard(board, works=False) as client:
        assert client.get("/").text.count('class="row"') == 1
        page = client.get(f"/runs/{run.id}").text
        assert all(f'href="/runs/{child.id}"' in page for child in run.children())
        assert page.count("waits for the approval of lead") == 3
        assert f'href="/runs/{run.id}"' in client.get(f"/runs/{run.children()[0].id}").text

    for command in (each for each in suggested(waiting) if each.startswith("approve")):
        blackboard(f"{command} --by lead")
    assert "译" in blackboard(suggested(waiting)[-1]).stdout
    assert "content.writer" in blackboard("cost last").stdout
    assert "by writer" in blackboard("trace last translation/use").stdout
    with dashboard(board, works=False) as client:
        page = client.get(f"/runs/{run.id}/version?ref=content.final/commissioner/use@1").text
        assert f"/runs/{run.children()[2].id}/" in page


def test_a_launch_is_published_once_or_lapses_and_comes_weekly(board, capsys):
    def later(by):
        move_clock(board, by)
        board.work(launch.team)

    order = launch.Order(text="Offer", embargo=datetime.now(UTC) + 5 * DAY)
    paid, unpaid = board.run(launch.team, order), board.run(launch.team, order)
    later(2 * DAY)
    paid.write(launch.Payment(amount=9))
    later(DAY)
    assert (paid.status, unpaid[launch.Launch].value.address) == ("running", None)

    unpaid.write(launch.Payment(amount=9))
    later(2 * DAY)
    paid.write(launch.Payment(amount=10))
    later(DAY)
    assert (paid.status, unpaid.status, capsys.readouterr().out.count("Posted")) == (
        "done",
        "done",
        1,
    )

    board.schedule("weekly", launch.team, order, cron="0 9 * * 1", timezone="Asia/Shanghai")
    for _ in range(21):
        later(DAY)
    assert len(board.runs()) == 2 + 3


@pytest.mark.faults
@pytest.mark.timeout(240 + KILLS)
def test_workers_are_killed_at_random_through_all_three(board, url, server, tmp_path):
    scene, rng, posts = Scene(url, server, tmp_path), random.Random(0), tmp_path / "posts"
    server.answer = lambda request: time.sleep(0.03) or projects.answer(request)

    def start(kind):
        if kind == 0:
            return board.start(research.team, research.Topic(text=str(rng.random())), samples())
        if kind == 1:
            return board.start(campaign.team, briefs(), samples())
        embargo = datetime.now(UTC) + timedelta(seconds=1)
        return board.start(launch.team, launch.Order(text=str(rng.random()), embargo=embargo))

    def step_in():
        for item in board.inbox():
            if item.kind == "approval":
                board.get(item.run).approve(item.subject, by="lead")
            else:  # by sheer bad luck
                assert "Its worker died" in item.message
                board.get(item.run).retry()
        for run in board.runs(team=launch.team, status="running"):
            run.update(launch.Payment(amount=9))
        return all(run.status == "done" for run in runs)

    order = launch.Order(text="scheduled", embargo=datetime.now(UTC))
    first_tick = board.schedule("often", launch.team, order, cron="* * * * *").next_at
    try:
        living, runs = [scene.spawn(projects.work, server.url, posts) for _ in range(2)], []
        for turn in range(KILLS):
            runs += [start(turn // 4 % 3)] if turn % 4 == 0 else []
            time.sleep(rng.random() * 1.2)
            scene.kill(living.pop(rng.randrange(2)))
            living.append(scene.spawn(projects.work, server.url, posts))
            step_in()
        until(lambda: step_in() and board.schedules()[0].last_run, 120)
    finally:
        scene.close()

    for run in runs:
        labels = [child.label for child in run.children()]
        assert len(labels) == len(set(labels)) == (0 if run.team == "launch" else 3)
    # A post whose worker died in mid-call is made again, under the same key.
    keys = {line.partition(": ") for line in posts.read_text().splitlines()}
    texts = Counter(text for _, _, text in keys)
    assert [texts[run["order"].data["text"]] for run in runs if run.team == "launch"] == [1] * len(
        runs[2::3]
    )
    (schedule,) = board.schedules()
    ticks = (schedule.next_at - first_tick) // timedelta(minutes=1)
    assert len(board.runs(search="often")) == ticks - schedule.missed
    assert any(job.outcome == "released" for run in board.runs() for job in run.jobs())
