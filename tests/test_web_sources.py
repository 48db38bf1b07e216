"""Web pages and Markdown files are read as their reader sees them."""

import random
from pathlib import Path

import pytest

from blackboard.documents import html, markdown, stored_text
from blackboard.documents.errors import UnusableError
from blackboard.roles.sources import Source, intake

PROSE = "<p>The heap is turned every week, so that air reaches its middle and it stays warm. " * 2
PARAGRAPH = f"<p>{PROSE.replace('<p>', '')}</p>"


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def source(text, name="a.html"):
    Path(name).write_text(text, encoding="utf-8")
    return Source.from_paths(name)[name]


def lines(page):
    return list(filter(None, stored_text.write(html.read(page).blocks).split("\n")))


@pytest.mark.parametrize(
    "style",
    [
        "display:none",
        "DISPLAY : /* c */ None",
        "d\\69splay:none",
        "visibility:hidden",
        "opacity:0",
        "opacity:1%",
        "font-size:0",
        "font:0/0 serif",
        "font-size:.01em",
        "color:#fff",
        "color:transparent",
        "color:rgb(0 0 0 / 0)",
        "color:black;background:#010101",
        "--c:white;color:var(--c)",
        "position:absolute;left:-9999px",
        "position:fixed;left:99999px",
        "text-indent:-100em",
        "transform:translateX(-200vw)",
        "transform:scale(0)",
        "position:absolute;clip:rect(0,0,0,0)",
        "clip-path:inset(50%)",
        "max-height:0;overflow:hidden",
    ],
)
def test_a_style_that_hides_does_so_inline_and_from_a_sheet(style):
    for page in (f'<p style="{style}">', f"<style>.x{{{style}}}</style><p class=x>"):
        found = html.read(f"{page}<b>Secret</b></p><p>Seen")
        assert [block.text for block in found.blocks] == ["Seen"]
        assert list(found.remarks) == ["hidden text left out"]


@pytest.mark.parametrize(
    ("sheet", "is_seen"),
    [
        ("@media print{p{display:none}}", True),
        ("@media not print{p{display:none}}", False),
        ("@media (max-width:600px){p{display:none}}", True),
        ("@media screen and (min-width:40em){p{display:none}}", False),
        ("@media (600px <= width < 2000px){p{display:none}}", False),
        ("#i{display:block} .c{display:none}", True),
        ("#i{display:block} p{display:none !important}", False),
        (".c{display:none} .c{display:block}", True),
        ("@layer a{#i{display:none}} p{display:block}", True),
        ("div{color:red; & > p{display:none}}", False),
        ("@import 'a;b'; a::before{content:'}'} p:not(:target){display:none}", False),
        ("p:hover,p::before{display:none} @keyframes k{p{opacity:0}}", True),
        ("div{visibility:hidden} p{visibility:visible}", True),
        ("div{font-size:0} p{font-size:12px}", True),
        ("div{opacity:0} p{opacity:1}", False),
        ("div{background:navy} p{color:white}", True),
        ("div{background:url(a.png)} p{color:white}", True),
        (":root{--b:navy} div{background:var(--b)} p{color:navy}", False),
        (".md\\:c{display:none}", False),
    ],
)
def test_the_cascade_decides(sheet, is_seen):
    page = f"<!doctype html><style>{sheet}</style><div><p id=i class='c md:c'>Text</div>"
    assert lines(page) == ["Text"] * is_seen


@pytest.mark.parametrize(
    ("markup", "remark"),
    [
        ("<span hidden>Secret</span>", "hidden text"),
        ("<span class=sr-only>Secret</span>", "hidden text"),
        ("<font color=FFFFFF>Secret</font>", "hidden text"),
        ("<dialog>Secret</dialog>", "hidden text"),
        ("<del>Secret</del>", "struck-out"),
        ("<i style='text-decoration:red line-through'>Secret</i>", "struck-out"),
        ("<!-- Secret -->", "comments"),
        ("<nav>Secret</nav>", "menus"),
        ("<svg><text>Secret</text></svg>", "chart labels"),
        ("<ol class=references><li>Secret</ol>", "reference list"),
        ("<img alt=Secret>", "pictures"),
    ],
)
def test_what_is_left_out_is_named_in_the_report(markup, remark):
    assert source(f"<p>Seen {markup}").text == "Seen"
    assert remark in str(intake("a.html"))


