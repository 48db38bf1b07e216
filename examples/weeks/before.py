"""A product notice that legal and an editor must both approve."""

from datetime import timedelta

from blackboard import Artifact, Context, Team, person, role


class Brief(Artifact):
    product: str


class Draft(Artifact):
    text: str


class Final(Artifact):
    text: str


@role
def writer(brief: Brief) -> Draft:
    return Draft(text=f"{brief.product} never breaks.")


@role(judges=Draft)
def checker(draft: Draft, ctx: Context) -> None:
    if len(draft.text) > 200:
        ctx.reject(f"{len(draft.text)} characters are too many for a notice.")
    else:
        ctx.approve()


@role
def publisher(draft: Draft) -> Final:
    return Final(text=draft.text)


legal = person("legal", judges=Draft, bar_author=True, deadline=timedelta(days=2))
editor = person("editor", judges=Draft)

team = Team("notice", [writer, checker, legal, editor, publisher], goal=Final)
