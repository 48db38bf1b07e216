"""Everything in a web page, in a form that can be compared with another page.

Every tag, attribute, style sheet and script counts. Only spelling that no browser shows is left
out: plain comments, space between blocks, and how attributes and characters are written. This is
not a forgiving parser, since one that repairs a page differently from a browser can be misled.
Whatever is not a well-formed tag stays as it is, and so differs.
"""

import html
import re

COMPARED = "the page's text, title, links, styles, and every other tag and attribute"

_SPACE = " \t\n"
_ATTRIBUTE = re.compile(r"""[ \t\n]++([\w:-]++)(?:=("[^"<]*+"|'[^'<]*+'|[\w.-]++(?!/)))?""")
_TOKEN = re.compile(
    r"(?P<comment><!--[^<>]*-->)"
    rf"|<(?P<tag>/?[a-z][a-z0-9]*+|!doctype)(?P<attributes>(?:{_ATTRIBUTE.pattern})*+)[ \t\n]*+/?>"
    r"|(?P<text>[^<]+)|<",
    re.ASCII | re.IGNORECASE,
)
_BLOCK = re.compile(
    r"</?(!doctype|html|head|meta|title|style|body|article|h\d|p|[uo]l|li|blockquote|hr|br|pre"
    r"|table|thead|tbody|t[rhd])[ >]"
)


def content(data: bytes) -> dict[str, list[str]]:
    """Return the page's text, and its tags with the text between them, in order."""
    tags, texts = _split(re.sub("\r\n?", "\n", data.decode("utf-8-sig")))
    markup, in_pre = [], False
    for before, text, after in zip(["<html>", *tags], texts, [*tags, "</html>"], strict=True):
        in_pre = before == "<pre>" or (in_pre and before != "</pre>")
        if not in_pre:
            text = re.sub(f"[{_SPACE}]+", " ", text)
            text = text.lstrip(_SPACE) if _BLOCK.match(before) else text
            text = text.rstrip(_SPACE) if _BLOCK.match(after) else text
        markup.append((before, text))
    return {
        "text": [text for tag, text in markup if text and tag != "<style>"],
        "markup": [tag + html.escape(text, quote=False) for tag, text in markup],
    }


def _split(page: str) -> tuple[list[str], list[str]]:
    """Return the tags, and the text before, between and after them."""
    tags: list[str] = []
    texts: list[list[str]] = [[]]
    for token in _TOKEN.finditer(page):
        inside = tags[-1] if tags else ""
        if token["text"] and inside == "<style>":
            texts[-1].append(token[0])
        elif token["text"]:
            # `unescape` drops control characters, which a browser would draw.
            texts[-1] += (html.unescape(part) or part for part in re.split("(&#\\w+;?)", token[0]))
        elif not token["comment"] or inside in ("<title>", "<style>"):
            tags.append(_tag(token))
            texts.append([])
    return tags, ["".join(parts) for parts in texts]


def _tag(token: re.Match[str]) -> str:
    if not token["tag"]:
        return token[0]
    attributes: dict[str, str] = {}
    for name, value in _ATTRIBUTE.findall(token["attributes"]):
        unquoted = value[1:-1] if value.startswith(("'", '"')) else value
        attributes.setdefault(name.lower(), html.unescape(unquoted))  # browsers use the first
    written = "".join(f" {name}={value!r}" for name, value in sorted(attributes.items()))
    return f"<{token['tag'].lower()}{written}>"
