"""A fit's HDF5 file, laid out so that ArviZ and xarray open it."""

import io
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.errors import MixexpError
from mixexp.estimators import KINDS
from mixexp.estimators.base import Estimate, Estimator, Variable
from mixexp.files import write_whole
from mixexp.fit import Fit
from mixexp.options import find_class

FORMAT_VERSION = 1
HDF5_FORMAT = ("v110", "v110")  # the oldest with compact chunks and checksums on its own structure
GROUPS = ("parameters", "posterior", "trace")
COLUMNS = TypeAdapter(tuple[Column, ...])


def save(fit: Fit, path: str | PathLike[str]) -> None:
    write_whole(Path(path), to_bytes(fit))


def to_bytes(fit: Fit) -> bytes:
    """Built in memory, so that HDF5 needs no file locks and never meets a full disk."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=HDF5_FORMAT) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        for name, text in _description(fit).items():
            # Of fixed length, since HDF5's checksums do not cover other text.
            file.attrs.create(name, text.encode(), dtype=h5py.string_dtype(length=len(text.encode())))
        observed = {
            "rows": Variable(fit.data.rows, ("row", "column")),
            "counts": Variable(fit.data.counts, ("row",)),
        }
        _write_group(file.create_group("observed_data"), observed)
        for name in GROUPS:
            if variables := getattr(fit.estimate, name):
                _write_group(file.create_group(name), variables)
    return buffer.getvalue()


def _description(fit: Fit) -> dict[str, str]:
    return {
        "kind": fit.estimator.kind,
        "options": fit.estimator.model_dump_json(),
        "columns": COLUMNS.dump_json(fit.data.columns).decode(),
        "seed": str(fit.seed),
        "statistics": json.dumps(fit.estimate.statistics, default=float),
    }


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save`, `mixexp fit` or a run wrote."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise MixexpError(f"Cannot read {path}: {error.strerror}. Give a file from `mixexp fit`.") from None
    return from_bytes(content, str(path))


def from_bytes(content: bytes, path: str) -> Fit:
    try:
        with h5py.File(io.BytesIO(content)) as file:
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise MixexpError(f"{path} was written by a newer mixexp. Upgrade to read it.")
            kind = file.attrs["kind"].decode()
            estimator = find_class(kind, KINDS, Estimator)  # type: ignore[type-abstract]
            observed = _read_group(file["observed_data"])
            columns = COLUMNS.validate_json(file.attrs["columns"])
            groups = {name: _read_group(file[name]) for name in GROUPS if name in file}
            return Fit(
                estimator.model_validate_json(file.attrs["options"]),
                Data(columns, observed["rows"].values, observed["counts"].values),
                int(file.attrs["seed"]),
                Estimate(**groups, statistics=json.loads(file.attrs["statistics"])),
            )
    except (OSError, LookupError, ValueError, RuntimeError, TypeError, AttributeError) as error:
        reason = str(error).partition("\n")[0]
        raise MixexpError(
            f"{path} is damaged, or is not a file from `mixexp fit` or a run: {reason}"
        ) from error


def _write_group(group: h5py.Group, variables: Mapping[str, Variable]) -> None:
    scales: dict[str, h5py.Dataset] = {}
    for name, (values, dims) in variables.items():
        if len(dims) != np.ndim(values) or not variables.keys().isdisjoint(dims) or "/" in name:
            raise MixexpError(
                f"The variable '{name}' needs a name for each axis, and none that a variable has."
            )
        dataset = _write_array(group, name, np.asarray(values), checked=True)
        for axis, (dim, length) in enumerate(zip(dims, dataset.shape, strict=True)):
            if dim not in scales:
                scales[dim] = _write_array(group, dim, np.arange(length, dtype=np.int32), checked=False)
                scales[dim].make_scale(dim)
            h5py.h5ds.attach_scale(dataset.id, scales[dim].id, axis)


def _write_array(group: h5py.Group, name: str, values: NDArray[Any], checked: bool) -> h5py.Dataset:
    filters: dict[str, Any] = {}
    if values.size > 4096 and values.dtype.kind == "i":
        # Whole numbers, such as a trace of m, shrink tenfold or more; draws of floats hardly do.
        filters.update(compression="gzip", compression_opts=1, shuffle=True)
    if checked and values.ndim and values.size:
        # A checksum, so that a damaged file is an error rather than a wrong number.
        filters.update(fletcher32=True, chunks=values.shape)
    return group.create_dataset(name, data=values, **filters)


def _read_group(group: h5py.Group) -> dict[str, Variable]:
    return {
        name: Variable(np.asarray(dataset[()]), tuple(dim.keys()[0] for dim in dataset.dims))
        for name, dataset in group.items()
        if not dataset.is_scale
    }
