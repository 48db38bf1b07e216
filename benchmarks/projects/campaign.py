"""A campaign on DBOS: articles, each signed off and translated, under one budget.
Run `python campaign.py BRIEF BRIEF BRIEF`. Each translation is its article workflow's result."""

import sys

from dbos import DBOS, SetWorkflowID
from given import write_article
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

FOREVER = 100 * 365 * 86400  # seconds: every recv has a timeout


class Translation(BaseModel):
    title: str
    body: str


def ask(schema: type[BaseModel], prompt: str):
    DBOS.send("campaign", DBOS.workflow_id, "request")
    DBOS.recv("grant", FOREVER)
    model = ChatOpenAI(model="gpt-5-mini").with_structured_output(schema)
    return DBOS.run_step({"name": "ask"}, model.invoke, prompt)


@DBOS.workflow()
def article(brief: str) -> Translation | None:
    final = write_article(brief, ask)
    DBOS.set_event("article", final)  # to read it: client.get_event("campaign-1", "article")
    if DBOS.recv("sign-off", FOREVER):  # client.send("campaign-1", True, "sign-off")
        return ask(Translation, f"Translate into Chinese. Keep each [1] as it is.\n{final}")


@DBOS.workflow()
def campaign(briefs: list[str], calls: int):
    for brief in briefs:
        DBOS.start_workflow(article, brief)
    while True:  # grant the budget's calls one by one, then wait for more
        for _ in range(calls):
            DBOS.send(DBOS.recv("request", FOREVER), True, "grant")
        calls = DBOS.recv("raise", FOREVER)  # client.send("campaign", 50, "raise")


DBOS(config={"name": "campaign"})
DBOS.launch()
with SetWorkflowID("campaign"):
    campaign(sys.argv[1:], calls=100)
