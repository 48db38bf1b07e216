"""Child runs under new code, in forks, and in extended teams."""

import asyncio
from datetime import timedelta

import pytest

from blackboard import All, Artifact, Board, Context, Team, UsageError, WiringError, role
from blackboard.roles.sources import Source
from blackboard.testing import move_clock
from tests.commands import data


class Topic(Artifact):
    text: str


class Plan(Artifact):
    topics: dict[str, str]


class Piece(Artifact):
    text: str


class TaggedPiece(Artifact, name="piece"):
    text: str
    tag: str


class RoomyPiece(Artifact, name="piece"):
    text: str
    tag: str = ""


class Issue(Artifact):
    text: str


@role
def writer(topic: Topic) -> Piece:
    return Piece(text=f"On {topic.text}.")


@role(name="writer")
def tagging_writer(topic: Topic) -> TaggedPiece:
    return TaggedPiece(text=f"Tagged {topic.text}.", tag="tree")


@role(name="writer")
def roomy_writer(topic: Topic) -> RoomyPiece:
    return RoomyPiece(text=f"Roomy {topic.text}.")


writers = Team("writers", [writer], goal=Piece)
tagging = Team("writers", [tagging_writer], goal=TaggedPiece)
roomy = Team("writers", [roomy_writer], goal=RoomyPiece)
PLAN = Plan(topics={"a": "ash", "b": "birch"})
OTHER_PLAN = Plan(topics={"a": "ash", "b": "beech"})


def magazine(child=writers, sleeps=False, **terms):
    @role(runs=[child])
    async def editor(plan: Plan, ctx: Context) -> Issue:
        calls = (ctx.run(child, Topic(text=t), key=key, **terms) for key, t in plan.topics.items())
        pieces = await asyncio.gather(*calls)
        if sleeps:
            await ctx.sleep(timedelta(days=3))
        return Issue(text=" ".join(each.text for each in pieces))

    return Team("magazine", [editor], goal=Issue)


tagged_magazine = magazine(tagging, sleeps=True)


def wake(board, team):
    move_clock(board, timedelta(days=4))
    board.work(team)


def ids(runs):
    return {each.id for each in runs}


# Deploys


@pytest.mark.parametrize("is_named", [False, True])
def test_check_and_upgrade_take_in_finished_children(board, is_named):
    run, new = board.run(magazine(sleeps=True), PLAN), magazine(tagging, sleeps=True)
    tree = ids([run, *run.children()])

    found = board.check(new)
    assert found.keys() == tree and "tag: Field required" in found[run.id][0]
    assert ids(board.upgrade(new, [run] if is_named else None)) == tree
    assert board.check(new) == {}
    wake(board, new)
    assert run[Issue].value.text == "Tagged ash. Tagged birch."


def test_the_commands_take_in_finished_children(board, url):
    run = board.run(magazine(sleeps=True), PLAN)
    tree, arguments = ids([run, *run.children()]), f"{__name__}:tagged_magazine --db '{url}'"

    assert {each["id"] for each in data(f"check {arguments}", code=1)} == tree
    assert {each["id"] for each in data(f"upgrade {arguments}")} == tree
    assert data(f"check {arguments}") == []


@pytest.mark.parametrize("way", ["upgrade", "old worker"])
def test_a_worker_lets_a_run_wait_whose_childs_result_does_not_fit(board, way):
    old, new = magazine(sleeps=True), magazine(tagging, sleeps=True)
    run = board.run(old, PLAN)
    wake(board, new)
    assert [item.kind for item in run.inbox()] == ["outdated"]

    if way == "upgrade":
        board.upgrade(new)
    board.work(new if way == "upgrade" else old)
    assert run.status == "done"


def test_results_that_still_fit_are_kept_and_closed_trees_are_left(board):
    closed, run = board.run(magazine(), PLAN), board.run(magazine(sleeps=True), PLAN)
    assert board.check(magazine(tagging)).keys().isdisjoint(ids([closed, *closed.children()]))

    new = magazine(roomy, sleeps=True)
    assert board.check(new) == {}
    wake(board, new)
    assert run[Issue].value.text == "On ash. On birch."


def test_check_and_upgrade_reach_a_finished_grandchild(board):
    def publisher(child):
        @role(runs=[child])
        async def publish(plan: Plan, ctx: Context) -> Issue:
            issue = await ctx.run(child, plan)
            await ctx.sleep(timedelta(days=3))
            return issue

        return Team("publisher", [publish], goal=Issue)

    run, new = board.run(publisher(magazine()), PLAN), publisher(magazine(tagging))
    (middle,) = run.children()
    assert board.check(new).keys() == ids([middle, *middle.children()])

    board.upgrade(new)
    wake(board, new)
    assert run[Issue].value.text == "Tagged ash. Tagged birch."


def test_upgrade_gives_a_finished_child_its_teams_new_goal(board):
    @role
    def binder(piece: Piece) -> Issue:
        return Issue(text=piece.text.upper())

    run = board.run(magazine(sleeps=True), PLAN)
    new = magazine(writers.extend("writers", add=[binder], goal=Issue), sleeps=True)
    assert board.check(new).keys() == ids(run.children())

    board.upgrade(new)
    wake(board, new)
    assert run[Issue].value.text == "ON ASH. ON BIRCH."


