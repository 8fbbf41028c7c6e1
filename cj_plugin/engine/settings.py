"""The engine's timeouts and intervals."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt
from pydantic_settings import SettingsConfigDict

from cj_plugin.runtime.settings import SettingsSection, load_settings


class EngineSettings(BaseModel):
    """Durations are in seconds. Constructing this class does not read the environment."""

    model_config = ConfigDict(frozen=True)

    pending_timeout: PositiveFloat = 600
    """How long an event that waits for its submission or assignment blocks a stop."""
    prediction_timeout: PositiveFloat = 900
    """How long to wait for a prediction, counted from the last request or reply."""
    scores_interval: PositiveFloat = 30
    """The time between `scores-updated` events while judging continues, per 1,000 submissions."""
    quiet_period: PositiveFloat = 5
    """The time without events after which scores are published."""
    recheck_interval: PositiveFloat = 30
    """How often a hook that blocks a stop is called again."""
    suggestion_lifetime: PositiveFloat = 3600
    """How long a suggested pair is expected to be judged."""
    idle_timeout: PositiveFloat = 900
    """The time without events after which an assignment's samplers are released."""
    min_revision: PositiveInt = 1
    """The lowest revision to publish, so that revisions keep increasing after a rebuild."""


class _EnvironmentSettings(EngineSettings, SettingsSection):
    model_config = SettingsConfigDict(env_prefix="CJ_ENGINE__", frozen=True)


def load_engine_settings() -> EngineSettings:
    """Return the settings in the `CJ_ENGINE__` environment variables."""
    return load_settings(_EnvironmentSettings)