MATH = "<math><msup><mn>10</mn><mrow><mo>−</mo><mn>3</mn></mrow></msup></math>"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<sup>-3</sup> CO<sub>2</sub>", "10⁻³ CO₂"),
        ("10<span style='vertical-align:super'>3</span>", "10³"),
        ("10<i style='position:relative;top:-.5em;font-size:75%'>3</i>", "10³"),
        ("50 <font face=Symbol>m</font>g", "50 μg"),
        ("<style>b::before{content:'not '}</style>Do <b>stir</b>", "Do not stir"),
        ("Do <div style='display:inline'>not</div> stir", "Do not stir"),
        ("<ruby>漢<rp>(</rp><rt>かん</rt></ruby>字", "漢字"),
        ("<input type=checkbox checked>A <input type=checkbox>B <input value=5>", "☑ A ☐ B 5"),
        ("<select><option>Yes<option selected>No</select><input type=hidden value=x>", "No"),
        (f"<span class=katex>{MATH}<span class=katex-html>10−3</span></span> g", "10⁻³ g"),
        (f"<span class=mwe-math-element><i hidden>{MATH}</i><img alt=10^-3></span>", "10⁻³"),
        (f"<span class=MathJax>103{MATH}</span><script type=math/tex>10^-3</script>", "10⁻³"),
        ("<p><script type=math/tex>10^3</script> g", "10^3 g"),
        ("<math><mn>2</mn><mfrac><mn>1</mn><mn>3</mn></mfrac></math>", "2 1/3"),
        (
            "<math><semantics><mrow><mi>x</mi><mo>=</mo><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn>"
            "</mrow><msqrt><mn>2</mn></msqrt></mfrac></mrow><annotation>x=a</annotation></math>",
            "x = (a+1)/(√2)",
        ),
        ("<?xml version='1.0'?><title/><script src='a'/><p>Text</p>", "Text"),
    ],
)
def test_inline_markup_keeps_its_meaning(markup, text):
    assert lines(markup) == [text]


def test_items_have_their_levels_and_the_numbers_that_are_shown():
    page = """<h2>Steps</h2><ol start=3><li>a<ol type=i reversed><li>b<li>c</ol><li hidden>d<li>e
        <li value=9><p>f<ul><li>g</ul></ol><dl><dt>Term<dd>Meaning</dl>"""
    assert lines(page) == [
        *("## Steps", "- 3. a", "  - ii. b", "  - i. c", "- 4. e", "- 9. f", "  - g"),
        *("- Term", "  - Meaning"),
    ]


def test_a_row_has_all_its_cells_under_the_whole_header():
    page = """<table><caption>Harvest</caption><tfoot><tr><td colspan=2>All<td>205</tfoot>
        <thead><tr><th rowspan=2>Orchard<th colspan=2>Trees<tr><th>Kind<th>Count</thead>
        <tr><td rowspan=9>Hill<td>Russet<td hidden>7<td>120<tr><td>Pippin<td>5<br>800</table>"""
    assert lines(page) == [
        ": Harvest",
        "| Orchard | Trees Kind | Trees Count",
        "| Hill | Russet | 120",
        "| Hill | Pippin | 5; 800",
        "| All | All | 205",
    ]


def test_a_table_of_names_and_values_has_no_header_and_one_for_layout_is_prose():
    page = "<table><tr><td colspan=2>Duck<tr><th>Class<td>Aves<tr><th>Order<td>Fowl</table>"
    assert lines(page) == [": Duck", "|", "| Class | Aves", "| Order | Fowl"]
    page = "<table><tr><td>Side<td><h2>Title</h2><p>One.<p>Two.</table>"
    assert lines(page) == ["Side", "## Title", "One.", "Two."]


