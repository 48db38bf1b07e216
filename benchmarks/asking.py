"""Many runs in which every step asks a model on loopback, beside a bare `openai` client."""

import asyncio
import json
import multiprocessing
import re
from contextlib import contextmanager

import openai

from benchmarks.with_blackboard import Final, all_at_once, article_team
from benchmarks.workload import PAUSE, STEPS, Stopwatch, astep
from blackboard import Board, OpenAIModel

CONCURRENCY = 100


async def _answer(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            message = {"role": "assistant", "content": json.dumps({"text": await astep(PAUSE)})}
            choice = {"index": 0, "finish_reason": "stop", "message": message}
            usage = {"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 200}
            body = json.dumps({"model": "m", "choices": [choice], "usage": usage}).encode()
            head = (
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            )
            writer.write(head % len(body) + body)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def _serve(pipe):
    async def main():
        server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=1000)
        pipe.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(main())


@contextmanager
def _server():
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,))
    process.start()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.kill()


async def with_blackboard(url, count):
    async def write(ctx):
        return (await ctx.ask(Final, "Write.")).text

    with _server() as base_url:
        async with Board(url, model=OpenAIModel("m", base_url=base_url)) as board:
            return await all_at_once(board, article_team(write), count, CONCURRENCY)


async def with_openai(url, count):
    """The same calls, with nothing stored."""
    room = asyncio.Semaphore(CONCURRENCY)

    async def run(text):
        async with room:
            for _ in range(STEPS):
                messages = [
                    {"role": "system", "content": "Write."},
                    {"role": "user", "content": text},
                ]
                reply = await client.chat.completions.create(model="m", messages=messages)
                text = Final.model_validate_json(reply.choices[0].message.content).text

    with _server() as base_url:
        async with openai.AsyncOpenAI(base_url=base_url, api_key="none") as client:
            with Stopwatch() as watch:
                await asyncio.gather(*(run(f"Topic {number}") for number in range(count)))
    return watch.rate(count)
