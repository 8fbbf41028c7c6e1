"""Kafka settings, from `CJ_KAFKA__` environment variables. Durations are in seconds."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, PositiveFloat, model_validator
from pydantic_settings import SettingsConfigDict

from cj_plugin.errors import UserError
from cj_plugin.runtime.settings import SettingsSection

_HOST_PATTERN = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?"
ResourceName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]


class Topics(BaseModel):
    """The topics' names."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    events: ResourceName = "cj.events"
    estimates: ResourceName = "cj.estimates"
    rejected: ResourceName = "cj.rejected"
    state: ResourceName = "cj.state"
    requests: ResourceName = "cj.scoring-requests"
    replies: ResourceName = "cj.scoring-replies"

    @model_validator(mode="after")
    def _check_distinct_names(self) -> Self:
        if len({name for _, name in self}) < len(type(self).model_fields):
            raise ValueError("the topic names must be distinct")
        return self


class KafkaSettings(SettingsSection):
    """The cluster's address and credentials, and the names of the topics and groups."""

    model_config = SettingsConfigDict(env_prefix="CJ_KAFKA__")

    bootstrap_servers: str = Field(
        default="127.0.0.1:19092", pattern=f"^{_HOST_PATTERN}(, ?{_HOST_PATTERN})*$"
    )
    topics: Topics = Topics()
    group: ResourceName = "cj-plugin"
    """The groups are `GROUP.service` and `GROUP.worker`; transactional ids start with those."""
    connect_timeout: PositiveFloat = 15
    session_timeout: float = Field(default=15, ge=1)
    transaction_timeout: float = Field(default=10, ge=1)
    restore_timeout: PositiveFloat = 1800
    """How long a partition may take to load before liveness fails."""
    segment_roll_interval: PositiveFloat = 600
    """The interval of the empty records that let the broker erase data on idle partitions."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password_file: FilePath | None = None
    ssl_ca_file: FilePath | None = None
    ssl_cert_file: FilePath | None = None
    ssl_key_file: FilePath | None = None
    ssl_key_password_file: FilePath | None = None

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        protocol_text = f"CJ_KAFKA__SECURITY_PROTOCOL is {self.security_protocol}"
        for name, value in self:
            layer = name.partition("_")[0].upper()
            is_set = value is not None and name != "sasl_mechanism"
            if layer in ("SASL", "SSL") and is_set and layer not in self.security_protocol:
                raise UserError(f"CJ_KAFKA__{name.upper()} would be ignored, as {protocol_text}.")
            if layer == "SASL" and value is None and layer in self.security_protocol:
                raise UserError(f"{protocol_text}, which needs CJ_KAFKA__{name.upper()}.")
        return self
