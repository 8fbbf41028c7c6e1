"""The routes that change an assignment: events, pair requests and documents."""

import asyncio
import uuid
from functools import partial
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from cj_adapters.http import binding, openapi
from cj_adapters.http.documents import DocumentReader
from cj_adapters.http.feed import Feed
from cj_adapters.http.outcomes import EventOutcome
from cj_adapters.http.problems import ProblemError
from cj_adapters.http.serial_queue import SerialQueue
from cj_adapters.http.service import EmbeddedService
from cj_plugin import limits
from cj_plugin.events.decoding import Message
from cj_plugin.events.incoming import PairRequest
from cj_plugin.events.outgoing import PairsSuggested

IdParameter = Annotated[str, Path(min_length=1, max_length=limits.ID_CHARACTERS)]

_SOURCE = "/cj-plugin/http"
_BATCH_SLICE_EVENTS = 250
"""A batch is committed in slices of this size, between which other requests are served."""
_PAIRS_TIMEOUT_SECONDS = 60
"""Long enough for the first update on a new machine, which compiles the sampler."""
_MAX_QUEUED_DOCUMENTS = 64


class PairRequestBody(PairRequest):
    """The judge, and the number of pairs."""

    model_config = ConfigDict(defer_build=False)  # FastAPI warns about a body that is built later


class BatchOutcome(BaseModel):
    """The outcomes of a batch."""

    outcomes: list[EventOutcome] = Field(description="One for each event, in the batch's order.")


def build_write_router(service: EmbeddedService, feed: Feed) -> APIRouter:
    """Return the routes that send events to `service`, and wait for its answers in `feed`."""
    router = APIRouter()
    batch_lock = asyncio.Lock()
    document_reader = DocumentReader()
    document_queue = SerialQueue("documents", _MAX_QUEUED_DOCUMENTS)

    async def commit_message(
        message: Message, assignment_id: str | None = None, can_defer_commit: bool = False
    ) -> EventOutcome:
        future = service.submit_messages([message], assignment_id, can_defer_commit)
        (outcome,) = await asyncio.wrap_future(future)
        if outcome.outcome == "rejected":
            raise ProblemError(HTTPStatus.UNPROCESSABLE_ENTITY, outcome.reason or "", outcome.field)
        return outcome

    async def commit_batch(messages: list[Message]) -> list[EventOutcome]:
        if len(messages) <= _BATCH_SLICE_EVENTS:
            return await asyncio.wrap_future(service.submit_messages(messages))
        outcomes = []
        async with batch_lock:
            service.has_backlog = True
            try:
                for start in range(0, len(messages), _BATCH_SLICE_EVENTS):
                    future = service.submit_messages(messages[start : start + _BATCH_SLICE_EVENTS])
                    outcomes += await asyncio.wrap_future(future)
            finally:
                service.has_backlog = False
        return outcomes

    @router.post(
        "/events",
        status_code=HTTPStatus.ACCEPTED,
        response_model=EventOutcome | BatchOutcome,
        openapi_extra=openapi.EVENTS_REQUEST,
    )
    async def post_events(request: Request) -> Response:
        """Apply CloudEvents, in structured, binary or batch mode. 202 means committed."""
        body = await request.body()
        if binding.get_media_type(request.headers) != binding.BATCH_MEDIA_TYPE:
            message = binding.build_message(request.headers, body)
            return _build_accepted_response(await commit_message(message))
        outcomes = await commit_batch(await asyncio.to_thread(binding.split_batch, body))
        return _build_accepted_response(BatchOutcome(outcomes=outcomes))

    @router.post("/assignments/{assignment_id:path}/pairs", response_model=PairsSuggested)
    async def request_pairs(assignment_id: IdParameter, request: PairRequestBody) -> Response:
        """Return the pairs that a judge should see next, given every committed event."""
        request_id = uuid.uuid4().hex
        message = _build_message("cj.pairs-requested", assignment_id, request_id, request)
        with feed.expect_pairs(assignment_id, request_id) as future:
            await commit_message(message, assignment_id, can_defer_commit=True)
            try:
                answer = await asyncio.wait_for(future, _PAIRS_TIMEOUT_SECONDS)
            except TimeoutError:
                detail = f"No pairs were ready within {_PAIRS_TIMEOUT_SECONDS} seconds."
                raise ProblemError(HTTPStatus.SERVICE_UNAVAILABLE, detail) from None
        if answer is None:
            raise ProblemError(HTTPStatus.NOT_FOUND, "The assignment was deleted.")
        return Response(answer.model_dump_json(), media_type="application/json")

    @router.put(
        "/assignments/{assignment_id:path}/submissions/{submission_id:path}/document",
        status_code=HTTPStatus.ACCEPTED,
        response_model=EventOutcome,
        openapi_extra=openapi.DOCUMENT_REQUEST,
    )
    async def put_document(
        assignment_id: IdParameter, submission_id: IdParameter, request: Request
    ) -> Response:
        """Make the text of a .txt, .docx or .pdf the submission's, and add it if it is new."""
        body, media_type = await request.body(), binding.get_media_type(request.headers)
        text = await document_queue.run_call(partial(document_reader.read_text, body, media_type))
        data = {"submission_id": submission_id, "text": text}
        message = _build_message("cj.submission-added", assignment_id, uuid.uuid4().hex, data)
        return _build_accepted_response(await commit_message(message, assignment_id))

    return router


def _build_message(event_type: str, subject: str, event_id: str, data: object) -> Message:
    attributes = {"specversion": "1.0", "id": event_id, "source": _SOURCE, "subject": subject}
    return binding.build_structured_message({**attributes, "type": event_type, "data": data})


def _build_accepted_response(content: BaseModel) -> Response:
    body = content.model_dump_json(exclude_none=True)
    return Response(body, HTTPStatus.ACCEPTED, media_type="application/json")
