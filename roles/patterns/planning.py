"""A supervisor's planner: what it is told, and what code keeps when it plans again."""

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from blackboard import All, Context, role, stats
from blackboard.roles.patterns import plans, track_records
from blackboard.roles.patterns.describing import Description, Material, Request
from blackboard.roles.patterns.plans import MAX_TASKS, Definition, Plan, Refusal, Step, Steps
from blackboard.roles.patterns.staffing import SPECIALIST, Staffing
from blackboard.roles.patterns.track_records import TrackRecord
from blackboard.text import lengths

_PLANNING = """Split the brief into as few tasks as will do. Give each the criteria by which its \
result can be accepted, and the one skill that it needs. A worker sees the brief, its own task, \
and the results of the tasks that it depends on. The skills are:"""
_REPLANNING = """The tasks {} stay as they are. Give only tasks to take the place of the others: \
the same task for another skill, a better description, or several smaller tasks."""
_STAFFING = """Where no skill fits a task, or a task keeps failing, you may define a specialist \
under `specialists`, and give its name as that task's skill. Otherwise leave `specialists` empty. \
Its name must differ from every skill and from the key of every task. Write its duty for a kind of \
work, so that it can be used again, and put what belongs to one task in that task. The most \
specialists with new names that you may define: {}."""
_FULL = "You may define no more specialists. Leave `specialists` empty."
_TOOLS = """A reviewer sees a result's text, and not which tools were called, so set criteria that \
the text can show. Give a specialist only the tools that it needs, of these:"""
_STAFF = (
    "Those under `staff` are defined already, and cannot be changed. Use their names as skills."
)
_REFUSED = """People have refused those under `refused`. Do without such a one, or define it again \
under the same name, changed so as to meet the reason. That needs no new name."""
_FORMER = """The names under `former` were used earlier in this run. To use one, define it again. \
That needs no new name."""
_RECORD = """`track_record` says how many of each one's tasks passed review at the first try. \
Prefer those that did well. A specialist of earlier runs is not on this team until you define it \
again: to do so, copy its name, duty and tools. Its name then counts as new."""
_REVISING = """`previous_tasks` are those of your last plan, and `feedback` says why it came back. \
Fix every point. Where a task is still the same work, keep its key."""
_UNHIRED = "Those under `not_taken_on` were in that plan. Define again any that you still want."
_NOTES = {
    "staff": _STAFF,
    "refused": _REFUSED,
    "former": _FORMER,
    "track_record": _RECORD,
    "feedback": _REVISING,
    "not_taken_on": _UNHIRED,
}
_LONGEST_TOOL_NOTE = 100  # tokens


class StaffedSteps(BaseModel):
    specialists: list[Definition] = Field(default=[], max_length=MAX_TASKS)
    tasks: list[Step] = Field(min_length=1, max_length=MAX_TASKS)


def faults(plan: Plan, staffing: Staffing) -> list[str]:
    """Return all that is wrong with a plan."""
    skills = [*staffing.skills, *plan.definitions()]
    return list(dict.fromkeys([*staffing.faults(plan), *plans.faults(plan, skills)]))


