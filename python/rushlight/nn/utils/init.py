"""Making a module without drawing its first values."""

import inspect
from typing import Any

from rushlight._C import get_default_device
from rushlight.nn.modules.module import Module

__all__ = ["skip_init"]


def skip_init(module_cls: type[Module], *args: Any, **kwargs: Any) -> Any:
    """`module_cls(*args, **kwargs)` with its tensors not yet set. It must take a `device`."""
    parameters = inspect.signature(module_cls).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if not (issubclass(module_cls, Module) and ("device" in parameters or takes_any)):
        raise RuntimeError(f"skip_init: got {module_cls}; expected a Module that takes a device")
    device = kwargs.pop("device", None)
    module = module_cls(*args, **kwargs, device="meta")
    return module.to_empty(device=get_default_device() if device is None else device)
