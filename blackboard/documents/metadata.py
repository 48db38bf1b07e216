"""The title, authors, date and address that a document states for itself."""

import contextlib
import datetime
import html
import itertools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from blackboard.documents.blocks import Extraction
from blackboard.text.words import HAN, fold, one_line

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

# Where each is looked for, the most reliable place first. "ld." is the page's JSON-LD.
_TITLE = "citation_title dc.title dcterms.title og:title title ld.headline"
_AUTHORS = "citation_author dc.creator dcterms.creator ld.author author authors article:author"
_DATE = """citation_publication_date citation_date article:modified_time ld.datemodified
    dcterms.modified lastmod updated article:published_time ld.datepublished
    dcterms.issued dc.date.issued dc.date dcterms.date date published pubdate created"""
_ADDRESS = "canonical canonical_url og:url citation_public_url ld.url url source"

_WORK = re.compile("Article|Posting|Report|WebPage|Recipe|Book|Thesis")
_ISO_DATE = re.compile(r"(\d{4})(?:[-/.年](\d\d?)(?:[-/.月](\d\d?)日?|月)?)?(?:$|T| \d\d?:)")
_WRITTEN_DATES = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%Y %b %d", "%d-%b-%Y")
_URL = re.compile(r"https?://\S+$")
_YAML_ENTRY = re.compile(r"^(\w+):.*(?:\n[ \t-].*)*", re.MULTILINE)
_FRONT_MATTER_KEYS = frozenset(f"{_TITLE} {_AUTHORS} {_DATE} {_ADDRESS}".split())
_LONGEST_ENTRY = 2000
_FIRST_PAGES = 6000  # characters, where the pages are not known


def of_page(tree: "LexborHTMLParser") -> Extraction:
    """Return what the page's meta tags, JSON-LD, title and canonical link say."""
    given: dict[str, list[str]] = {}
    for meta in tree.css("meta[content]"):
        attributes = meta.attributes
        name = attributes.get("name") or attributes.get("property") or ""
        given.setdefault(name.lower(), []).append(attributes["content"] or "")
    given["title"] = [each.text() for each in tree.css("head > title")]
    given["canonical"] = [each.attrs.get("href") or "" for each in tree.css("link[rel=canonical]")]
    given.pop("source", None)
    things = list(_linked_data(tree))
    named = {str(each["@id"]): each for each in things if "@id" in each}
    works = [each for each in things if _WORK.search(str(each.get("@type")))]
    articles = [each for each in works if "WebPage" not in str(each["@type"])]
    # Several with different headlines are a list of other pages.
    if works and len({str(each.get("headline")) for each in articles}) <= 1:
        for key in ("headline", "author", "dateModified", "datePublished", "url"):
            names = _names((articles or works)[0].get(key), named)
            given[f"ld.{key.lower()}"] = [html.unescape(each) for each in names]
    return _chosen(given)


def of_front_matter(matter: str) -> Extraction:
    """Return what YAML front matter says. An entry that is not valid YAML says nothing."""
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # both make only text, lists and dicts
    given = {}
    for entry in _YAML_ENTRY.finditer(matter.removesuffix("---")):
        if entry[1].lower() in _FRONT_MATTER_KEYS and len(entry[0]) <= _LONGEST_ENTRY:
            with contextlib.suppress(yaml.YAMLError, RecursionError, TypeError, UnicodeError):
                given[entry[1].lower()] = _names(yaml.load(entry[0], loader)[entry[1]], {})
    return _chosen(given)


def of_header_lines(text: str) -> Extraction:
    """Return what the lines such as "Title: ..." at the start of a plain text say."""
    lines = re.sub(r"\n[ \t]+(?=\S)|<[^<>]*>", " ", text[:_LONGEST_ENTRY]).split("\n")
    headers = itertools.takewhile(bool, (re.match(r"([\w-]+): (.*)", line) for line in lines))
    given = {each[1].lower(): [each[2]] for each in headers if each}
    names = re.split(r",\s+and |[,;]| and ", "".join(given.get("author", ())))
    if all(" " in name.strip() for name in names):  # not so in "Lee, Ann"
        given["author"] = names
    # Further down and with no author, it may be a person's title in a form.
    return _chosen(given if "author" in given or text.startswith("Title:") else {})


def keep_shown(found: Extraction) -> None:
    """Keep what the first pages show of a file's properties, which may be those of its template."""
    opening = "\n".join(block.text for block in found.blocks[:200] if block.page <= 2)
    lines = [plain_words(line) for line in opening[:_FIRST_PAGES].split("\n")]
    shown, starts = " " + "".join(lines), set(itertools.accumulate(map(len, lines), initial=1))
    title = plain_words(found.title)
    if not any(shown.startswith(title, at) and at + len(title) in starts for at in starts):
        found.title = ""
    names = {each: plain_words(" ".join(each.split(",")[::-1])) for each in found.authors}
    found.authors = [each for each, words in names.items() if words and f" {words}" in shown]
    found.date = found.date[:4] if f" {found.date[:4]} " in shown else ""


def plain_words(text: str) -> str:
    return "".join(f"{word} " for word in re.findall(rf"[{HAN}]|[^\W\d_{HAN}]+|\d+", fold(text)))


def _linked_data(tree: "LexborHTMLParser") -> Iterator[dict[str, Any]]:
    for script in tree.css('script[type="application/ld+json"]'):
        with contextlib.suppress(ValueError, RecursionError):
            for top in _listed(json.loads(script.text(), strict=False)):
                if isinstance(top, dict):
                    graph = [top, *_listed(top.get("@graph"))]
                    yield from (each for each in graph if isinstance(each, dict))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: object, named: dict[str, dict[str, Any]]) -> list[str]:
    """Return the texts in a value that may be one or a list, of texts or of things with names."""
    names = []
    for each in _listed(value):
        if isinstance(each, dict):
            each = each.get("name") or named.get(str(each.get("@id")), {}).get("name")
        if isinstance(each, str):
            names.append(each)
    return names


def _chosen(given: dict[str, list[str]]) -> Extraction:
    def values(keys: str) -> list[str]:
        return [one_line(each) for key in keys.split() for each in given.get(key, ())]

    authors = ([a for a in values(key) if a and not _URL.match(a)] for key in _AUTHORS.split())
    return Extraction(
        title=next(filter(None, values(_TITLE)), ""),
        authors=list(dict.fromkeys(next(filter(None, authors), []))),
        date=next(filter(None, map(_iso_date, values(_DATE))), ""),
        address=next(filter(_URL.match, values(_ADDRESS)), ""),
    )


def _iso_date(text: str) -> str:
    """Return nothing for a date such as 03/04/2024, which can be read in two ways."""
    if found := _ISO_DATE.match(text):
        with contextlib.suppress(ValueError):
            year, month, day = (int(each or 1) for each in found.groups())
            length = 1 + 3 * (found.lastindex or 1)
            return datetime.date(year, month, day).isoformat()[:length] if year >= 1000 else ""
    for form in _WRITTEN_DATES:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(text.replace(",", ""), form).date().isoformat()
    return ""
