"""A supervisor: a planner splits a goal into tasks, workers do them, and a reviewer judges each."""

from collections.abc import Mapping, Sequence
from operator import not_
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, create_model, model_validator

from blackboard import All, Artifact, Before, Context, Each, Team, WiringError, role
from blackboard.roles.patterns import arbitrating, planning, specialists
from blackboard.roles.patterns.describing import Description, Material, Request
from blackboard.roles.patterns.plans import Plan, Step
from blackboard.roles.patterns.specialists import Assignment
from blackboard.roles.patterns.staffing import SPECIALIST, Staffing

TEMPLATE = "## {description}\n\n{text}"

_WORKING = """Do your `task`, so that it meets its criteria. Give the result under `text`. If it \
cannot be done as it is set, say why under `blocked` instead. If you need something that only a \
person can tell you, ask for it under `question` instead."""
_REVIEWING = "For each of the task's criteria, in their order, say whether the result meets it."
_MOST_QUESTIONS = 3


class Task(Step, Artifact):
    # Whether `skill` names a specialist. Left out unless so, like a plan's specialists.
    for_specialist: bool = Field(default=False, exclude_if=not_)


class Result(Artifact):
    text: str = ""
    blocked: str = Field(default="", description="Why the task cannot be done as it is set.")
    attempt: int = 1


class Finding(BaseModel):
    reason: str
    met: bool


class Review(Artifact):
    findings: list[Finding]
    failures: int  # in a row, of the task as it is now set


class Report(Artifact):
    text: str
    gaps: list[str] = Field(default=[], description="The tasks that were not done.")


class _Work(BaseModel):
    text: str = ""
    blocked: str = ""
    question: str = ""

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if sum(bool(each.strip()) for _, each in self) != 1:
            raise ValueError("fill in just one of text, blocked and question")
        return self


class _Text(BaseModel):
    text: str = Field(min_length=1)


def supervisor(
    name: str,
    workers: Mapping[str, Description | str],
    *,
    planner: Description | str = "plan the work.",
    reviewer: Description | str = "hold each result to its criteria.",
    merge: Description | str = TEMPLATE,
    tries: int = 2,
    replans: int = 3,
    arbiter: Description | str | None = None,
    leave_gaps: bool = False,
    max_specialists: int = 0,
    specialist_tools: Sequence[Any] | Mapping[str, Any] = (),
    specialist_approvers: str | Sequence[str] = (),
    **options: Any,
) -> Team:
    """Make a team that splits a `Request` into tasks, does and reviews each, and writes a `report`.

    Args:
        name: The team's name.
        workers: By skill. The planner gives each task one skill.
        planner: Who makes the plan.
        reviewer: Who holds each result to its task's criteria.
        merge: A template for each result, with the fields of a task and `{text}`; or a
            `Description` of a role that merges them with a model.
        tries: A task that fails so many times, or is blocked, is planned again.
        replans: How often a plan may go back to the planner, before the arbiter or a person
            decides.
        arbiter: Who decides on a result whose review has not ended. By default a person.
        leave_gaps: Leave out a task that the arbiter rejects for good, and those that depend on it.
        max_specialists: How many specialists the planner may define in one run, up to 100. With
            any, it is also shown the track record, and a run takes `TrackRecord` inputs.
        specialist_tools: The tools that it may give them: typed functions, or results of `tool`.
            In a dict by name, an `McpServer` will do too.
        specialist_approvers: The name of a gate at which each specialist waits, or of several.
        options: Those of `Team`.

    Raises:
        WiringError: There is no worker, `tries` is under 1, `leave_gaps` has no arbiter, the
            template is invalid, or an option for specialists is.
    """
    if not workers or tries < 1 or (leave_gaps and arbiter is None):
        raise WiringError("A supervisor needs workers and a try, and to leave gaps, an arbiter.")
    skills = {skill: Description.of(each) for skill, each in workers.items()}

    staffing = Staffing(max_specialists, specialist_tools, specialist_approvers, skills)
    most_revisions = tries * (replans + 1)

    @role(judges=Plan)
    def plan_checker(plan: Plan, ctx: Context) -> None:
        if faults := planning.faults(plan, staffing):
            ctx.reject(" ".join(faults[:10]))
        else:
            ctx.approve()

    @role
    def dispatcher(plan: Plan) -> dict[str, Task]:
        hired = plan.definitions().keys() - skills.keys()
        return {e.key: Task(**dict(e), for_specialist=e.skill in hired) for e in plan.tasks}

    roles = [
        planning.planner_role(Description.of(planner), staffing, replans),
        plan_checker,
        dispatcher,
        *(_worker(skill, about, most_revisions) for skill, about in skills.items()),
        _reviewer(Description.of(reviewer), tries),
        _merger(merge),
    ]
    if staffing.most:
        roles += [*specialists.roles(staffing), _specialist(staffing, most_revisions)]
    if arbiter is not None:
        case = Each[Result], Each[Task], Request, Material | None
        options["arbiter"] = arbitrating.arbiter(*case, description=arbiter, leaves_gap=leave_gaps)
    return Team(name, roles, goal=Report, **options)


