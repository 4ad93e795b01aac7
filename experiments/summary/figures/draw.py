"""Which figures a run gets, and their files."""

import io
import logging
from collections.abc import Iterator
from itertools import chain

from mixexp.experiments.summary.figures import errors, estimates, fits, options
from mixexp.experiments.summary.figures.style import SETTINGS, Picture, suffixes
from mixexp.experiments.summary.groups import Family
from mixexp.experiments.summary.study import Study
from mixexp.support.errors import MixexpError
from mixexp.support.figures import styled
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
    with styled(SETTINGS):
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
    for family, slug in zip(study.families, suffixes([each.name for each in study.families]), strict=True):
        yield from (
            picture._replace(name=picture.name + slug + end) for picture, end in _of_family(study, family)
        )


def _of_family(study: Study, family: Family) -> Iterator[tuple[Picture, str]]:
    """Each with the last part of its name."""
    scored = [group for group in family.groups if group.errors]
    if sum(len(group.arms) for group in scored) > MAX_ARMS:
        logger.warning("%s has too many estimators and sample sizes to draw.", family.name)
        return
    points = dict(
        zip(family.points, suffixes([" ".join(point) for point in family.points.values()]), strict=True)
    )
    for group in scored:
        end = points[group.population] + (f"_n{group.n}" if len(family.sizes) > 1 else "")
        own = [*options.by_m(group), *options.sensitivity(group)]
        yield from (
            (picture, end) for picture in (*own, *([] if family.options else fits.conditionals(study, group)))
        )
    pictures = [estimates.spread(family), estimates.intervals(family)]
    if scored and family.options:
        pictures.append(errors.by_option(family))
    elif scored:
        draws = (errors.by_n, errors.spread, errors.by_time, fits.marginals, fits.posterior_of_m)
        pictures += [draw(study, scored) for draw in draws]
    yield from ((picture, "") for picture in chain(*pictures))
