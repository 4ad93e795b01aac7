"""What every figure shares, and a single one written in the format that its file's name asks for."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from mixexp.support.errors import MixexpError
from mixexp.support.files import write_whole

logger = logging.getLogger(__name__)

FORMATS = ("png", "pdf", "svg")
SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x is text
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
MISSING_GLYPH = r"Glyph (\d+) .*missing"


@contextmanager
def styled(settings: Mapping[Any, Any] = {}) -> Iterator[None]:
    """Matplotlib warns of each character that its font lacks, with a line of source. One message replaces that."""
    with rc_context({**SETTINGS, **settings}), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", MISSING_GLYPH)
        warnings.filterwarnings("ignore", "Matplotlib currently does not support .* natively")
        yield
    lacking = {}
    for warning in caught:
        if found := re.match(MISSING_GLYPH, str(warning.message)):
            lacking[chr(int(found[1]))] = True
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    if lacking:
        logger.warning(
            "The font lacks characters such as %r, so they are drawn as boxes. Name a font that has them in a "
            "file called matplotlibrc in this folder, as in 'font.family: DejaVu Sans, Noto Sans CJK SC'.",
            "".join(lacking)[:5],
        )


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise MixexpError(f"Cannot draw {path}. End its name in one of: .{', .'.join(FORMATS)}.")
    return suffix


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    suffix, image = format_of(path), io.BytesIO()
    with styled():
        yield (figure := Figure(figsize=(width, height), layout="constrained"))
        figure.savefig(image, format=suffix, dpi=110)
    write_whole(path, image.getvalue())
