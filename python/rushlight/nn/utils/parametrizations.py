"""Ready-made functions for `parametrize`: orthogonal, and normalised in length or spectrum."""

import functools
from typing import Any

from rushlight import linalg
from rushlight._C import Tensor
from rushlight._C.functions import _weight_norm, cat, eye, norm_except_dim, zeros_like
from rushlight.autograd import no_grad
from rushlight.nn.modules.module import Module
from rushlight.nn.utils.parametrize import register_parametrization
from rushlight.nn.utils.spectral_norm import (
    _as_matrix,
    _check_iterations,
    _iterate,
    _output_dim,
    _random_units,
    _singular_value,
    _unit,
)

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_ORTHOGONAL_MAPS = ("matrix_exp", "cayley", "householder")


def _tensor_of(module: Module, name: str) -> Tensor:
    if not isinstance(tensor := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {name!r}")
    return tensor


def _tall(matrix: Tensor) -> Tensor:
    return matrix.mT if matrix.size(-2) < matrix.size(-1) else matrix


def _orthonormal(matrix: Tensor) -> Tensor:
    """The factor Q that leaves a positive diagonal in R, which keeps orthonormal columns."""
    q, r = linalg.qr(matrix)
    signs = r.diagonal(0, -2, -1).sgn()
    return q * signs.where(signs != 0, 1).unsqueeze(-2)


class _Orthogonal(Module):
    """Reads the lower triangle as the generator of a rotation, or as Householder's reflectors.

    With a `base`, the result is that matrix times this one (Lezcano-Casado, 2019).
    """

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def _rotation(self, lower: Tensor) -> Tensor:
        rows, columns = lower.shape[-2:]
        square = cat([lower, lower.new_zeros(*lower.shape[:-1], rows - columns)], -1)
        skew = square - square.mH
        if self.orthogonal_map == "matrix_exp":
            return linalg.matrix_exp(skew)[..., :columns]
        identity = eye(rows, dtype=skew.dtype, device=skew.device)
        return linalg.solve(identity - skew / 2, identity + skew / 2)[..., :columns]

    def forward(self, matrix: Tensor) -> Tensor:
        tall = _tall(matrix)
        if self.orthogonal_map == "householder":
            reflectors = tall.tril(-1)
            q = linalg.householder_product(reflectors, 2 / (1 + reflectors.square().sum(-2)))
            # The diagonal holds each column's sign, and is not trained.
            q = q * tall.detach().diagonal(0, -2, -1).sign().unsqueeze(-2)
        else:
            q = self._rotation(tall.tril())
        q = self.base @ q if hasattr(self, "base") else q
        return q if tall is matrix else q.mT

    @no_grad()
    def right_inverse(self, matrix: Tensor) -> Tensor:
        if matrix.shape != self.shape:
            raise ValueError(f"the matrix has shape {[*matrix.shape]}; expected {[*self.shape]}")
        tall = _tall(matrix)
        if hasattr(self, "base"):
            rows, columns = tall.shape[-2:]
            filler = tall.new_empty(*tall.shape[:-1], rows - columns).normal_()
            self.base = _orthonormal(cat([tall, filler], -1))
            # All three maps take minus the identity to the identity.
            start = zeros_like(matrix)
            start.diagonal(0, -2, -1).fill_(-1)
            return start
        if self.orthogonal_map != "householder":
            raise NotImplementedError(f"{self.orthogonal_map} needs use_trivialization to be set")
        reflectors, scales = tall.geqrf()
        # LAPACK leaves a column alone that `forward` reflects, where its scale is zero.
        reflectors.diagonal(0, -2, -1).sign_().mul_(1 - 2 * (scales == 0))
        return reflectors if tall is matrix else reflectors.mT


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Module:
    """Keeps the rows or the columns of a matrix, or of each in a batch, orthonormal.

    `orthogonal_map` is "matrix_exp", the default for square and complex matrices, "cayley" or
    "householder".
    """
    weight = _tensor_of(module, name)
    if weight.ndim < 2:
        raise ValueError(f"orthogonal: {name} has shape {[*weight.shape]}; expected matrices")
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    maps = _ORTHOGONAL_MAPS[: 2 if weight.is_complex() else 3]
    if orthogonal_map not in maps:
        raise ValueError(f"orthogonal: the map is {orthogonal_map!r}; expected one of {maps}")
    function = _Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, function, unsafe=True)


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _weight_norm(weight_v, weight_g, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norm_except_dim(weight, 2, self.dim), weight


def _rename_older_keys(name: str, _: Module, state: dict[str, Any], prefix: str, *__: Any) -> None:
    for position, suffix in enumerate(("_g", "_v")):
        if (key := prefix + name + suffix) in state:
            state[f"{prefix}parametrizations.{name}.original{position}"] = state.pop(key)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Trains length and direction apart. It also loads what `nn.utils.weight_norm` saved."""
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module


class _SpectralNorm(Module):
    # Enough that the estimate is of use before any training.
    _FIRST_ITERATIONS = 15

    def __init__(
        self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__()
        _check_iterations(n_power_iterations)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            matrix = _as_matrix(weight.detach(), dim)
            for name, vector in zip(("_u", "_v"), _random_units(matrix, eps), strict=True):
                self.register_buffer(name, vector)
            _iterate(matrix, self._u, self._v, self._FIRST_ITERATIONS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return _unit(weight, self.eps)
        matrix = _as_matrix(weight, self.dim)
        _iterate(matrix, self._u, self._v, self.n_power_iterations * self.training, self.eps)
        return weight / _singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Divides a weight by its largest singular value, which each reading in training refines."""
    weight, dim = _tensor_of(module, name), _output_dim(module, dim)
    return register_parametrization(
        module, name, _SpectralNorm(weight, n_power_iterations, dim, eps)
    )
