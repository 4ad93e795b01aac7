"""Builds the Cython core. Everything else is in pyproject.toml."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("src/mixexp")
LINKED = ("cli", "configs", "core_cython", "experiments")
CORE = PACKAGE / "core_cython"
CHECKED = bool(os.environ.get("MIXEXP_BOUNDS_CHECKS"))

FLAGS = [
    "-O3",
    "-funroll-loops",
    # gcc vectorises the special functions only with these three.
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
    # Every CPU dispatch level then gives the same bits.
    "-ffp-contract=off",
    "-Wno-uninitialized",
    "-g0",
]

# In a source zip, each link to a source folder has become a small text file.
for name in LINKED:
    if not (link := PACKAGE / name).is_dir():
        link.unlink(missing_ok=True)
        link.symlink_to(Path("../..", name))

extensions = [
    Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [str(source)],
        include_dirs=[numpy.get_include(), str(CORE / "numerics")],
        library_dirs=[str(Path(numpy.__file__).parent / "random" / "lib")],
        libraries=["npyrandom", "m"],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )
    for source in sorted(CORE.rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
