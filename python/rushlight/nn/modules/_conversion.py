"""How `Module.to` and its kin change parameters."""

from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight.autograd import no_grad
from rushlight.nn.parameter import Parameter, is_lazy


def parse_to(
    *args: Any, **kwargs: Any
) -> tuple[_C.device | None, _C.dtype | None, bool, _C.memory_format | None]:
    """The device, dtype, `non_blocking` and memory format in any form of `to`'s arguments."""
    first = args[0] if args else kwargs.get("tensor")
    is_dtype = isinstance(first, _C.dtype | type)
    names = ["tensor"] if isinstance(first, Tensor) else ["device", "dtype"][is_dtype:]
    names.append("non_blocking")
    given = dict(zip(names, args, strict=False))
    if len(args) > len(names) or not kwargs.keys() <= {*names, "memory_format"} - given.keys():
        raise TypeError(
            f"to: got {args} and {kwargs}; expected a device, a dtype, both or a tensor, "
            "and then non_blocking and memory_format"
        )
    given |= kwargs
    device, dtype = given.get("device"), given.get("dtype")
    if isinstance(first, Tensor):
        device, dtype = first.device, first.dtype
    return (
        None if device is None else _C.device(device),
        None if dtype is None else _C.tensor((), dtype=dtype, device="meta").dtype,
        bool(given.get("non_blocking")),
        given.get("memory_format"),
    )


def _can_hold(tensor: Tensor, data: Tensor) -> bool:
    """Whoever else holds a tensor that goes to `meta` expects to keep its values."""
    return tensor.layout == data.layout and (tensor.is_meta == data.is_meta or is_lazy(tensor))


@no_grad()
def converted(parameter: Parameter, fn: Callable[[Tensor], Tensor]) -> Parameter:
    """The same object with new data if possible, so that optimisers and tied layers follow."""
    data, gradient = fn(parameter), parameter.grad
    if not _can_hold(parameter, data):
        parameter = Parameter(data, parameter.requires_grad)
    elif data is not parameter:
        parameter.data = data
    if gradient is not None:
        values = fn(gradient)
        if values is not gradient and gradient.is_leaf and _can_hold(gradient, values):
            gradient.data, values = values, gradient
        parameter.grad = values
    return parameter


def converted_buffer(buffer: Tensor, fn: Callable[[Tensor], Tensor]) -> Tensor:
    values = fn(buffer)
    if values is buffer or not is_lazy(buffer):
        return values
    buffer.data = values
    return buffer


def converter(
    device: _C.device | None,
    dtype: _C.dtype | None,
    non_blocking: bool,
    memory_format: _C.memory_format | None,
) -> Callable[[Tensor], Tensor]:
    """What `Module.to` does to each tensor."""
    if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
        raise TypeError(f"Module.to: got {dtype}; expected a floating point or complex dtype")

    def convert(tensor: Tensor) -> Tensor:
        if tensor.is_meta and device is not None and device.type != "meta" and not is_lazy(tensor):
            raise NotImplementedError(
                f"Module.to: cannot copy out of a meta tensor, which has no data, to {device}; "
                "use to_empty, or load_state_dict with assign=True"
            )
        return tensor.to(
            device=device,
            dtype=dtype if tensor.is_floating_point() or tensor.is_complex() else None,
            non_blocking=non_blocking,
            memory_format=memory_format if tensor.ndim in (4, 5) else None,
        )

    return convert


def factory_kwargs(kwargs: dict[str, Any] | None) -> dict[str, Any]:
    """Joins a layer's `device`, `dtype` and `memory_format` with those in its "factory_kwargs"."""
    given = dict(kwargs or {})
    inner = given.pop("factory_kwargs", {})
    if odd := given.keys() - ({"device", "dtype", "memory_format"} - inner.keys()):
        raise TypeError(f"factory_kwargs: {sorted(odd)} are unexpected, or given twice")
    return {**inner, **given}
