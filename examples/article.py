"""A review loop, and then a person's edit. Needs no model: python examples/article.py"""

from blackboard import Artifact, Board, Context, Team, role


class Brief(Artifact):
    topic: str


class Outline(Artifact):
    points: list[str]


class Draft(Artifact):
    text: str


class ReviewReport(Artifact):
    missing: list[str]


class Final(Artifact):
    text: str


@role
def planner(brief: Brief) -> Outline:
    return Outline(points=[f"What {brief.topic} is.", "How to start."])


@role
def writer(outline: Outline, ctx: Context) -> Draft:
    """Forgets all but the first point, until it is told."""
    forgotten = [point for verdict in ctx.feedback for point in verdict.report.missing]
    return Draft(text=" ".join([outline.points[0], *forgotten]))


@role(judges=Draft)
def reviewer(outline: Outline, draft: Draft, ctx: Context) -> ReviewReport:
    missing = [point for point in outline.points if point not in draft.text]
    if missing:
        ctx.reject(f"Missing: {' '.join(missing)}")
    else:
        ctx.approve()
    return ReviewReport(missing=missing)


@role
def publisher(draft: Draft) -> Final:
    return Final(text=draft.text)


team = Team("article", [planner, writer, reviewer, publisher], goal=Final)

if __name__ == "__main__":
    with Board(":memory:") as board:
        run = board.run(team, Brief(topic="composting"))
        draft = run[Draft]
        run.write(Draft(text=f"{draft.value.text} Why to bother."), by="editor", base=draft)
        board.work(team)  # the reviewer and the publisher run again; the writer does not
        for version in run.history(Draft):
            print(f"{version.ref} by {version.author}: {version.status}")
        print(f"{run.status}: {run[Final].value.text}")
