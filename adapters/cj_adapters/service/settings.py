"""Transport-neutral settings, from `CJ_` environment variables. Durations are in seconds."""

from pydantic import Field, PositiveFloat
from pydantic_settings import SettingsConfigDict

from cj_plugin.runtime.settings import SettingsSection


class HttpSettings(SettingsSection):
    """The address for probes and metrics. They are not served unless `port` is set."""

    model_config = SettingsConfigDict(env_prefix="CJ_HTTP__")

    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65535)
    hang_timeout: PositiveFloat = 120
    """How long the poll loop may be blocked before the liveness probe fails."""


class ServiceSettings(SettingsSection):
    """The service's concurrency and timeout."""

    model_config = SettingsConfigDict(env_prefix="CJ_SERVICE__")

    threads: int = Field(default=2, ge=1, le=64)
    """The number of concurrent short updates. Set it to the number of cores."""
    hang_timeout: PositiveFloat = 3600
    """How long one update may run before liveness fails."""


class WorkerSettings(SettingsSection):
    """The scoring worker's concurrency, buffer, retries and timeouts."""

    model_config = SettingsConfigDict(env_prefix="CJ_WORKER__")

    threads: int = Field(default=2, ge=1, le=64)
    """The number of concurrent calls to the scorer."""
    buffer_mib: PositiveFloat = 512
    """The size of the read-ahead buffer, within which assignments are scheduled round-robin."""
    attempts: int = Field(default=4, ge=1, le=20)
    retry_delay: PositiveFloat = 2
    """The delay before the second attempt. It doubles with each attempt."""
    purge_interval: PositiveFloat = 30
    """The interval at which answered requests are deleted."""
    hang_timeout: PositiveFloat = 900
    """How long one call to the scorer may run before liveness fails."""
