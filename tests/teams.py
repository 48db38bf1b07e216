"""Artifacts and small teams that many tests share."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from blackboard import All, Artifact, BlackboardError, Context, Each, Team, role


class Brief(Artifact):
    topic: str


class Outline(Artifact):
    points: list[str]


class Draft(Artifact):
    text: str


class ReviewReport(Artifact):
    problems: list[str]


class Final(Artifact):
    text: str


class Task(Artifact):
    text: str


class Section(Artifact):
    text: str


class Source(Artifact):
    text: str


class Rubric(Artifact):
    banned: str


@role
def planner(brief: Brief) -> Outline:
    return Outline(points=brief.topic.lower().split())


@role
async def writer(outline: Outline, ctx: Context) -> Draft:
    return Draft(text=f"{' '.join(outline.points)} #{ctx.round}")


def judge(*rejected, name="reviewer", **options):
    """Rejects the drafts whose text holds any of these words."""

    @role(name=name, judges=Draft, **options)
    def reviewer(draft: Draft, ctx: Context) -> ReviewReport:
        problems = [f"{name} dislikes {word}" for word in rejected if word in draft.text]
        if problems:
            ctx.reject(problems[0])
        else:
            ctx.approve()
        return ReviewReport(problems=problems)

    return reviewer


@role
def publisher(draft: Draft) -> Final:
    return Final(text=draft.text)


def article(*judges, writer=writer, planner=planner):
    return Team("article", [planner, writer, *(judges or [judge()]), publisher], goal=Final)


@role
def splitter(brief: Brief) -> dict[str, Task]:
    """The topic "a=1 b=2" gives the tasks a and b."""
    pairs = (word.split("=") for word in brief.topic.split())
    return {key: Task(text=text) for key, text in pairs}


@role
async def section_writer(task: Each[Task], ctx: Context) -> Section:
    return Section(text=f"{ctx.key}:{task.text}" + "'" * len(ctx.feedback))


@role
def joiner(sections: All[Section]) -> Final:
    return Final(text=" ".join(section.text for section in sections.values()))


def fan_out(*more, section_writer=section_writer):
    return Team("fan_out", [splitter, section_writer, joiner, *more], goal=Final)


def refs(versions):
    return [version.ref for version in versions]


def statuses(run, artifact, key=""):
    return [version.status for version in run.history(artifact, key)]


def job_counts(run):
    return dict(Counter(job.role for job in run.jobs()))


def causes(run):
    return [(blocker.kind, blocker.subject) for blocker in run.why()]


def waiting(source):
    """The inbox of a board or a run."""
    items = source.inbox()
    return [(item.kind, item.subject, *filter(None, [item.gate])) for item in items]


def at_once(*actions):
    """Runs these in threads from one instant. Gives what each returned or raised."""
    start = threading.Barrier(len(actions))

    def act(action):
        start.wait()
        try:
            return action()
        except BlackboardError as error:
            return error

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))
