"""Writing a file so that it appears whole or not at all."""

import os
import re
import uuid
from pathlib import Path

from mixexp.support.errors import MixexpError


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` in one step. On failure, whatever was there stays as it was."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise MixexpError(
            f"Cannot write {path}: {error.strerror}. Check that its folder exists, is writable and has room."
        ) from error


def spreadsheet_text(label: str) -> str:
    """A label for a CSV file, which a spreadsheet will not run as a formula."""
    is_formula = label.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[\d.]+(e[-+]?\d+)?", label)
    return f"'{label}" if is_formula else label
