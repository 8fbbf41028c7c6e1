"""The lifecycle of a Kafka process: topic checks, signals, probes and recovery from failures."""

import logging
import math
import os
import signal
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from threading import Event
from typing import Any, Protocol

import structlog
from kafka import errors

from cj_adapters.kafka import topics
from cj_adapters.kafka.client.consumer_group import GroupMember
from cj_adapters.kafka.client.errors import SAFE_ERROR_TYPES, translate_kafka_errors
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service import metrics
from cj_adapters.service.interpreter import tune_interpreter
from cj_adapters.service.probes import serve_probes
from cj_adapters.service.settings import HttpSettings
from cj_plugin.errors import UserError
from cj_plugin.runtime.logs import redact_exception
from cj_plugin.runtime.settings import load_settings

log = structlog.get_logger()

_MIN_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 10
_BACKOFF_RESET_SECONDS = 60
"""A session that lasted this long was healthy, so the backoff restarts from its minimum."""


class Service(Protocol):
    """The poll loop that a `Supervisor` runs: the Kafka service or the scoring worker."""

    @property
    def name(self) -> str: ...
    @property
    def topic_roles(self) -> Sequence[str]: ...
    @property
    def input_topics(self) -> Sequence[str]: ...
    def prepare_loop(self, request_partition_count: int) -> None: ...
    def load_partition(self, number: int, cancelled: Event) -> Any: ...
    def run_iteration(self, member: GroupMember[Any]) -> None: ...
    def commit_changes(self, member: GroupMember[Any]) -> None: ...
    def is_hung(self) -> bool: ...


class Supervisor:
    """Runs a `Service` until a signal stops it, or until an error that an operator must fix."""

    def __init__(self) -> None:
        self.settings = load_settings(KafkaSettings)
        self._http_settings = load_settings(HttpSettings)
        self._instance_id = uuid.uuid4().hex[:16]
        self._service: Service | None = None
        self._last_iteration_at = math.inf
        self._oldest_load_age = 0.0
        self._is_ready = False
        self._is_stopping = False
        self._has_joined = False
        signal.signal(signal.SIGTERM, self._handle_stop_signal)
        signal.signal(signal.SIGINT, self._handle_stop_signal)
        tune_interpreter()
        # This logger warns whenever its thread is delayed, which is normal on a busy machine.
        logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
        serve_probes(self._http_settings, self._is_live, lambda: self._is_ready)
        metrics.READY.set_function(lambda: self._is_ready)

    def run_service(self, service: Service) -> None:
        """Run `service`. After a failure, discard its state and resume from the last commit."""
        with translate_kafka_errors(self.settings):
            request_partition_count = topics.check_topics(self.settings, *service.topic_roles)
        self._service = service
        service.prepare_loop(request_partition_count)
        backoff = 0.0
        while not self._is_stopping:
            started_at = self._last_iteration_at = time.monotonic()
            try:
                if backoff:
                    topics.check_topics(self.settings, *service.topic_roles)
                self._run_session(service)
            except UserError:
                raise
            except errors.AuthorizationError:
                with translate_kafka_errors(self.settings):
                    raise
            except Exception as error:
                metrics.RECOVERIES.inc()
                log.error(
                    "starting again from the last commit",
                    **redact_exception(error, *SAFE_ERROR_TYPES),
                )
                was_healthy = time.monotonic() - started_at > _BACKOFF_RESET_SECONDS
                backoff = (
                    _MIN_BACKOFF_SECONDS if was_healthy else max(_MIN_BACKOFF_SECONDS, 2 * backoff)
                )
                time.sleep(backoff := min(backoff, _MAX_BACKOFF_SECONDS))

    def _run_session(self, service: Service) -> None:
        group = f"{self.settings.group}.{service.name}"
        member = GroupMember(
            self.settings, group, self._instance_id, service.input_topics, service.load_partition
        )
        try:
            self._has_joined = True
            with closing(member):
                while not self._is_stopping:
                    service.run_iteration(member)
                    self._last_iteration_at, self._is_ready = time.monotonic(), member.is_ready
                    self._oldest_load_age = member.get_oldest_load_age()
                if member.can_commit:
                    service.commit_changes(member)
        finally:
            self._has_joined = self._is_ready = False
            self._oldest_load_age = 0

    def _is_live(self) -> bool:
        if self._service is None:
            return True  # checking the topics, which has its own timeout
        is_stalled = time.monotonic() - self._last_iteration_at > self._http_settings.hang_timeout
        is_restore_stuck = self._oldest_load_age > self.settings.restore_timeout
        return not (is_stalled or is_restore_stuck or self._service.is_hung())

    def _handle_stop_signal(self, *_: object) -> None:
        if self._is_stopping or not self._has_joined:
            os._exit(0)  # a second signal, or there is no group to commit to and leave
        self._is_stopping = True


@contextmanager
def open_supervisor() -> Iterator[Supervisor]:
    """Yield a `Supervisor`, then exit the process without joining threads that still sample."""
    exit_status = 0
    try:
        yield Supervisor()
        log.info("stopped")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        exit_status = 2
    sys.stderr.flush()
    os._exit(exit_status)