@pytest.mark.parametrize("has_work", [False, True])
def test_a_renamed_child_team_waits_for_an_upgrade(board, has_work):
    old, new = (magazine(e, approve_by="lead") for e in (writers, writers.extend("authors")))
    run = board.run(old, PLAN)
    run.children()[0].approve("piece@1", by="lead")
    board.work(old)
    if has_work:
        run.update(OTHER_PLAN)

    assert "writers is no longer run" in board.check(new)[run.id][0]
    board.work(new)
    assert len(run.children()) == 2

    board.upgrade(new)
    board.work(new)
    assert [each.status for each in run.children()] == ["done", "cancelled", "waiting", "waiting"]


def test_upgrade_of_a_fork_leaves_the_originals_children_alone(board):
    run, new = board.run(magazine(sleeps=True), PLAN), magazine(tagging, sleeps=True)
    fork = run.fork()
    assert fork.id in board.check(new)

    assert ids(board.upgrade(new, [fork])) == {fork.id}
    board.work(new)
    wake(board, new)
    assert fork[Issue].value.text == "Tagged ash. Tagged birch."
    assert [len(each.jobs()) for each in run.children()] == [1, 1]


# Forks


@pytest.mark.parametrize("has_snapshots", [False, True])
def test_a_fork_keeps_an_edit_in_a_child_that_it_calls_as_before(url, monkeypatch, has_snapshots):
    if has_snapshots:
        monkeypatch.setattr("blackboard.engine.snapshot._SMALLEST", 1)
    team = magazine()
    with Board(url) as board:
        run = board.run(team, PLAN)
        run.children()[0].write(Piece(text="Human words."), by="ann")
        board.work(team)
        logs = [len(each.log()) for each in run.children()]
        forks = [run.fork(), run.fork().fork()]
        for fork in forks:
            fork.update(OTHER_PLAN)

    with Board(url) as board:
        board.work(team)
        for fork in (board.get(each.id) for each in forks):
            assert fork["issue"].data == {"text": "Human words. On beech."}
            assert [each.label for each in fork.children()] == ["editor/b"]
        assert [len(each.log()) for each in board.get(run.id).children()] == logs


def test_a_fork_replays_a_parked_job_on_the_children_that_were_done(board):
    team = magazine(approve_by="lead")
    run = board.run(team, PLAN)
    run.children()[0].approve("piece@1", by="lead")
    fork = run.fork()
    board.work(team)

    (child,) = fork.children()
    child.approve("piece@1", by="lead")
    board.work(team)
    assert (fork.status, run.status) == ("done", "waiting")

    fork.redo_role("editor")
    board.work(team)
    assert len(fork.children()) == 3


@pytest.mark.parametrize("where", ["child", "child before the fork", "fork"])
def test_a_fork_can_go_on_after_a_childs_result_is_retracted(board, where):
    team = magazine()
    run = board.run(team, PLAN)
    entries = run.summary.entries
    if where == "child before the fork":
        run.children()[0].retract("piece@1", reason="False.")
    fork = run.fork(entries)
    if where == "child":
        run.children()[0].retract("piece@1", reason="False.")
    elif where == "fork":
        fork.retract("writers.piece/editor/a@1", reason="False.")
    board.work(team)

    (child,) = fork.children()
    assert fork.status == "waiting" and [item.kind for item in child.inbox()] == ["retracted"]
    child.write(Piece(text="True words."), by="ann")
    board.work(team)
    assert fork.status == "done" and not fork[Issue].tainted
    assert fork[Issue].value.text == "True words. On birch."


def test_a_fork_does_not_reuse_a_result_from_a_library_that_has_lost_a_source(board, tmp_path):
    @role
    def reader(topic: Topic, sources: All[Source]) -> Piece:
        return Piece(text=" ".join(sources[key].text.strip() for key in sources))

    readers = Team("readers", [reader], goal=Piece)

    @role(runs=[readers])
    async def editor(plan: Plan, sources: All[Source], ctx: Context) -> Issue:
        return Issue(text=(await ctx.run(readers, Topic(text="ash"), sources)).text)

    for name in ("ash", "birch"):
        (tmp_path / f"{name}.txt").write_text(name)
    library, team = board.library("trees"), Team("magazine", [editor], goal=Issue)
    library.add(*map(str, sorted(tmp_path.glob("*.txt"))))
    fork = board.run(team, PLAN, library).fork()

    fork.retract("source/ash.txt@1", reason="False.")
    fork.update(OTHER_PLAN)
    board.work(team)
    assert fork[Issue].value.text == "birch"


# Extending


@pytest.mark.parametrize("option", ["add", "replace"])
@pytest.mark.parametrize("given", [writer, {"writer": writer}])
def test_extend_asks_for_a_list(option, given):
    with pytest.raises(WiringError, match=f"{option}= takes a list"):
        writers.extend("others", **{option: given})


def test_extend_says_where_a_child_teams_role_gets_instructions():
    @role(asks=True)
    async def asker(topic: Topic, ctx: Context) -> Piece:
        return await ctx.ask(Piece, "Write.")

    team = magazine(Team("askers", [asker], goal=Piece))
    with pytest.raises(UsageError, match="when you start a run, or extend askers"):
        team.extend("other", more_instructions={"asker": "Be brief."})
