"""Child runs: `ctx.run`, and what a tree shares."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest

from blackboard import (
    All,
    Artifact,
    Board,
    Budget,
    ChildError,
    ConflictError,
    Context,
    Each,
    File,
    NotFoundError,
    Team,
    UsageError,
    WiringError,
    person,
    role,
    verify_bundle,
)
from blackboard.roles import digest
from blackboard.roles.artifacts import Brief
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source
from blackboard.testing import ScriptedModel, move_clock


class Topic(Artifact):
    text: str


class Topics(Artifact):
    texts: dict[str, str]


class Tone(Artifact):
    text: str


class Facts(Artifact):
    text: str


class Piece(Artifact):
    text: str


class Bundle(Artifact):
    text: str


class Desk:
    """A child team that finds facts and writes a piece, and parents that run it."""

    def __init__(self):
        self.jobs, self.broken = Counter(), set()

        @role
        def finder(topic: Topic) -> Facts:
            self.jobs["finder", topic.text] += 1
            if topic.text in self.broken:
                raise ValueError(f"no facts on {topic.text}")
            return Facts(text=f"facts on {topic.text}")

        @role
        def writer(facts: Facts, tone: Tone | None) -> Piece:
            self.jobs["writer", facts.text] += 1
            return Piece(text=f"{facts.text}{tone.text if tone else ''}")

        self.child = Team("piece", [finder, writer], goal=Piece)

    def gathering(self, **terms):
        @role(runs=[self.child])
        async def gather(topics: Topics, tone: Tone | None, ctx: Context) -> Bundle:
            pieces = await asyncio.gather(
                *(
                    ctx.run(self.child, Topic(text=text), tone, key=key, **terms)
                    for key, text in topics.texts.items()
                )
            )
            return Bundle(text="; ".join(each.text for each in pieces))

        return Team("gathering", [gather], goal=Bundle)

    def by_key(self, **terms):
        @role(runs=[self.child])
        async def commission(topic: Each[Topic], ctx: Context) -> Piece:
            return await ctx.run(self.child, topic, **terms)

        @role
        def binder(pieces: All[Piece]) -> Bundle:
            return Bundle(text="; ".join(each.text for each in pieces.values()))

        return Team("by-key", [commission, binder], goal=Bundle)


@pytest.fixture
def desk():
    return Desk()


def topics(*texts):
    return Topics(texts={text[0]: text for text in texts})


def each_topic(*texts):
    return {text[0]: Topic(text=text) for text in texts}


def by_label(run):
    return {child.label: child for child in run.children()}


def around(child, name="outer"):
    @role(name=f"{name}_role", runs=[child])
    async def delegate(topics: Topics, ctx: Context) -> Bundle:
        return await ctx.run(child, topics)

    return Team(name, [delegate], goal=Bundle)


# Starting


def test_children_run_side_by_side_at_a_concurrency_of_one(board, desk):
    run = board.run(desk.gathering(), topics("ash", "birch", "cedar"), concurrency=1)

    assert run[Bundle].value.text == "facts on ash; facts on birch; facts on cedar"
    children = run.children()
    assert [child.label for child in children] == ["gather/a", "gather/b", "gather/c"]
    assert {child.parent.id for child in children} == {run.id} and run.parent is None
    assert len({child.created_at for child in children}) == 1
    assert children[1][Piece].value == Piece(text="facts on birch")
    assert set(desk.jobs.values()) == {1}
    assert board.get("last").id == run.id
    assert (len(board.runs()), len(board.runs(top_level=True))) == (4, 1)


def test_a_worker_for_the_parent_serves_every_depth(board, desk):
    team = around(around(desk.gathering(), "middle"))
    run, other = board.start(team, topics("ash")), board.start(team, topics("birch"))

    board.work(team, run=run)
    assert (run.status, other.jobs()) == ("done", [])
    board.work(team)

    assert other[Bundle].value.text == "facts on birch"


def test_a_plain_function_can_run_children(board, desk):
    @role(runs=[desk.child])
    def blocking(topics: Topics, ctx: Context) -> Bundle:
        async def both():
            calls = (ctx.run(desk.child, Topic(text=t), key=k) for k, t in topics.texts.items())
            return await asyncio.gather(*calls)

        return Bundle(text=" ".join(each.text for each in asyncio.run(both())))

    run = board.run(Team("blocking", [blocking], goal=Bundle), topics("ash", "birch"))

    assert run[Bundle].value.text == "facts on ash facts on birch"


def test_a_goal_with_keys_and_files_comes_back_whole(board):
    class Picture(Artifact):
        file: File

    @role
    def painter(topics: Topics) -> dict[str, Picture]:
        return {k: Picture(file=File(t.encode(), name=f"{k}.txt")) for k, t in topics.texts.items()}

    studio = Team("studio", [painter], goal=Picture)

    @role(runs=[studio])
    async def curator(topics: Topics, ctx: Context) -> Bundle:
        pictures = await ctx.run(studio, topics)
        return Bundle(text=str({key: each.file.data for key, each in pictures.items()}))

    run = board.run(Team("gallery", [curator], goal=Bundle), topics("birch", "ash"))

    assert run[Bundle].value.text == "{'b': b'birch', 'a': b'ash'}"


def test_a_branch_goes_on_while_its_sibling_waits_for_a_person(board, desk):
    @role(runs=[desk.child])
    async def chains(topics: Topics, ctx: Context) -> Bundle:
        async def chain(key, text):
            first = await ctx.run(desk.child, Topic(text=text), key=key, approve_by="lead")
            return await ctx.run(desk.child, Topic(text=first.text), key=f"{key}2")

        found = await asyncio.gather(*(chain(*each) for each in topics.texts.items()))
        return Bundle(text=str(len(found)))

    team = Team("chains", [chains], goal=Bundle)
    run = board.run(team, topics("ash", "birch"))
    by_label(run)["chains/b"].approve("piece@1", by="lead")
    board.work(team)

    statuses = {label: child.status for label, child in by_label(run).items()}
    assert statuses == {"chains/a": "waiting", "chains/b": "done", "chains/b2": "done"}


def test_a_sibling_that_first_asks_a_model_starts_its_child_too(url, desk):
    async def slowly(prompt):
        await asyncio.sleep(0.05)
        return '"birch"'

    @role(runs=[desk.child])
    async def mixed(topic: Topic, ctx: Context) -> Bundle:
        async def asked():
            await ctx.ask(Topic, "Name a tree.")
            named = await ctx.ask(Topic, "Name another.")
            return await ctx.run(desk.child, named, key="b", approve_by="lead")

        await asyncio.gather(ctx.run(desk.child, topic, key="a", approve_by="lead"), asked())
        return Bundle(text="")

    async def reply(prompt):
        await slowly(prompt)
        return Topic(text="birch")

    with Board(url, model=ScriptedModel(mixed=reply)) as board:
        run = board.run(Team("mixed", [mixed], goal=Bundle), Topic(text="ash"))

        assert [child.status for child in run.children()] == ["waiting", "waiting"]
        assert (len(run.jobs()), run.cost().total.calls) == (1, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ctx, team: ctx.run(team, Topic(text="b")), "called twice with no key"),
        (lambda ctx, team: ctx.run(digest.team, key="b"), "may not run digest. Name the team in"),
        (lambda ctx, team: ctx.run(team, Bundle(text=""), key="b"), "has no artifact bundle"),
        (lambda ctx, team: ctx.run(team, "ash", key="b"), "An input is an artifact"),
        (lambda ctx, team: ctx.run(team, Topic(text="b"), key=1), "A key must be a string"),
    ],
)
def test_a_wrong_call_fails_the_job_and_says_why(board, desk, call, message):
    @role(runs=[desk.child])
    async def careless(topic: Topic, ctx: Context) -> Bundle:
        await asyncio.gather(ctx.run(desk.child, topic), call(ctx, desk.child))
        return Bundle(text="")

    run = board.run(Team("careless", [careless], goal=Bundle), Topic(text="ash"))

    assert (run.status, run.children()) == ("failed", [])
    assert message in run.why()[0].message


def test_depth_and_number_are_limited(board, desk):
    team = desk.gathering()
    for depth in range(2, 11):
        team = around(team, f"depth{depth}")
    with pytest.raises(WiringError, match="more than 10 deep"):
        around(team)
    assert board.run(team, topics("ash"))[Bundle].value.text == "facts on ash"

    many = Topics(texts={str(n): "ash" for n in range(10_001)})
    run = board.run(desk.gathering(), many)
    assert "at most 10,000 children" in run.why()[0].message and not run.children()


def test_many_children_wake_their_parent_a_few_times(board, desk):
    run = board.run(desk.gathering(), Topics(texts={str(n): f"t{n}" for n in range(100)}))

    assert run.status == "done" and len(run.children()) == 100
    assert len(run.jobs()) < 10


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_long_loop_is_not_replayed_for_each_child(board, desk, concurrency):
    @role(runs=[desk.child])
    async def looping(topic: Topic, ctx: Context) -> Bundle:
        found = []
        for n in range(40):
            signer = "lead" if n == 30 else None
            with suppress(ChildError):
                given = Topic(text=f"{topic.text}{n}")
                found.append((await ctx.run(desk.child, given, key=str(n), approve_by=signer)).text)
        return Bundle(text=" ".join(found))

    desk.broken, team = {"a35", "b35"}, Team("looping", [looping], goal=Bundle)
    run = board.run(team, Topic(text="a"), concurrency=concurrency)
    for topic, ref in ("a", "piece@1"), ("b", "piece@2"):
        run.update(Topic(text=topic))
        board.work(team, concurrency=concurrency)
        assert run.status == "waiting"
        run.children()[30].approve(ref, by="lead")
        board.work(team, concurrency=concurrency)
        assert run[Bundle].value.text == " ".join(
            f"facts on {topic}{n}" for n in range(40) if n != 35
        )

    assert len(run.children()) == 40 and len(run.jobs()) < 2 * 32


# Waiting and failing


def test_a_parent_waits_with_its_child_and_names_the_blocker(board, desk):
    team = around(desk.gathering(approve_by="lead"))
    run = board.run(team, topics("ash"))
    (child,) = run.children()[0].children()

    assert (run.status, run.inbox()) == ("waiting", [])
    assert [item.run for item in board.inbox()] == [child.id]
    (blocker,) = run.why()
    assert blocker.kind == "child" and "piece@1 waits for the approval of lead" in blocker.message
    assert blocker.commands == board.inbox()[0].commands
    assert run.roles() == {"outer_role": {"awaiting children": 1}}

    child.approve("piece@1", by="lead")
    assert run.status == "running"
    board.work(team)
    assert run.status == "done"


def test_a_failure_reaches_the_parent_and_retry_reaches_the_child(board, desk):
    desk.broken, team = {"birch"}, around(desk.gathering())
    run = board.run(team, topics("ash", "birch"))

    assert run.status == "failed"
    assert "failed in finder: ValueError: no facts on birch" in run.why()[0].message

    desk.broken = set()
    run.retry()
    board.work(team)
    assert run[Bundle].value.text == "facts on ash; facts on birch"
    assert desk.jobs["finder", "ash"] == 1 and board.inbox() == []


def test_a_failure_can_be_caught_and_mended_in_the_child_later(board, desk):
    @role(runs=[desk.child])
    async def careful(topic: Topic, ctx: Context) -> Bundle:
        try:
            return Bundle(text=(await ctx.run(desk.child, topic)).text)
        except ChildError as error:
            return Bundle(text=f"without {error.run}")

    desk.broken, team = {"ash"}, Team("careful", [careful], goal=Bundle)
    run = board.run(team, Topic(text="ash"))
    (child,) = run.children()
    assert (run.status, run[Bundle].value.text) == ("done", f"without {child.id}")

    desk.broken = set()
    child.retry()
    board.work(team)
    assert run[Bundle].value.text == "facts on ash"


def test_a_child_that_a_person_cancels_fails_its_parent_until_that_is_retried(board, desk):
    team = desk.gathering(approve_by="lead")
    run = board.run(team, topics("ash"))
    run.children()[0].cancel()
    board.work(team)
    assert run.status == "failed" and "was cancelled" in run.why()[0].message

    run.retry()
    board.work(team)
    assert [child.status for child in run.children()] == ["cancelled", "waiting"]


def test_a_child_that_loses_a_race_with_a_sleep_is_cancelled(board, desk):
    @role(runs=[desk.child])
    async def impatient(topic: Topic, ctx: Context) -> Bundle:
        child = asyncio.create_task(ctx.run(desk.child, topic, approve_by="lead"))
        timer = asyncio.create_task(ctx.sleep(timedelta(days=1)))
        await asyncio.wait([child, timer], return_when=asyncio.FIRST_COMPLETED)
        return Bundle(text=child.result().text if child.done() else "too late")

    team = Team("impatient", [impatient], goal=Bundle)
    quick, slow = (board.run(team, Topic(text=text)) for text in ("ash", "birch"))
    quick.children()[0].approve("piece@1", by="lead")
    board.work(team)
    move_clock(board, timedelta(days=1))
    board.work(team)

    assert [run[Bundle].value.text for run in (quick, slow)] == ["facts on ash", "too late"]
    assert slow.children()[0].status == "cancelled" and board.inbox() == []


# The whole tree


def asking_tree():
    @role
    async def asker(topic: Topic, ctx: Context) -> Piece:
        await ctx.ask(Facts, "Find facts.")
        return await ctx.ask(Piece, "Write.")

    child = Team("asking", [asker], goal=Piece)

    @role(runs=[child])
    async def middle(topics: Topics, ctx: Context) -> Bundle:
        await ctx.ask(Facts, "Plan.")
        calls = (ctx.run(child, Topic(text=text), key=k) for k, text in topics.texts.items())
        return Bundle(text=str(len(await asyncio.gather(*calls))))

    def reply(prompt):
        return {"text": "words"}

    return around(Team("middle", [middle], goal=Bundle)), ScriptedModel(asker=reply, middle=reply)


def test_children_spend_the_budget_of_every_ancestor_and_of_the_group_once(url):
    team, model = asking_tree()
    with Board(url, model=model) as board:
        three = topics("ash", "birch", "cedar")
        run = board.run(team, three, budget=Budget(calls=4), group="trees")

        assert len(model.prompts) == run.cost().total.calls == run.budget().spent.calls == 4
        assert run.status == "waiting"
        assert [(item.run, item.kind) for item in board.inbox()] == [(run.id, "budget")]

        run.set_budget(Budget(calls=7))
        board.work(team)

        assert run.status == "done" and len(model.prompts) == 7
        assert (
            board.group("trees").budget().spent.calls == board.get(run.id).summary.usage.calls == 7
        )
        assert {role: usage.calls for (role, _), usage in run.cost().parts.items()} == {
            "middle.middle": 1,
            "asking.asker": 6,
        }


def test_a_groups_budget_stops_children(url):
    team, model = asking_tree()
    with Board(url, model=model) as board:
        board.group("trees").set_budget(Budget(calls=2))
        run = board.run(team, topics("ash", "birch"), group="trees")
        assert (run.status, len(model.prompts)) == ("waiting", 2)

        board.group("trees").set_budget(Budget(calls=5))
        board.work(team)
        assert run.status == "done"


def test_pause_and_cancel_reach_grandchildren(board, desk):
    team = around(desk.gathering(approve_by="lead"))
    run = board.run(team, topics("ash", "birch"))
    ash, birch = run.children()[0].children()

    run.pause()
    ash.update(Tone(text="!"))
    board.work(team)
    assert (ash.status, len(ash.jobs())) == ("waiting", 2)
    assert "stopped with its parent" in ash.why()[-1].message
    assert [item.run for item in board.inbox() if item.kind == "paused"] == [run.id]
    with pytest.raises(ConflictError, match="stopped with its parent"):
        ash.resume()

    run.resume()
    board.work(team)
    assert ash[Piece].value.text == "facts on ash!"

    birch.approve("piece@1", by="lead")
    run.cancel(by="lead")
    assert board.count() == {"cancelled": 3, "done": 1} and board.inbox() == []


def test_a_finished_child_that_is_reopened_under_a_paused_parent_stays_still(board, desk):
    team = desk.gathering()
    run = board.run(team, topics("ash"))
    run.pause()
    run.children()[0].update(Tone(text="!"))
    board.work(team)

    assert board.count() == {"waiting": 2}


def test_a_bundle_of_any_run_has_the_tree_and_goes_on_elsewhere(board, desk, tmp_path):
    team = around(desk.gathering(approve_by="lead"))
    run = board.run(team, topics("ash", "birch"))
    board.run(desk.child, Topic(text="other"))
    run.children()[0].children()[0].export(tmp_path / "tree.zip", "bundle")

    assert verify_bundle(tmp_path / "tree.zip").runs == 4
    with Board(tmp_path / "other.db") as other:
        other.import_bundle(tmp_path / "tree.zip")
        for item in other.inbox():
            other.get(item.run).approve(item.subject, by="lead")
        other.work(team)
        assert other.get(run.id).status == "done" and other.verify()


@pytest.mark.tampers
def test_verifying_a_parent_finds_a_child_whose_end_was_cut_off(board, desk):
    from sqlalchemy import text

    run = board.run(desk.gathering(), topics("ash"))
    (child,) = run.children()
    assert run.verify()
    cut = f"DELETE FROM blackboard_ledger WHERE run = '{child.id}' AND number = {child.entries}"
    board._runtime.database.change(text(cut))

    assert any(child.id in str(problem) for problem in run.verify().problems)


def test_erasing_a_run_erases_and_cancels_its_children(url, desk):
    with Board(url) as board:
        run = board.run(around(desk.gathering(approve_by="lead")), topics("zanzibar"), group="g")
        erased = run.erase()

        assert board.count() == {"cancelled": 3} and erased.runs == []
        assert all(each.erased for one in board.runs() for each in one.versions())
        assert board.find(text="zanzibar") == []


def test_erasing_a_version_erases_it_in_children_and_names_what_came_of_it(board, desk):
    run = board.run(desk.by_key(), each_topic("ash", "birch"))
    ash, birch = run.children()
    erased = run.erase("topic/a@1")

    assert erased.versions == ["topic/a@1", f"topic@1 of run {ash.id}"]
    assert f"facts@1 of run {ash.id}" in erased.derived + erased.quoting
    assert ash.version("topic@1").erased and not birch.version("topic@1").erased


def test_a_tree_is_pruned_whole_or_not_at_all(board, desk):
    team = desk.gathering(approve_by="lead")
    run = board.run(team, topics("ash", "birch"))
    ash, birch = run.children()
    ash.approve("piece@1", by="lead")
    board.work(team)
    assert board.prune(timedelta(0)) == []

    birch.approve("piece@1", by="lead")
    board.work(team)
    assert set(board.prune(timedelta(0))) == {run.id, ash.id, birch.id}
    with pytest.raises(NotFoundError):
        board.get(ash.id)


def test_trace_and_blame_lead_into_the_child(board, desk):
    run = board.run(desk.by_key(), each_topic("ash"))
    (child,) = run.children()

    def walk(node):
        yield node.version.run, node.version.ref
        for each in node.inputs:
            yield from walk(each)

    met = list(walk(run.trace()[0]))
    assert (child.id, "facts@1") in met and met[-1] == (run.id, "topic/a@1")
    (blame,) = run.blame()
    assert (blame.origin.ref, blame.origin.is_by_person) == ("piece.piece/commission/a@1", False)
    assert (blame.earlier.origin.run, blame.earlier.origin.author) == (child.id, "finder")
    with pytest.raises(UsageError, match="result of a child run"):
        run.reject(blame.origin, reason="No.")


# Incremental


@pytest.mark.parametrize("shape", ["gathering", "by_key"])
def test_changing_one_topic_updates_only_that_child(board, desk, shape):
    team, given = getattr(desk, shape)(), topics if shape == "gathering" else each_topic
    run = board.run(team, given("ash", "birch", "cedar"))
    before = {child.id: child.entries for child in run.children()}

    run.update(given("ash", "beech", "cedar"))
    board.work(team)

    assert run[Bundle].value.text == "facts on ash; facts on beech; facts on cedar"
    assert [each.entries == before[each.id] for each in run.children()] == [True, False, True]


def test_an_updated_child_redoes_only_what_is_affected_and_is_signed_off_again(board, desk):
    team = desk.gathering(approve_by="lead")
    run = board.run(team, topics("ash"))
    (child,) = run.children()
    child.approve("piece@1", by="lead")
    board.work(team)

    run.update(Tone(text="!"))
    board.work(team)

    assert desk.jobs == {("finder", "ash"): 1, ("writer", "facts on ash"): 2}
    assert run.status == "waiting" and board.inbox()[0].subject == "piece@2"


def test_what_a_person_gave_a_child_stays_until_its_parent_changes_that_very_input(board, desk):
    team = desk.gathering()
    run = board.run(team, topics("ash"))
    run.children()[0].update(Tone(text="!"))
    run.update(topics("alder"))
    board.work(team)
    assert run[Bundle].value.text == "facts on alder!"

    run.update(Tone(text="?"))
    board.work(team)
    assert run[Bundle].value.text == "facts on alder?"
    run.update(topics("alder"), replace=True)
    board.work(team)
    assert run[Bundle].value.text == "facts on alder"


def test_impact_follows_what_a_role_made_of_a_result_for_its_next_child(board, desk):
    @role(runs=[desk.child])
    async def looping(topic: Topic, ctx: Context) -> Bundle:
        first = await ctx.run(desk.child, Topic(text=f"{topic.text} 1"), key="1")
        second = await ctx.run(desk.child, Topic(text=f"{first.text} 2"), key="2")
        return Bundle(text=second.text)

    run = board.run(Team("looping", [looping], goal=Bundle), Topic(text="ash"))
    first, second = run.children()

    assert {each.run for each in first.impact("facts@1")} == {run.id, first.id, second.id}
    assert {each.run for each in second.impact("facts@1")} == {run.id, second.id}


def test_an_edit_in_a_finished_child_reopens_every_ancestor(board, desk):
    team = around(desk.gathering())
    run = board.run(team, topics("ash", "birch"))
    run.children()[0].children()[1].write(Facts(text="better facts"))

    assert run.status == "running" and run[Bundle].stale
    board.work(team)
    assert run[Bundle].value.text == "facts on ash; better facts" and not run[Bundle].stale


def test_a_child_that_comes_out_the_same_wakes_no_one(board, desk):
    team = desk.gathering()
    run = board.run(team, topics("ash"))
    jobs = len(run.jobs())
    run.children()[0].redo("facts@1")
    board.work(team)

    assert (run.status, len(run.jobs())) == ("done", jobs)


def test_a_changed_child_costs_its_parent_only_the_calls_that_it_affects(url, desk):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    @role(runs=[desk.child])
    async def lead(topic: Topic, ctx: Context) -> Bundle:
        planned = await ctx.ask(Topic, "Plan.")
        await ctx.call(pay, amount=5)
        await ctx.sleep(timedelta(hours=1))
        piece = await ctx.run(desk.child, planned)
        return await ctx.ask(Bundle, "Sum up.", show={"piece": piece})

    model = ScriptedModel(lead=[Topic(text="ash"), Bundle(text="first"), Bundle(text="second")])
    team = Team("lead", [lead], goal=Bundle)
    with Board(url, model=model) as board:
        run = board.run(team, Topic(text="trees"))
        move_clock(board, timedelta(hours=1))
        board.work(team)
        run.children()[0].write(Facts(text="better facts"))
        board.work(team)

        assert (run.status, run[Bundle].value.text, paid) == ("done", "second", [5])


def test_a_retraction_in_a_child_taints_the_parent_until_it_is_redone(board, desk):
    team = desk.by_key()
    run = board.run(team, each_topic("ash", "birch"))
    ash = run.children()[0]
    ash.retract("facts@1", reason="Wrong.")

    assert run.status == "waiting" or run.status == "running"
    assert run[Bundle].tainted and not run.read(Piece, "b").tainted
    ash.write(Facts(text="true facts"))
    board.work(team)
    assert run[Bundle].value.text == "true facts; facts on birch" and not run[Bundle].tainted


def test_work_that_comes_out_the_same_is_clean_again_down_a_chain_of_children(board):
    @role
    def writer(tones: All[Tone]) -> Piece:
        return Piece(text="the same")

    @role
    def translator(piece: Piece) -> Bundle:
        return Bundle(text=piece.text.upper())

    first, second = Team("first", [writer], goal=Piece), Team("second", [translator], goal=Bundle)

    @role(runs=[first, second])
    async def chain(tones: All[Tone], ctx: Context) -> Bundle:
        return await ctx.run(second, await ctx.run(first, tones, key="1"), key="2")

    team = Team("chain", [chain], goal=Bundle)
    run = board.run(team, {"good": Tone(text="good"), "bad": Tone(text="bad")})
    written, translated = run.children()
    written.retract("tone/bad@1")
    assert translated[Bundle].tainted and run[Bundle].tainted
    board.work(team)

    assert board.count() == {"done": 3}
    assert not (translated[Bundle].tainted or run[Bundle].tainted)


def test_retracting_a_result_in_the_parent_retracts_it_in_the_child(board, desk):
    team = desk.gathering()
    run = board.run(team, topics("ash"))
    run.retract("piece.piece/gather/a@1")
    board.work(team)

    assert run.status == "waiting" and run.children()[0].version("piece@1").status == "retracted"


def test_a_child_that_is_no_longer_called_is_cancelled_if_open_and_kept_if_done(board, desk):
    team = desk.gathering(approve_by="lead")
    run = board.run(team, topics("ash", "birch", "cedar"))
    ash, birch, cedar = run.children()
    ash.approve("piece@1", by="lead")

    run.update(topics("cedar"))
    board.work(team)
    assert [each.status for each in (ash, birch, cedar)] == ["done", "cancelled", "waiting"]

    cedar.approve("piece@1", by="lead")
    board.work(team)
    ash.write(Facts(text="edited"))
    assert run.status == "done"

    run.update(topics("ash", "birch"))
    board.work(team)
    assert [each.label for each in run.children()][3:] == ["gather/b"]


def test_a_key_that_is_taken_away_or_written_by_a_person_cancels_its_child(board, desk):
    team = desk.by_key(approve_by="lead")
    run = board.run(team, each_topic("ash", "birch", "cedar"))
    run.update(each_topic("ash", "birch"), replace=True)
    run.write(Piece(text="by hand"), "b")

    assert [each.status for each in run.children()] == ["waiting", "cancelled", "cancelled"]


def test_redo_and_a_fork_make_new_children(board, desk):
    team = desk.gathering(approve_by="lead")
    run = board.run(team, topics("ash"))
    fork = run.fork()
    run.redo_role("gather")
    board.work(team)

    assert [each.status for each in run.children()] == ["cancelled", "waiting"]
    assert [each.status for each in fork.children()] == ["waiting"]
    assert run.children()[1].fork().parent is None


def test_a_judge_can_run_a_child_and_people_are_still_asked_last(board, desk):
    @role
    def drafter(topic: Topic) -> Bundle:
        return Bundle(text=topic.text)

    @role(judges=Bundle, runs=[desk.child])
    async def judge(bundle: Bundle, ctx: Context) -> None:
        await ctx.run(desk.child, Topic(text=bundle.text), approve_by="expert")
        ctx.approve()

    team = Team("judged", [drafter, judge, person("lead", judges=Bundle)], goal=Bundle)
    run = board.run(team, Topic(text="ash"))
    with pytest.raises(ConflictError, match="asked last"):
        run.approve("bundle@1", by="lead")

    run.children()[0].approve("piece@1", by="expert")
    board.work(team)
    assert [item.gate for item in board.inbox()] == ["lead"]


# Sources


@role(runs=[digest.team])
async def commission(brief: Each[Brief], sources: All[Source], ctx: Context) -> Final:
    return await ctx.run(digest.team, brief, sources)


campaign = Team("campaign", [commission], goal=Final)


@pytest.fixture
def trees(board, tmp_path):
    for name in ("ash", "birch"):
        for part in (1, 2):
            text = f"# {name} {part}\n\nThe {name} grows in soil number {part} and likes the rain."
            (tmp_path / f"{name}{part}.md").write_text(text)
    library = board.library("trees")
    library.add(*map(str, sorted(tmp_path.glob("*.md"))))
    briefs = {name: Brief(topic=name, length=100) for name in ("ash", "birch")}
    return board.run(campaign, briefs, library), library


def cited(run):
    return {each.source for head in run.heads(Final).values() for each in head.value.citations}


def test_a_library_is_passed_on_as_one_reference(trees):
    run, _ = trees

    assert run.status == "done" and "source/ash1.md@1" in cited(run)
    assert all(any(v.is_library for v in child.versions()) for child in run.children())


@pytest.mark.parametrize("where", ["parent", "library"])
def test_a_retracted_source_leaves_every_child_and_those_started_later(board, trees, where):
    run, library = trees
    (run if where == "parent" else library.record).retract("source/ash1.md@1", reason="Wrong.")
    assert run.read(Final, "ash").tainted
    run.update({"again": Brief(topic="ash soil", length=100)})
    board.work(campaign)

    assert run.status == "done" and len(run.children()) == 3
    assert "source/ash2.md@1" in cited(run) and "source/ash1.md@1" not in cited(run)
    assert not any(each.tainted for each in run.heads(Final).values())


def test_impact_and_erase_find_a_source_that_only_a_child_read(board, trees):
    run, _ = trees
    affected = {(each.run, each.ref) for each in run.impact("source/ash1.md@1")}
    assert (run.id, "final/ash@1") in affected

    run.erase("source/ash1.md@1")
    assert all(child.version("source/ash1.md@1").erased for child in run.children())
