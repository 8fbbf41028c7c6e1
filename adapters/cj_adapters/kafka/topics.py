"""Creation of the topics, and validation against settings that would lose or retain data."""

import time
from typing import Any

from kafka import errors
from kafka.admin import ConfigResource

from cj_adapters.kafka.client import factory
from cj_adapters.kafka.settings import KafkaSettings
from cj_plugin import limits
from cj_plugin.errors import UserError

DEFAULT_PARTITION_COUNT = 12
SERVICE_ROLES = ("events", "estimates", "rejected", "state", "requests", "replies")
WORKER_ROLES = ("requests", "replies")

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_RETRY_DELAY_SECONDS = 0.5


def _build_retention_config(retention_ms: int, segment_ms: int) -> dict[str, object]:
    return {"cleanup.policy": "delete", "retention.ms": retention_ms, "segment.ms": segment_ms}


_CONFIGS_BY_ROLE: dict[str, dict[str, object]] = {
    "events": {
        **_build_retention_config(7 * _DAY_MS, _DAY_MS),
        "max.message.bytes": limits.EVENT_BYTES + factory.RECORD_BYTES,
    },
    "estimates": _build_retention_config(7 * _DAY_MS, _DAY_MS),
    "rejected": _build_retention_config(7 * _DAY_MS, _DAY_MS),
    "state": {
        "cleanup.policy": "compact",
        "max.compaction.lag.ms": _DAY_MS,
        "delete.retention.ms": _DAY_MS,
        "segment.bytes": 128 * 2**20,
    },
    "requests": _build_retention_config(_DAY_MS, _HOUR_MS),
    "replies": _build_retention_config(_DAY_MS, _HOUR_MS),
}
_REQUIRED_KEYS = ("cleanup.policy", "retention.ms")
_MANAGED_LIMITS = {"max.message.bytes": 8 * 2**20, "segment.ms": 4 * _HOUR_MS}
"""The values to try when a managed cluster refuses the preferred ones."""


def create_topics(
    settings: KafkaSettings, partition_count: int | None, replication_factor: int | None
) -> dict[str, list[str]]:
    """Create the missing topics, and return each one's name with the settings that were refused.

    `partition_count` defaults to that of the existing topics, or else `DEFAULT_PARTITION_COUNT`.
    `replication_factor` defaults to 3, or the number of brokers if that is lower.
    """
    names = dict(settings.topics)
    with factory.create_admin_client(settings) as admin:
        counts = _fetch_partition_counts(admin, list(names.values()))
        existing_count = counts.get(names["events"]) or counts.get(names["state"])
        if existing_count and partition_count not in (None, existing_count):
            raise UserError(
                f"The existing topics have {existing_count} partitions, and the others must match "
                f"them. Leave out --partitions."
            )
        replica_count = replication_factor or min(3, len(admin.describe_cluster()["brokers"]))
        common_config = {
            "min.insync.replicas": max(1, min(2, replica_count - 1)),
            "unclean.leader.election.enable": "false",
            "max.message.bytes": 2 * factory.RECORD_BYTES,
            "retention.bytes": -1,
        }
        missing = {
            name: {
                "num_partitions": existing_count or partition_count or DEFAULT_PARTITION_COUNT,
                "replication_factor": replica_count,
                "configs": {
                    key: str(value)
                    for key, value in (common_config | _CONFIGS_BY_ROLE[role]).items()
                },
            }
            for role, name in names.items()
            if name not in counts
        }
        refusals = {
            name: _remove_refused_settings(admin, name, options)
            for name, options in missing.items()
        }
        if missing:
            for topic in admin.create_topics(missing, raise_errors=False)["topics"]:
                error = errors.for_code(topic["error_code"])
                if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                    reason = f"{error.__name__}: {topic['error_message']}"
                    raise UserError(f"Topic {topic['name']} could not be created ({reason}).")
            admin.wait_for_topics(missing)
    return refusals


