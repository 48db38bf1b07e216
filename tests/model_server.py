"""An OpenAI-compatible server on loopback that answers from a function, for faults and quirks."""

import json
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish="stop", usage=(11, 7), **message):
    body = {
        "model": "served-model",
        "choices": [{"finish_reason": finish, "message": {"content": text, **message}}],
    }
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return 200, body


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


class ModelServer(ThreadingHTTPServer):
    """Set `answer` to a function of the request, or give replies in turn with `script`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.pages = {}  # by path, what it answers to other requests than those for a completion
        self.keys = []
        self.headers = []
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
        self._send(*self.server.answer(request))

    def _send(self, status, body, *headers):
        if isinstance(body, Iterator):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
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
