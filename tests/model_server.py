"""An OpenAI-compatible server on loopback that answers from a function, for faults and quirks."""

import json
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish="stop", usage=(11, 7), **message):
    body = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "served-model",
        "choices": [
            {
                "index": 0,
                "finish_reason": finish,
                "message": {"role": "assistant", "content": text, **message},
            }
        ],
    }
    if usage:
        body["usage"] = {
            "prompt_tokens": usage[0],
            "completion_tokens": usage[1],
            "total_tokens": sum(usage),
        }
    return 200, body


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def ollama_pages(name, window):
    """What Ollama says of itself and of a model that it has loaded."""
    return {
        "/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": name}]},
        "/api/version": {"version": "0.24.0"},
        "/api/generate": {},
        "/api/show": {},
        "/api/ps": {"models": [{"name": name, "context_length": window}]},
    }


def tool_calls(*calls, **message):
    """Each call is a tool's name and its arguments."""
    listed = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": given if isinstance(given, str) else json.dumps(given),
            },
        }
        for number, (name, given) in enumerate(calls)
    ]
    return completion(None, "tool_calls", tool_calls=listed, **message)


def pieces(text, size=5):
    return [text[start : start + size] for start in range(0, len(text), size)]


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def chunks(body, with_usage=True):
    """A chat completion as OpenAI streams it."""
    head = {name: value for name, value in body.items() if name not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    (choice,) = body["choices"]
    message = dict(choice["message"])
    deltas = [{"role": "assistant", "content": ""}]
    for number, call in enumerate(message.pop("tool_calls", ())):
        function = call["function"]
        first = call | {"index": number, "function": function | {"arguments": ""}}
        rest = (
            {"index": number, "function": {"arguments": p}} for p in pieces(function["arguments"])
        )
        deltas += [{"tool_calls": [each]} for each in (first, *rest)]
    for name, text in message.items():
        deltas += [{name: piece} for piece in pieces(text or "") if name != "role"]
    for delta in deltas:
        yield event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield event(
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    )
    if with_usage and "usage" in body:
        yield event(head | {"choices": [], "usage": body["usage"]})
    yield b"data: [DONE]\n\n"


class ModelServer(ThreadingHTTPServer):
    """Set `answer` to a function of the request, or give replies in turn with `script`."""

    request_queue_size = 256
    streams = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.pages = {}  # by path, what it answers to other requests than those for a completion
        self.keys = []
        self.headers = []
        self.paths = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients get killed in the middle of a request."""
        if not isinstance(sys.exception(), OSError | ValueError | TypeError):
            super().handle_error(request, client_address)

    def script(self, *replies):
        left = list(replies)
        self.answer = lambda request: left.pop(0) if len(left) > 1 else left[0]

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(
            *((200, self.server.pages[self.path]) if self.path in self.server.pages else (404, {}))
        )

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in self.server.pages:
            return self.do_GET()
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        status, body, *headers = self.server.answer(request)
        is_completion = isinstance(body, dict) and body.get("object") == "chat.completion"
        if is_completion and request.get("stream") and self.server.streams:
            body = chunks(body, "stream_options" in request)
        self._send(status, body, *headers)

    def _send(self, status, body, *headers):
        if isinstance(body, Iterator):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            return self.wfile.writelines(body)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
