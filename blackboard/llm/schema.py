"""The schema that a server is sent: only what every server can enforce."""

import json
from typing import Any

_KEPT = frozenset({"type", "enum", "const", "required", "description", "$ref"})
_NAMED = ("properties", "$defs")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties")
_UNSAID = _KEPT | {*_NAMED, *_LISTED, *_SINGLE, "title", "$schema", "discriminator"}
# Servers unroll a bounded list into a grammar, and some crash on a long one.
_LONGEST_BOUNDED_LIST = 20

Schema = dict[str, Any]


def plain(schema: Schema, *, for_tool: bool = False) -> tuple[Schema, bool]:
    """The schema less its patterns, lengths and formats, and whether it meets OpenAI's `strict`.

    A model sees no other schema of a tool, so there the rest goes into the descriptions. And a
    field that may be left out stays so, since a tool may act on its being there.
    """
    strict = schema.get("type") == "object"

    def simplify(node: Any) -> Any:
        nonlocal strict
        if not isinstance(node, dict):
            return node
        if "$ref" in node and "$defs" not in node:
            return {"$ref": node["$ref"]}
        kept = {name: value for name, value in node.items() if name in _KEPT}
        for name, value in node.items():
            if name in _NAMED:
                kept[name] = {field: simplify(part) for field, part in value.items()}
            elif name in _LISTED:
                kept["anyOf" if name == "oneOf" else name] = [simplify(part) for part in value]
            elif name in _SINGLE:
                kept[name] = simplify(value)
            elif name in ("minItems", "maxItems") and value <= _LONGEST_BOUNDED_LIST:
                kept[name] = value
        if for_tool:
            _describe(node, kept)
        is_closed = "properties" in kept and not kept.get("additionalProperties")
        if is_closed and not (for_tool and _optional(kept)):
            kept |= {"required": list(kept["properties"]), "additionalProperties": False}
        elif kept.get("type") == "object" or not kept.keys() & {"type", "anyOf"}:
            strict = False
        strict = strict and not kept.keys() & {"prefixItems", "allOf"}
        return kept

    return simplify(schema), strict


def _describe(node: Schema, kept: Schema) -> None:
    if rest := {name: value for name, value in node.items() if name not in _UNSAID | kept.keys()}:
        said = json.dumps(rest, ensure_ascii=False)
        kept["description"] = f"{kept.get('description', '')} {said}".strip()


def _optional(node: Schema) -> list[str]:
    return [name for name in node.get("properties", {}) if name not in node.get("required", ())]


def of_tool(schema: Schema) -> tuple[Schema, bool, set[str]]:
    """Return the schema to send, whether it is strict, and the arguments for which null is none.

    A strict schema requires every argument, so null stands for one that is left out.
    """
    schema = {"type": "object", "properties": {}} | schema
    if "definitions" in schema:  # an older draft, whose references would dangle
        return schema, False, set()
    fields = dict(schema["properties"])
    absent = {name for name in _optional(schema) if not _takes_null(fields[name])}
    for name in absent:
        fields[name] = {"anyOf": [fields[name], {"type": "null"}]}
    sent, strict = plain(schema | {"properties": fields, "required": list(fields)}, for_tool=True)
    return (sent, True, absent) if strict else (plain(schema, for_tool=True)[0], False, absent)


def _takes_null(node: Any) -> bool:
    if not isinstance(node, dict):
        return bool(node)
    if not node.keys() & {"type", "anyOf", "$ref", "enum"}:
        return True
    return "null" in str(node.get("type")) or any(map(_takes_null, node.get("anyOf", ())))