def _remove_refused_settings(admin: Any, name: str, options: dict[str, Any]) -> list[str]:
    """Reduce `options["configs"]` to what the cluster allows for topic `name`.

    Return a description of each change.
    """

    def is_allowed(config: dict[str, str]) -> bool:
        request = {name: options | {"configs": config}}
        (topic,) = admin.create_topics(request, validate_only=True, raise_errors=False)["topics"]
        error = errors.for_code(topic["error_code"])
        return error not in (errors.PolicyViolationError, errors.InvalidConfigurationError)

    preferred = options["configs"]
    allowed = {key: value for key, value in preferred.items() if key in _REQUIRED_KEYS}
    if is_allowed(preferred) or not is_allowed(allowed):
        return []  # in the second case, the creation reports the cluster's reason
    refusals = []
    for key, value in preferred.items():
        if key in allowed or is_allowed(allowed | {key: value}):
            allowed[key] = value
            continue
        if key in _MANAGED_LIMITS and is_allowed(allowed | {key: str(_MANAGED_LIMITS[key])}):
            allowed[key] = str(_MANAGED_LIMITS[key])
        replacement = allowed.get(key, "the cluster's default")
        refusals.append(f"{key}={value} was refused, so it is {replacement}")
    options["configs"] = allowed
    return refusals


def check_topics(settings: KafkaSettings, *roles: str) -> int:
    """Validate the topics with `roles`, and return the partition count of the requests topic.

    Raise a `UserError` that lists every problem. Metadata can still list a broker that has just
    failed, so a lost connection is retried for `settings.connect_timeout`.
    """
    deadline = time.monotonic() + settings.connect_timeout
    while True:
        try:
            return _validate_topics(settings, roles)
        except (errors.KafkaConnectionError, errors.NodeNotReadyError):
            if time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_DELAY_SECONDS)


def _validate_topics(settings: KafkaSettings, roles: tuple[str, ...]) -> int:
    names = {role: name for role, name in settings.topics if role in roles}
    with factory.create_admin_client(settings) as admin:
        counts = _fetch_partition_counts(admin, list(names.values()))
        if missing := [name for name in names.values() if name not in counts]:
            raise UserError(
                f"These topics do not exist: {', '.join(missing)}. Run `cj-plugin create-topics`, "
                f"or give their names in CJ_KAFKA__TOPICS__ variables."
            )
        resources = [ConfigResource("topic", name) for name in names.values()]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    problems = []
    for role, name in names.items():
        problems += _list_config_problems(role, name, configs[name])
        events_topic = names.get("events", name)
        if role in ("state", "replies") and counts[name] != counts[events_topic]:
            problems.append(
                f"{name} has {counts[name]} partitions and {events_topic} has "
                f"{counts[events_topic]}, but they must be equal. If it is still empty, delete it "
                f"and run `cj-plugin create-topics`; otherwise see 'Partitions' in docs/runbook.md."
            )
    if problems:
        raise UserError(" ".join(problems))
    return counts[settings.topics.requests]


def _list_config_problems(role: str, name: str, config: dict[str, Any]) -> list[str]:
    if not config:
        return [f"The settings of {name} cannot be read. Grant DescribeConfigs on it."]
    problems = []
    policy = config["cleanup.policy"]["value"]
    if role == "state" and policy != "compact":
        problems.append(
            f"{name} would lose old state records. Set its cleanup.policy to compact alone."
        )
    if role != "state" and "compact" in policy:
        problems.append(
            f"{name} would lose records to compaction. Set its cleanup.policy to delete."
        )
    if role == "requests" and config["retention.ms"]["value"] == "-1":
        problems.append(f"{name} could retain texts forever. Set its retention.ms to {_DAY_MS}.")
    if role != "events" and int(config["max.message.bytes"]["value"]) < factory.RECORD_BYTES:
        problems.append(
            f"{name} would refuse large records. Set its max.message.bytes to "
            f"{factory.RECORD_BYTES} or more."
        )
    return problems


def _fetch_partition_counts(admin: Any, names: list[str]) -> dict[str, int]:
    """Return the partition count of each topic in `names` that exists."""
    descriptions = {
        topic["name"]: (errors.for_code(topic["error_code"]), topic)
        for topic in admin.describe_topics(names)
    }
    for name, (error, _) in descriptions.items():
        if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
            raise error(name)
    return {
        name: len(topic["partitions"])
        for name, (_, topic) in descriptions.items()
        if topic["partitions"]
    }
