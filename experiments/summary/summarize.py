"""From a run's folder to tables, figures and a report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import pandas as pd

from mixexp.experiments.storage.folder import latest_run
from mixexp.experiments.storage.results import ARM
from mixexp.experiments.summary import display_tables
from mixexp.experiments.summary.formats import FORMATS
from mixexp.experiments.summary.performance import is_chosen, of_estimand
from mixexp.experiments.summary.report import write_report
from mixexp.experiments.summary.study import Study
from mixexp.support.errors import MixexpError, suggest
from mixexp.support.files import spreadsheet_text, write_whole

logger = logging.getLogger(__name__)

RunPath = str | PathLike[str]


def summarize(
    *runs: RunPath, baseline: str | None = None, precision: str | float | None = None, figures: bool = True
) -> pd.DataFrame:
    """Write each run's tables, figures and report into its folder.

    Parameters
    ----------
    *runs : path
        Runs' folders. By default the one last changed under `results/`.
    baseline : str, optional
        The label of an estimator with which the others are compared, sample by sample.
    precision : float or str, optional
        Add the replicates needed for this standard error, such as 0.001 or "1%".
    figures : bool, default True

    Returns
    -------
    DataFrame
        The mean of each metric with its Monte Carlo standard error, for each population, size and estimator.
        An estimand's measures follow, as metrics such as `bias[ESTIMAND]`.
        With several runs a first column names the run, and with a `baseline` further ones hold the comparisons.

    Examples
    --------
    >>> _ = Path("study.yaml").write_text("{sample_sizes: 50, population: sine, estimators: kernel}")
    >>> means = mixexp.summarize(mixexp.run("study.yaml", batch=2, workers=1), figures=False)
    >>> means["metric"].tolist()
    ['l1', 'l2', 'linf', 'hellinger', 'l1_support', 'mae', 'mae_inner']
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
        self.compared, self.metrics = baseline is not None, tuple(metrics)
        for wanted in metrics:
            known = dict.fromkeys(metric for study in self.studies for metric in self._frame(study)["metric"])
            if not any(is_chosen(metric, (wanted,)) for metric in known):
                raise MixexpError(f"There is no metric '{wanted}' in the results. {suggest(wanted, known)}")
        for study in self.studies:
            for warning in study.warnings():
                logger.warning("%s: %s", study.path, warning)

    def _frame(self, study: Study) -> pd.DataFrame:
        """The means, and below them the measures of performance, as metrics such as `bias[ESTIMAND]`."""
        means, measures = study.means, study.performance
        if len(measures):
            names = list(map(of_estimand, measures["measure"], measures["estimand"]))
            arms = means.drop_duplicates(ARM)[[*ARM, "kind", "m", "failed"]]
            measures = measures.assign(metric=names, mean=measures["value"]).merge(arms, how="left", on=ARM)
            below = measures[measures["replicates"] > 0].reindex(columns=means.columns)
            means = pd.concat([means, below], ignore_index=True) if len(means) else below
        return means.merge(study.comparisons, how="left", on=[*ARM, "metric"]) if self.compared else means

    def frame(self) -> pd.DataFrame:
        tables = list(map(self._frame, self.studies))
        table, runs = tables[0], display_tables.run_names(self.studies)
        if len(tables) > 1:
            table = pd.concat(tables, keys=runs, names=["run"]).reset_index("run")
        chosen = [is_chosen(metric, self.metrics) for metric in table["metric"]]
        return table.loc[chosen].reset_index(drop=True)

    def text(self, style: str) -> str:
        """As `table`, `csv`, `markdown` or `latex`."""
        if style == "csv":
            return _csv(self.frame())
        several = len(self.studies) > 1
        shown = list(display_tables.side_by_side_tables(self.studies, self.metrics)) if several else []
        for study, run in zip(self.studies, display_tables.run_names(self.studies), strict=True):
            own = list(display_tables.performance_tables(study, self.metrics))
            if study.precision or not several:
                own += display_tables.mean_tables(study, self.metrics)
            if self.compared:
                own += display_tables.comparison_tables(study, self.metrics)
            own += display_tables.slope_tables(study, self.metrics)
            shown += [replace(table, title=f"{run}. {table.title}") for table in own] if several else own
        if style == "table":
            # On a screen, a note that several tables share is needed under the last of them only.
            last = {table.note: table for table in shown}
            shown = [table if last[table.note] is table else replace(table, note="") for table in shown]
        return "\n\n".join(map(FORMATS[style], shown)) + "\n"

    def write(self, figures: bool) -> None:
        for study in self.studies:
            tables = {
                "summary": study.means,
                "performance": study.performance,
                "comparisons": study.comparisons,
                "slopes": study.slopes,
            }
            for name, table in tables.items():
                path = study.path / f"{name}.csv"
                if len(table) or path.exists():
                    write_whole(path, _csv(table).encode())
            write_report(study, figures)


def _csv(table: pd.DataFrame) -> str:
    counts = table.columns.intersection(["pairs", "pairs_needed", "replicates_needed"])
    table = table.assign(**{name: table[name].map("{:.0f}".format, na_action="ignore") for name in counts})
    guarded = table.map(lambda value: spreadsheet_text(value) if isinstance(value, str) else value)
    return guarded.to_csv(index=False, lineterminator="\n")
