"""Publishing is code: nothing reaches `final` that the judges did not see."""

from blackboard import Context
from blackboard.roles.artifacts import Article, Final


def publish(article: Article, ctx: Context) -> Final:
    stated = [
        confidence
        for version in ctx.inputs
        for confidence in [
            version.confidence,
            *(verdict.confidence for verdict in version.verdicts if not verdict.lapsed),
        ]
        if confidence is not None
    ]
    ctx.confidence = min(stated, default=None)
    return Final(**article.model_dump())
