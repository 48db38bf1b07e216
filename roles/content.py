"""The `content` team: plans, writes, edits, reviews and publishes an article, with a model."""

from collections.abc import Callable, Iterator

from blackboard import Context, Team, role
from blackboard.roles import checks, prompts, replies, text
from blackboard.roles.artifacts import (
    Article,
    Brief,
    Draft,
    Final,
    Outline,
    Polished,
    Problem,
    ReviewReport,
)
from blackboard.roles.publisher import publish


def _sized(prompt: str, brief: Brief, outline: Outline) -> str:
    """Models keep to a length far better when it is given for each section."""
    return (
        f"{prompt}\nThe length: {brief.length} words in all (for Chinese, characters), "
        f"so about {brief.length // len(outline.sections)} in each section."
    )


@role(asks=True)
async def planner(brief: Brief, ctx: Context) -> Outline:
    plan = await ctx.ask(replies.plan_for(brief), prompts.PLANNER)
    ctx.confidence = plan.confidence
    return Outline(title=plan.title, sections=plan.sections)


@role(asks=True)
async def writer(brief: Brief, outline: Outline, ctx: Context) -> Draft:
    writing = await ctx.ask(
        replies.following(outline, replies.Writing), _sized(prompts.WRITER, brief, outline)
    )
    ctx.confidence = writing.confidence
    return Draft(title=writing.title, body=writing.body())


@role(asks=True)
async def editor(brief: Brief, outline: Outline, draft: Draft, ctx: Context) -> Polished:
    edit = await ctx.ask(
        replies.following(outline, replies.Editing), _sized(prompts.EDITOR, brief, outline)
    )
    ctx.confidence = edit.confidence
    return Polished(body=edit.body(), **edit.model_dump(exclude={"sections", "confidence"}))


@role(judges=Polished, asks=True)
async def reviewer(
    brief: Brief, outline: Outline, draft: Draft, polished: Polished, ctx: Context
) -> ReviewReport:
    """The model is asked only about a text that has passed the checks made by code."""
    problems, verdict = list(_checked(brief, outline, draft, polished)), "revise"
    ctx.confidence = 1
    if not problems:
        review = await ctx.ask(replies.Review, prompts.REVIEWER)
        problems, verdict, ctx.confidence = review.problems, review.verdict, review.confidence
    report = ReviewReport(problems=problems, length=text.length(_prose(polished)))
    if verdict == "unsure":
        ctx.escalate(f"The reviewer is unsure. {report.reason()}".strip())
    elif report.problems:
        to_writer = any(problem.to == "writer" for problem in report.problems)
        ctx.reject(report.reason(), send_to=Draft if to_writer else None)
    else:
        ctx.approve()
    return report


@role
def publisher(polished: Polished) -> Final:
    return publish(polished)


def _paragraphs(article: Article) -> list[str]:
    blocks = text.markdown_blocks(article.body)
    return [block.text for block in blocks if block.kind not in ("heading", "code")]


def _prose(article: Article) -> str:
    return " ".join(_paragraphs(article))


def _checked(brief: Brief, outline: Outline, draft: Draft, polished: Polished) -> Iterator[Problem]:
    """What is lacking goes to the writer if the draft lacked it too. The rest is the editor's."""
    lacks: list[Callable[[Article], Iterator[Problem]]] = [
        lambda article: checks.language(_prose(article), brief.language),
        lambda article: checks.too_short(_prose(article), brief.length),
        lambda article: checks.structure(list(text.markdown_blocks(article.body)), outline),
    ]
    found = [(check(polished), "writer" if any(check(draft)) else "editor") for check in lacks]
    found.insert(1, (checks.too_long(_prose(polished), brief.length), "editor"))
    found.append((checks.complete(polished), "editor"))
    found.append((checks.repeats(_paragraphs(polished)), "editor"))
    for problems, to in found:
        yield from (problem.model_copy(update={"to": to}) for problem in problems)


team = Team(
    "content",
    [planner, writer, editor, reviewer, publisher],
    goal=Final,
    description="A reviewed article from a brief. It needs a model.",
)