def test_boilerplate_is_left_out_but_nothing_that_the_article_says():
    links = "".join(f"<li><a href=/{n}>Section {n}</a>" for n in range(9))
    found = html.read(
        f"""<div class=menu><ul>{links}</ul></div><article><h1>Heaps</h1>{PARAGRAPH * 8}
        <p>Never add:<ul><li><a href=/m>meat</a><li><a href=/f>fish</a></ul>
        <aside class=sidebar>Do not exceed 70 °C.</aside></article>
        <footer class=site-footer><p>All rights reserved.<p><a href=/p>Privacy</a></footer>"""
    )
    texts = [block.text for block in found.blocks]
    assert [texts[0], *texts[9:]] == ["Heaps", "Never add:", "meat", "fish", "Do not exceed 70 °C."]
    assert any("menus" in remark for remark in found.remarks)
    assert len(lines(f"<div class=sidebar>{PARAGRAPH * 9}<a href=/>Home</a></div>")) >= 9
    assert lines("<div class=footer>Short</div><aside>7 kg</aside>") == ["Short", "7 kg"]


def test_a_body_that_a_script_shows_or_builds_is_reported():
    page = "<h1>Bees</h1><div id={} style='visibility:hidden;opacity:0'>{}</div><script>1</script>"
    assert "turned every week" in source(page.format("js_content", PARAGRAPH)).text
    assert "WeChat" in str(intake("a.html"))
    assert source(page.format("body", PARAGRAPH)).text == "# Bees"
    assert "a script may show it" in str(intake("a.html"))
    Path("a.html").write_text("<div id=app></div><script src=app.js></script>")
    assert "a script may build its text" in str(intake("a.html"))


@pytest.mark.parametrize(
    ("head", "facts"),
    [
        ("<p>By Ann Lee, 5 March 2024", ("", [], "", "")),
        ("<title>T</title><meta name=date content=03/04/2024>", ("T", [], "", "")),
        (
            "<title>Site</title><meta name=citation_title content=T><meta name=citation_author "
            "content=A><meta name=citation_author content=B><meta name=citation_date "
            "content=2024/3><link rel=canonical href=https://example.org/a>",
            ("T", ["A", "B"], "2024-03", "https://example.org/a"),
        ),
        (
            '<script type=application/ld+json>{"@graph": [{"@id": "#a", "name": "A"}, {"@type": '
            '"NewsArticle", "headline": "T", "author": {"@id": "#a"}, "datePublished": '
            '"2024-03-05T23:00:00-08:00"}]}</script>',
            ("T", ["A"], "2024-03-05", ""),
        ),
        (
            '<script type=application/ld+json>{"@type": "Article", "datePublished": "2002-02-25", '
            '"dateModified": "2024-09-21T12:00:00Z"}</script>',
            ("", [], "2024-09-21", ""),
        ),
    ],
)
def test_a_page_has_only_the_facts_that_it_states(head, facts):
    found = html.read(head)
    assert (found.title, found.authors, found.date, found.address) == facts


@pytest.mark.parametrize("page", ["<div>" * 600, "<ul><li>" * 50_000, "<math>" + "<mrow>" * 200])
def test_a_page_that_is_nested_too_deep_is_refused(page):
    with pytest.raises(UnusableError, match=r"deep|open at once"):
        html.read(page)


DOCUMENT = """---
title: "Heaps: a guide"
author:
  - Ann
  - name: Bo
date: March 5, 2024
url: https://example.org/heaps
tags: [unclosed
---
# Heat

A List<String> of *two*
lines.

1. First
   - `Inner`

| Crop | Yield |
|---|---|
| Rye | 3\\|7 |

```
code
```
"""


def test_markdown_has_the_same_blocks_and_lines_with_and_without_html_in_it():
    found = markdown.read(DOCUMENT)
    assert (found.title, found.authors) == ("Heaps: a guide", ["Ann", "Bo"])
    assert (found.date, found.address) == ("2024-03-05", "https://example.org/heaps")
    assert [(each.kind, each.text, each.level, each.line) for each in found.blocks] == [
        ("heading", "Heat", 1, 10),
        ("paragraph", "A List<String> of two lines.", 0, 12),
        ("item", "First", 0, 15),
        ("item", "Inner", 1, 16),
        ("header", "Crop | Yield", 0, 18),
        ("row", "Rye | 3¦7", 0, 20),
    ]
    assert markdown.read(f"{DOCUMENT}\n<!-- a note -->").blocks == found.blocks


