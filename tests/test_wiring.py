"""Mistakes that are refused when the team is made."""

from __future__ import annotations

import pytest

from blackboard import All, Artifact, Board, Context, Each, Team, Unverified, WiringError, role
from tests.teams import (
    Brief,
    Draft,
    Final,
    Outline,
    Task,
    judge,
    planner,
    publisher,
    splitter,
    writer,
)


def no_annotation(brief) -> Final: ...
def no_return(brief: Brief): ...
def not_an_artifact(brief: str) -> Final: ...
def plain_dict(tasks: dict[str, Task]) -> Final: ...
def returns_a_list(brief: Brief) -> list[Final]: ...
def unknown_name(brief: Missing) -> Final: ...  # noqa: F821
def starred(*briefs: Brief) -> Final: ...
def one_of_many(task: Task) -> Final: ...
def each_of_one(outline: Each[Outline]) -> Final: ...
def both(tasks: Each[All[Task]]) -> Final: ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (no_annotation, "parameter brief of no_annotation has no annotation"),
        (no_return, "no_return has no return annotation"),
        (not_an_artifact, "parameter brief of not_an_artifact is str"),
        (plain_dict, r"of plain_dict is dict\[str, Task\]"),
        (returns_a_list, r"returns_a_list returns list\[Final\]"),
        (unknown_name, "annotation of unknown_name cannot be resolved.*Missing"),
        (starred, "briefs of starred"),
        (one_of_many, "one_of_many needs one task, but there are many .written by splitter"),
        (each_of_one, "each_of_one needs each outline, but planner writes only one"),
        (both, "of both cannot be both Each and All"),
    ],
)
def test_a_bad_signature_is_refused_by_role_name(function, message):
    with pytest.raises(WiringError, match=message):
        Team("t", [planner, splitter, role(function)], goal=Final)


def test_a_cycle_is_refused_with_its_roles():
    @role
    def replanner(draft: Draft) -> Outline: ...

    with pytest.raises(WiringError, match=r"wait for each other.*(?=.*replanner)(?=.*writer)"):
        Team("t", [replanner, writer], goal=Draft)


def test_a_judge_that_needs_what_waits_for_its_verdict_is_a_cycle():
    @role(judges=Draft)
    def late(draft: Draft, final: Final, ctx: Context) -> None: ...

    @role
    def eager(draft: Unverified[Draft]) -> Final: ...

    with pytest.raises(WiringError, match=r"(?=.*verdict on draft)(?=.*late)(?=.*publisher)"):
        Team("t", [writer, late, publisher], goal=Final)
    assert Team("t", [writer, late, eager], goal=Final).name == "t"


def test_other_mistakes():
    @role(judges=Draft)
    def vain(outline: Outline) -> Draft: ...

    @role(judges=Draft)
    def blind(outline: Outline) -> None: ...

    class Twin(Artifact, name="draft"): ...

    @role
    def twin(brief: Brief) -> Twin: ...

    for roles, message in [
        ([planner], "No role writes the goal draft"),
        ([vain], "vain judges draft, which it writes itself"),
        ([writer, blind], "blind judges draft but does not read it"),
        ([writer, judge(), judge()], "Two roles are named reviewer"),
        ([writer.function], "writer is not a role"),
        ([twin], "Two classes are named draft"),
    ]:
        with pytest.raises(WiringError, match=message):
            Team("t", roles, goal=Draft)


@pytest.mark.parametrize(
    "options",
    [{"judge": Draft}, {"judges": "draft"}, {"retries": -1}, {"timeout": 0}, {"name": "a/b"}],
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(WiringError):
        role(writer, **options)


def test_artifacts_are_named_from_their_class_and_may_be_local():
    class SEOReport(Artifact): ...

    class Renamed(Artifact, name="pinned"): ...

    @role
    def local(report: SEOReport) -> Renamed:
        return Renamed()

    with Board(":memory:") as board:
        run = board.run(Team("t", [local], goal=Renamed), SEOReport())
        assert [version.ref for version in run.versions()] == ["seo_report@1", "pinned@1"]


def test_the_order_of_roles_means_nothing():
    roles = [planner, writer, judge(), publisher]
    forward, backward = (Team("t", each, goal=Final) for each in (roles, roles[::-1]))
    assert forward.stored_wiring == backward.stored_wiring
