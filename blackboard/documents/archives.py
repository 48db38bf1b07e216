"""The limits on Word, PowerPoint and Excel files, which are archives."""

import zipfile
from typing import IO

from blackboard.documents.errors import UnusableError

MAX_UNPACKED_BYTES = 500_000_000
MAX_XML_BYTES = 100_000_000


def check_packed(file: IO[bytes]) -> None:
    """Raise `UnusableError` if the archive is too large to unpack into memory."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    markup = sum(each.file_size for each in members if each.filename.endswith((".xml", ".rels")))
    if markup > MAX_XML_BYTES or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
        raise UnusableError("unsupported", f"it unpacks to over {MAX_XML_BYTES // 10**6} MB")
