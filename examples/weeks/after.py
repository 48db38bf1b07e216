"""The same team after a deploy: a writer that heeds feedback, and a result with a new field."""

from before import Brief, Draft, checker, editor, legal

from blackboard import Artifact, Context, Team, role


class Final(Artifact):
    text: str
    words: int


@role
def writer(brief: Brief, ctx: Context) -> Draft:
    claim = "is built to last" if ctx.feedback else "never breaks"
    return Draft(text=f"{brief.product} {claim}.")


@role
def publisher(draft: Draft) -> Final:
    return Final(text=draft.text, words=len(draft.text.split()))


team = Team("notice", [writer, checker, legal, editor, publisher], goal=Final)
