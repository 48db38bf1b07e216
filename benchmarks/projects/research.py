"""Deep research on DBOS: plan, search side by side, and go again with new questions.
Run `python research.py TOPIC`. `DBOS.list_workflow_steps(TOPIC)` has every round's findings."""

import asyncio
import sys

from dbos import DBOS, SetWorkflowID
from given import search
from langchain_openai import ChatOpenAI
from pydantic import BaseModel


class Questions(BaseModel):
    questions: list[str]


class Finding(BaseModel):
    question: str
    answer: str


class Report(BaseModel):
    text: str


@DBOS.step()
async def ask(schema: type[BaseModel], prompt: str):
    return await ChatOpenAI(model="gpt-5-mini").with_structured_output(schema).ainvoke(prompt)


@DBOS.step()
async def answer(question: str) -> Finding:
    return await ask(Finding, f"Answer from the passages alone.\n{question}\n{search(question)}")


@DBOS.workflow()
async def research(topic: str, depth: int = 3) -> Report:
    found = []
    for _ in range(depth):
        asked = await ask(Questions, f"List up to 3 open questions, or none.\n{topic}\n{found}")
        if not asked.questions:
            break
        found += await asyncio.gather(*map(answer, asked.questions))
    return await ask(Report, f"Write a report from the findings.\n{topic}\n{found}")


DBOS(config={"name": "research"})
DBOS.launch()
with SetWorkflowID(sys.argv[1]):
    print(asyncio.run(research(sys.argv[1])))
