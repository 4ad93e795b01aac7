"""A figure that is written whole, in the format that its file's name asks for."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from mixexp.support.errors import MixexpError
from mixexp.support.files import write_whole

FORMATS = ("png", "pdf", "svg")


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise MixexpError(f"Cannot draw {path}. End its name in one of: .{', .'.join(FORMATS)}.")
    return suffix


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    suffix, image = format_of(path), io.BytesIO()
    # Users' names and labels are text, even with a dollar sign in them.
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        yield (figure := Figure(figsize=(width, height), layout="constrained"))
        figure.savefig(image, format=suffix, dpi=110)
    write_whole(path, image.getvalue())
