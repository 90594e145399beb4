"""What `compile` makes of a module."""

from collections.abc import Callable
from typing import Any

from rushlight.nn.modules.module import Module


class OptimizedModule(Module):
    """Calls `_orig_mod` through `wrapper`, and passes its attributes on.

    As in PyTorch, the keys of its state dict begin with "_orig_mod.".
    """

    _orig_mod: Module

    def __init__(self, module: Module, wrapper: Callable[[Module], Callable[..., Any]]) -> None:
        super().__init__()
        del vars(self)["training"]
        self._modules["_orig_mod"] = module
        vars(self).update(_wrapper=wrapper, forward=wrapper(module))

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        """Hooks on all modules run for `_orig_mod`, and need not run twice."""
        own = self._forward_pre_hooks, self._forward_hooks
        has_hooks = any((*own, self._backward_pre_hooks, self._backward_hooks))
        return (super()._call_impl if has_hooks else self.forward)(*args, **kwargs)

    def _is_own(self, name: str) -> bool:
        return name == "_orig_mod" or name in vars(self) or name == "_compiled_call_impl"

    def __getattr__(self, name: str) -> Any:
        # While it is being copied it has no module, and it must never borrow `__deepcopy__`.
        if name == "_orig_mod" or name.startswith("__") or "_modules" not in vars(self):
            return super().__getattr__(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not self._is_own(name):
            return setattr(self._orig_mod, name, value)
        super().__setattr__(name, value)
        if name == "_orig_mod":
            self.forward = self._wrapper(value)

    def __delattr__(self, name: str) -> None:
        if self._is_own(name):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "forward"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["forward"] = self._wrapper(self._orig_mod)
