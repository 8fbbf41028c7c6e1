"""The operator's language model settings, from `CJ_LANGUAGE_MODEL__` environment variables."""

from typing import Self

from pydantic import Field, FilePath, HttpUrl, JsonValue, PositiveInt, model_validator
from pydantic_settings import SettingsConfigDict

from cj_plugin.errors import UserError
from cj_plugin.runtime.settings import SettingsSection


class LanguageModelSettings(SettingsSection):
    """The endpoint and the limits on its use. Without `url`, no text is sent anywhere."""

    model_config = SettingsConfigDict(env_prefix="CJ_LANGUAGE_MODEL__")

    url: HttpUrl | None = None
    """The API's base URL, such as `http://127.0.0.1:8000/v1`."""
    model: str = ""
    api_key_file: FilePath | None = None
    timeout: float = Field(default=30, gt=0, le=3600)
    """Seconds for one attempt."""
    attempts: int = Field(default=3, ge=1, le=20)
    concurrency: int = Field(default=4, ge=1, le=256)
    """The maximum number of texts in progress, in this process."""
    max_characters: PositiveInt = 20_000
    """A longer text is not sent, because some servers truncate it without an error."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields that are added to each request or replace its own. None removes a field."""

    @model_validator(mode="after")
    def _check_endpoint(self) -> Self:
        if bool(self.url) != bool(self.model):
            raise UserError(
                "Set both CJ_LANGUAGE_MODEL__URL and CJ_LANGUAGE_MODEL__MODEL, or neither."
            )
        if self.url and (self.url.username or self.url.password):
            raise UserError(
                "CJ_LANGUAGE_MODEL__URL must not hold credentials. "
                "Use CJ_LANGUAGE_MODEL__API_KEY_FILE."
            )
        return self

    def read_api_key(self) -> str | None:
        """Return the key in `api_key_file`, or None if there is no file."""
        if self.api_key_file is None:
            return None
        try:
            key = self.api_key_file.read_text("ascii", errors="replace").strip()
        except OSError as error:
            raise UserError(f"CJ_LANGUAGE_MODEL__API_KEY_FILE: {error.strerror}.") from None
        if not (key and key.isascii() and key.isprintable()):
            raise UserError("CJ_LANGUAGE_MODEL__API_KEY_FILE must hold one line of ASCII text.")
        return key
