"""`report.html`: one file that needs nothing else."""

import base64
import json
from importlib import resources

import jinja2

from mixexp.experiments.summary import display_tables
from mixexp.experiments.summary.study import Study
from mixexp.support.files import write_whole

MAX_FAILURES_SHOWN = 50


def write_report(study: Study, figures: bool) -> None:
    """With `figures`, draw them too."""
    pictures = []
    if figures:
        from mixexp.experiments.summary.figures.draw import write_figures

        pictures = [
            (name, caption, base64.b64encode(png).decode()) for name, caption, png in write_figures(study)
        ]
    source = resources.files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    folder, failures = study.folder, study.tables.failures
    page = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    ).render(
        name=folder.name,
        done=len(study.tables.errors),
        seconds=study.tables.diagnostics["seconds"].sum(),
        warnings=study.warnings(),
        means=[*display_tables.mean_tables(study), *display_tables.slope_tables(study)],
        comparisons=list(display_tables.comparison_tables(study)),
        pictures=pictures,
        diagnostics=list(display_tables.diagnostic_tables(study)),
        failed=len(failures),
        failures=failures.head(MAX_FAILURES_SHOWN).to_dict("split"),
        config=(folder.path / "config.yaml").read_text(encoding="utf-8"),
        manifest=json.dumps(folder.manifest, indent=2, ensure_ascii=False),
    )
    write_whole(folder.path / "report.html", page.encode())
