"""Which figures a run gets, and their files."""

import io
import logging
import re
import warnings
from collections.abc import Iterator

import matplotlib

from mixexp.errors import MixexpError
from mixexp.experiments.summary.figures import errors, fits, options
from mixexp.experiments.summary.figures.style import SETTINGS, Picture
from mixexp.experiments.summary.study import Group, Study
from mixexp.files import write_whole

logger = logging.getLogger(__name__)


def write_figures(study: Study) -> list[tuple[str, str, bytes]]:
    """Write each as PNG and PDF. Return its name, caption and PNG."""
    folder = study.folder.path / "figures"
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise MixexpError(f"Cannot make {folder}: {error.strerror}. Move what is in its way.") from error
    written = []
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, caption, figure in _pictures(study):
            png, pdf = io.BytesIO(), io.BytesIO()
            figure.savefig(png, format="png")
            # The layout is the slow part, and the PNG's serves again.
            figure.set_layout_engine(None)
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            write_whole(folder / f"{name}.png", png.getvalue())
            write_whole(folder / f"{name}.pdf", pdf.getvalue())
            written.append((name, caption, png.getvalue()))
    return written


def _pictures(study: Study) -> Iterator[Picture]:
    """A name gains its population, and its sample size, only if the run has several."""
    by_population: dict[str, list[Group]] = {}
    for group in study.groups:
        by_population.setdefault(group.population, []).append(group)
    for groups, slug in zip(by_population.values(), _slugs(list(by_population)), strict=True):
        scored = [group for group in groups if group.errors]
        for group in scored:
            size = f"_n{group.n}" if len(groups) > 1 else ""
            for picture in (
                *options.by_m(group),
                *options.sensitivity(group),
                *fits.conditionals(study, group),
            ):
                yield picture._replace(name=picture.name + slug + size)
        if scored:
            for draw in (errors.by_n, errors.spread, errors.by_time, fits.marginals, fits.posterior_of_m):
                yield from (picture._replace(name=picture.name + slug) for picture in draw(study, scored))


def _slugs(labels: list[str]) -> list[str]:
    slugs = ["_" + re.sub("[^a-z0-9]+", "-", label.lower())[:60].strip("-") for label in labels]
    if len(set(slugs)) < len(slugs):
        return [f"{slug}-{number}" for number, slug in enumerate(slugs, start=1)]
    return slugs if len(slugs) > 1 else [""]
