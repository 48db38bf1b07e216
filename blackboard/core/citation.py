"""Citations: how a value says which passage a sentence rests on."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError


class Citation(BaseModel):
    """An artifact that lists these as `citations`, and marks its text with `[1]`, is understood
    by `blame` and `impact`.
    """

    number: int
    source: str = Field(description="The version, such as source/report.pdf@1.")
    place: str
    quote: str

    @property
    def one_line(self) -> str:
        """The quotation, with a slash after a list's lead-in or a table's header."""
        return " / ".join(filter(None, self.quote.splitlines()))


_CITATIONS = TypeAdapter(list[Citation])


def citations_in(data: Any) -> list[Citation]:
    if isinstance(data, dict) and "citations" in data:
        with suppress(ValidationError):  # a field of that name with some other meaning
            return _CITATIONS.validate_python(data["citations"])
    return []
