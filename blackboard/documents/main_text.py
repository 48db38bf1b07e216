"""Tells the main text of a web page from the site's boilerplate around it.

Resiliparse judges by the markup. Its own text has no structure, so each passage is given a mark,
and all that is taken from its answer is which marks are still there.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from blackboard.documents.blocks import Block

_SMALL_PAGE = 1000  # bytes of text
_PROSE = 100  # bytes of text outside links
_LEAD = 3  # passages
_SITE = "nav, footer, aside"  # a page with none of these and no links is a plain document
_COMMENTS = ":is(#comments, .comments, .comment, .comments-area, form) *"
_COLONS = (":", "：")
_LISTS = ("ul", "ol", "dl")
_STOPS = (".", "!", "。", "！")
_MARK = re.compile("\ue000(\\d+)\ue001")


class Passage(NamedTuple):
    """A block, or all the blocks of a table."""

    blocks: list[Block]
    node: LexborNode | None  # its longest text
    size: int  # in bytes, so that Chinese weighs about as much as the same in English
    linked: int  # how much of that is in links and buttons

    @property
    def is_links(self) -> bool:
        return self.linked > 0.7 * self.size

    @property
    def element(self) -> int:
        return self.node.parent.mem_id if self.node and self.node.parent else 0

    @property
    def is_statement(self) -> bool:
        last = self.blocks[-1]
        return self.is_prose or last.kind in ("row", "item") or last.text.endswith(_STOPS)

    @property
    def is_prose(self) -> bool:
        return self.size - self.linked >= _PROSE and not self.is_links


def select(tree: LexborHTMLParser, passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages of the main text. Where in doubt, a passage is kept."""
    is_small = sum(each.size for each in passages) < _SMALL_PAGE
    if not any(each.is_links for each in passages) and (is_small or not tree.css_first(_SITE)):
        return list(passages)
    kept = _judged(tree, passages)
    prose = [n for n, each in enumerate(passages) if each.is_prose]
    main = [n for n in prose if kept[n]]
    # The library may take a wrapper of the whole article for a sidebar.
    size = sum(passages[n].size for n in main)
    is_wrong = size < _SMALL_PAGE / 2 or 3 * size < sum(passages[n].size for n in prose)
    article = _article([passages[n] for n in (prose if is_wrong else main)])
    span = range(len(passages))
    if main and not is_small and not is_wrong:
        main = [n for n in main if passages[n].element in article] or main
        # A summary above the article is often marked as a teaser.
        first = min(n for n in prose if n >= main[0] - _LEAD)
        span = range(first, main[-1] + 1)
    for n, each in enumerate(passages):
        if each.is_links:
            kept[n] &= n in span or each.blocks[-1].kind in ("heading", "row")
        elif n in span or each.element in article:
            has_figure = n in span and any(map(str.isdigit, each.blocks[0].text))
            kept[n] |= is_small or is_wrong or has_figure or each.is_statement
        elif article and n > span.stop:
            kept[n] &= each.is_statement
    _keep_together(passages, kept)
    return [each for each, is_kept in zip(passages, kept, strict=True) if is_kept]


def _article(prose: list[Passage]) -> set[int]:
    """Return the elements of the article that has most of the prose, if the page marks one."""
    node = _around(max(prose, key=lambda each: each.size), ("article", "main")) if prose else None
    if node is None:
        return set()
    within = {each.mem_id for each in node.traverse()}
    within -= {each.mem_id for each in node.css(_COMMENTS)}
    return within if 2 * sum(each.element in within for each in prose) > len(prose) else set()


def _around(passage: Passage, tags: tuple[str, ...]) -> LexborNode | None:
    node = passage.node
    while node is not None and node.tag not in tags:
        node = node.parent
    return node


def _keep_together(passages: Sequence[Passage], kept: list[bool]) -> None:
    """Keep the list that a kept sentence announces, and what introduces a kept passage."""
    announced: set[int] = set()  # the elements of that list
    for n, (each, following) in enumerate(itertools.pairwise(passages)):
        is_lead_in = each.blocks[-1].text.endswith(_COLONS) and not each.is_links
        if kept[n] and is_lead_in and following.element not in announced:
            kept[n + 1] |= not following.is_links
            if following.blocks[0].kind == "item" and (node := _around(following, _LISTS)):
                announced = {part.mem_id for part in node.traverse()}
        kept[n + 1] |= following.element in announced
    for n, (each, following) in enumerate(itertools.pairwise(passages)):
        if each.blocks[-1].kind == "heading" or each.blocks[-1].text.endswith(_COLONS):
            kept[n] |= kept[n + 1] and not following.is_links


def _judged(tree: LexborHTMLParser, passages: Sequence[Passage]) -> list[bool]:
    from resiliparse.extract.html2text import extract_plain_text

    for number, each in enumerate(passages):
        if each.node is not None:
            each.node.insert_before(f"\ue000{number}\ue001")
    text = extract_plain_text(
        tree.html or "", main_content=True, comments=False, hidden_elements=True, alt_texts=False
    )
    marks = set(_MARK.findall(text))
    return [each.node is None or str(n) in marks for n, each in enumerate(passages)]
