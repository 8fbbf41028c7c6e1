"""The operator's scoring settings, from `CJ_SCORING__` environment variables."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from cj_plugin.runtime.settings import load_settings

DEFAULT_SCORER_NAME = "default"


class ScoringSettings(BaseSettings):
    """The available scorers, and the device and precision that they run with."""

    model_config = SettingsConfigDict(
        env_prefix="CJ_SCORING__", env_nested_delimiter="__", frozen=True
    )

    scorers: dict[str, Path] = {}
    """Directories by name. One named `default` replaces the bundled scorer."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    precision: Literal["auto", "float32"] = "auto"
    """`auto` is float16 on a GPU and int8 on a CPU, where the hardware has them."""
    batch_tokens: PositiveInt = 32_768
    cache: Path = Field(default_factory=lambda: user_cache_path("cj-plugin"))
    """Where training keeps embeddings and translations. Scoring stores nothing."""


def load_scoring_settings() -> ScoringSettings:
    """Read the settings from the environment."""
    return load_settings(ScoringSettings)
