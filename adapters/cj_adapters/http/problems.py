"""Errors as RFC 9457 problem details. None of them quotes a request's body."""

from collections.abc import Mapping
from http import HTTPStatus

from pydantic import BaseModel, Field
from starlette.responses import Response

MEDIA_TYPE = "application/problem+json"
_RETRY_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    field: str | None = Field(default=None, description="The dotted path of an invalid field.")


class ProblemError(Exception):
    """Ends a request with `status`. `detail` and the invalid `field` are shown to the client."""

    def __init__(self, status: int, detail: str, field: str | None = None) -> None:
        super().__init__(detail)
        self.problem = Problem(
            title=HTTPStatus(status).phrase, status=status, detail=detail, field=field
        )

    def build_response(self, headers: Mapping[str, str] | None = None) -> Response:
        """Return the response with `headers`, and with `Retry-After` if a retry can succeed."""
        status, body = self.problem.status, self.problem.model_dump_json(exclude_none=True)
        retry_header = {"Retry-After": "1"} if status in _RETRY_STATUSES else {}
        return Response(body, status, {**retry_header, **(headers or {})}, MEDIA_TYPE)
