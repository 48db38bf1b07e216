"""A supervisor: a planner splits a goal into tasks, workers do them, and a reviewer judges each."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, create_model, model_validator

from blackboard import All, Artifact, Before, Context, Each, Team, WiringError, role
from blackboard.roles.patterns import arbitrating, plans
from blackboard.roles.patterns.describing import Description, Material, Request
from blackboard.roles.patterns.plans import Plan, Step, Steps

TEMPLATE = "## {description}\n\n{text}"

_PLANNING = """Split the brief into as few tasks as will do. Give each the criteria by which its \
result can be accepted, and the one skill that it needs. A worker sees the brief, its own task, \
and the results of the tasks that it depends on. The skills are:"""
_REPLANNING = """The tasks {} stay as they are. Give only tasks to take the place of the others: \
the same task for another skill, a better description, or several smaller tasks."""
_WORKING = """Do your `task`, so that it meets its criteria. Give the result under `text`. If it \
cannot be done as it is set, say why under `blocked` instead. If you need something that only a \
person can tell you, ask for it under `question` instead."""
_REVIEWING = "For each of the task's criteria, in their order, say whether the result meets it."
_MOST_QUESTIONS = 3


class Task(Step, Artifact):
    pass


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
        options: Those of `Team`.

    Raises:
        WiringError: There is no worker, `tries` is under 1, `leave_gaps` has no arbiter, or the
            template is invalid.
    """
    if not workers or tries < 1 or (leave_gaps and arbiter is None):
        raise WiringError("A supervisor needs workers and a try, and to leave gaps, an arbiter.")
    skills = {skill: Description.of(each) for skill, each in workers.items()}

    @role(judges=Plan)
    def plan_checker(plan: Plan, ctx: Context) -> None:
        if faults := list(dict.fromkeys(plans.faults(plan, skills))):
            ctx.reject(" ".join(faults[:10]))
        else:
            ctx.approve()

    @role
    def dispatcher(plan: Plan) -> dict[str, Task]:
        return {step.key: Task(**dict(step)) for step in plan.tasks}

    roles = [
        _planner(Description.of(planner), skills, replans),
        plan_checker,
        dispatcher,
        *(_worker(skill, about, tries * (replans + 1)) for skill, about in skills.items()),
        _reviewer(Description.of(reviewer), tries),
        _merger(merge),
    ]
    if arbiter is not None:
        case = Each[Result], Each[Task], Request, Material | None
        options["arbiter"] = arbitrating.arbiter(*case, description=arbiter, leaves_gap=leave_gaps)
    return Team(name, roles, goal=Report, **options)


def _planner(about: Description, skills: Mapping[str, Description], replans: int) -> Any:
    listed = "".join(f"\n- {skill}: {each.duty}" for skill, each in skills.items())
    told = about.instructions("the planner", _PLANNING + listed)

    @role(max_revisions=replans, **about.options())
    async def planner(brief: Request, material: Material | None, ctx: Context) -> Plan:
        earlier = ctx.previous(Plan) if ctx.feedback else None
        failed = {each.key for each in ctx.feedback if each.ref.startswith("result/")}
        keys = [task.key for task in earlier.tasks] if earlier else []
        kept = [key for key in keys if key not in failed] if failed else earlier and earlier.kept
        if not (earlier and kept):
            return Plan(tasks=(await about.ask(ctx, Steps, told)).tasks)
        given = await about.ask(ctx, Steps, f"{told}\n{_REPLANNING.format(', '.join(kept))}")
        return plans.mended(earlier, kept, given.tasks)

    return planner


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

    return worker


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
