"""The contract as an AsyncAPI document and JSON Schemas, generated from the models."""

import inspect
import json
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from cj_plugin.events.incoming import EVENT_TYPES, Settings
from cj_plugin.events.outgoing import PAYLOAD_TYPES, EventRejected, OutgoingEvent, Payload

JsonObject = dict[str, Any]


class _Draft7Generator(GenerateJsonSchema):
    """Draft 7, which AsyncAPI's schemas extend and which most code generators read."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        generated = super().tuple_schema(schema)
        if "prefixItems" in generated:
            # The contract's tuples are homogeneous.
            generated["items"] = generated.pop("prefixItems")[0]
        return generated

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        if issubclass(schema["cls"], Settings):  # null resets a setting to its default
            for name, field in generated["properties"].items():
                if "type" in field:
                    default = {"default": field.pop("default")}
                    generated["properties"][name] = {"anyOf": [field, {"type": "null"}], **default}
        return generated


def build_documents() -> dict[str, str]:
    """Return the contents of `asyncapi.json` and of each event type's schema, by file name."""
    envelopes = {
        event_type: _build_envelope_model(payload) for event_type, payload in PAYLOAD_TYPES.items()
    }
    schemas = {
        event_type: _build_schema(model, "validation") for event_type, model in EVENT_TYPES.items()
    }
    schemas |= {
        event_type: _build_schema(model, "serialization") for event_type, model in envelopes.items()
    }
    files = {f"{event_type}.json": schema for event_type, schema in schemas.items()}
    files["asyncapi.json"] = _build_asyncapi_document(schemas)
    return {name: json.dumps(content, indent=2) + "\n" for name, content in files.items()}


def _build_envelope_model(payload: type[Payload]) -> type[BaseModel]:
    """Return the CloudEvent model for `payload`. Only `subject` and `time` can be absent."""
    fields: JsonObject = {
        "specversion": (Literal["1.0"], ...),
        "source": (str, ...),
        "type": (Literal[payload.type], ...),
        "data": (payload, ...),
    }
    if payload is not EventRejected:
        fields["subject"] = (str, ...)
    name, description = f"{payload.__name__}Event", inspect.getdoc(payload)
    return create_model(name, __base__=OutgoingEvent, __doc__=description, **fields)


def _build_schema(
    model: type[BaseModel], mode: Literal["validation", "serialization"]
) -> JsonObject:
    schema = model.model_json_schema(
        mode=mode, schema_generator=_Draft7Generator, ref_template="#/definitions/{model}"
    )
    definitions = {"definitions": schema.pop("$defs")} if "$defs" in schema else {}
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, **definitions}


def _build_asyncapi_document(schemas: dict[str, JsonObject]) -> JsonObject:
    estimate_types = [
        event_type for event_type in PAYLOAD_TYPES if event_type != EventRejected.type
    ]
    topics = {
        "events": ("receive", EVENT_TYPES, "Keep one assignment's events on one partition."),
        "estimates": ("send", estimate_types, "Read with isolation.level=read_committed."),
        "rejected": ("send", [EventRejected.type], "Read with isolation.level=read_committed."),
    }
    key_schema = {"type": "string", "description": "The assignment's id, as in `subject`."}

    def build_messages(event_types: Iterable[str]) -> JsonObject:
        return {
            event_type: {
                "name": event_type,
                "summary": schemas[event_type]["description"],
                "payload": {
                    "schemaFormat": "application/schema+json;version=draft-07",
                    "schema": {"$ref": f"./{event_type}.json"},
                },
                "bindings": {"kafka": {"key": key_schema}},
            }
            for event_type in event_types
        }

    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "cj-plugin",
            "version": version("cj-plugin"),
            "description": "CloudEvents 1.0 between a comparative judgment platform and "
            "cj-plugin, as cj-plugin sees them. It also accepts binary mode.",
        },
        "defaultContentType": "application/cloudevents+json",
        "channels": {
            name: {
                "address": f"cj.{name}",
                "description": description,
                "messages": build_messages(event_types),
            }
            for name, (_, event_types, description) in topics.items()
        },
        "operations": {
            f"{action}-{name}": {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, (action, _, _) in topics.items()
        },
    }
