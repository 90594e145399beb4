"""What the library's own optimisers share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, TypeAlias

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import scalar_tensor, view_as_real, zeros_like
from rushlight.autograd import enable_grad
from rushlight.optim.optimizer import Optimizer, ParamsT

Group: TypeAlias = dict[str, Any]
Rate: TypeAlias = float | Tensor

_NEVER_NEGATIVE = (
    *("lr", "eps", "weight_decay", "momentum", "lr_decay", "initial_accumulator_value"),
    "momentum_decay",
)


def host_number(value: Any) -> Tensor:
    """How counts of steps are kept."""
    dtype = _C.float64 if _C.get_default_dtype() is _C.float64 else _C.float32
    return scalar_tensor(float(value), dtype=dtype, device="cpu")


def check_option(name: str, value: object, is_valid: Any, expected: str) -> None:
    if not is_valid:
        raise ValueError(f"{name} is {value}; expected {expected}")


def check_options(options: Group) -> None:
    """Checks those that several optimisers have."""
    for name in _NEVER_NEGATIVE:
        value = options.get(name, 0)
        if isinstance(value, Tensor):
            check_option(name, value, value.numel() == 1, "one number")
        if not isinstance(value, tuple | list):
            check_option(name, value, value >= 0, "at least 0")
    if (betas := options.get("betas")) is not None:
        is_valid = len(betas) == 2 and all(0 <= beta < 1 for beta in betas)
        check_option("betas", betas, is_valid, "two numbers from 0 to below 1")


def require_dense(name: str, grads: list[Tensor], real: bool = False) -> None:
    if any(grad.is_sparse for grad in grads):
        raise RuntimeError(f"{name}: a gradient is sparse; expected dense ones")
    if real and any(grad.is_complex() for grad in grads):
        raise RuntimeError(f"{name}: a parameter is complex; expected real ones")


def as_real(tensor: Tensor) -> Tensor:
    """A view in which the parts of a complex number are two parameters."""
    return view_as_real(tensor) if tensor.is_complex() else tensor


def adam_options(group: Group) -> tuple[Rate, float, float, float, float, bool, bool]:
    """In the order of the operators' parameters."""
    beta1, beta2 = map(float, group["betas"])
    flags = bool(group["decoupled_weight_decay"]), bool(group["maximize"])
    return group["lr"], beta1, beta2, group["eps"], group["weight_decay"], *flags


@contextmanager
def stored_rows(grad: Tensor, *tensors: Tensor) -> Iterator[list[list[Tensor]]]:
    """The values of a sparse gradient and the parts of `tensors` there, each in a list of its own.
    The parts are written back."""
    grad = grad.coalesce()
    where = tuple(grad.indices())
    parts = [tensor[where] for tensor in tensors]
    yield [[part] for part in (grad.values(), *parts)]
    for tensor, part in zip(tensors, parts, strict=True):
        tensor[where] = part


class BuiltinOptimizer(Optimizer):
    """An optimiser whose `_update` takes the parameters of a group that have gradients."""

    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        check_options(defaults)
        super().__init__(params, defaults)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older checkpoints lack options, and have plain numbers for counts."""
        super().__setstate__(state)
        for group in self.param_groups:
            group.update(self.defaults | group)
        for entries in (self.state.get(param, {}) for param in self._all_params()):
            for key, value in entries.items():
                if key in self._host_keys:
                    entries[key] = host_number(value)
                elif isinstance(value, Tensor) and value.is_sparse:
                    entries[key] = value.to_dense()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters that have gradients, after calling `closure` if there is one."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        was_recording = _C.is_grad_enabled()
        is_differentiable = bool(self.defaults.get("differentiable"))
        _C._set_grad_enabled(is_differentiable)
        try:
            for group in self.param_groups:
                if is_differentiable:
                    _check_constant(group)
                if params := [param for param in group["params"] if param.grad is not None]:
                    self._update(group, params, [param.grad for param in params])
        finally:
            _C._set_grad_enabled(was_recording)
        return loss

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        raise NotImplementedError

    def _gather(self, params: list[Tensor], *keys: str | bool) -> list[list[Tensor]]:
        """For each key, that state of all parameters, made at first use. False gives no tensors."""
        states = list(map(self.state.__getitem__, params))
        try:
            return [list(map(itemgetter(key), states)) if key else [] for key in keys]
        except KeyError:
            for param, state in zip(params, states, strict=True):
                for key in keys:
                    if isinstance(key, str) and key not in state:
                        state[key] = self._initial_state(key, param)
            return self._gather(params, *keys)

    def _initial_state(self, key: str, param: Tensor) -> Tensor:
        return host_number(0) if key == "step" else zeros_like(param)


def _check_constant(group: Group) -> None:
    for name, value in group.items():
        values = value if isinstance(value, tuple) else (value,)
        if name != "lr" and any(isinstance(x, Tensor) and x.requires_grad for x in values):
            raise NotImplementedError(f"step: {name} requires grad; expected that of lr alone")
