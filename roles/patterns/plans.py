"""A supervisor's plan: what is wrong with one, and how it is mended round the work that is done."""

import re
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from operator import not_

from pydantic import BaseModel, Field

from blackboard import Artifact
from blackboard.roles.artifacts import Words

MAX_TASKS = 100
LONGEST_DUTY = 1000  # characters


class Step(BaseModel):
    key: Words = Field(description="A short name, of letters, digits and hyphens.")
    description: Words
    criteria: list[Words] = Field(min_length=1, max_length=20)
    skill: str
    depends_on: list[str] = Field(default=[], description="Keys of tasks whose results it needs.")


class Steps(BaseModel):
    tasks: list[Step] = Field(min_length=1, max_length=MAX_TASKS)


class Profile(BaseModel):
    duty: Words = Field(
        max_length=LONGEST_DUTY,
        description="Its standing instructions: the kind of work that it does, and how.",
    )
    tools: list[str] = Field(default=[], max_length=50, description="The names of its tools.")


class _Named(BaseModel):
    name: str = Field(max_length=60, description="Of letters, digits and hyphens.")


class Definition(Profile, _Named):
    pass


class Refusal(Definition):
    reason: str


class Plan(Steps, Artifact):
    kept: list[str] = []  # the keys that planning again may not touch
    # Left out while empty, so that a team without specialists neither stores nor shows them.
    specialists: list[Definition] = Field(default=[], exclude_if=not_)  # new in this plan
    staff: list[Definition] = Field(default=[], exclude_if=not_)  # from earlier plans
    refused: list[Refusal] = Field(default=[], exclude_if=not_)  # by people
    former: list[str] = Field(default=[], exclude_if=not_)  # names from plans that are retracted

    def definitions(self) -> dict[str, Definition]:
        """Return the specialists that its tasks may have, by name."""
        return {each.name: each for each in (*self.staff, *self.specialists)}


def faults(plan: Plan, skills: Collection[str]) -> Iterator[str]:
    keys = [task.key for task in plan.tasks]
    for task in plan.tasks:
        if not re.fullmatch(r"[\w.-]{1,60}", task.key):
            yield f"The key {task.key!r:.80} is not a short name of letters, digits and hyphens."
        if keys.count(task.key) > 1:
            yield f"Two tasks have the key {task.key}."
        if task.skill not in skills:
            yield f"{task.key} needs the skill {task.skill!r:.80}. There are: {', '.join(skills)}."
        for unknown in (each for each in task.depends_on if each not in keys):
            yield f"{task.key} depends on {unknown!r:.80}, which is no task."
    try:
        TopologicalSorter({task.key: task.depends_on for task in plan.tasks}).prepare()
    except CycleError as error:
        yield f"These tasks wait for each other: {' -> '.join(error.args[1])}."


def mended(earlier: Plan | None, kept: Collection[str], given: list[Step]) -> Plan:
    """The kept tasks as they were, and in the place of the others, those that are given.

    What waited for a task that is gone waits for the new ones instead.
    """
    if not (earlier and kept):
        return Plan(tasks=given)
    fresh = [task for task in given if task.key not in kept]
    keys = {*kept, *(task.key for task in fresh)}
    tasks: list[Step] = []
    for task in earlier.tasks:
        if task.key not in kept:
            tasks += [] if fresh and fresh[0] in tasks else fresh
        elif keys.issuperset(task.depends_on):
            tasks.append(task)
        else:
            needs = [each for each in task.depends_on if each in keys]
            needs += [each.key for each in fresh if each.key not in needs]
            tasks.append(task.model_copy(update={"depends_on": needs}))
    return Plan(tasks=tasks, kept=list(kept))
