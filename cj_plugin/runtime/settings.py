"""Loading and validation of the operator's settings, from `CJ_` environment variables."""

import os
from typing import Self, TypeVar

from pydantic import ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from cj_plugin.errors import UserError, list_field_errors

SettingsT = TypeVar("SettingsT", bound=BaseSettings)


class SettingsSection(BaseSettings):
    """Immutable settings that own every variable with their `env_prefix`, such as `CJ_HTTP__`."""

    model_config = SettingsConfigDict(env_nested_delimiter="__", env_ignore_empty=True, frozen=True)

    @model_validator(mode="after")
    def _reject_unknown_variables(self) -> Self:
        prefix = self.model_config["env_prefix"]
        names = [name.upper() for name in type(self).model_fields]
        for variable in map(str.upper, os.environ):
            if variable.startswith(prefix) and variable.split("__")[1] not in names:
                raise UserError(f"{variable} is not a setting; {prefix} takes {', '.join(names)}.")
        return self


def load_settings(model: type[SettingsT]) -> SettingsT:
    """Load `model` from the environment.

    Raise a `UserError` that names each invalid variable, but not its value, which may be secret.
    """
    try:
        return model()
    except SettingsError as error:
        raise UserError(f"A CJ_ setting is not valid: {error}") from None
    except ValidationError as error:
        prefix = model.model_config.get("env_prefix", "")
        messages = (
            f"{prefix}{'__'.join(path).upper()}: {message}"
            for path, message in list_field_errors(error)
        )
        raise UserError("; ".join(messages)) from None
