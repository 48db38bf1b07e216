"""Schedules."""

import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blackboard import Artifact, Board, Budget, NotFoundError, Team, UsageError, role
from blackboard.roles import digest
from blackboard.roles.artifacts import Brief
from blackboard.testing import move_clock
from tests.commands import blackboard, data

HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(days=7)


class Topic(Artifact):
    text: str


class Report(Artifact):
    text: str


@role
def reporter(topic: Topic) -> Report:
    return Report(text=f"on {topic.text}")


team = Team("reports", [reporter], goal=Report)
trees = Topic(text="trees")


def later(board, by, who=team):
    move_clock(board, by)
    board.work(who)


def set_clock(board, moment):
    move_clock(board, moment - datetime.now(UTC))


def test_each_tick_starts_one_run_on_the_schedules_terms(board):
    terms = {"group": "news", "approve_by": "lead", "budget": Budget(calls=3), "by": "ops"}
    added = board.schedule(
        "weekly", team, trees, cron="0 9 * * 1", timezone="Asia/Shanghai", **terms
    )
    assert f"{added.next_at:%a %H:%M %z}" == "Mon 09:00 +0800"
    board.work(team)
    assert (board.runs(), board.inbox(), board.count()) == ([], [], {})

    later(board, WEEK)
    board.work(team)
    (run,) = board.runs()
    assert (run.status, run.group, run.budget().limits.calls) == ("waiting", "news", 3)
    assert run.label == f"weekly-{added.next_at:%Y-%m-%d}-0900"
    assert (run.log()[0]["schedule"], run.log()[0]["by"]) == ("weekly", "ops")
    (now,) = board.schedules()
    assert (now.last_run, now.next_at - added.next_at, now.missed) == (run.id, WEEK, 0)


def test_of_missed_ticks_only_the_last_starts_a_run(board):
    first = board.schedule("daily", team, trees, cron="0 9 * * *").next_at
    set_clock(board, first + 3 * DAY + HOUR)
    board.work(team)

    assert [run.label for run in board.runs()] == [f"daily-{first + 3 * DAY:%Y-%m-%d}-0900"]
    assert board.schedules()[0].missed == 3


def test_many_workers_store_one_schedule_and_start_one_run_a_tick(url):
    boards, barrier = [Board(url) for _ in range(4)], threading.Barrier(4, timeout=60)

    def serve(board):
        with board:
            board.schedule("hourly", team, trees, cron=f"{minute} * * * *")
            for _ in range(3):
                barrier.wait()
                later(board, HOUR)

    minute = (datetime.now(UTC).minute + 30) % 60
    threads = [threading.Thread(target=serve, args=[board]) for board in boards]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    with Board(url) as board:
        assert list(Counter(run.label for run in board.runs()).values()) == [1, 1, 1]
        assert [each.rows for each in board.schedules()] == [None]


@pytest.mark.parametrize("day", [datetime(2050, 3, 13), datetime(2050, 11, 6)])
@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *"])
def test_a_change_of_daylight_saving_loses_and_doubles_no_tick(day, cron):
    zone = ZoneInfo("America/New_York")
    with Board(":memory:") as board:
        set_clock(board, day.replace(tzinfo=zone) - HOUR)
        board.schedule("nightly", team, trees, cron=cron, timezone="America/New_York")
        for _ in range(18):
            later(board, HOUR / 3)
            board.schedule("nightly", team, trees, cron=cron, timezone="America/New_York")

        assert len(board.runs()) == 1
        assert board.schedules()[0].next_at.date() == (day + DAY).date()


@settings(max_examples=20)
@given(
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo"]),
    st.integers(0, 3) | st.just(23),
    st.integers(0, 59),
)
def test_a_daily_time_ticks_on_every_day_of_a_year(zone, hour, minute):
    from blackboard.worker.cron import Cron

    cron, start = Cron(f"{minute} {hour} * * *", zone), datetime(2030, 1, 1, tzinfo=ZoneInfo(zone))
    first = cron.after(round(start.timestamp() * 1000) - 1000)
    end = round(start.replace(year=2031).timestamp() * 1000) - 1000

    assert cron.latest(first, end)[1] + 1 == 365


def test_the_same_schedule_again_changes_nothing_and_another_keeps_a_tick_that_is_due(board):
    added = board.schedule("daily", team, trees, cron="0 9 * * *")
    entries = board.verify().entries
    assert board.schedule("daily", team, trees, cron="0  9 * * *", timezone="utc") == added
    assert board.verify().entries == entries

    move_clock(board, DAY)
    board.schedule("daily", team, Topic(text="rivers"), cron="0 9 * * *")
    board.work(team)
    assert [run[Report].value.text for run in board.runs()] == ["on rivers"]


