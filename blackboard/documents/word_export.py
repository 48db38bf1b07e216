"""Parsed Markdown as a Word document, with Word's own styles, footnotes, lists and links."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import XmlPart
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.text.paragraph import Paragraph
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

_CODE_FONT = "Consolas"
_CHINESE_FONTS = {"minorEastAsia": "SimSun", "majorEastAsia": "Microsoft YaHei"}  # text, headings
_HEADINGS = ["Title", *(f"Heading {level}" for level in range(1, 6))]
_BREAKS = {"softbreak": " ", "hardbreak": "\n"}
_FOLLOWED = re.compile(r"https?://|mailto:", re.IGNORECASE)
_STYLES = """<w:styles>
<w:style w:type="paragraph" w:styleId="FootnoteText"><w:name w:val="footnote text"/>
  <w:basedOn w:val="Normal"/><w:pPr><w:spacing w:after="0" w:line="240" w:lineRule="auto"/></w:pPr>
  <w:rPr><w:sz w:val="18"/></w:rPr></w:style>
<w:style w:type="character" w:styleId="FootnoteReference"><w:name w:val="footnote reference"/>
  <w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>
<w:style w:type="character" w:styleId="Hyperlink"><w:name w:val="Hyperlink"/>
  <w:rPr><w:color w:val="0563C1"/><w:u w:val="single"/></w:rPr></w:style></w:styles>"""
_SEPARATORS = """<w:footnotes>
<w:footnote w:type="separator" w:id="-1"><w:p><w:r><w:separator/></w:r></w:p></w:footnote>
<w:footnote w:type="continuationSeparator" w:id="0">
  <w:p><w:r><w:continuationSeparator/></w:r></w:p></w:footnote></w:footnotes>"""
_USE_SEPARATORS = '<w:footnotePr><w:footnote w:id="-1"/><w:footnote w:id="0"/></w:footnotePr>'
_RAISED = '<w:r><w:rPr><w:rStyle w:val="FootnoteReference"/></w:rPr>{}</w:r>'
_NUMBERING = """<w:abstractNum w:abstractNumId="{id}"><w:lvl w:ilvl="0"><w:start w:val="{start}"/>
<w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/>
<w:pPr><w:tabs><w:tab w:val="num" w:pos="{indent}"/></w:tabs>
<w:ind w:left="{indent}" w:hanging="360"/></w:pPr></w:lvl></w:abstractNum>"""

Footnote = Callable[[Token], list[Token]]  # gives the text for a run of marks


def document(tokens: list[Token], is_chinese: bool, footnote: Footnote | None) -> Document:
    """Without `footnote`, list numbers and links are typed out too, as release 0.1 saved them."""
    made = docx.Document()
    about = made.core_properties
    about.author, about.last_modified_by = "", ""
    about.created = about.modified = datetime.now(UTC)
    made.styles.element.extend(_xml(_STYLES))
    if not any(re.search("[\u3041-\u30fa]", token.content) for token in tokens):
        _use_chinese_fonts(made, is_chinese)  # the template's are Japanese
    for token in tokens:  # emphasis can nest too deep for a tree
        token.meta["spans"], token.children = token.children or [], None
    _Writer(made, footnote).add_blocks(SyntaxTreeNode(tokens), None, 0)
    return made


def _xml(text: str) -> Any:
    return parse_xml(re.sub(r"(?=[ />])", f" {nsdecls('w', 'r')}", text, count=1))


def _use_chinese_fonts(made: Document, is_chinese: bool) -> None:
    styles, settings = made.styles.element, made.settings.element
    for language in [*styles.iter(qn("w:lang")), *settings.iter(qn("w:themeFontLang"))]:
        language.set(qn("w:eastAsia"), "zh-CN")
    for fonts in styles.xpath("//w:rFonts[@w:eastAsiaTheme]"):
        fonts.set(qn("w:eastAsia"), _CHINESE_FONTS[fonts.attrib.pop(qn("w:eastAsiaTheme"))])
        if is_chinese:  # for quotation marks and dashes, which both scripts have
            fonts.set(qn("w:hint"), "eastAsia")


class _Writer:
    def __init__(self, made: Document, footnote: Footnote | None) -> None:
        self._made, self._footnote = made, footnote
        self._notes, self._note_count = _xml(_SEPARATORS), 0

    def _paragraph(self, style: str | None) -> Paragraph:
        paragraph = self._made.add_paragraph()
        # By its id, since the library goes through every style to find one by name.
        paragraph._p.style = style and style.replace(" ", "")
        return paragraph

    def add_blocks(self, parent: SyntaxTreeNode, style: str | None, depth: int) -> None:
        for node in parent.children:
            if node.type == "heading":
                self._add_inline(self._paragraph(_HEADINGS[int(node.tag[1]) - 1]), node)
            elif node.type == "paragraph":
                self._add_inline(self._paragraph(style), node)
            elif node.type in ("fence", "code_block"):
                self._paragraph(None).add_run(node.content.rstrip("\n")).font.name = _CODE_FONT
            elif node.type == "blockquote":
                self.add_blocks(node, "Quote", depth)
            elif node.type in ("bullet_list", "ordered_list"):
                self._add_list(node, min(depth + 1, 3))
            elif node.type == "table":
                self._add_table([row.children for part in node.children for row in part.children])

    def _add_table(self, rows: list[list[SyntaxTreeNode]]) -> None:
        table = self._made.add_table(0, len(rows[0]), "Table Grid")
        for cells in rows:
            for cell, target in zip(cells, table.add_row().cells, strict=True):
                self._add_inline(target.paragraphs[0], cell)
        if self._footnote:
            table.rows[0]._tr.get_or_add_trPr().append(_xml("<w:tblHeader/>"))

    def _add_list(self, items: SyntaxTreeNode, depth: int) -> None:
        style = "List Bullet" if items.type == "bullet_list" else "List"
        style += f" {depth}" * (depth > 1)
        start, list_id = int(items.attrs.get("start", 1)), 0
        if items.type == "ordered_list" and self._footnote:
            # Each has a definition of its own, or Word would count on from the list before.
            lists = self._made.part.numbering_part.element
            own = _xml(_NUMBERING.format(id=len(lists), start=start, indent=360 * depth))
            list_id = lists.add_num(len(lists)).numId
            lists.find(qn("w:num")).addprevious(own)
        for number, item in enumerate(items.children, start):
            if items.type == "ordered_list":
                paragraph = self._paragraph(style)
                has_text = bool(item.children) and item.children[0].type == "paragraph"
                if list_id:
                    numbering = (
                        f'<w:numPr><w:ilvl w:val="0"/><w:numId w:val="{list_id}"/></w:numPr>'
                    )
                    paragraph._p.get_or_add_pPr().append(_xml(numbering))
                else:
                    paragraph.add_run(f"{number}." + "\t" * has_text)
                if has_text:
                    self._add_inline(paragraph, item.children.pop(0))
            self.add_blocks(item, style, depth)

    def _add_inline(self, paragraph: Paragraph, block: SyntaxTreeNode) -> None:
        meta = block.children[0].meta
        if "label" in meta:  # a reference's number, which would be taken for a footnote's
            meta["spans"][0].content = meta["spans"][0].content.removeprefix(meta["label"])
        self._add_spans(paragraph, meta["spans"], block.tag)

    def _add_spans(self, paragraph: Paragraph, spans: list[Token], tag: str) -> None:
        within, text, target, link = Counter([tag]), "", "", None
        for token in spans:
            within[token.tag] += token.nesting
            if token.type == "mark" and self._footnote:
                self._add_footnote(paragraph, self._footnote(token), text[-1:].isdigit())
            elif token.type == "link_open":
                address = str(token.attrs["href"])
                target = f" ({address})" * (token.markup != "autolink")
                if self._footnote and tag != "footnote" and _FOLLOWED.match(address):
                    link_id = self._made.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, True)
                    target, link = "", _xml(f'<w:hyperlink r:id="{link_id}"/>')
                    paragraph._p.append(link)
            elif token.type == "link_close":
                paragraph.add_run(target)
                link = None
            elif token.content or token.type in _BREAKS:
                text = _BREAKS.get(token.type, token.content)
                run = paragraph.add_run(text.replace("\f", " "))  # from `&#12;`; not valid in XML
                run.bold = bool(within["strong"] or within["th"]) or None
                run.italic, run.font.strike = bool(within["em"]) or None, bool(within["s"]) or None
                if token.type == "code_inline":
                    run.font.name = _CODE_FONT
                if link is not None:
                    run._r.style = "Hyperlink"
                    link.append(run._r)

    def _add_footnote(
        self, paragraph: Paragraph, spans: list[Token], is_after_figure: bool
    ) -> None:
        self._note_count += 1
        number, part = self._note_count, self._made.part
        if number == 1:
            name, kind = PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES
            notes = XmlPart(name, kind, self._notes, part.package)
            part.relate_to(notes, RELATIONSHIP_TYPE.FOOTNOTES)
            self._made.settings.element.find(qn("w:compat")).addprevious(_xml(_USE_SEPARATORS))
        raised = [f'<w:footnoteReference w:id="{number}"/>']
        if is_after_figure:  # or it would read as an exponent
            raised = ["<w:t>[</w:t>", *raised, "<w:t>]</w:t>"]
        paragraph._p.extend(_xml(_RAISED.format(each)) for each in raised)
        opening = _RAISED.format("<w:footnoteRef/>")
        self._notes.append(_xml(f'<w:footnote w:id="{number}"><w:p>{opening}</w:p></w:footnote>'))
        note = Paragraph(self._notes[-1][0], self._made)
        note._p.style = "FootnoteText"
        note.add_run(" ")
        self._add_spans(note, spans, "footnote")
