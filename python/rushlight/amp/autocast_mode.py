"""`autocast`, and the decorators that fit an `autograd.Function` to it."""

import functools
from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._autocast import autocast

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]


def is_autocast_available(device_type: str) -> bool:
    """Whether autocast knows this type of device, which need not be present."""
    return device_type.partition(":")[0] in ("cpu", "cuda", "vulkan")


def _cast(value: Any, device_type: str, dtype: _C.dtype) -> Any:
    if isinstance(value, _C.Tensor):
        is_eligible = value.is_floating_point() and value.dtype is not _C.float64
        return value.to(dtype) if is_eligible and value.device.type == device_type else value
    if isinstance(value, dict):
        return {key: _cast(item, device_type, dtype) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_cast(item, device_type, dtype) for item in value]
        return getattr(value, "_make", type(value))(items)
    return value


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: _C.dtype | None = None,
) -> Callable[..., Any]:
    """Decorates a `forward`. Under autocast, `cast_inputs` gives its floating-point arguments that
    dtype and runs it with autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *arguments: Any, **keywords: Any) -> Any:
        is_enabled = _C.is_autocast_enabled(device_type)
        ctx._dtype = _C.get_autocast_dtype(device_type)
        ctx._fwd_used_autocast = is_enabled and cast_inputs is None
        if not is_enabled or cast_inputs is None:
            return fwd(ctx, *arguments, **keywords)
        with autocast(device_type, enabled=False) as block:
            arguments, keywords = _cast((arguments, keywords), block.device, cast_inputs)
            return fwd(ctx, *arguments, **keywords)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """Decorates a `backward` to run with autocast as its `custom_fwd` did."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *arguments: Any, **keywords: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *arguments, **keywords)

    return backward