def test_a_removed_schedule_starts_nothing_and_can_be_pruned_and_added_again(board):
    board.schedule("daily", team, trees, cron="0 9 * * *")
    assert board.prune(timedelta(0)) == []
    board.unschedule("daily")
    later(board, DAY)
    assert (board.runs(), board.schedules(), len(board.prune(timedelta(0)))) == ([], [], 1)
    with pytest.raises(NotFoundError, match="no schedule 'daily'"):
        board.unschedule("daily")

    board.schedule("daily", team, trees, cron="0 9 * * *")
    later(board, DAY)
    assert len(board.runs()) == 1


def test_a_schedule_moves_with_its_board_and_follows_a_deploy(board, tmp_path):
    class Copy(Artifact):
        text: str

    @role
    def copier(report: Report) -> Copy:
        return Copy(text=report.text)

    board.schedule("daily", team, trees, cron="0 9 * * *")
    board.export(tmp_path / "board.zip")
    with Board(tmp_path / "other.db") as other:
        other.import_bundle(tmp_path / "board.zip")
        later(other, DAY, team.extend("reports", add=[copier]))
        assert other.get("last")[Copy].value.text == "on trees" and other.verify()


def test_a_library_is_taken_as_it_stands_and_a_retracted_source_stays_out(board, tmp_path):
    for name in ("first", "second", "third"):
        (tmp_path / f"{name}.md").write_text(f"# {name}\n\nThe {name} tree is an ash in the rain.")
    library = board.library("trees")
    library.add(str(tmp_path / "first.md"), str(tmp_path / "second.md"))
    board.schedule("daily", digest.team, Brief(topic="ash"), library, cron="0 9 * * *")
    library.add(str(tmp_path / "third.md"))
    board.retract(board.impact(tmp_path / "first.md"), reason="Wrong.")
    later(board, DAY, digest.team)

    assert list(board.get("last").heads("source")) == ["second.md", "third.md"]


def test_a_run_whose_input_was_retracted_waits_for_a_person(board):
    board.schedule("daily", team, trees, cron="0 9 * * *")
    board.retract(board.impact('{"text": "trees"}'), reason="Wrong.")
    later(board, DAY)

    assert [item.kind for item in board.inbox()] == ["input"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"cron": "every monday"}, "has five fields"),
        ({"cron": "* * * * * *"}, "has five fields"),
        ({"cron": "61 * * * *"}, "is invalid: bad minute"),
        ({"cron": "0 0 31 2 *"}, "is invalid"),
        ({"cron": "0 9 * * 1", "timezone": "Beijing"}, "no time zone 'Beijing'"),
        ({"cron": "0 9 * * 1", "timezone": "../etc"}, "no time zone"),
    ],
)
def test_a_wrong_schedule_is_refused(terms, message):
    with Board(":memory:") as board:
        with pytest.raises(UsageError, match=message):
            board.schedule("daily", team, trees, **terms)
        with pytest.raises(UsageError, match="needs the input topic"):
            board.schedule("daily", team, cron="0 9 * * 1")
        assert board.schedules() == []


def test_the_command_schedules_a_run_and_a_batch(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLACKBOARD_DB", url)
    (tmp_path / "rows.csv").write_text("id;Text\nr1;ash\nr2;birch\n")
    spec, when = "tests.test_schedules:team", "--cron '0 9 * * 1' --timezone Asia/Shanghai"
    assert "Mon" in blackboard(f"schedule add one {spec} --text cedar {when}").stdout
    tick = data(f"schedule add rows {spec} {when} --batch rows.csv --budget jobs=1")["next_at"]
    assert [(e["name"], e["rows"]) for e in data("schedule list")] == [("one", None), ("rows", 2)]

    with Board(url) as board:
        later(board, WEEK)
        name = f"rows-{tick[:10]}-0900"
        assert board.count(group=name) == {"done": 1, "waiting": 1}
    blackboard("schedule remove one")
    assert "no schedule 'one'. There are: rows" in blackboard("schedule remove one", 2).output

    shown = blackboard(f"batch {spec} rows.csv --name {name} --budget jobs=2 --out out").output
    assert "2 unchanged" in shown and len(list((tmp_path / "out").glob("r?-*.md"))) == 2
