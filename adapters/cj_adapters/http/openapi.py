"""The parts of the OpenAPI document that FastAPI cannot derive from the routes."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from cj_adapters.http import binding, problems
from cj_adapters.http.documents import SUFFIXES_BY_MEDIA_TYPE
from cj_plugin.events.decoding import STRUCTURED_MEDIA_TYPE
from cj_plugin.events.incoming import EVENT_TYPES

_REFERENCE_TEMPLATE = "#/components/schemas/{model}"
_BINARY_MODE_ATTRIBUTES = ("specversion", "id", "source", "type", "subject")


def _build_reference(model_name: str) -> dict[str, str]:
    return {"$ref": _REFERENCE_TEMPLATE.format(model=model_name)}


_EVENT_SCHEMA = {"oneOf": [_build_reference(model.__name__) for model in EVENT_TYPES.values()]}

EVENTS_REQUEST = {
    "parameters": [
        {
            "name": f"ce-{name}",
            "in": "header",
            "description": f"In binary mode, the event's `{name}`.",
            "schema": {"type": "string"},
        }
        for name in _BINARY_MODE_ATTRIBUTES
    ],
    "requestBody": {
        "content": {
            STRUCTURED_MEDIA_TYPE: {"schema": _EVENT_SCHEMA},
            binding.BATCH_MEDIA_TYPE: {"schema": {"type": "array", "items": _EVENT_SCHEMA}},
            "application/json": {
                "schema": {"type": "object", "description": "In binary mode, the event's `data`."}
            },
        }
    },
}
DOCUMENT_REQUEST = {
    "requestBody": {
        "required": True,
        "content": {
            media_type: {"schema": {"type": "string", "format": "binary"}}
            for media_type in SUFFIXES_BY_MEDIA_TYPE
        },
    }
}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    statuses: {
        "description": description,
        "content": {problems.MEDIA_TYPE: {"schema": _build_reference("Problem")}},
    }
    for statuses, description in {
        "4XX": "The request was refused. After 429, send it again.",
        "5XX": "The request may not have been committed. Send it again.",
    }.items()
}


def build_document(app: FastAPI) -> dict[str, Any]:
    """Return the OpenAPI document of `app`, with the incoming events and the bearer token."""
    document = app.openapi()
    models: list[type[BaseModel]] = [problems.Problem, *EVENT_TYPES.values()]
    _, schemas = models_json_schema(
        [(model, "validation") for model in models],
        ref_template=_REFERENCE_TEMPLATE,
    )
    components = {
        "schemas": schemas["$defs"] | document["components"]["schemas"],
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return document | {"components": components, "security": [{"token": []}]}
