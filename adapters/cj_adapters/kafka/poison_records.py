"""The decision whether a record that raised an exception is tried again, or is rejected."""

from dataclasses import dataclass

from cj_plugin.events.decoding import TRANSIENT_ERRORS, Origin, TransientRejectedError

_MAX_ATTEMPTS = 3
"""An exception that a restored engine raises this often at one record is caused by that record."""
_TRANSIENT_TIMEOUT_SECONDS = 300
"""Outlasts the restart of a service that a decoder depends on, and still bounds the stall."""


@dataclass(slots=True)
class _Failures:
    first_at: float
    count: int = 0
    is_poison: bool = False


class PoisonRecords:
    """The failures of records. It outlives the engines, which are discarded after each one."""

    def __init__(self) -> None:
        self._failures: dict[Origin, _Failures] = {}

    def __contains__(self, origin: Origin) -> bool:
        """Return whether the record at `origin` must be rejected without another attempt."""
        failures = self._failures.get(origin) if self._failures else None
        return failures is not None and failures.is_poison

    def record_failure(self, origin: Origin, error: Exception, now: float) -> None:
        """Count that the record at `origin` raised `error` at `now`, in seconds."""
        failures = self._failures.setdefault(origin, _Failures(now))
        if isinstance(error, (*TRANSIENT_ERRORS, TransientRejectedError)):
            failures.is_poison = now - failures.first_at >= _TRANSIENT_TIMEOUT_SECONDS
        else:
            failures.count += 1
            failures.is_poison = failures.count >= _MAX_ATTEMPTS
