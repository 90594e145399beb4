"""The standard's linear algebra extension. Matrices are the last two axes of an array."""

from typing import Literal, NamedTuple

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api import _statistics
from rushlight.array_api._arithmetic import promoted
from rushlight.array_api._array import Array, Axes, as_array, position
from rushlight.array_api._products import matmul as matmul
from rushlight.array_api._products import matrix_transpose as matrix_transpose
from rushlight.array_api._products import tensordot as tensordot
from rushlight.array_api._products import vecdot as vecdot
from rushlight.linalg import LinAlgError as LinAlgError


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cholesky(x: Tensor, /, *, upper: bool = False) -> Array:
    """The triangular factor of Hermitian positive-definite matrices."""
    return as_array(torch.linalg.cholesky(x, upper=bool(upper)))


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Array:
    """The cross products of the vectors of three elements along an axis; the others broadcast."""
    left, right = (x.movedim(position(axis, x.ndim), -1) for x in promoted(x1, x2))
    if (left.shape[-1], right.shape[-1]) != (3, 3):
        raise ValueError(
            f"cross: the axis has sizes {left.shape[-1]} and {right.shape[-1]}; expected 3"
        )
    return as_array(torch.linalg.cross(*torch.broadcast_tensors(left, right)).movedim(-1, axis))


def det(x: Tensor, /) -> Array:
    """The determinants."""
    return as_array(torch.linalg.det(x))


def diagonal(x: Tensor, /, *, offset: int = 0) -> Array:
    """The diagonals that lie `offset` above the main ones."""
    return as_array(torch.linalg.diagonal(x, offset=offset))


def eig(x: Tensor, /) -> EigResult:
    """The complex eigenvalues and the right eigenvectors."""
    return EigResult(*map(as_array, torch.linalg.eig(x)))


def eigvals(x: Tensor, /) -> Array:
    """The complex eigenvalues."""
    return as_array(torch.linalg.eigvals(x))


def eigh(x: Tensor, /) -> EigResult:
    """The ascending eigenvalues of Hermitian matrices, and their eigenvectors."""
    return EigResult(*map(as_array, torch.linalg.eigh(x)))


def eigvalsh(x: Tensor, /) -> Array:
    """The ascending eigenvalues of Hermitian matrices."""
    return as_array(torch.linalg.eigvalsh(x))


def inv(x: Tensor, /) -> Array:
    """The inverses."""
    return as_array(torch.linalg.inv(x))


def matrix_norm(
    x: Tensor, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """The norm of each matrix."""
    return as_array(
        torch.linalg.matrix_norm(x, "fro" if ord is None else ord, keepdim=bool(keepdims))
    )


def matrix_power(x: Tensor, n: int, /) -> Array:
    """Each matrix to an integer power, which may be negative."""
    return as_array(torch.linalg.matrix_power(x, n))


def matrix_rank(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Array:
    """The number of singular values above `rtol` times the largest."""
    return as_array(torch.linalg.matrix_rank(x, rtol=rtol))


def outer(x1: Tensor, x2: Tensor, /) -> Array:
    """The matrix of all products of two vectors' elements."""
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"outer: the arrays have {x1.ndim} and {x2.ndim} dimensions; expected 1")
    return as_array(torch.outer(*promoted(x1, x2)))


def pinv(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Array:
    """The pseudo-inverses, without the singular values up to `rtol` times the largest."""
    return as_array(torch.linalg.pinv(x, rtol=rtol))


def qr(x: Tensor, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """The factors with orthonormal columns and of upper triangular form."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: mode is {mode!r}; expected 'reduced' or 'complete'")
    return QRResult(*map(as_array, torch.linalg.qr(x, mode)))


def slogdet(x: Tensor, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return SlogdetResult(*map(as_array, torch.linalg.slogdet(x)))


def solve(x1: Tensor, x2: Tensor, /) -> Array:
    """Solves `x1 @ x = x2`, where `x2` is one vector or a stack of matrices."""
    x1, x2 = promoted(x1, x2)
    if x2.ndim > 1 and x2.ndim == x1.ndim - 1:  # PyTorch might take it for a stack of vectors.
        x2 = x2.unsqueeze(0)
    return as_array(torch.linalg.solve(x1, x2))


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular value decompositions."""
    return SVDResult(*map(as_array, torch.linalg.svd(x, bool(full_matrices))))


def svdvals(x: Tensor, /) -> Array:
    """The descending singular values."""
    return as_array(torch.linalg.svdvals(x))


def trace(x: Tensor, /, *, offset: int = 0, dtype: torch.dtype | None = None) -> Array:
    """The sums of the diagonals that lie `offset` above the main ones."""
    return _statistics.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def vector_norm(
    x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norms of the vectors that the axes form together."""
    return _statistics.reduced(torch.linalg.vector_norm, x, axis, keepdims, ord=ord)
