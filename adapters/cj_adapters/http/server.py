"""The lifecycle of `serve-http`: the database, the service's thread, the web server and signals."""

import asyncio
import os
import signal
import socket
from contextlib import closing
from functools import partial
from typing import NoReturn

import structlog
import uvicorn

from cj_adapters.http.app import build_app
from cj_adapters.http.feed import Feed
from cj_adapters.http.service import EmbeddedService
from cj_adapters.http.settings import ApiSettings
from cj_adapters.service import metrics
from cj_adapters.service.interpreter import tune_interpreter
from cj_adapters.service.probes import serve_probes
from cj_adapters.service.settings import HttpSettings
from cj_adapters.sqlite.database import lock_database, prepare_database
from cj_adapters.sqlite.store import Store
from cj_plugin.errors import UserError
from cj_plugin.plugins.manager import load_plugins
from cj_plugin.plugins.predictors import check_named_predictors
from cj_plugin.runtime.logs import redact_exception
from cj_plugin.runtime.settings import load_settings

log = structlog.get_logger()

_SHUTDOWN_TIMEOUT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 75
"""Longer than the usual idle timeout of a proxy, which then closes its connections first."""


class _Server(uvicorn.Server):
    """Ends the long polls of `feed` on shutdown, which would otherwise wait for them."""

    feed: Feed

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.feed.end_long_polls()
        await super().shutdown(sockets)


def run_server(settings: ApiSettings, token: bytes) -> NoReturn:
    """Serve until a signal, and then exit the process without joining threads that still sample."""
    webhook_key = settings.read_webhook_key() if settings.webhook_url else None
    check_named_predictors(load_plugins())
    tune_interpreter()
    with lock_database(settings.database):
        prepare_database(settings.database)
        store = Store(settings.database, settings.retention, has_webhook=webhook_key is not None)
        with closing(store):
            asyncio.run(_serve_requests(settings, token, webhook_key, store))
    log.info("stopped")
    os._exit(0)


async def _serve_requests(
    settings: ApiSettings, token: bytes, webhook_key: bytes | None, store: Store
) -> None:
    loop, feed = asyncio.get_running_loop(), Feed(settings.database)
    service = EmbeddedService(
        load_plugins(),
        store,
        on_commit=lambda *commit: loop.call_soon_threadsafe(feed.notify_commit, *commit),
    )
    probe_settings = load_settings(HttpSettings)
    is_live, is_ready = (
        partial(service.is_live, probe_settings.hang_timeout),
        lambda: service.is_ready,
    )
    app = build_app(settings, token, service, feed, {"/livez": is_live, "/readyz": is_ready})
    server = _Server(
        uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
    )
    server.feed = feed
    listener = _open_listener(settings)
    serve_probes(probe_settings, is_live, is_ready)
    metrics.READY.set_function(is_ready)
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, server.handle_exit)  # uvicorn raises it again when it ends
    tasks = [asyncio.create_task(asyncio.to_thread(_run_service, service))]
    if webhook_key is not None:
        from cj_adapters.http.webhook import deliver_events

        url = str(settings.webhook_url)
        tasks.append(asyncio.create_task(deliver_events(url, webhook_key, feed, store)))
    log.info("serving the API", host=settings.host, port=listener.getsockname()[1])
    try:
        await server.serve([listener])
    finally:
        service.stop_loop()
        await tasks[0]


def _run_service(service: EmbeddedService) -> None:
    """Run the loop of `service`. If it cannot recover, exit, as no request would be answered."""
    try:
        service.run_loop()
    except BaseException as error:
        log.error("the service cannot continue", **redact_exception(error, UserError))
        os._exit(1)


def _open_listener(settings: ApiSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {settings.host}:{settings.port} ({error.strerror}). "
            "Change CJ_API__HOST or CJ_API__PORT."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
