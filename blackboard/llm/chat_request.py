"""Makes a chat completion's request of a prompt, in the fullest form that a server takes."""

import base64
import functools
import re
from typing import NamedTuple

from pydantic_core import from_json, to_json

from blackboard.llm import schema
from blackboard.llm.apis.base import Json
from blackboard.llm.server_errors import ServerError
from blackboard.team.files import PICTURES, File
from blackboard.team.model import Prompt

_TEXTS = "text/", "application/json", "application/xml", "image/svg+xml"
_ABOUT_FORMAT = re.compile(r"response_format|schema|grammar|json|for format", re.IGNORECASE)
_ABOUT_STREAM = re.compile(r"(?<![a-z])stream|include_usage", re.IGNORECASE)
_ABOUT_TOOLS = re.compile(r"tool|function|jinja", re.IGNORECASE)
_ABOUT_STRICT = re.compile(r"strict|schema|additionalProperties", re.IGNORECASE)
_ABOUT_FILES = re.compile(r"image|multimodal|vision|content.{0,30}type|\bfile", re.IGNORECASE)


class Form(NamedTuple):
    streams: bool = True
    format: int = 2  # a schema; or 1, any JSON object; or 0, text
    is_strict: bool = True  # whether tools' schemas are


def build(prompt: Prompt, form: Form) -> Json:
    user: object = prompt.user
    if prompt.files:
        user = [_text(prompt.user), *(part for file in prompt.files for part in _parts(file))]
    first = {"role": "system", "content": prompt.system}, {"role": "user", "content": user}
    request: Json = {"messages": [*first, *prompt.turns]}
    if form.streams:
        request |= {"stream": True, "stream_options": {"include_usage": True}}
    if prompt.tools:
        request["tools"] = [each if form.is_strict else _lenient(each) for each in prompt.tools]
    if prompt.tools and prompt.must_answer:
        request["tool_choice"] = "none"
    if not _has_format(prompt):
        return request
    if form.format == 2:
        request["response_format"] = _format_of(to_json(prompt.schema))
    elif form.format == 1 and prompt.schema.get("type") != "array":
        request["response_format"] = {"type": "json_object"}
    return request


@functools.lru_cache(maxsize=256)
def _format_of(whole: bytes) -> Json:
    plain, strict = schema.plain(from_json(whole))
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "schema": plain, "strict": strict},
    }


def _has_format(prompt: Prompt) -> bool:
    """Many servers hold the whole reply to a format, so that the model could call no tool."""
    return bool(prompt.schema) and (prompt.must_answer or not prompt.tools)


def _lenient(tool: Json) -> Json:
    return tool | {"function": {k: v for k, v in tool["function"].items() if k != "strict"}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def is_text(file: File) -> bool:
    return file.media_type.startswith(_TEXTS)


def _parts(file: File) -> list[Json]:
    title = f"The file {file.name}, sha256 {file.sha256[:8]}:"
    if is_text(file):
        import chardet

        encoding = chardet.detect(file.data)["encoding"] or "utf-8"
        return [_text(f"{title}\n{file.data.decode(encoding, errors='replace')}")]
    address = f"data:{file.media_type};base64,{base64.b64encode(file.data).decode()}"
    if file.media_type in PICTURES:
        return [_text(title), {"type": "image_url", "image_url": {"url": address}}]
    return [_text(title), {"type": "file", "file": {"filename": file.name, "file_data": address}}]


def may_help(error: ServerError) -> bool:
    """Whether a plainer request may be taken. Local servers answer 500 to a faulty one."""
    if error.status in (404, 500, 501):
        about = _ABOUT_TOOLS, _ABOUT_STREAM, *([_ABOUT_FORMAT] if error.status != 404 else [])
        return not error.may_be_charged and any(each.search(error.detail) for each in about)
    return error.status in (400, 422)


def is_about_files(prompt: Prompt, error: ServerError) -> bool:
    is_refusal = error.status in (400, 404, 415, 422, 500) and not error.may_be_charged
    return bool(prompt.files and is_refusal and _ABOUT_FILES.search(error.detail))


def plainer(prompt: Prompt, form: Form, detail: str) -> Form | None:
    """Return what to try next, going by the server's words where they say anything."""
    if form.streams and _ABOUT_STREAM.search(detail):
        return form._replace(streams=False)
    if form.format and _has_format(prompt):
        return form._replace(format=form.format - 1)
    if prompt.tools and form.is_strict and _ABOUT_STRICT.search(detail):
        return form._replace(is_strict=False)
    if form.streams and not (_ABOUT_TOOLS if prompt.tools else _ABOUT_FORMAT).search(detail):
        return Form(False, 2, form.is_strict)
    return None
