"""`/livez`, `/readyz` and `/metrics`, over HTTP."""

from collections.abc import Callable
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from threading import Thread

import structlog
from prometheus_client import MetricsHandler

from cj_adapters.service.settings import HttpSettings
from cj_plugin.errors import UserError

log = structlog.get_logger()


def serve_probes(
    settings: HttpSettings, is_live: Callable[[], bool], is_ready: Callable[[], bool]
) -> None:
    """Serve the endpoints on a daemon thread, if `settings.port` is set.

    `is_live` and `is_ready` are called on request threads.
    """
    if settings.port is None:
        return
    probes = {"/livez": is_live, "/readyz": is_ready}

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            if self.path.partition("?")[0] == "/metrics":
                super().do_GET()
                return
            status = HTTPStatus.NOT_FOUND
            if self.path in probes:
                status = HTTPStatus.OK if probes[self.path]() else HTTPStatus.SERVICE_UNAVAILABLE
            self.send_response(status)
            self.end_headers()

    try:
        server = ThreadingHTTPServer((settings.host, settings.port), Handler)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {settings.host}:{settings.port} ({error.strerror}). "
            f"Change CJ_HTTP__HOST or CJ_HTTP__PORT."
        ) from None
    Thread(target=server.serve_forever, name="probes", daemon=True).start()
    log.info("serving probes and metrics", host=settings.host, port=server.server_port)
