"""From a run's folder to tables, figures and a report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import pandas as pd

from mixexp.errors import MixexpError, suggest
from mixexp.experiments.folder import latest_run
from mixexp.experiments.summary import sheets
from mixexp.experiments.summary.formats import FORMATS
from mixexp.experiments.summary.report import write_report
from mixexp.experiments.summary.study import KEYS, Study
from mixexp.files import spreadsheet_text, write_whole

logger = logging.getLogger(__name__)

RunPath = str | PathLike[str]


def summarize(
    *runs: RunPath, baseline: str | None = None, precision: str | float | None = None, figures: bool = True
) -> pd.DataFrame:
    """Write each run's tables, figures and report into its folder, and return its mean errors.

    With no run, take the one last changed under `results/`. With several, a first column names the run.
    With a `baseline`, further columns hold the paired comparisons against it.
    """
    summary = Summary(runs, baseline, precision)
    summary.write(figures)
    return summary.frame()


class Summary:
    def __init__(
        self,
        runs: Sequence[RunPath],
        baseline: str | None = None,
        precision: str | float | None = None,
        metrics: Sequence[str] = (),
    ) -> None:
        self.studies = [Study(run, baseline, precision) for run in dict.fromkeys(runs) or [latest_run()]]
        self.compared, self.metrics = baseline is not None, metrics
        known = dict.fromkeys(metric for study in self.studies for metric in study.means["metric"])
        for metric in metrics:
            if metric not in known:
                raise MixexpError(f"There is no metric '{metric}' in the results. {suggest(metric, known)}")
        for study in self.studies:
            for warning in study.warnings():
                logger.warning("%s: %s", study.folder.path, warning)

    def frame(self) -> pd.DataFrame:
        tables = [
            study.means.merge(study.comparisons, how="left", on=[*KEYS, "metric"])
            if self.compared
            else study.means
            for study in self.studies
        ]
        table = tables[0]
        if len(tables) > 1:
            table = pd.concat(tables, keys=sheets.run_names(self.studies), names=["run"]).reset_index("run")
        return (table[table["metric"].isin(self.metrics)] if self.metrics else table).reset_index(drop=True)

    def text(self, style: str) -> str:
        """As `table`, `csv`, `markdown` or `latex`."""
        if style == "csv":
            return _csv(self.frame())
        several = len(self.studies) > 1
        shown = list(sheets.side_by_side_sheets(self.studies, self.metrics)) if several else []
        for study, run in zip(self.studies, sheets.run_names(self.studies), strict=True):
            own = [] if several and not study.precision else list(sheets.mean_sheets(study, self.metrics))
            if self.compared:
                own += sheets.comparison_sheets(study, self.metrics)
            own += sheets.slope_sheets(study, self.metrics)
            shown += [replace(sheet, title=f"{run}. {sheet.title}") for sheet in own] if several else own
        if style == "table":
            # On a screen, a note that several tables share is needed under the last of them only.
            last = {sheet.note: sheet for sheet in shown}
            shown = [sheet if last[sheet.note] is sheet else replace(sheet, note="") for sheet in shown]
        return "\n\n".join(map(FORMATS[style], shown)) + "\n"

    def write(self, figures: bool) -> None:
        for study in self.studies:
            tables = {"summary": study.means, "comparisons": study.comparisons, "slopes": study.slopes}
            for name, table in tables.items():
                path = study.folder.path / f"{name}.csv"
                if len(table) or path.exists():
                    write_whole(path, _csv(table).encode())
            write_report(study, figures)


def _csv(table: pd.DataFrame) -> str:
    labels = table.columns.intersection(["run", "population", "estimator", "baseline"])
    counts = table.columns.intersection(["pairs", "pairs_needed", "replicates_needed"])
    table = table.assign(
        **{name: table[name].map(spreadsheet_text, na_action="ignore") for name in labels},
        **{name: table[name].map("{:.0f}".format, na_action="ignore") for name in counts},
    )
    return table.to_csv(index=False, lineterminator="\n")
