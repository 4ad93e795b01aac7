import io
import math
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from summary_estimators import SHRUNK, run_of

import mixexp
from mixexp.cli.main import main
from mixexp.experiments.summary.formats import DisplayTable, as_latex, with_error
from mixexp.experiments.summary.statistics import Precision, paired, slope

AWKWARD = ["<b>", "a_b & 5%", "$x", "=1+1", "[1] *|\\ ~γ^ --{#", "_a $x^$", "NA"]
ESTIMATORS = [
    {"kind": "frequency"},
    {"kind": SHRUNK, "m": 4, "fails": 3, "label": "flaky"},
    {"kind": SHRUNK, "m": 2, "fails": 4, "label": "flaky too"},
    {"kind": SHRUNK, "fails": 1, "label": "broken"},
]


def summarize(*arguments, status=0):
    result = CliRunner().invoke(main, ["summarize", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    return run_of(tmp_path_factory.mktemp("failing"), ESTIMATORS, replicates=30, sample_sizes=[50, 200, 900])


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    estimators = [{"kind": SHRUNK, "a": a, "label": label} for a, label in enumerate(AWKWARD, start=1)]
    population = {"kind": "latent_mixture", "columns": {"$<i>^$": {"levels": 4}}, "label": "=../<u>$^$"}
    return run_of(tmp_path_factory.mktemp("awkward"), estimators, replicates=3, population=population)


def test_means_equal_an_independent_computation(failing):
    returned = mixexp.summarize(failing, figures=False)
    summary, errors, failures = (
        pd.read_csv(failing / f"{name}.csv") for name in ("summary", "errors", "failures")
    )
    assert ",".join(summary) == "population,n,estimator,kind,m,metric,mean,mcse,sd,replicates,failed"
    assert len(summary) == 3 * 4 * 5
    assert returned["mean"].tolist() == pytest.approx(summary["mean"].tolist(), nan_ok=True)
    for row in summary.itertuples():
        values = errors.query("n == @row.n and estimator == @row.estimator")[row.metric]
        failed = len(failures.query("n == @row.n and estimator == @row.estimator"))
        expected = (values.mean(), values.sem(), values.std(), 30 - failed, failed)
        assert (row.mean, row.mcse, row.sd, row.replicates, row.failed) == pytest.approx(
            expected, nan_ok=True
        )
    assert summary.query("estimator == 'flaky'")["failed"].between(1, 29).all()


def test_comparisons_use_the_replicates_that_both_have(failing):
    printed = summarize(
        failing, "--baseline", "flaky", "--no-figures", "--format", "csv", "--precision", "0.001"
    )
    table = pd.read_csv(io.StringIO(printed.stdout)).dropna(subset="pairs")
    errors = pd.read_csv(failing / "errors.csv")
    assert len(table) == len(pd.read_csv(failing / "comparisons.csv")) == 3 * 2 * 5
    for row in table.itertuples():
        wide = errors[errors["n"] == row.n].pivot(index="replicate", columns="estimator", values=row.metric)
        a, b = wide[[row.estimator, "flaky"]].dropna().to_numpy().T
        gradient = np.array([1 / b.mean(), -a.mean() / b.mean() ** 2])
        assert row.pairs == len(a) < 30
        assert (row.difference, row.difference_mcse) == pytest.approx(((a - b).mean(), stats.sem(a - b)))
        assert row.ratio == pytest.approx(a.mean() / b.mean())
        assert row.ratio_mcse**2 == pytest.approx(gradient @ np.cov(a, b) @ gradient / len(a))
        assert row.share_won == pytest.approx((a < b).mean())
        assert row.pairs_needed == max(2, math.ceil((a - b).var(ddof=1) / 0.001**2))
        assert row.replicates_needed == max(2, math.ceil(row.sd**2 / 0.001**2))


def test_failures_are_counted_wherever_means_are_shown(failing):
    result = summarize(failing, "--no-figures")
    failed = len(pd.read_csv(failing / "failures.csv"))
    assert f"{failed} of 360 fits failed" in result.stderr
    assert re.search(r"broken +0 of 30 +30\n", result.stdout)
    report = (failing / "report.html").read_text()
    assert f"{failed} of 360 fits failed" in report
    assert "&lt;script&gt;an unlucky sample" in report


def test_slopes_match_least_squares_and_the_theory(failing):
    mixexp.summarize(failing, figures=False)
    row = pd.read_csv(failing / "slopes.csv").query("estimator == 'frequency' and metric == 'l1'").iloc[0]
    means = pd.read_csv(failing / "errors.csv").query("estimator == 'frequency'").groupby("n")["l1"].mean()
    assert row["slope"] == pytest.approx(np.polyfit(np.log(means.index), np.log(means), 1)[0])
    assert row["minimax_slope"] == pytest.approx(-0.5)
    assert abs(row["slope"] + 0.5) < 4 * row["mcse"]


def test_standard_errors_match_the_spread_over_repeated_studies():
    rng, sizes = np.random.default_rng(0), np.array([100, 300, 2000])
    slopes, ratios = [], []
    for _ in range(1000):
        errors = rng.gamma(9, size=(3, 40))
        scaled = errors / np.sqrt(sizes)[:, None]
        slopes.append(slope(sizes, scaled.mean(axis=1), scaled.std(axis=1, ddof=1) / np.sqrt(40)))
        ratios.append(paired(errors[0] + errors[1], errors[1], Precision(1, False))[3:5])
    for estimates, errors in (np.transpose(slopes), np.transpose(ratios)):
        assert errors.mean() == pytest.approx(estimates.std(), rel=4 / np.sqrt(2000))


def test_a_single_replicate_has_no_standard_error(tmp_path):
    run = run_of(tmp_path, [{"kind": "frequency"}, {"kind": SHRUNK}], replicates=1)
    assert "needs two replicates" in summarize(run, "--baseline", "frequency").stdout
    summary, pairs, errors = (
        pd.read_csv(run / f"{name}.csv") for name in ("summary", "comparisons", "errors")
    )
    assert summary.query("metric == 'l1'")["mean"].tolist() == errors["l1"].tolist()
    assert summary[["mcse", "sd"]].isna().all(axis=None)
    assert pairs["difference"][0] == pytest.approx(errors["l1"].diff()[1])
    assert pairs.filter(regex="mcse|needed").isna().all(axis=None)


def test_a_partial_run_says_so_also_beside_another(tmp_path, failing):
    run = run_of(tmp_path / "early", ESTIMATORS[:1], batch=5, sample_sizes=[50])
    result = summarize(run, "--no-figures", "--format", "markdown")
    assert "partial: 5 of 12 fits" in result.stderr
    assert "(partial)" in result.stdout
    assert "| frequency | 5 of 12 |" in result.stdout
    both = summarize(run, failing, "--no-figures", "--metric", "l1", "--format", "markdown").stdout
    assert f"| estimator | early | {failing.name} |" in both
    assert re.search(r"\| frequency \| [\d.]+ \([\d.]+\) \\\[5\\\] \| [\d.]+ \([\d.]+\) \|", both)
    assert set(mixexp.summarize(run, failing, figures=False)["run"]) == {"early", failing.name}


def test_a_run_in_which_every_fit_failed(tmp_path):
    run = run_of(tmp_path, ESTIMATORS[-1:], replicates=2)
    for style in ("table", "csv", "markdown", "latex"):
        assert "broken" in summarize(run, "--format", style, "--baseline", "broken").stdout
    assert pd.read_csv(run / "summary.csv")[["replicates", "failed"]].to_numpy().tolist() == [[0, 2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--baseline", "freqency"], "Did you mean 'frequency'?"),
        (["--metric", "l3"], "no metric"),
        (["--precision", "0%"], "positive number"),
        (["nowhere"], "not a run's folder"),
    ],
)
def test_mistakes_get_a_message(failing, arguments, message):
    assert message in summarize(failing, *arguments, status=2).stderr


def test_labels_stay_text(awkward):
    markdown = summarize(awkward, "--format", "markdown", "--baseline", "=1+1").stdout
    for escaped in ("&lt;b&gt;", "a_b &amp; 5%", r"\$x", r"\[1\] \*\|\\"):
        assert f"| {escaped}" in markdown
    report = (awkward / "report.html").read_text()
    assert "<td>&lt;b&gt;</td>" in report
    assert not re.search("<[biu]>|https?://", report)
    for name in ("summary", "comparisons"):
        assert not re.search("(^|,)=", (awkward / f"{name}.csv").read_text(), re.MULTILINE)
    assert mixexp.summarize(awkward, figures=False)["estimator"].unique().tolist() == AWKWARD


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(awkward, tmp_path):
    body = summarize(awkward, "--format", "latex", "--baseline", "<b>", "--no-figures").stdout
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + r"\end{document}"
    (tmp_path / "t.tex").write_text(document)
    latex = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True
    )
    assert latex.returncode == 0, latex.stdout[-2000:]
    assert b"Overfull" not in latex.stdout


def figure_names(run):
    names = {path.stem for path in (run / "figures").iterdir()}
    assert len(list((run / "figures").iterdir())) == 2 * len(names)
    assert (run / "report.html").read_text().count("data:image/png") == len(names)
    return names


def test_figures_follow_from_what_the_run_varies(tmp_path):
    estimators = [
        {"kind": SHRUNK, "m": "1..3"},
        {"kind": SHRUNK, "m": "variable", "a": [1, 2], "gamma": [1, 2]},
    ]
    run = run_of(tmp_path, estimators, replicates=2)
    mixexp.summarize(run)
    traces = {name for name in figure_names(run) if name.startswith("posterior_of_m_")}
    expected = {"error_by_m", "error_by_m_more", "sensitivity", "spread", "error_by_time", "marginals"}
    assert (figure_names(run) - traces, len(traces)) == (expected, 3)


def test_a_grid_of_estimators_with_no_metric_in_common_gets_no_panel(tmp_path):
    conditionals = [{"target": target, "given": ["firms"]} for target in ("exits", "entrants")]
    estimators = [{"kind": "logit", "degree": [0, 1], **conditional} for conditional in conditionals]
    options = {"population": {"kind": "entry_exit", "draws": 1000}, "conditionals": conditionals}
    run = run_of(tmp_path, estimators, replicates=2, **options)
    assert len(mixexp.summarize(run)) == 4
    assert "sensitivity" not in figure_names(run)


def test_figures_of_an_estimator_with_no_error(tmp_path):
    population = {"kind": "latent_mixture", "columns": {"k": {"levels": 1}}}
    run = run_of(tmp_path, ESTIMATORS[:1], replicates=2, sample_sizes=[5, 9], population=population)
    assert mixexp.summarize(run)["mean"].max() == 0
    assert "spread" in figure_names(run)


def test_figures_of_conditional_densities_and_sample_sizes(tmp_path):
    estimators = [{"kind": "polynomial", "m": 3, "iterations": 60}, {"kind": "kernel"}]
    run = run_of(tmp_path, estimators, replicates=2, sample_sizes=[50, 80], population={"kind": "sine"})
    mixexp.summarize(run)
    expected = "conditionals_n50 conditionals_n80 error_by_n spread error_by_time marginals"
    assert figure_names(run) == set(expected.split())


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.80912, 0.0042, "0.809 (0.004)"),
        (0.80912, 0.00142, "0.8091 (0.0014)"),
        (1234.5, 67, "1230 (70)"),
        (0.80912, math.nan, "0.809"),
        (0.25, 0, "0.25 (0)"),
        (-0.0001, 0.004, "0.000 (0.004)"),
        (1.234e-17, 4.2e-19, "1.23e-17 (4e-19)"),
        (1.234e23, 4.2e21, "1.23e+23 (4e+21)"),
        (1e200, math.inf, "1e+200 (∞)"),
        (math.nan, math.nan, ""),
    ],
)
def test_digits_match_the_precision(value, error, text):
    assert with_error(value, error) == text


