"""How many tokens to reserve for what is not text."""

FRAMING_TOKENS = 50  # that a server puts round the messages

_IMAGE_TOKENS = 6000  # servers scale an image down
_DOCUMENT_BYTES_A_TOKEN = 4
_MOST_DOCUMENT_TOKENS = 200_000


def file_tokens(media_type: str, size: int) -> int:
    """An estimate, since the count depends on the pixels or the pages, and on the model."""
    if media_type.startswith("image/"):
        return _IMAGE_TOKENS
    return min(max(_IMAGE_TOKENS, size // _DOCUMENT_BYTES_A_TOKEN), _MOST_DOCUMENT_TOKENS)
