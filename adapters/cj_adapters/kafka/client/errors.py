"""Translation of kafka-python's exceptions into errors that an operator can act on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from cj_adapters.kafka.settings import KafkaSettings
from cj_plugin.errors import UserError

SAFE_ERROR_TYPES = (errors.KafkaError, UserError)
"""The exception types whose messages never quote an essay, for `redact_exception`."""


@contextmanager
def translate_kafka_errors(settings: KafkaSettings) -> Iterator[None]:
    """Re-raise a `KafkaError` as a `UserError` that names the cause and the settings to check."""
    failures: dict[str, None] = {}

    def record_bootstrap_failure(record: logging.LogRecord) -> bool:
        # kafka-python logs why a connection failed, and then raises "Unable to bootstrap".
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            failures[str(record.args[1])] = None
        return True

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(record_bootstrap_failure)
    try:
        yield
    except errors.KafkaError as error:
        cause = "; ".join(failures) if failures and "bootstrap" in str(error) else str(error)
        advice = "Check CJ_KAFKA__BOOTSTRAP_SERVERS and CJ_KAFKA__SECURITY_PROTOCOL."
        if "CERTIFICATE" in cause:
            advice = "Check CJ_KAFKA__SSL_CA_FILE, and that the certificate names this host."
        elif "Authorization" in cause:
            advice = "Grant the ACLs in docs/security.md."
        elif settings.sasl_username and ("Authentication" in cause or "disconnected" in cause):
            advice = "Check CJ_KAFKA__SASL_USERNAME, _PASSWORD_FILE and _MECHANISM."
        servers = settings.bootstrap_servers
        raise UserError(f"Kafka at {servers} cannot be used ({cause}). {advice}") from None
    finally:
        logger.removeFilter(record_bootstrap_failure)
