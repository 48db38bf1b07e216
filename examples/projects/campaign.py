"""A campaign: articles by the `content` team, each signed off and translated, under one budget.

blackboard run examples/projects/campaign.py --input examples/projects/briefs.json \\
    --sources builtin:samples
"""

from blackboard import All, Artifact, Budget, Context, Each, Team, role
from blackboard.roles import content
from blackboard.roles.artifacts import Brief
from blackboard.roles.publisher import Final
from blackboard.roles.sources import Source


class Translation(Artifact):
    title: str
    body: str


@role(runs=[content.team])
async def commissioner(brief: Each[Brief], sources: All[Source], ctx: Context) -> Final:
    return await ctx.run(content.team, brief, sources, approve_by="lead")


@role(asks=True)
async def translator(final: Each[Final], ctx: Context) -> Translation:
    show = {"title": final.title, "body": final.body}
    return await ctx.ask(Translation, "Translate into Chinese. Keep each [1] as it is.", show=show)


team = Team("campaign", [commissioner, translator], goal=Translation, budget=Budget(calls=100))
