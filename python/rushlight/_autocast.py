"""`autocast`, the functions that tell its state, and the modules `cuda.amp` and `cpu.amp`."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self, TypeVar, cast

from rushlight import _C, _devices
from rushlight._C import (
    autocast_decrement_nesting,
    autocast_increment_nesting,
    clear_autocast_cache,
    get_autocast_dtype,
    is_autocast_cache_enabled,
    is_autocast_enabled,
    set_autocast_cache_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)

__all__ = [
    "autocast",
    "autocast_decrement_nesting",
    "autocast_increment_nesting",
    "clear_autocast_cache",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_cache_enabled",
    "is_autocast_cpu_enabled",
    "is_autocast_enabled",
    "set_autocast_cache_enabled",
    "set_autocast_cpu_dtype",
    "set_autocast_cpu_enabled",
    "set_autocast_dtype",
    "set_autocast_enabled",
    "set_autocast_gpu_dtype",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])

get_autocast_cpu_dtype = functools.partial(get_autocast_dtype, "cpu")
get_autocast_gpu_dtype = functools.partial(get_autocast_dtype, "cuda")
set_autocast_cpu_dtype = functools.partial(set_autocast_dtype, "cpu")
set_autocast_gpu_dtype = functools.partial(set_autocast_dtype, "cuda")
is_autocast_cpu_enabled = functools.partial(is_autocast_enabled, "cpu")
set_autocast_cpu_enabled = functools.partial(set_autocast_enabled, "cpu")


def disabled_with_warning(name: str, reason: str) -> bool:
    """False, for a setting that PyTorch's scripts leave on where it cannot work."""
    import warnings  # Here, to keep the package's import short.

    warnings.warn(f"{name}: {reason}; it is turned off", stacklevel=3)
    return False


class autocast:
    """Within a `with` block or a decorated function, products on that type of device work in a
    half type, and operators that need range or digits in float32."""

    def __init__(
        self,
        device_type: str,
        dtype: _C.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: device_type is {device_type!r}; expected a str")
        self.device = _C.device(device_type).type
        usual_dtype = get_autocast_dtype(self.device)
        self.fast_dtype = dtype or usual_dtype
        # As in PyTorch, a GPU may be told to cast to float32.
        dtypes = (_C.float16, _C.bfloat16, *(() if self.device == "cpu" else (_C.float32,)))
        if enabled and not _C._device_count(_C.device(self.device)):
            enabled = disabled_with_warning("autocast", f"{self.device} is not available")
        elif enabled and self.fast_dtype not in dtypes:
            enabled = disabled_with_warning("autocast", f"dtype is not among {dtypes}")
        self._enabled = bool(enabled)
        self._cache_enabled = (
            is_autocast_cache_enabled() if cache_enabled is None else cache_enabled
        )
        self._previous: list[tuple[_C.dtype, bool, bool]] = []

    def _apply(self, dtype: _C.dtype, enabled: bool, cache_enabled: bool) -> None:
        set_autocast_dtype(self.device, dtype)
        set_autocast_enabled(self.device, enabled)
        set_autocast_cache_enabled(bool(cache_enabled))

    def __enter__(self) -> Self:
        dtype, enabled = get_autocast_dtype(self.device), is_autocast_enabled(self.device)
        previous = dtype, enabled, is_autocast_cache_enabled()
        self._apply(self.fast_dtype, self._enabled, self._cache_enabled)
        self._previous.append(previous)
        autocast_increment_nesting()
        return self

    def __exit__(self, *exception: object) -> None:
        autocast_decrement_nesting()
        self._apply(*self._previous.pop())

    def __call__(self, func: _Function) -> _Function:
        @functools.wraps(func)
        def call(*arguments: Any, **keywords: Any) -> Any:
            # A block of its own, since threads may run the function at once.
            with autocast(self.device, self.fast_dtype, self._enabled, self._cache_enabled):
                return func(*arguments, **keywords)

        return cast(_Function, call)


class _DeviceAmp(ModuleType):
    """The names of `amp` with their type of device filled in. They are loaded at first use."""

    def __init__(self, parent: ModuleType) -> None:
        super().__init__(f"{parent.__name__}.amp", _DeviceAmp.__doc__)
        vars(parent)["amp"] = self.autocast_mode = self.grad_scaler = self
        for suffix in ("", ".autocast_mode", ".grad_scaler"):
            sys.modules[self.__name__ + suffix] = self

    def __getattr__(self, name: str) -> Any:
        if name not in ("GradScaler", "OptState", "autocast", "custom_bwd", "custom_fwd"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        from rushlight.amp._by_device import names_for

        vars(self).update(names_for(self.__name__))
        return vars(self)[name]


for _parent in (_devices.cpu, _devices.cuda, _devices.vulkan):
    _DeviceAmp(_parent)
