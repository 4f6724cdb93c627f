"""The file on the boot partition that holds a code, and perhaps the board's link."""

import re
from collections.abc import Sequence
from pathlib import Path

from gateway.common.files import MAX_FILE_BYTES
from gateway.common.join_code import JoinCode
from gateway.errors import UserError

RESULT = "door-gateway-result.txt"
_LINK = re.compile(r"(?:(?:rtu\+)?tcp://|/dev/)[\w.:/+\[\]-]+", re.ASCII)


def boot_files(folders: Sequence[Path]) -> list[Path]:
    """Notepad may add a second .txt to the name, and TextEdit .rtf."""
    named = (path for folder in folders for path in sorted(folder.glob("*")))
    return [path for path in named if path.name.lower().startswith("door-gateway-join") and path.is_file()]


def read(files: Sequence[Path]) -> tuple[JoinCode, str | None]:
    """Raises UserError."""
    data = b""
    for path in files:
        with path.open("rb") as file:
            data += file.read(MAX_FILE_BYTES) + b"\n"
    # Both are ASCII, which is all that UTF-8, UTF-16 and RTF have in common.
    text = data.replace(b"\0", b"").decode("ascii", "replace")
    if len(links := set(_LINK.findall(text))) > 1:
        raise UserError("There are several links. Keep only that of the first board.")
    return JoinCode.find(text), next(iter(links), None)
