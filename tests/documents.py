"""Documents made for tests. A document is a list of pages, each a list of lines.

A line that starts with `# ` is a heading.
"""

import html

import docx
from PIL import Image, ImageDraw
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate

pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))


def _lines(pages):
    return [line for page in pages for line in page]


def pdf(path, pages, **options):
    """Lines may hold ReportLab's tags, such as <super>."""
    story = []
    for page in pages:
        for line in page:
            size = 16 if line.startswith("# ") else 10
            font = {} if line.isascii() else {"fontName": "STSong-Light", "wordWrap": "CJK"}
            style = ParagraphStyle("", fontSize=size, leading=size * 1.3, spaceAfter=size, **font)
            story.append(Paragraph(line.removeprefix("# "), style))
        story.append(PageBreak())

    def margins(canvas, document):
        canvas.drawString(72, 40, f"House papers, page {document.page}")

    numbered = {"onFirstPage": margins, "onLaterPages": margins} if len(pages) > 2 else {}
    SimpleDocTemplate(str(path), **options).build(story, **numbered)


def scan(path, lines, stamp=""):
    """A page that is only a picture of these lines, but for a stamp."""
    picture = Image.new("L", (1240, 1754), 255)
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((120, 200 + 44 * number), line, font_size=32)
    canvas = Canvas(str(path))
    canvas.drawImage(ImageReader(picture), 0, 0, 595, 842)
    canvas.drawString(230, 20, stamp)
    canvas.save()


def word(path, pages):
    document = docx.Document()
    for number, page in enumerate(pages):
        if number:
            document.add_page_break()
        for line in page:
            if line.startswith("# "):
                document.add_heading(line[2:])
            else:
                document.add_paragraph(line)
    document.save(path)


def page(path, pages):
    parts = (
        f"<h2>{html.escape(line[2:])}</h2>" if line[:2] == "# " else f"<p>{html.escape(line)}</p>"
        for line in _lines(pages)
    )
    path.write_text(f"<nav>Home</nav><main>{''.join(parts)}</main>", encoding="utf-8")


def markdown(path, pages):
    path.write_text("\n\n".join(_lines(pages)), encoding="utf-8")


def text(path, pages):
    markdown(path, [[line.removeprefix("# ") for line in _lines(pages)]])


WRITERS = {".pdf": pdf, ".docx": word, ".html": page, ".md": markdown, ".txt": text}


def write(path, pages):
    WRITERS[path.suffix.lower()](path, pages)
    return path