def planner_role(about: Description, staffing: Staffing, replans: int) -> Any:
    """Return the role that writes the plan."""
    listed = "".join(f"\n- {skill}: {each.duty}" for skill, each in staffing.skills.items())
    told = about.instructions("the planner", _PLANNING + listed)
    as_planner = role(name="planner", max_revisions=replans, **about.options())

    @as_planner
    async def planner(brief: Request, material: Material | None, ctx: Context) -> Plan:
        earlier = ctx.previous(Plan) if ctx.feedback else None
        kept = _kept(earlier, ctx)
        given = await about.ask(ctx, Steps, "\n".join([told, *_on_kept(kept)]))
        return plans.mended(earlier, kept, given.tasks)

    @as_planner
    async def staffing_planner(
        brief: Request, material: Material | None, records: All[TrackRecord] | None, ctx: Context
    ) -> Plan:
        earlier = ctx.previous(Plan)  # even without feedback, since the limit is for the whole run
        kept = _kept(earlier, ctx)
        staff, refused = _carried(earlier, staffing, ctx)
        now = await asyncio.to_thread(stats, ctx)
        former = _former(now, [*staff, *refused])
        carried: dict[str, Any] = {"staff": staff, "refused": refused, "former": former}
        is_only_refusals = all(each.ref.startswith("specialist/") for each in ctx.feedback)
        if earlier and is_only_refusals and len(kept) == len(earlier.tasks):  # none has a task
            return Plan(tasks=earlier.tasks, **carried)
        show = {
            "brief": brief,
            "material": material,
            "track_record": track_records.shown(track_records.summed(now), records or {}, staffing),
            **carried,
            **_on_revision(earlier, staffing, ctx),
        }
        show = {name: value for name, value in show.items() if value}
        room = staffing.room([*staff, *refused], former)
        lines = [told, *_on_staffing(staffing, room, show), *_on_kept(kept)]
        given = await ctx.ask(StaffedSteps, "\n".join(lines), show=show, tools=about.tools)
        new = [each for each in given.specialists if each not in staff]
        plan = plans.mended(earlier, kept, given.tasks)
        return plan.model_copy(update=carried | {"specialists": new})

    return staffing_planner if staffing.most else planner


def _sent_back(artifact: str, ctx: Context) -> dict[str, str]:
    """Return the reasons of the feedback on this artifact, by key."""
    return {each.key: each.reason for each in ctx.feedback if each.ref.startswith(f"{artifact}/")}


def _kept(earlier: Plan | None, ctx: Context) -> list[str]:
    """Return the keys of the tasks that planning again may not touch."""
    if not (earlier and ctx.feedback):
        return []
    failed, refused = _sent_back("result", ctx), _sent_back("specialist", ctx)
    if not (failed or refused):
        return earlier.kept
    return [e.key for e in earlier.tasks if e.key not in failed and e.skill not in refused]


def _carried(
    earlier: Plan | None, staffing: Staffing, ctx: Context
) -> tuple[list[Definition], list[Refusal]]:
    """Return the `staff` and the `refused` of the next plan."""
    if earlier is None:
        return [], []
    # The specialists of a plan that never passed its check were never recruited.
    hired = earlier.staff if faults(earlier, staffing) else earlier.definitions().values()
    reasons = _sent_back("specialist", ctx)
    refused = [Refusal(**dict(e), reason=reasons[e.name]) for e in hired if e.name in reasons]
    return [each for each in hired if each.name not in reasons], earlier.refused + refused


def _former(records: list[Any], known: list[Definition]) -> list[str]:
    """Return the specialists that have worked in this run, and that only a lost plan had.

    A planner is not given a previous plan that rests on something retracted.
    """
    parts = (each.role.partition("/") for each in records)
    worked = {name for role_name, _, name in parts if role_name == SPECIALIST and name}
    return sorted(worked - {each.name for each in known})


def _on_revision(earlier: Plan | None, staffing: Staffing, ctx: Context) -> dict[str, Any]:
    if not (earlier and ctx.feedback):
        return {}
    return {
        "previous_tasks": earlier.tasks,
        "not_taken_on": earlier.specialists if faults(earlier, staffing) else [],
        "feedback": [each.reason for each in ctx.feedback],
    }


def _on_kept(kept: list[str]) -> list[str]:
    return [_REPLANNING.format(", ".join(kept))] if kept else []


def _on_staffing(staffing: Staffing, room: int, show: Mapping[str, Any]) -> list[str]:
    may_define = room > 0 or "refused" in show or "former" in show
    lines = [_STAFFING.format(max(room, 0)), *_on_tools(staffing)] if may_define else [_FULL]
    return lines + [note for name, note in _NOTES.items() if name in show]


def _on_tools(staffing: Staffing) -> list[str]:
    if not staffing.tools:
        return ["There are no tools to give a specialist."]
    lines = [_TOOLS]
    for name, each in staffing.tools.items():
        note = " ".join(getattr(each, "description", "").split())
        lines.append(f"* {name}: {lengths.within(note, _LONGEST_TOOL_NOTE)}".removesuffix(": "))
    if bare := [skill for skill, about in staffing.skills.items() if not about.tools]:
        lines.append(f"These skills have no tools: {', '.join(bare)}.")
    return lines
