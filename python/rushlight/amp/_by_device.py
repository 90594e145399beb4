"""What `cuda.amp`, `cpu.amp` and `vulkan.amp` hold."""

import functools
from typing import Any

from rushlight import _C
from rushlight.amp import autocast_mode, grad_scaler


def names_for(module: str) -> dict[str, Any]:
    device_type = module.split(".")[1]
    usual_dtype = _C.bfloat16 if device_type == "cpu" else _C.float16

    class autocast(autocast_mode.autocast):
        def __init__(
            self, enabled: bool = True, dtype: _C.dtype = usual_dtype, cache_enabled: bool = True
        ) -> None:
            super().__init__(device_type, dtype, enabled, cache_enabled)

    class GradScaler(grad_scaler.GradScaler):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(device_type, *arguments, **keywords)

    # So that they can be pickled.
    for kind in (autocast, GradScaler):
        kind.__module__, kind.__qualname__ = module, kind.__name__
    return {
        "autocast": autocast,
        "GradScaler": GradScaler,
        "OptState": grad_scaler.OptState,
        "custom_fwd": functools.partial(autocast_mode.custom_fwd, device_type=device_type),
        "custom_bwd": functools.partial(autocast_mode.custom_bwd, device_type=device_type),
    }
