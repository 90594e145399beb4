"""Trains a weight's length and direction apart (Salimans and Kingma, 2016), through a hook."""

from typing import Any, TypeVar

from rushlight._C import Tensor
from rushlight._C.functions import _weight_norm, norm_except_dim
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)


class WeightNorm:
    """The hook that computes the weight before each call. A `dim` of -1 takes it as a whole."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        length, direction = getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v")
        return _weight_norm(direction, length, self.dim)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))


def _hook_key(module: Module, kind: type[Any], name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, hook in hooks if isinstance(hook, kind) and hook.name == name), None)


def _take_hook(module: Module, kind: type[Any], name: str) -> Any:
    if (key := _hook_key(module, kind, name)) is None:
        raise ValueError(f"{type(module).__name__} has no {kind.__name__} of {name!r}")
    return module._forward_pre_hooks.pop(key)


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Replaces a parameter by `<name>_g`, its norms for each index of `dim`, and `<name>_v`."""
    if _hook_key(module, WeightNorm, name) is not None:
        raise RuntimeError(f"weight_norm: {name!r} has one already")
    hook, weight = WeightNorm(name, dim), getattr(module, name).detach()
    length = norm_except_dim(weight, 2, hook.dim)
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(length))
    module.register_parameter(f"{name}_v", Parameter(weight))
    # Detached until the first call, so that the module can be copied.
    setattr(module, name, hook.compute_weight(module).detach())
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Makes the weight one parameter again."""
    weight = _take_hook(module, WeightNorm, name).compute_weight(module)
    for suffix in ("", "_g", "_v"):
        delattr(module, name + suffix)
    module.register_parameter(name, Parameter(weight))
    return module
