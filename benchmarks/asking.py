"""Many runs in which every step asks a model on loopback. Each peer has its documented client."""

import asyncio
import functools
import json

from benchmarks.model import serving
from benchmarks.with_blackboard import Final, all_at_once, article_team
from benchmarks.workload import PAUSE, STEPS, Stopwatch, fresh_text
from blackboard import Board, OpenAIModel

CONCURRENCY = 100
# Characters in each event of a stream: a burst of some 25 tokens, or a single one.
BURST, TOKEN = 100, 4


def _reply(request):
    return json.dumps({"text": fresh_text()})


def _messages(text):
    return [{"role": "system", "content": "Write."}, {"role": "user", "content": text}]


async def _limited(run, count):
    room = asyncio.Semaphore(CONCURRENCY)

    async def one(number):
        async with room:
            await run(number)

    with Stopwatch() as watch:
        await asyncio.gather(*map(one, range(count)))
    return watch.rate(count)


async def _blackboard(piece, options, url, count):
    import aiohttp  # noqa: F401  (the peers' imports are not timed either)

    async def write(ctx):
        return (await ctx.ask(Final, "Write.")).text

    with serving(_reply, PAUSE, piece) as base_url:
        async with Board(url, model=OpenAIModel("m", base_url=base_url, **options)) as board:
            return await all_at_once(board, article_team(write), count, CONCURRENCY)


async def _openai(streams, url, count):
    """The same calls, with nothing stored."""
    import openai

    async def ask(text):
        reply = await client.chat.completions.create(
            model="m", messages=_messages(text), stream=streams
        )
        if streams:
            return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
        return reply.choices[0].message.content

    async def run(number):
        text = f"Topic {number}"
        for _ in range(STEPS):
            text = Final.model_validate_json(await ask(text)).text

    with serving(_reply, PAUSE, TOKEN) as base_url:
        async with openai.AsyncOpenAI(base_url=base_url, api_key="none") as client:
            return await _limited(run, count)


async def _langgraph(url, count):
    from langchain_openai import ChatOpenAI

    from benchmarks import with_langgraph as peer

    async def write(state):
        reply = await model.ainvoke(_messages(state["text"]))
        return {"text": Final.model_validate_json(reply.content).text, "steps": state["steps"] + 1}

    async def run(number):
        assert (await peer.call(graph.ainvoke, number))["steps"] == STEPS

    saver_class = peer.AsyncPostgresSaver if "://" in url else peer.AsyncSqliteSaver
    with serving(_reply, PAUSE) as base_url:
        model = ChatOpenAI(model="m", base_url=base_url, api_key="none")
        async with saver_class.from_conn_string(url) as saver:
            await saver.setup()
            graph = peer.article(write).compile(saver)
            return await _limited(run, count)


async def _pydantic_ai_on_dbos(url, count):
    from dbos import DBOS
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.durable_exec.dbos import DBOSDurability
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from benchmarks.with_dbos import launched

    with serving(_reply, PAUSE) as base_url:
        model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=base_url, api_key="none"))
        agent = Agent(
            model,
            name="writer",
            instructions="Write.",
            output_type=NativeOutput(Final),
            capabilities=[DBOSDurability()],
        )

        @DBOS.workflow()
        async def run(number):
            text = f"Topic {number}"
            for _ in range(STEPS):
                text = (await agent.run(text)).output.text

        with launched(url):
            figures = await _limited(run, count)
            first, *_ = await DBOS.list_workflows_async(limit=1)
            assert len(await DBOS.list_workflow_steps_async(first.workflow_id)) >= STEPS
            return figures


def ways(workload, contender):
    if workload == "streaming":
        ours, bare = functools.partial(_blackboard, TOKEN, {}), functools.partial(_openai, True)
        return {"": ours if contender == "blackboard" else bare}
    return {
        "blackboard": {
            "": functools.partial(_blackboard, BURST, {}),
            "no stream": functools.partial(_blackboard, BURST, {"stream": False}),
        },
        "openai": {"": functools.partial(_openai, False)},
        "langgraph": {"": _langgraph},
        "dbos": {"pydantic-ai": _pydantic_ai_on_dbos},
    }[contender]
