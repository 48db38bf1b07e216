"""The `content` team: an article from a brief and sources, with every sentence checked."""

from blackboard import Team
from blackboard.roles.artifacts import Article
from blackboard.roles.content.checking import checker, publisher
from blackboard.roles.content.editing import editor
from blackboard.roles.content.judging import fact_checker, reviewer
from blackboard.roles.content.planning import plan_checker, planner, surveyor
from blackboard.roles.content.research import researcher
from blackboard.roles.content.writing import writer
from blackboard.roles.publisher import Final

team = Team(
    "content",
    [
        *(surveyor, planner, plan_checker, researcher, writer, editor),
        *(checker, fact_checker, reviewer, publisher),
    ],
    goal=Final,
    sign_off=Article,
    description="An article from a brief and your sources, every sentence checked. Needs a model.",
)
