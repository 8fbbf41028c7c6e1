"""The ASGI application: the guarded routes, the probes and the OpenAPI document."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from cj_adapters.http import openapi
from cj_adapters.http.feed import Feed
from cj_adapters.http.middleware import API_PREFIX, GuardMiddleware
from cj_adapters.http.problems import ProblemError
from cj_adapters.http.reads import build_read_router
from cj_adapters.http.service import EmbeddedService
from cj_adapters.http.settings import ApiSettings
from cj_adapters.http.writes import build_write_router
from cj_plugin.plugins.manager import DISTRIBUTION, load_plugins


def build_app(
    settings: ApiSettings,
    token: bytes,
    service: EmbeddedService,
    feed: Feed,
    probes: Mapping[str, Callable[[], bool]],
) -> FastAPI:
    """Return the application for `service`. `probes` holds the health check for each path."""
    app = FastAPI(
        title="cj-plugin",
        summary="Reliability, scores, pairs and a stopping rule for comparative judgment",
        version=version(DISTRIBUTION),
        openapi_url=None,  # this also removes the pages that load scripts from other hosts
        telemetry={"tracing": False, "metrics": False, "logs": False},  # errors may quote essays
        redirect_slashes=False,
        strict_content_type=False,  # it guards against CSRF, which a bearer token rules out
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            HTTPException: _handle_http_error,
            RequestValidationError: _handle_validation_error,
        },
    )
    app.add_middleware(GuardMiddleware, token=token, max_requests=settings.max_requests)
    for router in (
        build_write_router(service, feed),
        build_read_router(settings.database, feed, load_plugins()),
    ):
        app.include_router(router, prefix=API_PREFIX, responses=openapi.ERROR_RESPONSES)
    get_document = cache(partial(openapi.build_document, app))

    def get_openapi(_: Request) -> Response:
        return JSONResponse(get_document())

    async def run_probe(request: Request) -> Response:
        is_healthy = probes[request.scope["path"]]()
        return Response(status_code=HTTPStatus.OK if is_healthy else HTTPStatus.SERVICE_UNAVAILABLE)

    app.add_route("/openapi.json", get_openapi, include_in_schema=False)
    for path in probes:
        app.add_route(path, run_probe, include_in_schema=False)
    return app


async def _handle_http_error(_: Request, error: HTTPException) -> Response:
    return ProblemError(error.status_code, error.detail).build_response(error.headers)


async def _handle_validation_error(_: Request, error: RequestValidationError) -> Response:
    first_error = error.errors()[0]
    field = ".".join(name for name in first_error["loc"][1:] if isinstance(name, str)) or None
    return ProblemError(HTTPStatus.UNPROCESSABLE_ENTITY, first_error["msg"], field).build_response()
