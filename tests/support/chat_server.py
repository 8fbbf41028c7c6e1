"""A scripted chat completion server on loopback, for faults that a real one does not produce."""

import json
import math
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict
    received_at: float

    @property
    def essay(self):
        return json.JSONDecoder().raw_decode(self.body["messages"][-1]["content"])[0]["essay"]


class Response(NamedTuple):
    body: object = b""
    """Bytes, or an iterator of chunks."""
    status: int = 200
    headers: tuple = ()


def build_completion(content='{"rating": 7}', probabilities=None, model="served"):
    """Return a response with `content`, whose digit is the first token of `probabilities`."""
    choice = {"message": {"role": "assistant", "content": content}}
    if probabilities:
        alternatives = [{"token": t, "logprob": math.log(p)} for t, p in probabilities.items()]
        opening = {"token": '{"rating":', "logprob": 0, "top_logprobs": alternatives[::-1][:1]}
        digit = alternatives[0] | {"top_logprobs": alternatives}
        choice["logprobs"] = {"content": [opening, digit]}
    return Response(json.dumps({"model": model, "choices": [choice]}).encode())


class ChatServer(ThreadingHTTPServer):
    """Records each request, and answers with `respond(request)`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = lambda _: build_completion()
        self.requests = []
        self.closed = Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body, time.monotonic())
        self.server.requests.append(request)
        response = self.server.respond(request)
        with suppress(ConnectionError):
            self.send_response(response.status)
            for header in (("Content-Type", "application/json"), *response.headers):
                self.send_header(*header)
            self.end_headers()
            for chunk in [response.body] if isinstance(response.body, bytes) else response.body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass
