"""The schema that a server is sent: only what every server can enforce."""

from typing import Any

_KEPT = frozenset({"type", "enum", "const", "required", "description", "$ref"})
_NAMED = ("properties", "$defs")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties")
# Servers unroll a bounded list into a grammar, and some crash on a long one.
_LONGEST_BOUNDED_LIST = 20


def plain(schema: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """The schema less its patterns, lengths and formats, and whether it meets OpenAI's `strict`."""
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
        if "properties" in kept and not kept.get("additionalProperties"):
            kept |= {"required": list(kept["properties"]), "additionalProperties": False}
        elif kept.get("type") == "object" or not kept.keys() & {"type", "anyOf"}:
            strict = False
        strict = strict and "prefixItems" not in kept
        return kept

    return simplify(schema), strict
