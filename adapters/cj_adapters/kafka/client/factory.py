"""Construction of kafka-python's clients, with lossless defaults, TLS and SASL."""

import ssl
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from cj_adapters.kafka.client import patches
from cj_adapters.kafka.settings import KafkaSettings
from cj_plugin.errors import UserError

RECORD_BYTES = 2**20
"""The size limit of a written batch, which is a topic's default `max.message.bytes`."""


def create_admin_client(settings: KafkaSettings) -> Any:
    """Return an admin client for the cluster in `settings`."""
    return _create_client(KafkaAdminClient, settings)


def create_consumer(settings: KafkaSettings, **overrides: object) -> Any:
    """Return a read-committed consumer that never resets or commits its offsets automatically.

    `overrides` are options of `KafkaConsumer`.
    """
    options = {
        "isolation_level": "read_committed",
        "auto_offset_reset": "none",
        "enable_auto_commit": False,
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
        # A fetch omits each partition that still has buffered records, so that partition's next
        # fetch can be delayed by this long.
        "fetch_max_wait_ms": 50,
        "max_partition_fetch_bytes": 4 * RECORD_BYTES,
        "fetch_max_bytes": 8 * RECORD_BYTES,
    }
    client = _create_client(KafkaConsumer, settings, **options | overrides)
    patches.patch_consumer(client)
    return client


def create_producer(settings: KafkaSettings, transactional_id: str | None, timeout: float) -> Any:
    """Return a producer, which needs `init_transactions` if it has a `transactional_id`.

    `timeout` is per transaction, in seconds.
    """
    return _create_client(
        KafkaProducer,
        settings,
        transactional_id=transactional_id,
        transaction_timeout_ms=int(timeout * 1000),
        max_block_ms=int(settings.connect_timeout * 1000),
        allow_auto_create_topics=False,
        metrics_enabled=False,
        max_request_size=RECORD_BYTES,
        batch_size=RECORD_BYTES // 4,
        linger_ms=100,  # every transaction ends with a flush
    )


def _create_client(client_class: Any, settings: KafkaSettings, **options: object) -> Any:
    # A client that fails to connect leaks its thread and sockets, once per retry in an outage.
    with ExitStack() as cleanup:

        def create_net_client(**config: object) -> patches.PatchedNetClient:
            return cleanup.enter_context(closing(patches.PatchedNetClient(**config)))

        client = client_class(
            **_build_connection_options(settings) | options, kafka_client=create_net_client
        )
        cleanup.pop_all()
    return client


def _build_connection_options(settings: KafkaSettings) -> dict[str, object]:
    # Secrets are read for each new client, so a rotated one is picked up on reconnecting.
    return {
        "bootstrap_servers": [host.strip() for host in settings.bootstrap_servers.split(",")],
        "client_id": settings.group,
        "bootstrap_timeout_ms": int(settings.connect_timeout * 1000),
        "retry_backoff_ms": 5,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": _create_ssl_context(settings)
        if "SSL" in settings.security_protocol
        else None,
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": _read_secret(settings.sasl_password_file),
    }


def _create_ssl_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_ca_file)
        if settings.ssl_cert_file:
            password = _read_secret(settings.ssl_key_password_file) or ""
            context.load_cert_chain(settings.ssl_cert_file, settings.ssl_key_file, password)
    except OSError as error:
        raise UserError(
            f"The CJ_KAFKA__SSL_ files must be readable PEM, with the key's password if it has "
            f"one: {error}"
        ) from None
    return context


def _read_secret(path: Path | None) -> str | None:
    try:
        return path.read_text(encoding="utf-8").rstrip("\r\n") if path else None
    except (OSError, UnicodeError) as error:
        raise UserError(f"The secret in {path} cannot be read ({type(error).__name__}).") from None
