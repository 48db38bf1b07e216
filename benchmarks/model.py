"""A model server on loopback, in a process of its own."""

import asyncio
import functools
import json
import multiprocessing
import re
from contextlib import contextmanager

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


async def _answer(reply, latency, reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            if head.startswith(b"GET"):  # for its list of models
                writer.write(_HEAD % 2 + b"{}")
                continue
            asked = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            waited = asyncio.create_task(asyncio.sleep(latency))
            await asyncio.sleep(0)  # so that making the reply is part of the latency
            message = {"role": "assistant", "content": reply(json.loads(asked))}
            choice = {"index": 0, "finish_reason": "stop", "message": message}
            usage = {"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 200}
            body = json.dumps({"model": "m", "choices": [choice], "usage": usage}).encode()
            await waited
            writer.write(_HEAD % len(body) + body)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def _serve(pipe, reply, latency):
    async def main():
        answer = functools.partial(_answer, reply, latency)
        server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1000)
        pipe.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(main())


@contextmanager
def serving(reply, latency):
    """Gives its URL. `reply` makes a text from a request."""
    ours, theirs = multiprocessing.Pipe()
    spawning = multiprocessing.get_context("spawn")
    process = spawning.Process(target=_serve, args=(theirs, reply, latency))
    process.start()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.kill()