def test_html_in_markdown_is_read_as_it_is_rendered():
    found = markdown.read(
        "Take ~~9~~ 10<sup>3</sup> <!-- Secret --><span class=x>Secret</span>g.\n\n"
        "<style>.x{display:none}</style>\n\n<div hidden>\n\nSecret\n\n</div>\n\n"
        "<table>\n<tr><th>Crop<th>Yield\n\n<tr><td rowspan=2>Rye<td>37\n<tr><td>41\n</table>\n\n"
        "Use the <script> tag.\n\n<h2>End</h2>"
    )
    assert [(each.kind, each.text, each.line) for each in found.blocks] == [
        ("paragraph", "Take 10³ g.", 1),
        ("header", "Crop | Yield", 12),
        ("row", "Rye | 37", 14),
        ("row", "Rye | 41", 15),
        ("paragraph", "Use the <script> tag.", 18),
        ("paragraph", "End", 20),
    ]
    assert len(found.remarks) == 3
    assert markdown.inline("**10**<sup>3</sup> ~~kg~~ [g](a)") == "10³ g"


def test_any_markup_is_read_and_what_is_hidden_in_it_stays_out():
    tags = """table tr td th caption thead tfoot ol li dd dl sup h1 p div math mfrac msup mroot svg
        mmultiscripts select a q pre br figcaption template nav input img""".split()  # noqa: SIM905
    attributes = ["", "", "rowspan=0", "colspan=-2", "start=x reversed", "href", "class", "type"]
    attributes += ["class=katex", "style='font:;color:var(--a);--a:var(--a);top:1e99em'"]
    pieces = ["word ", "1", "\n\n", "# ", "- ", "|-|", "~~", "<b hidden>Secret</b>"]
    styles = [
        "@media (",
        "a",
        ".b",
        "{",
        "}",
        "&",
        ",",
        "'",
        "\\",
        ":not(",
        ")",
        "top:0;",
        "<",
        "[",
    ]
    chance = random.Random(1)
    for _ in range(400):
        page = f"<style>{''.join(chance.choices(styles, k=20))}</style>"
        for tag in chance.choices(tags, k=25):
            markup = [f"<{tag} {chance.choice(attributes)}>"] * 2 + [f"</{tag}>"]
            page += chance.choice(markup) + chance.choice(pieces)
        assert "Secret" not in " ".join(block.text for block in html.read(page).blocks), page
        assert all(block.line for block in markdown.read(page).blocks), page


def test_a_linked_sheet_may_make_text_seen_on_a_black_page():
    page = "<body style='background:black'>Text"
    assert lines(page) == []
    found = html.read(f"<link rel=stylesheet href=a.css>{page}")
    assert [block.text for block in found.blocks] == ["Text"]
    assert list(found.remarks) == ["linked style sheets not read"]


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("<p><span style='margin-right:2px'>NEW</span>Worms eat.", "NEW Worms eat."),
        ("<ol><li style=\"list-style-type:'4. '\">Turn it.</ol>", "- 4. Turn it."),
        (
            "<table><tr><th>Bin<th>Holds<tr><td>A<td>"
            "<table><tr><td>leaves<td>3<tr><td>bark<td>4</table></table>",
            "| A | (leaves, 3; bark, 4)",
        ),
    ],
)
def test_what_stands_apart_on_the_page_does_so_in_the_text(markup, shown):
    assert lines(markup)[-1] == shown


@pytest.mark.parametrize(
    "selector", ["p div div div div b", "b:is(p * * * * b)", "p ~ b ~ b ~ b ~ b", "p .a .a .a .a b"]
)
def test_a_selector_that_would_take_hours_is_refused_only_where_it_would(selector):
    style = f"<style>{selector}{{display:none}}</style>"
    with pytest.raises(UnusableError, match="too intricate style rules"):
        html.read(style + "<div class=a>" * 400 + "<b>Worms.</b>" * 400)
    assert lines(f"{style}<div class=a><div><b>Worms.</b>") == ["Worms."]
