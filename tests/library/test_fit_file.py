import io

import h5py
import numpy as np
import pytest

import mixexp
from mixexp.columns import Continuous, Ordered
from mixexp.estimators.mixture import Mixture


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(3, size=40), rng.normal(size=40)])
    data = mixexp.Data.from_rows([Ordered(name="größe", levels=("a", "b", "c")), Continuous(name="x")], rows)
    return mixexp.Fit.compute(Mixture(iterations=2500, keep=20, chains=2), data, seed=2**63 + 1)


def assert_same(loaded, fit):
    assert (loaded.estimator, loaded.seed, loaded.data.columns) == (fit.estimator, fit.seed, fit.data.columns)
    np.testing.assert_equal(loaded.estimate.__dict__, fit.estimate.__dict__)
    np.testing.assert_equal((loaded.data.rows, loaded.data.counts), (fit.data.rows, fit.data.counts))


def test_a_fit_comes_back_as_it_was_saved(fit, tmp_path):
    fit.save(tmp_path / "fit.h5")
    assert_same(mixexp.load(tmp_path / "fit.h5"), fit)
    assert (tmp_path / "fit.h5").read_bytes() == fit.to_bytes()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_a_fit(fit, tmp_path):
    arviz = pytest.importorskip("arviz")
    fit.save(tmp_path / "fit.h5")
    opened = arviz.from_netcdf(tmp_path / "fit.h5")
    for name, (values, dims) in fit.estimate.posterior.items():
        assert opened.posterior[name].dims == dims
        np.testing.assert_equal(opened.posterior[name].values, values)
    assert opened["trace"]["m"].sizes == {"chain": 2, "iteration": 2250}
    summary = arviz.summary(opened, var_names=["m"], round_to=9)
    assert summary["mean"].item() == pytest.approx(fit.estimate.posterior["m"].values.mean())


def test_damage_to_draws_or_levels_is_an_error(fit):
    content = fit.to_bytes()
    for part in (fit.estimate.posterior["h"].values.tobytes(), b'"a","b","c"'):
        damaged = bytearray(content)
        damaged[content.index(part) + 1] ^= 4
        with pytest.raises(mixexp.MixexpError, match=r"fit\.h5 is damaged"):
            mixexp.Fit.from_bytes(bytes(damaged), "fit.h5")


def test_other_files_get_a_message(fit, tmp_path):
    newer, foreign = io.BytesIO(fit.to_bytes()), io.BytesIO()
    with h5py.File(newer, "r+") as file, h5py.File(foreign, "w"):
        file.attrs["format_version"] = 99
    cases = [
        (b"a,b\n1,2\n", "not a file from"),
        (foreign.getvalue(), "not a file from"),
        (newer.getvalue(), "Upgrade"),
    ]
    for content, message in cases:
        (tmp_path / "fit.h5").write_bytes(content)
        with pytest.raises(mixexp.MixexpError, match=message):
            mixexp.load(tmp_path / "fit.h5")
    with pytest.raises(mixexp.MixexpError, match="No such file"):
        mixexp.load(tmp_path / "absent.h5")


def test_a_variable_named_as_an_axis_is_refused_rather_than_lost(fit):
    estimate = mixexp.Estimate({"level": mixexp.Variable(np.ones(3), ("level",))})
    with pytest.raises(mixexp.MixexpError, match="'level'"):
        mixexp.Fit(fit.estimator, fit.data, 1, estimate).to_bytes()
