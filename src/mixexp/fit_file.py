"""A fit's HDF5 file, laid out so that ArviZ and xarray open it."""

import io
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import h5py
import numpy as np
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
GROUPS = ("parameters", "posterior", "trace")
COLUMNS = TypeAdapter(tuple[Column, ...])


def save(fit: Fit, path: str | PathLike[str]) -> None:
    write_whole(Path(path), to_bytes(fit))


def to_bytes(fit: Fit) -> bytes:
    """Built in memory, so that HDF5 needs no file locks and never meets a full disk."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            kind=fit.estimator.kind,
            options=fit.estimator.model_dump_json(),
            columns=COLUMNS.dump_json(fit.data.columns).decode(),
            seed=str(fit.seed),
            statistics=json.dumps(fit.estimate.statistics),
        )
        observed = {
            "rows": Variable(fit.data.rows, ("row", "column")),
            "counts": Variable(fit.data.counts, ("row",)),
        }
        _write_group(file.create_group("observed_data"), observed)
        for name in GROUPS:
            if variables := getattr(fit.estimate, name):
                _write_group(file.create_group(name), variables)
    return buffer.getvalue()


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
            estimator = find_class(file.attrs["kind"], KINDS, Estimator)  # type: ignore[type-abstract]
            observed = _read_group(file["observed_data"])
            columns = COLUMNS.validate_json(file.attrs["columns"])
            groups = {name: _read_group(file[name]) for name in GROUPS if name in file}
            return Fit(
                estimator.model_validate_json(file.attrs["options"]),
                Data(columns, observed["rows"].values, observed["counts"].values),
                int(file.attrs["seed"]),
                Estimate(**groups, statistics=json.loads(file.attrs["statistics"])),
            )
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise MixexpError(f"Cannot read {path} as a fit: {error}. Give a file from `mixexp fit`.") from error


def _write_group(group: h5py.Group, variables: Mapping[str, Variable]) -> None:
    for name, (values, dims) in variables.items():
        # Whole numbers, such as a trace of m, shrink a hundredfold; draws of floats hardly do.
        packed = values.size > 4096 and values.dtype.kind == "i"
        dataset = group.create_dataset(name, data=values, compression="gzip" if packed else None)
        for axis, dim in enumerate(dims):
            if dim not in group:
                _write_scale(group, dim, values.shape[axis])
            dataset.dims[axis].attach_scale(group[dim])


def _write_scale(group: h5py.Group, dim: str, length: int) -> None:
    packing = {"compression": "gzip", "shuffle": True} if length > 4096 else {}
    group.create_dataset(dim, data=np.arange(length, dtype=np.int32), **packing).make_scale(dim)


def _read_group(group: h5py.Group) -> dict[str, Variable]:
    return {
        name: Variable(np.asarray(dataset[()]), tuple(dim.keys()[0] for dim in dataset.dims))
        for name, dataset in group.items()
        if not dataset.is_scale
    }
