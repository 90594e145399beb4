"""Matrices for the tests of products and linear systems."""

import itertools

import numpy as np
import pytest

from support import to_device

LAYOUTS = ["plain", "transposed", "padded", "shifted", "strided", "conjugate", "adjoint"]


def combinations(*axes, quick):
    """Every combination. Each compiles GPU kernels, so all but the `quick` ones are sweeps."""
    every = list(itertools.product(*axes))
    assert set(quick) <= set(every)
    return [
        pytest.param(
            *case, id="-".join(map(str, case)), marks=() if case in quick else pytest.mark.sweep
        )
        for case in every
    ]


def normal(rng, shape, dtype):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def widen(array):
    """The array in a type that has more precision."""
    return array.astype(np.result_type(array.dtype, np.longdouble if is_double(array) else float))


def is_double(array):
    return np.finfo(array.dtype).bits == 64


def laid_out(array, layout, device):
    """A tensor of the array's values that is stored in that way, with NaN in any gaps."""
    *batch, rows, columns = array.shape
    if layout == "plain":
        return to_device(array, device)
    if layout == "transposed":
        return to_device(array.swapaxes(-1, -2), device).mT
    if layout == "conjugate":
        return to_device(array.conj(), device).conj()
    if layout == "adjoint":
        return to_device(array.conj().swapaxes(-1, -2), device).mH
    if layout == "shifted":
        stored = np.append(np.nan, array).astype(array.dtype)
        return to_device(stored, device)[1:].view(*array.shape)
    stored = np.full((*batch, 2 * rows + 4, 3 * columns + 4), np.nan, array.dtype)
    window = {
        "padded": np.s_[..., 1 : rows + 1, 4 : columns + 4],
        "strided": np.s_[..., : 2 * rows : 2, : 3 * columns : 3],
    }[layout]
    stored[window] = array
    return to_device(stored, device)[window]
