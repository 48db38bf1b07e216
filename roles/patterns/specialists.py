"""The roles that take a specialist from a plan, past its checks and gates, to its tasks.

    plan -> vacancy/NAME -> specialist/NAME -> assignment/TASK -> result/TASK

Each step has a key of its own, so a task waits for its own specialist alone, and a new plan redoes
nothing for a specialist that it leaves as it was.
"""

from operator import not_
from typing import Any

from pydantic import ConfigDict, Field

from blackboard import Artifact, Before, BlackboardError, Context, Each, person, role
from blackboard.roles.patterns.describing import Description
from blackboard.roles.patterns.plans import Plan, Profile
from blackboard.roles.patterns.staffing import Staffing


# `Before` joins keys of one artifact only. So a vacancy is either a specialist to recruit, under
# its name, or a task that depends on one, under its key.
class Vacancy(Artifact):
    is_task: bool
    profile: Profile | None = None
    depends_on: list[str] = []


class Specialist(Profile, Artifact):
    refused: str = Field(default="", exclude_if=not_, description="Why a person does not want it.")


# What the recruiter last put forward. It outlasts the retraction of the specialist.
class Proposal(Profile, Artifact):
    pass


class Assignment(Profile, Artifact):
    model_config = ConfigDict(json_schema_extra={"tracked_by": "specialist"})

    specialist: str


def roles(staffing: Staffing) -> list[Any]:
    """Return those roles, and the gates."""

    @role
    def staffer(plan: Plan, ctx: Context) -> dict[str, Vacancy]:
        # A person can overrule the plan's checker, but not the limits.
        if fault := next(staffing.faults(plan), None):
            raise BlackboardError(f"{fault} Edit the plan, or reject it.")
        for each in plan.staff:  # so that a trace leads on to the plan that defined it
            ctx.previous(Vacancy, each.name)
        found = {
            name: Vacancy(is_task=False, profile=Profile(duty=each.duty, tools=each.tools))
            for name, each in plan.definitions().items()
        }
        tasks = [task for task in plan.tasks if task.skill in found]
        return found | {task.key: Vacancy(is_task=True, depends_on=[task.skill]) for task in tasks}

    @role(judges=Specialist)
    def specialist_checker(specialist: Each[Specialist], ctx: Context) -> None:
        if specialist.refused:
            ctx.reject(specialist.refused, send_to=Plan)
        elif faults := list(staffing.tool_faults(ctx.key, specialist)):
            ctx.reject(" ".join(faults))
        else:
            ctx.approve()

    gates = [person(name, judges=Specialist) for name in staffing.approvers]
    return [staffer, recruiter, specialist_checker, assigner, *gates]


@role(when={"is_task": False})
def recruiter(vacancy: Each[Vacancy], ctx: Context) -> tuple[Specialist, Proposal]:
    """A person's rejection comes here, and only a judge can send it on. So it is written down."""
    if vacancy.profile is None:
        raise BlackboardError(f"vacancy/{ctx.key} has no profile. Redo it.")
    proposal = Proposal(**dict(vacancy.profile))
    refused = _refusal(ctx) if ctx.previous(Proposal) == proposal else ""
    return Specialist(**dict(proposal), refused=refused), proposal


def _refusal(ctx: Context) -> str:
    """Return what people have against the definition that this job is asked to write again."""
    last = ctx.previous_version(Specialist)
    if last is None:
        return f"A person retracted the specialist {ctx.key}."
    if last.is_by_person:  # to redo an edit is to go back to the planner's definition
        return ""
    said = [
        f"{each.judge} rejected the specialist {ctx.key}: {each.reason}"
        for each in ctx.feedback
        if each.is_by_person
    ]
    return " ".join(said) or last.value.refused


@role(when={"is_task": True})
def assigner(vacancy: Each[Vacancy], specialists: Before[Specialist]) -> Assignment:
    if len(specialists) != 1:
        raise BlackboardError("A task's vacancy depends on one specialist. Redo it.")
    ((name, specialist),) = specialists.items()
    return Assignment(specialist=name, duty=specialist.duty, tools=specialist.tools)


def description_of(name: str, staffing: Staffing, ctx: Context) -> Description:
    """Return who does this job's task, from the `Assignment` among its inputs.

    Raises:
        BlackboardError: A person's edit or ruling has got round the specialist's checks or gates.
    """
    given = next(iter(ctx.inputs_of(Assignment)), None)
    if given is None or given.value.specialist != name:
        raise BlackboardError(f"The plan does not give {ctx.key} to {name}. Edit the plan instead.")
    if given.is_by_person:
        raise BlackboardError(f"Redo {given.ref}, and edit specialist/{name} instead.")
    if fault := next(staffing.tool_faults(name, given.value), None):
        raise BlackboardError(f"{fault} Edit specialist/{name}.")
    tools = [staffing.tools[each] for each in dict.fromkeys(given.value.tools)]
    return Description(given.value.duty, tools=tools)
