"""Which figures a run gets, and their files."""

import io
import logging
import warnings
from collections.abc import Iterator

import matplotlib

from mixexp.experiments.summary.figures import errors, fits, options
from mixexp.experiments.summary.figures.style import SETTINGS, Picture, suffixes
from mixexp.experiments.summary.study import Group, Study
from mixexp.support.errors import MixexpError
from mixexp.support.files import write_whole

logger = logging.getLogger(__name__)

MAX_ARMS = 500
"""Estimators times sample sizes, for one population."""


def write_figures(study: Study) -> list[tuple[str, str, bytes]]:
    """Write each as PNG and PDF. Return its name, caption and PNG."""
    folder = study.path / "figures"
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise MixexpError(f"Cannot make {folder}: {error.strerror}. Move what is in its way.") from error
    written = []
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, caption, figure in _pictures(study):
            if caveat := _caveat(study):
                figure.suptitle(f"{figure.get_suptitle()}\n({caveat})")
            png, pdf = io.BytesIO(), io.BytesIO()
            figure.savefig(png, format="png")
            # The layout is the slow part, and the PNG's serves again.
            figure.set_layout_engine(None)
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            write_whole(folder / f"{name}.png", png.getvalue())
            write_whole(folder / f"{name}.pdf", pdf.getvalue())
            written.append((name, caption, png.getvalue()))
    return written


def _caveat(study: Study) -> str:
    """A figure travels without its tables, so it says itself what it lacks."""
    failed = len(study.tables.failures)
    return "; ".join(
        ["partial run"] * study.tables.partial + [f"failed fits left out: {failed}"] * (failed > 0)
    )


def _pictures(study: Study) -> Iterator[Picture]:
    """A name gains its population, and its sample size, only if the run has several."""
    by_population: dict[str, list[Group]] = {}
    for group in study.groups:
        by_population.setdefault(group.population, []).append(group)
    for groups, slug in zip(by_population.values(), suffixes(list(by_population)), strict=True):
        scored = [group for group in groups if group.errors]
        if sum(len(group.arms) for group in scored) > MAX_ARMS:
            logger.warning("%s has too many estimators and sample sizes to draw.", groups[0].population)
            continue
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
