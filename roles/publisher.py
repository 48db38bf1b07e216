"""Publishing is code: nothing reaches `final` that the judges did not see."""

from blackboard.roles.artifacts import Article, Final


def publish(article: Article) -> Final:
    return Final(**article.model_dump())
