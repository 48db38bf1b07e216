"""A model server on loopback, in a process of its own."""

import asyncio
import functools
import json
import multiprocessing
import re
from contextlib import contextmanager

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
_STREAM_HEAD = _HEAD.replace(b"application/json", b"text/event-stream")
_NAMES = {"id": "chatcmpl-1", "created": 1, "model": "m"}
_USAGE = {"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 200}


def _event(**fields):
    return f"data: {json.dumps(_NAMES | {'object': 'chat.completion.chunk'} | fields)}\n\n"


_PIECE = _event(choices=[{"index": 0, "delta": {"content": "%s"}, "finish_reason": None}])
_PIECE = _PIECE.replace('"%s"', "%s")
_FINISH = _event(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])


def _response(request, text, piece):
    """A stream is written at once, with an event for each `piece` of characters."""
    if request.get("stream"):
        events = [_PIECE % json.dumps(text[n : n + piece]) for n in range(0, len(text), piece)]
        counts = _event(choices=[], usage=_USAGE) if "stream_options" in request else ""
        body = "".join([*events, _FINISH, counts, "data: [DONE]\n\n"]).encode()
        return _STREAM_HEAD % len(body) + body
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    body = json.dumps(_NAMES | {"object": "chat.completion", "choices": [choice], "usage": _USAGE})
    return _HEAD % len(body) + body.encode()


async def _answer(reply, latency, piece, reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            if head.startswith(b"GET"):  # for its list of models
                writer.write(_HEAD % 2 + b"{}")
                continue
            asked = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            waited = asyncio.create_task(asyncio.sleep(latency))
            await asyncio.sleep(0)  # so that making the reply is part of the latency
            request = json.loads(asked)
            response = _response(request, reply(request), piece)
            await waited
            writer.write(response)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def _serve(pipe, *terms):
    async def main():
        answer = functools.partial(_answer, *terms)
        server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1000)
        pipe.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(main())


@contextmanager
def serving(reply, latency, piece=100):
    """Gives its URL. `reply` makes a text from a request."""
    ours, theirs = multiprocessing.Pipe()
    spawning = multiprocessing.get_context("spawn")
    process = spawning.Process(target=_serve, args=(theirs, reply, latency, piece))
    process.start()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.kill()
