"""The call of a module that has hooks. Other calls go from the extension straight to `forward`."""

import functools
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rushlight._C import Tensor, is_grad_enabled
from rushlight.autograd import Function
from rushlight.nn.modules import _global_hooks as shared
from rushlight.nn.modules._global_hooks import Hook

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

_Values = tuple[Any, ...]


def call_with_hooks(module: "Module", args: _Values, kwargs: dict[str, Any]) -> Any:
    result = None
    done: set[int] = set()

    def run_forward_hook(key: int, hook: Hook) -> Any:
        done.add(key)
        with_kwargs = module._forward_hooks_with_kwargs | shared._global_forward_hooks_with_kwargs
        changed = hook(module, args, *[kwargs] * (key in with_kwargs), result)
        return result if changed is None else changed

    full_hooks, last_operation_hooks = backward_hooks_of(module)
    gradient_hooks = _GradientHooks(module, full_hooks)
    try:
        for key, hook in (shared._global_forward_pre_hooks | module._forward_pre_hooks).items():
            args, kwargs = _run_forward_pre_hook(module, key, hook, args, kwargs)
        args = gradient_hooks.watch_inputs(args)
        result = module.forward(*args, **kwargs)
        for key, hook in (shared._global_forward_hooks | module._forward_hooks).items():
            result = run_forward_hook(key, hook)
    except Exception:
        always = shared._global_forward_hooks_always_called | module._forward_hooks_always_called
        for key, hook in (shared._global_forward_hooks | module._forward_hooks).items():
            if key in always and key not in done:
                try:
                    result = run_forward_hook(key, hook)
                except Exception as error:
                    warnings.warn(f"a hook with always_call failed too: {error!r}", stacklevel=3)
        raise
    result = gradient_hooks.watch_outputs(result)
    for hook in last_operation_hooks:
        if (node := _first_tensor(result).grad_fn) is not None:
            node.register_hook(functools.partial(hook, module))
    return result


def _run_forward_pre_hook(
    module: "Module", key: int, hook: Hook, args: _Values, kwargs: dict[str, Any]
) -> tuple[_Values, dict[str, Any]]:
    with_kwargs = key in module._forward_pre_hooks_with_kwargs
    changed = hook(module, args, *[kwargs] * with_kwargs)
    if changed is None:
        return args, kwargs
    if not with_kwargs:
        return changed if isinstance(changed, tuple) else (changed,), kwargs
    if not isinstance(changed, tuple) or len(changed) != 2:
        raise RuntimeError(f"a forward pre-hook gave {changed!r}; expected None or (args, kwargs)")
    return changed


def backward_hooks_of(module: "Module") -> tuple[list[Hook], list[Hook]]:
    """Those that see the whole module, and those that see its last operation."""
    full: list[Hook] = []
    last: list[Hook] = []
    for key, hook in shared._global_backward_hooks.items():
        (last if key in shared._global_backward_hooks_on_last_operation else full).append(hook)
    (full if module._is_full_backward_hook else last).extend(module._backward_hooks.values())
    return full, last


def _first_tensor(result: Any) -> Tensor:
    while not isinstance(result, Tensor):
        is_dict = isinstance(result, dict)
        result = next(x for x in result.values() if isinstance(x, Tensor)) if is_dict else result[0]
    return result


class _Tap(Function):
    """Passes tensors on, and their gradients through a function."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Callable[[_Values], _Values], *tensors: Any) -> Any:
        ctx.on_gradients = on_gradients
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return None, *ctx.on_gradients(gradients)


def _tap(values: _Values, on_gradients: Callable[[_Values], _Values]) -> _Values:
    """The same tuple if none of it needs a gradient. Such values have the gradient None."""
    watched = [x if isinstance(x, Tensor) and x.requires_grad else None for x in values]
    if not is_grad_enabled() or all(x is None for x in watched):
        return values
    tapped = _Tap.apply(on_gradients, *watched)
    make = getattr(values, "_make", tuple)
    return make(old if new is None else new for old, new in zip(values, tapped, strict=True))


def _replaced(gradients: _Values, replacement: Any) -> _Values:
    if replacement is None:
        return gradients
    if len(replacement) != len(gradients):
        raise RuntimeError(
            f"a backward hook gave {len(replacement)} gradients; expected {len(gradients)}"
        )
    return tuple(replacement)


class _GradientHooks:
    """The full backward hooks of one call, with the gradients on their way through the module."""

    def __init__(self, module: "Module", hooks: list[Hook]) -> None:
        self._module, self._hooks = module, hooks
        self._pre_hooks = [
            *(shared._global_backward_pre_hooks | module._backward_pre_hooks).values()
        ]
        self._grad_outputs: _Values | None = None

    def watch_inputs(self, args: _Values) -> _Values:
        tapped = _tap(args, self._at_inputs) if self._hooks else args
        self._input_count, self._reaches_inputs = len(args), tapped is not args
        return tapped

    def watch_outputs(self, result: Any) -> Any:
        if not self._hooks and not self._pre_hooks:
            return result
        if isinstance(result, tuple):
            return _tap(result, self._at_outputs)
        if not isinstance(result, Tensor):
            message = f"backward hooks need tensors or a tuple; got {type(result).__name__}"
            warnings.warn(message, stacklevel=4)
        return _tap((result,), self._at_outputs)[0]

    def _at_outputs(self, gradients: _Values) -> _Values:
        for hook in self._pre_hooks:
            gradients = _replaced(gradients, hook(self._module, gradients))
        self._grad_outputs = gradients
        if not self._reaches_inputs:
            self._at_inputs((None,) * self._input_count)
        return gradients

    def _at_inputs(self, gradients: _Values) -> _Values:
        grad_outputs, self._grad_outputs = self._grad_outputs, None
        # A second derivative may come to the inputs without passing the outputs.
        for hook in self._hooks if grad_outputs is not None else ():
            gradients = _replaced(gradients, hook(self._module, gradients, grad_outputs))
        return gradients
