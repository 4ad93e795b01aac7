import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import joint_distribution as joint
import pytest
from plain_mixture import ALL_KINDS, Plain, PlainExperts

from mixexp.core_cython.mixture.spec import Gamma, Moves, WeightPrior

SAMPLERS = {
    "fixed": Moves(),
    "collapsed": Moves(split_merges=3, birth_deaths=1, resplits=2),
    "reversible_jump": Moves(reversible_jumps=1),
    "split_merge": Moves(jain_neals=1),
}
DISCRETE = ("ordered", "binary", "unordered", "binary")


def designs():
    for sweep in ("latents", "counts"):
        for name, moves in SAMPLERS.items():
            moves = moves._replace(on_counts=sweep == "counts")
            m = 3 if name == "fixed" else None
            weights = WeightPrior(3.0, 0.3, 0.7) if sweep == "latents" else WeightPrior(0.8, 0.5, 0.0)
            yield f"{name}-{sweep}-every_kind", Plain(ALL_KINDS, 6, m, weights, missing=0.15), moves
            if name in ("fixed", "collapsed"):
                yield f"{name}-{sweep}-regression", Plain(ALL_KINDS, 8, m, degree=2, missing=0.2), moves
        moves = Moves(sweep == "counts", split_merges=1, birth_deaths=1, resplits=1)
        yield f"atoms-{sweep}", Plain(("numeric", "numeric", "binary"), 8, degree=2, missing=0.2), moves
    for target, m in (("continuous", None), ("ordered", None), ("binary", 3)):
        moves = Moves(gate_steps=3) if m else Moves(split_merges=2, birth_deaths=1, gate_steps=3)
        yield f"experts-{target}", PlainExperts(("unordered", "continuous", target), 8, m, degree=1), moves
    yield "joined_tables", Plain(DISCRETE, 60, weights=WeightPrior(15.0, 0.5, 0.0)), SAMPLERS["collapsed"]
    yield "multinomials", Plain(("binary", "ordered"), 1500, 4), Moves(on_counts=True)
    yield "discrete_regression", Plain(DISCRETE, 30, degree=1, missing=0.1), SAMPLERS["collapsed"]
    yield "splits_alone", Plain(("ordered", "continuous"), 4), Moves(split_merges=4)
    yield "resplits", Plain(ALL_KINDS[:3], 4, 3, degree=1), Moves(resplits=8)
    yield "births_alone", Plain(("ordered",), 4, weights=WeightPrior(15.0, 0.5, 0.0)), Moves(birth_deaths=4)
    yield "tiny_a", Plain(("continuous",), 5, weights=WeightPrior(0.01, 0.5, 0.0)), SAMPLERS["collapsed"]


@pytest.mark.parametrize("replicates", [600, pytest.param(12_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("plain", "moves"), [pytest.param(*rest, id=name) for name, *rest in designs()])
def test_the_sampler_keeps_the_joint_distribution(plain, moves, replicates):
    assert not joint.failures(joint.run(plain, moves, replicates, iterations=25))


def without_a_power_of_nu(specs, weights):
    """What forgetting the Jacobian of log ν amounts to."""
    return [replace(s, nu_prior=Gamma(s.nu_prior.shape - 1, s.nu_prior.rate)) for s in specs], weights


def without_the_root_of_h(specs, weights):
    """What forgetting the Jacobian from √h to h amounts to."""
    return [
        replace(s, shared_prior=Gamma(s.shared_prior.shape + 1, s.shared_prior.rate)) for s in specs
    ], weights


def test_a_wrong_prior_of_the_gates_is_caught():
    def mistake(specs, weights):
        *gates, _ = without_the_root_of_h(specs, weights)[0]
        return [*gates, specs[-1]], weights

    plain = PlainExperts(("continuous", "continuous"), 8, 3, degree=1)
    assert "shared 0" in joint.failures(
        joint.run(plain, Moves(gate_steps=3), 1000, iterations=25, told=mistake)
    )


def without_tau1(specs, weights):
    return specs, weights._replace(tau1=0.0)


@pytest.mark.parametrize(
    ("sampler", "mistake"),
    [
        ("fixed", without_a_power_of_nu),
        ("fixed", without_the_root_of_h),
        *[(name, without_tau1) for name in ("collapsed", "reversible_jump", "split_merge")],
    ],
)
def test_a_term_left_out_of_the_model_is_caught(sampler, mistake):
    plain = Plain(("ordered", "continuous"), 6, 3 if sampler == "fixed" else None, WeightPrior(3.0, 0.5, 1.5))
    assert joint.failures(joint.run(plain, SAMPLERS[sampler], 600, iterations=25, told=mistake))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "term", "mutation", "design"),
    [
        ("moves/collapsed", "prior + whole.log_weight + ", "prior + ", "splits_alone"),
        ("moves/split_map", "multiply(&jacobian, reach)", "pass", "splits_alone"),
        (
            "sweep/conjugate",
            "column.nu_shape + 0.5 * comp",
            "column.nu_shape + 0.5 + 0.5 * comp",
            "fixed-latents-every",
        ),
        ("sweep/level_counts", " + backward - forward", "", "fixed-counts-every_kind"),
        ("sweep/imputation", "stop, component) - before", "stop, component) * 0", "fixed-latents-regression"),
    ],
)
def test_a_term_cut_from_the_source_is_caught(module, term, mutation, design, tmp_path):
    root = Path(__file__).resolve().parents[2]
    shutil.copytree(root / "src" / "mixexp", tmp_path / "mixexp")
    source = tmp_path / "mixexp" / "core_cython" / "mixture" / f"{module}.pyx"
    assert term in source.read_text()
    source.write_text(source.read_text().replace(term, mutation))
    script = f"""
import numpy, pathlib, setuptools, Cython.Build
extension = setuptools.Extension(
    "mixexp.core_cython.mixture.{module.replace("/", ".")}", [{str(source)!r}], libraries=["npyrandom"],
    include_dirs=[numpy.get_include(), "mixexp/core_cython/numerics"], library_dirs=[numpy.__path__[0] + "/random/lib"])
modules = Cython.Build.cythonize(extension, compiler_directives={{"cdivision": True}})
setuptools.setup(ext_modules=modules, packages=[], script_args=["build_ext", "--inplace", "--force"])
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    # With -m, the mutated copy in the current folder comes first on the path.
    command = [sys.executable, "-m", "pytest", __file__, "-m", "slow", "-k", f"keeps and {design}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 failed" in result.stdout and "assert not {" in result.stdout