def _worker(skill: str, about: Description, most_revisions: int) -> Any:
    told = about.instructions(f"the worker for {skill}", _WORKING)

    @role(name=skill, when={"skill": skill}, max_revisions=most_revisions, **about.options())
    async def worker(
        brief: Request,
        material: Material | None,
        task: Each[Task],
        earlier_results: Before[Result],
        ctx: Context,
    ) -> Result:
        return await _work(about, told, ctx)

    return worker


def _specialist(staffing: Staffing, most_revisions: int) -> Any:
    """One role plays every specialist, since a team's roles are fixed before it runs."""

    @role(name=SPECIALIST, when={"for_specialist": True}, max_revisions=most_revisions, asks=True)
    async def worker(
        brief: Request,
        material: Material | None,
        task: Each[Task],
        assignment: Each[Assignment] | None,
        earlier_results: Before[Result],
        ctx: Context,
    ) -> Result:
        about = specialists.description_of(task.skill, staffing, ctx)
        return await _work(about, about.instructions(f"the specialist {task.skill}", _WORKING), ctx)

    return worker


async def _work(about: Description, told: str, ctx: Context) -> Result:
    answered = ""
    for count in range(_MOST_QUESTIONS + 1):
        work = await about.ask(ctx, _Work, told + answered)
        if not work.question.strip() or count == _MOST_QUESTIONS:
            break
        answer = await ctx.ask_person(str, work.question)
        answered += f"\nYou asked: {work.question}\nA person answered: {answer}"
    # Counted, so that the same words again are a second failure and not the end of the review.
    previous = ctx.previous(Result) if ctx.feedback else None
    blocked = work.blocked or (work.question and f"It has asked too much: {work.question}")
    attempt = previous.attempt + 1 if previous else 1
    return Result(text=work.text, blocked=blocked.strip(), attempt=attempt)


def _findings(count: int) -> type[BaseModel]:
    def complete(findings: list[Finding]) -> list[Finding]:
        if len(findings) != count:
            raise ValueError(f"give {count} findings, one for each criterion")
        return findings

    guide = Field(json_schema_extra={"minItems": count, "maxItems": count})
    findings: Any = Annotated[list[Finding], AfterValidator(complete)], guide
    return create_model("Findings", findings=findings)


def _reviewer(about: Description, tries: int) -> Any:
    told = about.instructions("the reviewer", _REVIEWING)

    @role(judges=Result, **about.options())
    async def reviewer(
        brief: Request,
        material: Material | None,
        task: Each[Task],
        earlier_results: Before[Result],
        result: Each[Result],
        ctx: Context,
    ) -> Review:
        earlier = None if f"task/{ctx.key}" in ctx.changed else ctx.previous(Review)
        failures = (earlier.failures if earlier else 0) + 1
        if result.blocked:
            ctx.reject(f"The task {ctx.key} is blocked: {result.blocked}", send_to=Plan)
            return Review(findings=[], failures=failures)
        said: Any = await about.ask(ctx, _findings(len(task.criteria)), told)
        pairs = zip(task.criteria, said.findings, strict=True)
        unmet = " ".join(f"Not met: {wanted} ({e.reason})" for wanted, e in pairs if not e.met)
        if not unmet:
            ctx.approve("It meets each of its criteria.")
        elif failures < tries:
            ctx.reject(unmet)
        else:
            ctx.reject(f"The task {ctx.key} keeps failing. {unmet}", send_to=Plan)
        return Review(findings=said.findings, failures=failures if unmet else 0)

    return reviewer


def _merger(merge: Description | str) -> Any:
    told = (
        merge.instructions("the merger", "Use only the results.")
        if isinstance(merge, Description)
        else ""
    )
    if isinstance(merge, str):
        try:
            merge.format(**dict.fromkeys([*Step.model_fields, "text"], ""))
        except (LookupError, ValueError) as error:
            raise WiringError(f"The template cannot be filled in: {error}.") from None
        if "{text" not in merge:
            raise WiringError("merge= is a template with {text} in it, or a Description.")

    @role(**merge.options() if isinstance(merge, Description) else {})
    async def merger(
        brief: Request, tasks: All[Task], results: All[Result], ctx: Context
    ) -> Report:
        if isinstance(merge, Description):
            text = (await merge.ask(ctx, _Text, told)).text if results else ""
        else:
            done = (key for key in tasks if key in results)
            text = "\n\n".join(merge.format(**dict(tasks[k]), text=results[k].text) for k in done)
        gaps = [key for key in tasks if key not in results]
        lines = [f"- {key}: {tasks[key].description} ({_cause(tasks[key], gaps)})" for key in gaps]
        parts = [text, "## Not done", "\n".join(lines)] if gaps else [text]
        return Report(text="\n\n".join(parts).strip(), gaps=gaps)

    return merger


def _cause(task: Task, gaps: list[str]) -> str:
    needed = [key for key in task.depends_on if key in gaps]
    return f"it needs {', '.join(needed)}" if needed else "the arbiter rejected its result"
