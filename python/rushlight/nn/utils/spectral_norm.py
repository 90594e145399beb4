"""Divides a weight by its largest singular value (Miyato and others, 2018), through a hook."""

from typing import Any, TypeVar

from rushlight._C import Tensor
from rushlight._C.functions import vdot
from rushlight.autograd import no_grad
from rushlight.nn.modules.conv import _ConvTransposeNd
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.nn.utils.weight_norm import _hook_key, _take_hook

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]

_Module = TypeVar("_Module", bound=Module)


def _output_dim(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def _check_iterations(count: int) -> None:
    if count <= 0:
        raise ValueError(f"n_power_iterations is {count}; expected a positive number")


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def _unit(vector: Tensor, eps: float) -> Tensor:
    return vector / vector.norm().clamp_min(eps)


def _random_units(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at the left and the right singular vector."""
    return [_unit(matrix.new_empty(size).normal_(), eps) for size in matrix.shape]


@no_grad()
def _iterate(matrix: Tensor, first: Tensor, second: Tensor, count: int, eps: float) -> None:
    """The power method, in place. `first` is as long as a column, and is renewed first."""
    for _ in range(count):
        first.copy_(_unit(matrix.mv(second), eps))
        second.copy_(_unit(matrix.mH.mv(first), eps))


def _singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    # Copies, since the next call changes the vectors before this one's backward pass.
    return vdot(u.clone(), matrix.mv(v.clone()))


class SpectralNorm:
    """The hook that computes the weight before each call, and in training refines the estimate."""

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        _check_iterations(n_power_iterations)
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool) -> Tensor:
        weight: Tensor = getattr(module, f"{self.name}_orig")
        u, v = getattr(module, f"{self.name}_u"), getattr(module, f"{self.name}_v")
        matrix = _as_matrix(weight, self.dim)
        _iterate(matrix.mH, v, u, self.n_power_iterations * do_power_iteration, self.eps)
        return weight / _singular_value(matrix, u, v)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))


def _note_versions(module: Module, state: Any, prefix: str, metadata: dict[str, Any]) -> None:
    """PyTorch takes a state dict without this note for one of an older format."""
    for hook in module._forward_pre_hooks.values():
        if isinstance(hook, SpectralNorm):
            metadata.setdefault("spectral_norm", {})[f"{hook.name}.version"] = 1


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Replaces a parameter by `<name>_orig`, with the buffers `<name>_u` and `<name>_v`.

    `dim` is the dimension of the outputs: by default 0, and 1 in a transposed convolution.
    """
    if _hook_key(module, SpectralNorm, name) is not None:
        raise RuntimeError(f"spectral_norm: {name!r} has one already")
    hook = SpectralNorm(name, n_power_iterations, _output_dim(module, dim), eps)
    weight = module.get_parameter(name)
    u, v = _random_units(_as_matrix(weight.detach(), hook.dim), eps)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    # Code that initialises the weight afterwards still reaches its memory.
    setattr(module, name, weight.data)
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    module.register_forward_pre_hook(hook)
    if _note_versions not in module._state_dict_hooks.values():
        module.register_state_dict_post_hook(_note_versions)
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Makes the weight, as it is now, one parameter again."""
    weight = _take_hook(module, SpectralNorm, name).compute_weight(module, False)
    for suffix in ("", "_orig", "_u", "_v"):
        delattr(module, name + suffix)
    module.register_parameter(name, Parameter(weight))
    return module
