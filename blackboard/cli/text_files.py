"""Values as people type them: a text file for an artifact, and words for an answer."""

import io
import json
from pathlib import Path
from typing import Any, BinaryIO

from blackboard import UsageError
from blackboard.cli.output import to_json
from blackboard.documents.loader import CONVERTED, FORMATS
from blackboard.parsing import fields_from, without_twins
from blackboard.team.content import MAX_BYTES
from blackboard.team.schemas import Schema, resolve
from blackboard.text.disputes import CLOSES, OPENS
from blackboard.text.prose import FRONT_MATTER, TITLE, as_text, main_field


def read_text(file: BinaryIO) -> str:
    name, raw = getattr(file, "name", "The input"), file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise UsageError(f"{name} is larger than {MAX_BYTES // 10**6} MB.")
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8. Save it again as UTF-8.") from None
    if "\0" in text:
        raise UsageError(f"{name} holds a NUL character. Save it again as plain text, in UTF-8.")
    return text


def text_or_document(file: BinaryIO) -> str | Path:
    """Return the file's text if it is plain UTF-8, and else its path, to be read as a source is."""
    path = Path(getattr(file, "name", ""))
    if path.suffix.lower() in CONVERTED:
        return path
    try:
        return read_text(file)
    except UsageError:
        if path.suffix.lower() in FORMATS:
            return path
        raise


def from_json(text: str, where: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=without_twins)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{where} cannot be read as JSON: {error}.") from None


def text_field(schema: Schema) -> str | None:
    """The field that is edited as text, if the artifact is one."""
    fields = resolve(schema, schema).get("properties", {})
    return main_field({name: field.get("type") == "string" for name, field in fields.items()})


def to_file(data: Any, schema: Schema) -> str:
    main = text_field(schema) and main_field({k: isinstance(v, str) for k, v in data.items()})
    text = as_text(data, front_matter=True) if main else to_json(data)
    # A text that is shown bare must not be read back as the fields that it seems to give.
    if main and text == data[main]:
        if _is_whole(text, main):
            text = to_json(data)
        elif FRONT_MATTER.match(text) and len(resolve(schema, schema)["properties"]) > 1:
            text = f"---\n\n---\n\n{text}"
    return f"{text}\n"


def _is_whole(text: str, main: str) -> bool:
    """Whether it is the JSON form, as under another name or from a pipe."""
    try:
        return isinstance(whole := json.loads(text), dict) and main in whole
    except (ValueError, RecursionError):
        return False


def from_file(text: str, schema: Schema, head: Any, where: str, is_json: bool) -> Any:
    """The reverse of `to_file`. A field that a text leaves out keeps its value in `head`."""
    main, fields = text_field(schema), resolve(schema, schema).get("properties", {})
    if not text.strip():
        raise UsageError(f"{where} is empty. Nothing was written.")
    if main is None or is_json or _is_whole(text, main):
        return from_json(text, where)
    data = {name: value for name, value in (head or {}).items() if name in fields}
    if OPENS not in str(head) and CLOSES not in str(head):  # then they are the marks of `show`
        text = text.replace(OPENS, "").replace(CLOSES, "")
    if len(fields) > 1 and (matter := FRONT_MATTER.match(text)):
        pairs = [line.partition(":") for line in matter[1].split("\n") if line.strip()]
        if all(colon for _, colon, _ in pairs):
            data |= fields_from([(name, value) for name, _, value in pairs], schema)
            text = text[matter.end() :]
    has_title = main != "title" and fields.get("title", {}).get("type") == "string"
    # With an empty title the text is shown bare, so a heading at its top is the text's own.
    is_own = not data.get("title") and str(data.get(main)).lstrip().startswith("# ")
    if has_title and not is_own and (title := TITLE.match(text)):
        is_same = title[1].split() == str(data.get("title")).split()
        data["title"], text = data["title"] if is_same else title[1].strip(), text[title.end() :]
    return data | {main: text.removesuffix("\n")}
