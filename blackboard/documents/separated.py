"""CSV text as rows of cells, whatever its separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

SEPARATORS = ",;\t|\x1f"  # the last is for one column, in which nothing is a separator

_FENCE = re.compile(r"^`{3,}[\w/-]*[ \t]*\r?$", re.MULTILINE)
_NAMED_SEPARATOR = re.compile(r'"?sep=(.)"?[,; \t]*\r?\n', re.IGNORECASE)
_SPACE_AFTER_QUOTE = re.compile(r'(?<=")[ \t]+(?=\r?$)', re.MULTILINE)
_SAMPLE_ROWS = 200


class QuoteError(ValueError):
    """The text cannot be cut into rows past some point."""


def unwrapped(text: str) -> tuple[str, str]:
    """Return the text without a code fence or a `sep=` line, and the separators that it may have.

    What stands around a fence is left out too: it is the rest of a message from a chat.
    """
    first, *rest = _FENCE.split(text)
    # After an odd number of quotation marks, the fence is within a cell.
    if rest and first.count('"') % 2 == 0:
        parts = enumerate([first, *rest])
        inside = "".join(part if n % 2 else "\n" * part.count("\n") for n, part in parts)
        text = inside if inside.strip() else first
    if named := _NAMED_SEPARATOR.match(text, len(text) - len(text.lstrip("\r\n"))):
        return text[: named.start()] + text[named.end() :], named[1]
    return text, SEPARATORS


def rows(text: str, separator: str, *, strict: bool = True) -> Iterator[list[str]]:
    """Yield each row's cells. Raise `QuoteError` at a row whose quotation marks do not add up."""
    lines = io.StringIO(_SPACE_AFTER_QUOTE.sub("", text), newline=None)
    number = 1
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            yield row
            number += 1
    except csv.Error as error:
        raise QuoteError(f'Row {number} has a stray or unclosed " ({error}).') from None


def likeliest(text: str, separators: str) -> str:
    """Return the separator that cuts most rows into the same number of cells."""

    def evenness(separator: str) -> tuple[float, bool]:
        sample = islice(rows(text[:100_000], separator, strict=False), _SAMPLE_ROWS)
        widths = [len(row) for row in sample if any(row)]
        counts = Counter(width for width in widths if width > 1)
        if not counts:
            return 0, True
        # Decimal commas cut the rows evenly too, but not their header.
        width, count = counts.most_common(1)[0]
        return count + sum(counts.values()), widths[0] == width

    return max(reversed(separators), key=evenness)  # of equals, a comma is likeliest to be text
