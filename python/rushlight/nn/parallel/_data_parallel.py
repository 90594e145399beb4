"""`DataParallel`, which here uses one device."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from rushlight import _C
from rushlight._C import Tensor
from rushlight.nn.modules.module import Module
from rushlight.nn.utils.rnn import PackedSequence

_Module = TypeVar("_Module", bound=Module)


def moved(value: Any, device: _C.device) -> Any:
    if isinstance(value, Tensor | PackedSequence):
        return value.to(device)
    if isinstance(value, dict):
        return type(value)((key, moved(item, device)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([moved(item, device) for item in value])
    return value


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[Any] | None = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """One call of `DataParallel`, with one input or a tuple of them."""
    inputs, keywords = inputs if isinstance(inputs, tuple) else (inputs,), module_kwargs or {}
    first = next(module.parameters(), None)
    if first is not None and not first.is_cpu:
        inputs, keywords = moved((inputs, keywords), first.device)
    return module(*inputs, **keywords)


class DataParallel(Module, Generic[_Module]):
    """Wraps a module as PyTorch's does with one GPU: its keys begin with "module.", and the
    arguments go to its device. The whole batch runs there, whatever `device_ids` lists."""

    __module__ = "rushlight.nn.parallel"  # Where pickles look for it.

    def __init__(
        self,
        module: _Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module, self.output_device, self.dim = module, output_device, dim
        self.device_ids = [*(device_ids or ())]
        # An index stands for the kind of GPU that there is.
        first = _C.device(self.device_ids[0] if self.device_ids else "cuda")
        if _C._device_count(first):
            self.device_ids = self.device_ids or [0]
            if not any(tensor.device.index is not None for tensor in module.parameters()):
                module.to(first)
        else:
            self.device_ids = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return data_parallel(self.module, inputs, module_kwargs=kwargs)
