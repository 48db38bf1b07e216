"""Deep research: plan, search side by side, reflect, and go again with new questions.

blackboard run examples/projects/research.py --text "Is composting worth it?" \\
    --sources builtin:samples
"""

from blackboard import All, Artifact, Context, Each, Team, role
from blackboard.roles.sources import Source


class Topic(Artifact):
    text: str
    depth: int = 3


class Question(Artifact):
    """One narrow question that no finding answers yet. The sources are searched for its words."""

    text: str


class Finding(Artifact):
    """An answer that names its sources, or says that the passages give none."""

    question: str
    answer: str


class Report(Artifact):
    text: str


@role(asks=True)
async def searcher(question: Each[Question], sources: All[Source], ctx: Context) -> Finding:
    show = {"question": question, "passages": await ctx.search(question.text)}
    return await ctx.ask(Finding, "Answer from the passages alone.", show=show)


search_round = Team("search-round", [searcher], goal=Finding)


@role(runs=[search_round])
async def researcher(topic: Topic, sources: All[Source], ctx: Context) -> Report:
    show = {"topic": topic.text, "findings": (found := [])}
    for depth in range(topic.depth):
        asked = await ctx.ask(list[Question], "List up to 3 open questions, or none.", show=show)
        if not asked:
            break
        by_key = {str(number): question for number, question in enumerate(asked)}
        found += (await ctx.run(search_round, by_key, sources, key=str(depth))).values()
    return await ctx.ask(Report, "Write a report from the findings.", show=show)


team = Team("research", [researcher], goal=Report)
