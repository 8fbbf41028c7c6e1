"""The routes that read committed data: the feed, the latest results and the report."""

import asyncio
import pathlib
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from cj_adapters.http.feed import Feed
from cj_adapters.http.problems import ProblemError
from cj_adapters.http.report import render_stored_report
from cj_adapters.http.serial_queue import SerialQueue
from cj_adapters.http.writes import IdParameter
from cj_adapters.sqlite.reads import MAX_CURSOR, read_result
from cj_plugin import limits
from cj_plugin.events.outgoing import JudgesAssessed, Payload, ReliabilityEstimated, ScoresUpdated
from cj_plugin.plugins.dispatcher import HookDispatcher

_MAX_WAIT_SECONDS = 60
_MAX_QUEUED_REPORTS = 16
_REPORT_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
}

_PartParameter = Annotated[
    int, Query(ge=1, le=limits.JUDGMENTS, description="The page, from 1 to the response's `parts`.")
]
_AfterParameter = Annotated[
    int, Query(ge=0, le=MAX_CURSOR, description="A response's `cursor`, or 0 for the oldest event.")
]
_WaitParameter = Annotated[
    float,
    Query(
        ge=0,
        allow_inf_nan=False,
        description=f"Seconds to wait for an event. More than {_MAX_WAIT_SECONDS} count as that.",
    ),
]


class FeedPage(BaseModel):
    """Consecutive outgoing events."""

    events: list[dict[str, Any]] = Field(description="CloudEvents, in order of publication.")
    cursor: int = Field(description="The `after` of the next request.")


def build_read_router(path: pathlib.Path, feed: Feed, hooks: HookDispatcher) -> APIRouter:
    """Return the routes that read `feed` and the database at `path`. Reports use `hooks`."""
    router = APIRouter()
    report_queue = SerialQueue("reports", _MAX_QUEUED_REPORTS)

    async def get_result(assignment_id: str, payload_type: type[Payload], part: int) -> Response:
        data = await asyncio.to_thread(read_result, path, assignment_id, payload_type.type, part)
        if data is None:
            name = payload_type.type if part == 1 else f"part {part} of {payload_type.type}"
            raise ProblemError(HTTPStatus.NOT_FOUND, f"There is no {name} for this assignment.")
        return Response(data, media_type="application/json")

    @router.get("/events", response_model=FeedPage)
    async def get_events(after: _AfterParameter = 0, wait: _WaitParameter = 0) -> Response:
        """Return the outgoing events that follow a cursor. 410 means that some are gone."""
        page = await feed.read_page(after, min(wait, _MAX_WAIT_SECONDS))
        if after and not page.expired_cursor <= after <= page.latest_cursor:
            raise ProblemError(
                HTTPStatus.GONE,
                f"The feed continues from cursors {page.expired_cursor} to {page.latest_cursor}, "
                f"not {after}. Read the latest results again, and continue with after=0.",
                "after",
            )
        cursor = page.entries[-1].cursor if page.entries else page.latest_cursor
        events = b",".join(entry.event for entry in page.entries)
        body = b'{"events":[%b],"cursor":%d}' % (events, cursor)
        return Response(body, media_type="application/json")

    @router.get("/assignments/{assignment_id:path}/estimate", response_model=ReliabilityEstimated)
    async def get_estimate(assignment_id: IdParameter) -> Response:
        """Return the data of the latest `cj.reliability-estimated`."""
        return await get_result(assignment_id, ReliabilityEstimated, 1)

    @router.get("/assignments/{assignment_id:path}/scores", response_model=ScoresUpdated)
    async def get_scores(assignment_id: IdParameter, part: _PartParameter = 1) -> Response:
        """Return one part of the latest `cj.scores-updated`."""
        return await get_result(assignment_id, ScoresUpdated, part)

    @router.get("/assignments/{assignment_id:path}/judges", response_model=JudgesAssessed)
    async def get_judges(assignment_id: IdParameter, part: _PartParameter = 1) -> Response:
        """Return one part of the latest `cj.judges-assessed`."""
        return await get_result(assignment_id, JudgesAssessed, part)

    @router.get("/assignments/{assignment_id:path}/report", response_class=HTMLResponse)
    async def get_report(assignment_id: IdParameter) -> Response:
        """Return the report on the latest results, as one self-contained page."""
        page = await report_queue.run_call(
            partial(render_stored_report, path, assignment_id, hooks)
        )
        if page is None:
            raise ProblemError(HTTPStatus.NOT_FOUND, "There are no scores for this assignment.")
        return HTMLResponse(page, headers=_REPORT_HEADERS)

    return router
