"""JSON logs on standard error."""

import logging
import os
import sys
import traceback
from contextlib import suppress

import structlog

from cj_plugin.errors import UserError


class _StandardErrorLogger(structlog.WriteLogger):
    """Drops a line that cannot be written, as `logging` does, so that a full disk stops nothing."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


def configure_logging() -> None:
    """Render structlog's and the standard library's logs as JSON, at `CJ_LOG_LEVEL` or above."""
    level_name = os.environ.get("CJ_LOG_LEVEL", "info")
    level = logging.getLevelNamesMapping().get(level_name.upper())
    if level is None:
        raise UserError(f"CJ_LOG_LEVEL is {level_name!r}; use debug, info, warning or error.")
    processors: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*processors, structlog.processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _StandardErrorLogger(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=structlog.processors.JSONRenderer(),
            foreign_pre_chain=[structlog.stdlib.add_logger_name, *processors],
        )
    )
    # Below warning, kafka-python logs whole records, and so essays.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)


def redact_exception(error: BaseException, *safe_types: type[BaseException]) -> dict[str, object]:
    """Return log fields for `error`: its message only if it has one of `safe_types`.

    Any other message may quote an essay, so only the type and the stack frames are given.
    """
    if isinstance(error, safe_types):
        return {"error": str(error)}
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "frames": [f"{frame.filename}:{frame.lineno}" for frame in frames],
    }
