"""What every API request passes first: authentication, limits, and the redaction of errors."""

import asyncio
import hmac
from http import HTTPStatus

import structlog
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cj_adapters.http import metrics
from cj_adapters.http.problems import ProblemError
from cj_plugin import limits
from cj_plugin.runtime.logs import redact_exception

log = structlog.get_logger()

API_PREFIX = "/v1"
MAX_BODY_BYTES = limits.EVENT_BYTES
_MAX_BUFFERED_BYTES = 16 * MAX_BODY_BYTES
"""The bodies of all requests in progress."""
_READ_TIMEOUT_SECONDS = 60
"""How long a client may pause while it sends a body."""


class GuardMiddleware:
    """Admits at most `max_requests` concurrent requests under `API_PREFIX`, each with `token`."""

    def __init__(self, app: ASGIApp, token: bytes, max_requests: int) -> None:
        self._app = app
        self._token = token
        self._max_requests = max_requests
        self._request_count = 0
        self._buffered_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith(API_PREFIX):
            await self._app(scope, receive, send)
            return

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                metrics.RESPONSES.labels(int(message["status"])).inc()
            await send(message)

        try:
            await self._handle_request(scope, receive, send_and_count)
            return
        except ClientDisconnect:
            return
        except ProblemError as error:
            is_unauthorized = error.problem.status == HTTPStatus.UNAUTHORIZED
            headers = {"WWW-Authenticate": "Bearer"} if is_unauthorized else {}
            response = error.build_response(headers)
        except Exception as error:  # the server would log its message, which may quote an essay
            log.error("request failed", **redact_exception(error))
            detail = "An internal error; the service's log says where."
            response = ProblemError(HTTPStatus.INTERNAL_SERVER_ERROR, detail).build_response()
        await response(scope, receive, send_and_count)

    async def _handle_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_valid = hmac.compare_digest(token.strip().encode("latin-1"), self._token)
        if not is_valid or scheme.lower() != "bearer":
            detail = "Send the service's token, as `Authorization: Bearer TOKEN`."
            raise ProblemError(HTTPStatus.UNAUTHORIZED, detail)
        _check_body_size(int(headers.get("content-length", 0)))
        if self._request_count >= self._max_requests:
            detail = f"Past the limit of {self._max_requests} requests in progress."
            raise ProblemError(HTTPStatus.TOO_MANY_REQUESTS, detail)
        chunks: list[bytes] = []
        self._request_count += 1
        try:
            await self._read_body(receive, chunks)
            messages: list[Message] = [{"type": "http.request", "body": b"".join(chunks)}]
            chunks[:] = [messages[0]["body"]]

            async def receive_body() -> Message:
                return messages.pop() if messages else await receive()

            await self._app(scope, receive_body, send)
        finally:
            self._request_count -= 1
            self._buffered_bytes -= sum(map(len, chunks))

    async def _read_body(self, receive: Receive, chunks: list[bytes]) -> None:
        """Append the body to `chunks`, and count it as buffered, even if this raises."""
        byte_count, has_more = 0, True
        while has_more:
            try:
                async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
                    message = await receive()
            except TimeoutError:
                detail = f"No part of the body arrived for {_READ_TIMEOUT_SECONDS} seconds."
                raise ProblemError(HTTPStatus.REQUEST_TIMEOUT, detail) from None
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunk, has_more = message.get("body", b""), message.get("more_body", False)
            _check_body_size(byte_count := byte_count + len(chunk))
            if self._buffered_bytes + len(chunk) > _MAX_BUFFERED_BYTES:
                detail = f"Past the limit of {_MAX_BUFFERED_BYTES} bytes in requests in progress."
                raise ProblemError(HTTPStatus.TOO_MANY_REQUESTS, detail)
            self._buffered_bytes += len(chunk)
            chunks.append(chunk)


def _check_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        detail = f"The body is larger than the limit of {MAX_BODY_BYTES} bytes."
        raise ProblemError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
