"""Writes a JSON Schema for each protocol's request, from its provider's own SDK.

The tests hold our requests to these. Usage: schemas.py FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any, cast

from anthropic.types.message_create_params import MessageCreateParams
from botocore.loaders import Loader  # type: ignore[import-untyped]
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams
from pydantic import TypeAdapter

Schema = dict[str, Any]

KINDS = {
    "blob": "string",
    "list": "array",
    "double": "number",
    "float": "number",
    "long": "integer",
}
BOUNDS: dict[str, tuple[str, ...]] = {
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
}


def of_type(parameters: object) -> Schema:
    """The schema of an SDK's typed dictionary. The servers refuse keys that it does not list."""
    schema = TypeAdapter[Any](cast(type, parameters)).json_schema()
    for definition in schema["$defs"].values():
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return schema


def reference(member: Schema) -> Schema:
    return {"$ref": f"#/$defs/{member['shape']}"}


def of_shape(shape: Schema) -> Schema:
    """The schema of one shape of an AWS service model."""
    if shape.get("document") or shape["type"] == "timestamp":
        return {}
    if shape["type"] == "map":
        return {"type": "object", "additionalProperties": reference(shape["value"])}
    if shape["type"] == "structure":
        members = {name: it for name, it in shape["members"].items() if "location" not in it}
        return {
            "type": "object",
            "properties": {name: reference(member) for name, member in members.items()},
            "required": [name for name in shape.get("required", []) if name in members],
            "additionalProperties": False,
        } | ({"minProperties": 1, "maxProperties": 1} if shape.get("union") else {})

    named: str = shape["type"]
    kind = KINDS.get(named, named)
    schema: Schema = {"type": kind}
    if "member" in shape:
        schema["items"] = reference(shape["member"])
    if "enum" in shape:
        schema["enum"] = shape["enum"]
    for bound, keyword in zip(("min", "max"), BOUNDS.get(kind, ()), strict=False):
        if bound in shape:
            schema[keyword] = shape[bound]
    return schema


def main() -> None:
    shapes = Loader().load_service_model("bedrock-runtime", "service-2")["shapes"]
    definitions = {name: of_shape(shape) for name, shape in shapes.items()}
    schemas = {
        "chat": of_type(CompletionCreateParams),
        "responses": of_type(ResponseCreateParams),
        "messages": of_type(MessageCreateParams),
        "converse": {"$ref": "#/$defs/ConverseRequest", "$defs": definitions},
    }
    for name, schema in schemas.items():
        (Path(sys.argv[1]) / f"{name}.json").write_text(json.dumps(schema))


if __name__ == "__main__":
    main()
