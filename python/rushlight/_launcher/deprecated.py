"""Spellings that PyTorch has deprecated and still runs. New code has no use for them."""

import math
from collections.abc import Callable
from typing import Any

import rushlight
from rushlight import _C, _legacy, autograd, nn
from rushlight._C import Tensor
from rushlight._members import add_property, method
from rushlight.storage import TypedStorage


class _StorageType(type):
    """The class of `FloatStorage` and its kin, whose instances are `TypedStorage`s on the CPU."""

    dtype: _C.dtype

    def __call__(cls, source: Any = 0) -> TypedStorage:
        return TypedStorage(source, dtype=cls.dtype, device="cpu")

    def __instancecheck__(cls, instance: object) -> bool:
        if not isinstance(instance, TypedStorage):
            return False
        return instance.dtype == cls.dtype and instance.device.type == "cpu"

    def from_buffer(cls, buffer: Any, byte_order: str = "native") -> TypedStorage:
        """A copy of the buffer's elements."""
        if byte_order not in ("native", "little", "big"):
            raise ValueError(f"from_buffer: got {byte_order!r}; expected native, little or big")
        data = bytearray(buffer)
        if not data:
            return cls()
        elements = _C.frombuffer(data, dtype=cls.dtype).clone()
        if byte_order == "big":
            numbers = elements.view(_C.uint8).view(-1, cls.dtype.to_real().itemsize)
            numbers.copy_(numbers.flip(1))
        return elements.storage()


def _with_factors_first(name: str) -> None:
    """Lets `x.addmm_(beta, alpha, a, b)` mean `x.addmm_(a, b, beta=beta, alpha=alpha)`."""
    current: Callable[..., Tensor] = getattr(Tensor, name)

    def either(self: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        if len(arguments) not in (3, 4):
            return current(self, *arguments, **keywords)
        factors = dict(zip(("beta", "alpha"), arguments[:-2], strict=False))
        return current(self, *arguments[-2:], **factors, **keywords)

    either.__doc__ = current.__doc__
    method(name)(either)


def _resize(self: Tensor, *sizes: int) -> Tensor:
    """`reshape`, for sizes that are all given."""
    if math.prod(sizes) != self.numel():
        raise RuntimeError(f"resize: got the sizes {sizes}; expected {self.numel()} elements")
    return self.reshape(sizes)


def _resize_as(self: Tensor, tensor: Tensor) -> Tensor:
    """`reshape_as`."""
    return self.reshape_as(tensor)


class InplaceFunction(autograd.Function):
    """A `Function` whose instances remember a flag."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


def install() -> None:
    """Adds them to `torch`, its submodules and `Tensor`."""
    for dtype, kind in _legacy._NAMES.items():
        if not kind.startswith("UInt"):
            name = f"{kind}Storage"
            vars(rushlight)[name] = _StorageType(name, (), {"dtype": dtype, "__module__": "torch"})
    vars(rushlight)["Storage"] = vars(rushlight)["FloatStorage"]
    for name in ("addbmm_", "addmm_", "addmv_", "addr_", "baddbmm_"):
        _with_factors_first(name)
    method("resize")(_resize)
    method("resize_as")(_resize_as)
    add_property("volatile", lambda self: False, lambda self, value: None, doc="Has no effect.")
    vars(autograd.function)["InplaceFunction"] = InplaceFunction
    vars(rushlight.cuda).update(
        memory_cached=rushlight.cuda.memory_reserved,
        max_memory_cached=rushlight.cuda.max_memory_reserved,
    )
    # PyTorch's modules leak what they import, and editors complete to these.
    vars(rushlight)["torch"] = rushlight
    vars(nn.functional).update(torch=rushlight, Tensor=Tensor, grad=nn.grad)