@given(st.floats(-1e3, 1e3), st.floats(1e-7, 1e3))
def test_rounding_is_small_beside_the_standard_error(value, error):
    shown, shown_error = map(float, with_error(value, error).replace("(", "").rstrip(")").split())
    assert max(abs(shown - value), abs(shown_error - error)) <= error / 5.99


def test_a_slope_of_rounding_alone_prints_as_zero(tmp_path):
    (tmp_path / "errors.csv").write_text(
        "population,n,replicate,estimator,l1\n"
        + "".join(f"p,{n},{r},flat,{0.3 + r % 2 * 1e-16!r}\n" for n in (50, 200, 900) for r in (1, 2, 3))
    )
    slopes = summarize(tmp_path, "--no-figures").stdout.partition("Slope of")[2]
    assert re.search(r"flat +\+0 \(0\)\n", slopes)


def test_wide_characters_count_twice_when_a_table_is_cut():
    table = DisplayTable("", ["", "a", "b"], [["工资" * 5, "1" * 10, "2" * 10]])
    assert [len(list(table.narrowed(width))) for width in (43, 44)] == [2, 1]


def test_latex_keeps_six_short_columns_together_and_lines_up_signs():
    header = ["rho", "n", "estimator", "bias", "rmse", "coverage"]
    rows = [
        ["0.5", "100", "Kendall_corrected", bias, "0.0912 (0.0065)", "0.920 (0.027)"]
        for bias in ("-0.0123 (0.0089)", "0.012 (0.009)")
    ]
    latex = as_latex(DisplayTable("", header, rows, keys=3))
    assert latex.count(r"\begin{table}") == 1
    assert "& $-$0.0123 " in latex and r"& \phantom{$-$}0.012 " in latex and latex.count("phantom") == 1
