"""The matrix X of a fit or a query."""

import mmap
from dataclasses import replace
from typing import Any

import numpy as np

from anyfit._backend import Device, Sparse
from anyfit._inputs.arrays import Numbers, read_numbers
from anyfit._inputs.residues import integer_residue
from anyfit._inputs.rows import Rows
from anyfit._inputs.tables import frame_residue, in_fitted_order


def read_features(X: Any, fitted_columns: tuple[Any, ...] | None = None) -> Numbers:
    features = read_numbers(in_fitted_order(X, fitted_columns), "X")
    shape = tuple(features.values.shape)
    if len(shape) != 2:
        remedy = (
            "X.reshape(len(X), -1) to flatten each row"
            if len(shape) > 2
            else "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )
        raise ValueError(
            f"X must have two dimensions, rows by columns, but its shape is {shape}. "
            f"Reshape your data with {remedy}."
        )
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
    return features


def _is_mapped(X: Any) -> bool:
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def as_rows(features: Numbers, device: Device, exactly: bool = False) -> Rows:
    """The features on the device that will compute on them.

    A model that only compares values reads them `exactly`: with NaN, and every bit of an integer.
    """
    X = features.values
    X = X.float64_on(device) if isinstance(X, Sparse) else device.put(X)
    dtype = features.dtype_in(device)
    rows = Rows(
        device,
        X,
        dtype,
        X.shape[1],
        rounding=features.rounding,
        columns=features.columns,
        resident=not _is_mapped(X),
    )
    if not exactly:
        return rows
    frame = features.frame
    with features.user_device.active():
        residue = integer_residue(features.values) if frame is None else frame_residue(frame)
    return replace(rows, residue=None if residue is None else device.put(residue), nan_allowed=True)
