"""The dropouts. Outside training each returns its input."""

import warnings

from rushlight._C import Tensor
from rushlight._C import functions as _native

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]


def checked_probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p is {p}; expected a probability from 0 to 1")
    return p


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zeroes each element with probability `p`, and divides the others by `1 - p`."""
    if not (checked_probability(p) and training):
        return input
    return _native.dropout_(input, p, True) if inplace else _native.dropout(input, p, True)


def _drop_channels(input: Tensor, p: float, training: bool, inplace: bool, batched: bool) -> Tensor:
    drop = _native.feature_dropout_ if inplace else _native.feature_dropout
    result = drop(input if batched else input[None], checked_probability(p), training)
    return input if inplace else result if batched else result[0]


def _warn_of_shape(name: str, input: Tensor, expected: str) -> None:
    warnings.warn(f"{name}: input has shape {[*input.shape]}; expected {expected}", stacklevel=3)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (N, C, L) or (C, L)."""
    if input.ndim not in (2, 3):
        raise RuntimeError(
            f"dropout1d: input has shape {[*input.shape]}; expected 2 or 3 dimensions"
        )
    return _drop_channels(input, p, training, inplace, batched=input.ndim == 3)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (N, C, H, W). The first dimension is always the batch."""
    if input.ndim != 4:
        _warn_of_shape("dropout2d", input, "4 dimensions, and takes the second for the channels")
    return _drop_channels(input, p, training, inplace, batched=True)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    if input.ndim not in (4, 5):
        _warn_of_shape("dropout3d", input, "4 or 5 dimensions, and takes the first for channels")
    return _drop_channels(input, p, training, inplace, batched=input.ndim == 5)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """The `dropout` that keeps a mean of 0 and a variance of 1, for use with `selu`."""
    drop = _native.alpha_dropout_ if inplace else _native.alpha_dropout
    return drop(input, checked_probability(p), training)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    drop = _native.feature_alpha_dropout_ if inplace else _native.feature_alpha_dropout
    return drop(input, checked_probability(p), training)
