"""The rules by which a supervisor's planner may define specialists."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from blackboard import UsageError, WiringError, tool
from blackboard.roles.patterns.describing import Description
from blackboard.roles.patterns.plans import MAX_TASKS, Definition, Plan, Profile
from blackboard.text.words import fold

SPECIALIST = "specialist"  # the role that plays them all
_ROLES = (
    *("planner", "plan_checker", "dispatcher", "reviewer", "merger", "arbiter"),
    *("staffer", "recruiter", "specialist_checker", "assigner", SPECIALIST),
)


class Staffing:
    """A supervisor's skills, and the limits on the specialists that may join them."""

    def __init__(
        self,
        most: int,
        tools: Sequence[Any] | Mapping[str, Any],
        approvers: str | Sequence[str],
        skills: Mapping[str, Description],
    ) -> None:
        if type(most) is not int or not 0 <= most <= MAX_TASKS:
            raise WiringError(f"max_specialists= is a whole number from 0 to {MAX_TASKS}.")
        if not most and (tools or approvers):
            raise WiringError("Tools or approvers for specialists need max_specialists= too.")
        if not isinstance(approvers, Sequence):
            raise WiringError("specialist_approvers= is a name, or a list of names.")
        self.most = most
        self.tools = _by_name(tools)
        self.approvers = [approvers] if isinstance(approvers, str) else list(approvers)
        self.skills = skills

    def room(self, defined: Iterable[Definition], former: Iterable[str]) -> int:
        """Return how many more names may be defined. One that a person refused still counts."""
        return self.most - len({*former, *(each.name for each in defined)})

    def faults(self, plan: Plan) -> Iterator[str]:
        """Yield what is wrong with a plan's specialists."""
        if (room := self.room([*plan.staff, *plan.specialists, *plan.refused], plan.former)) < 0:
            yield (
                f"A run may have no more specialists than {self.most}, with those of earlier "
                f"plans and refused ones. This plan has {-room} too many."
            )
        taken = {fold(name) for name in (*_ROLES, *self.skills, *self.approvers)}
        # Tasks and specialists share the keys of `vacancy`.
        keys = {task.key for task in plan.tasks if task.skill not in self.skills}
        for each in (*plan.staff, *plan.specialists):
            if not re.fullmatch(r"\w[\w-]*", each.name):
                yield f"The name {each.name!r} is not of letters, digits and hyphens."
            elif fold(each.name) in taken:
                yield f"The name {each.name} is taken by a skill, a role or another specialist."
            elif each.name in keys:
                yield f"{each.name} is also the key of a task. A specialist needs another name."
            taken.add(fold(each.name))
        for each in plan.specialists:
            yield from self.tool_faults(each.name, each)
            if any((e.duty, set(e.tools)) == (each.duty, set(each.tools)) for e in plan.refused):
                yield f"A person has refused {each.name} as it is defined. Change it, or drop it."
            if all(task.skill != each.name for task in plan.tasks):
                yield f"No task has {each.name} as its skill. Give it one, or drop it."

    def tool_faults(self, name: str, profile: Profile) -> Iterator[str]:
        """Yield a fault for each of a specialist's tools that is not allowed."""
        allowed = ", ".join(self.tools) or "none"
        for each in profile.tools:
            if each not in self.tools:
                yield f"{name} may not have the tool {each!r:.80}. Allowed: {allowed}."


def _by_name(given: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {name: _as_tool(each, name) for name, each in given.items()}
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise WiringError("specialist_tools= is a list of tools, or a dict of them by name.")
    found = {}
    for each in map(_as_tool, given):
        if not hasattr(each, "name"):
            raise WiringError(f"{each!r} has no name. Give specialist_tools= as a dict by name.")
        if each.name in found:
            raise WiringError(f"Two of specialist_tools= are named {each.name}.")
        found[each.name] = each
    return found


def _as_tool(given: Any, name: str = "") -> Any:
    if hasattr(given, "prepare") or hasattr(given, "connected"):  # of `tool`, or an `McpServer`
        return given
    if not callable(given):
        raise WiringError(f"specialist_tools= takes tools, not {given!r:.60}.")
    try:
        return tool(given, name=name)
    except UsageError as error:
        raise WiringError(str(error)) from None
