"""A value as a file: Markdown, HTML, Word or JSON; with its marks, without, or as its evidence."""

import html
import io
import re
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic_core import to_json

from blackboard.documents.csv_export import as_csv
from blackboard.documents.marks import MarkedText, without_marks
from blackboard.text.citation import citations_in
from blackboard.text.markdown import safe_markdown
from blackboard.text.prose import REFERENCE, as_text, titled
from blackboard.text.words import is_chinese, one_line

if TYPE_CHECKING:
    pass

Ending = Literal[
    "md", "html", "docx", "json",
    "plain.md", "plain.html", "plain.docx",
    "evidence.csv", "evidence.md", "evidence.html", "evidence.docx",
]  # fmt: skip
FORMATS: tuple[str, ...] = get_args(Ending)

TAINTED = (
    "Do not publish: this is retracted, or rests on something that is.",
    "请勿发布：本文已被撤回，或其依据已被撤回。",
)
_EDITORS_NOTES = ("gaps", "changes")
_COLUMNS = ("Sentence", "Source", "Place", "Quotation"), ("句子", "来源", "位置", "引文")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PAGE = """<!doctype html>
<html{language}>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<meta name="description" content="{summary}">
<meta name="keywords" content="{tags}">
<style>
:root {{ color-scheme: light dark }}
body {{ font: 1.1rem/1.65 system-ui, sans-serif; max-width: 42rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }}
h1, h2, h3 {{ line-height: 1.25 }}
blockquote {{ margin-left: 0; padding-left: 1rem; border-left: 3px solid #8886 }}
table {{ border-collapse: collapse }}
th, td {{ border: 1px solid #8886; padding: .25rem .6rem }}
pre {{ overflow-x: auto }}
</style>
</head>
<body>
<article>
{body}</article>
</body>
</html>
"""


def render(data: Any, name: str, *, is_linked: bool = True, is_tainted: bool = False) -> bytes:
    """Return a value in the form that a file's name ends with, such as `.docx` or `.plain.html`.

    With any other ending, it is text. Unless it `is_linked`, a web page or a Word file has its
    marks as text, as release 0.1 saved them.
    """
    stem, dot, ending = name.lower().rpartition(".")
    suffix = dot + ending
    warnings = [TAINTED[is_chinese(titled(data))]] if is_tainted else []
    if suffix == ".json":
        is_warned = warnings and isinstance(data, dict)
        return to_json({"_warning": warnings[0], **data} if is_warned else data, indent=2) + b"\n"
    data, is_plain = _for_publication(data), stem.endswith(".plain")
    if suffix == ".csv" and (stem.endswith(".evidence") or citations_in(data)):
        return as_csv([*((each, "", "", "") for each in warnings), *evidence(data)])
    if stem.endswith(".evidence"):
        data = _evidence_table(data)
    elif is_plain:
        listed = map(int, REFERENCE.findall(titled(data)))
        data = _unmarked(data, {*listed, *(each.number for each in citations_in(data))})
    top = "".join(f"**{each}**\n\n" for each in warnings)
    if suffix not in (".html", ".htm", ".docx"):
        return f"{top}{as_text(data, front_matter=True)}\n".encode()
    fields = data if isinstance(data, dict) else {}
    tags = fields.get("tags") if isinstance(fields.get("tags"), list) else None
    given = (
        fields.get("title"),
        fields.get("summary"),
        ", ".join(map(str, tags or ())),
        top + titled(data),
    )
    title, summary, keywords, text = (_NOT_IN_XML.sub(" ", str(each or "")) for each in given)
    marked = _marked(text, data) if is_linked else None
    if suffix == ".docx":
        return _word_file(text, marked, title, summary, keywords)
    body = _linked_html(marked) if marked else safe_markdown().render(text)
    if is_plain:
        return body.encode()
    return _PAGE.format(
        language=' lang="zh"' if is_chinese(text) else "",
        title=html.escape(title),
        summary=html.escape(summary),
        tags=html.escape(keywords),
        body=body,
    ).encode()


def evidence(data: Any) -> list[tuple[str, str, str, str]]:
    """Return a header, and a row for each sentence and quotation of a value, in reading order."""
    text = titled(_unmarked(data, set()))
    rows = _marked(text, data).evidence()
    rows = rows or [(c.sentence, c.source, c.place, c.one_line) for c in citations_in(data)]
    return [_COLUMNS[is_chinese(text)], *rows]


def _for_publication(data: Any) -> Any:
    """Return an article, or several by their keys, without the notes for the editor."""
    if not isinstance(data, dict):
        return data
    if "citations" in data:
        return {name: each for name, each in data.items() if name not in _EDITORS_NOTES}
    return {key: _for_publication(each) for key, each in data.items()}


def _unmarked(data: Any, numbers: set[int]) -> Any:
    """Return a value without its citations, and without the marks of these numbers."""
    if isinstance(data, dict):
        left_out = "citations" if citations_in(data) else None
        return {name: _unmarked(each, numbers) for name, each in data.items() if name != left_out}
    if isinstance(data, list):
        return [_unmarked(each, numbers) for each in data]
    return without_marks(data, numbers) if numbers and isinstance(data, str) else data


def _evidence_table(data: Any) -> dict[str, str]:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<&~|]", r"\\\g<0>", one_line(text))

    header, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in evidence(data))
    title = data.get("title") if isinstance(data, dict) else None
    return {"title": str(title or ""), "body": "\n".join([header, "|-|-|-|-|", *rows])}


def _marked(text: str, data: Any) -> MarkedText:
    return MarkedText(safe_markdown().disable("text_join").parse(text), citations_in(data))


def _linked_html(marked: MarkedText) -> str:
    for mark in marked.marks:
        if mark.type == "mark":
            links = (f'<a href="#source-{n}">[{n}]</a>' for n in mark.meta["numbers"])
            mark.type, mark.content = "html_inline", f"<sup>{''.join(links)}</sup>"
    parser = safe_markdown()
    return str(parser.renderer.render(marked.tokens, parser.options, {}))


def _word_file(text: str, marked: MarkedText | None, *details: str) -> bytes:
    from blackboard.documents.word_export import document

    parser, chinese = safe_markdown(), is_chinese(text)
    if marked:
        made = document(
            marked.tokens,
            chinese,
            lambda mark: parser.parseInline(marked.footnote(mark, chinese))[0].children or [],
        )
    else:
        made = document(parser.parse(text), chinese, None)
    about = made.core_properties
    about.title, about.comments, about.keywords = (each[:255] for each in details)
    made.save(file := io.BytesIO())
    return file.getvalue()
