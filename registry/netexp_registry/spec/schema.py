"""The spec's JSON Schema, for editors. It has the keys and their types, but not the rules that span several."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from .experiment import Spec


class _ForToml(GenerateJsonSchema):
    """TOML has no null: a key without a value is left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        found = super().default_schema(schema)
        if isinstance(found.get("default"), dict | None):
            found.pop("default", None)
        return found


def spec_schema() -> dict[str, Any]:
    return {"$schema": _ForToml.schema_dialect, **Spec.model_json_schema(schema_generator=_ForToml)}
