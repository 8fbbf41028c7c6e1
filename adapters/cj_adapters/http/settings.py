"""The HTTP service's settings, from `CJ_API__` environment variables."""

import binascii
import re
from base64 import b64decode
from pathlib import Path

from pydantic import Field, HttpUrl, PositiveFloat, PositiveInt
from pydantic_settings import SettingsConfigDict

from cj_plugin.errors import UserError
from cj_plugin.runtime.settings import SettingsSection

_LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")
_MIN_NETWORK_TOKEN_CHARACTERS = 16
_BASE64_SECRET_PREFIX = b"whsec_"

_TOKEN_ADVICE = """Make one, and start again:
  (umask 077; openssl rand -hex 32 > token)
  CJ_API__TOKEN_FILE=token cj-plugin serve-http"""
_SECRET_ADVICE = """Make one, and give it to the receiver too:
  (umask 077; echo "whsec_$(openssl rand -base64 32)" > webhook-secret)
  export CJ_API__WEBHOOK_SECRET_FILE=webhook-secret"""


class ApiSettings(SettingsSection):
    """The API's address, database, credentials and limits."""

    model_config = SettingsConfigDict(env_prefix="CJ_API__")

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    database: Path = Path("cj-plugin.sqlite3")
    token_file: Path | None = None
    webhook_url: HttpUrl | None = None
    webhook_secret_file: Path | None = None
    retention: PositiveFloat = 7 * 24 * 3600
    """The seconds for which the feed keeps an event."""
    max_requests: PositiveInt = 1000
    """Requests in progress, including those that wait for events or pairs."""

    def read_token(self) -> bytes:
        """Return the bearer token. Raise a `UserError` that says how to make one if it is unfit."""
        token = _read_secret("CJ_API__TOKEN_FILE", self.token_file, "a token", _TOKEN_ADVICE)
        if self.host not in _LOOPBACK_HOSTS and len(token) < _MIN_NETWORK_TOKEN_CHARACTERS:
            raise UserError(
                f"The token has {len(token)} characters, and listening on {self.host} needs at "
                f"least {_MIN_NETWORK_TOKEN_CHARACTERS}. {_TOKEN_ADVICE}"
            )
        return token

    def read_webhook_key(self) -> bytes:
        """Return the signing key: the base64 after `whsec_`, or else the secret's own bytes."""
        variable = "CJ_API__WEBHOOK_SECRET_FILE"
        secret = _read_secret(variable, self.webhook_secret_file, "a secret", _SECRET_ADVICE)
        if not secret.startswith(_BASE64_SECRET_PREFIX):
            return secret
        try:
            if key := b64decode(secret.removeprefix(_BASE64_SECRET_PREFIX), validate=True):
                return key
        except binascii.Error:
            pass
        raise UserError(f"{variable}: whsec_ must be followed by base64. {_SECRET_ADVICE}")


def _read_secret(variable: str, path: Path | None, noun: str, advice: str) -> bytes:
    if path is None:
        raise UserError(f"{variable} must name a file that holds {noun}. {advice}")
    try:
        secret = path.read_bytes().strip()
    except OSError as error:
        raise UserError(f"{variable}: {path} cannot be read ({error.strerror}). {advice}") from None
    if not re.fullmatch(rb"[!-~]+", secret):
        raise UserError(f"{variable}: {path} must hold one line of ASCII without spaces. {advice}")
    return secret
