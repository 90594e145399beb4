"""PyTorch's oldest spellings: a class for each dtype and device, and Python loops over elements."""

from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._devices import Device, cuda, vulkan
from rushlight._members import method

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "set_default_tensor_type",
    "typename",
]

_NAMES = {
    _C.bool: "Bool",
    _C.uint8: "Byte",
    _C.int8: "Char",
    _C.int16: "Short",
    _C.int32: "Int",
    _C.int64: "Long",
    _C.uint16: "UInt16",
    _C.uint32: "UInt32",
    _C.uint64: "UInt64",
    _C.float16: "Half",
    _C.bfloat16: "BFloat16",
    _C.float32: "Float",
    _C.float64: "Double",
    _C.complex64: "ComplexFloat",
    _C.complex128: "ComplexDouble",
}


def _type_name(dtype: _C.dtype, device_type: str) -> str:
    module = "torch" if device_type == "cpu" else f"torch.{device_type}"
    return f"{module}.{_NAMES[dtype]}Tensor"


def _construct(arguments: tuple[Any, ...], dtype: _C.dtype, home: _C.device, device: Device) -> Any:
    """`Tensor(...)` for a class whose dtype and type of device are fixed."""
    result = _C._construct(arguments, dtype, home if device is None else device)
    wanted, given = _type_name(dtype, home.type), _type_name(result.dtype, result.device.type)
    if given != wanted:
        error = TypeError if device is None else RuntimeError
        raise error(f"the arguments give a {given}; expected a {wanted}")
    return result


class tensortype(type):
    """The class of `FloatTensor` and its kin, whose instances are plain tensors."""

    dtype: _C.dtype
    is_cuda: bool
    layout = _C.strided
    is_sparse = False
    _device_type: str

    @property
    def _device(cls) -> _C.device:
        return _C.device(cls._device_type)

    def __call__(cls, *arguments: Any, device: Device = None) -> Any:
        return _construct(arguments, cls.dtype, cls._device, device)

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, Tensor)
            and instance.dtype == cls.dtype
            and instance.layout == cls.layout
            and instance.device.type == cls._device.type
        )


def _declare(dtype: _C.dtype, device_type: str = "cpu") -> Any:
    module, _, name = _type_name(dtype, device_type).rpartition(".")
    members = {
        "__module__": module.replace("torch", "rushlight"),
        "__doc__": f"Like `Tensor`, for {dtype} on {device_type}. Prefer `tensor` and `empty`.",
        "dtype": dtype,
        "is_cuda": device_type == "cuda",
        "_device_type": device_type,
    }
    return tensortype(name, (), members)


_CLASSES = (
    BoolTensor := _declare(_C.bool),
    ByteTensor := _declare(_C.uint8),
    CharTensor := _declare(_C.int8),
    ShortTensor := _declare(_C.int16),
    IntTensor := _declare(_C.int32),
    LongTensor := _declare(_C.int64),
    HalfTensor := _declare(_C.float16),
    BFloat16Tensor := _declare(_C.bfloat16),
    FloatTensor := _declare(_C.float32),
    DoubleTensor := _declare(_C.float64),
)
for _module in (cuda, vulkan):
    for _class in _CLASSES:
        setattr(_module, _class.__name__, _declare(_class.dtype, _module._kind.type))


def _parse(kind: object) -> tuple[_C.dtype, str]:
    """The dtype and the type of device that a class or its name stands for."""
    if isinstance(kind, tensortype):
        return kind.dtype, kind._device.type
    if kind in (Tensor, "torch.Tensor"):
        return _C.get_default_dtype(), _C.get_default_device().type
    for device_type in ("cpu", "cuda", "vulkan", "meta"):
        for dtype in _NAMES:
            if kind == _type_name(dtype, device_type):
                return dtype, device_type
    error = ValueError if isinstance(kind, str | type) else TypeError
    raise error(f"invalid type {kind!r}; expected one like FloatTensor or 'torch.FloatTensor'")


@method("type")
def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Tensor | str:
    """The tensor as a dtype, or as a type like `FloatTensor`; without one, its own type's name."""
    if dtype is None:
        return _type_name(self.dtype, self.device.type)
    if isinstance(dtype, _C.dtype):
        return self.to(dtype, non_blocking)
    dtype, device_type = _parse(dtype)
    return self.to(None if device_type == self.device.type else device_type, dtype, non_blocking)


@method("new")
def _new(self: Tensor, *arguments: Any, device: Device = None) -> Any:
    """Like `Tensor(...)`, with this tensor's dtype and device."""
    return _construct(arguments, self.dtype, self.device, device)


def set_default_tensor_type(t: Any, /) -> None:
    """Sets the default dtype and this thread's default device from a type like `DoubleTensor`."""
    dtype, device_type = _parse(t)
    previous = _C.get_default_dtype()
    _C.set_default_dtype(dtype)
    try:
        _C.set_default_device(device_type)
    except RuntimeError:
        _C.set_default_dtype(previous)
        raise


def typename(obj: object, /) -> str:
    """A tensor's `type()`, or the full name of a class, a function or another object's class."""
    if isinstance(obj, Tensor):
        return obj.type()
    named: Any = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    return ("" if module in (None, "builtins") else f"{module}.") + str(named.__qualname__)


def _map(name: str, self: Tensor, others: list[Tensor], function: Callable[..., Any]) -> Tensor:
    for tensor in (self, *others):
        if tensor.requires_grad:
            raise RuntimeError(f"{name}: a tensor requires grad; expected its detach()")
        if not tensor.is_cpu:
            raise TypeError(f"{name}: a tensor is on {tensor.device}; expected it on the CPU")
    columns = (tensor.expand(self.shape).flatten().tolist() for tensor in (self, *others))
    values = _C.tensor([*map(function, *columns)], dtype=self.dtype, device="cpu")
    return self.copy_(values.view(self.shape))


@method("apply_")
def _apply(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replaces each element by a Python function of it. It is slow, and only for the CPU."""
    return _map("apply_", self, [], callable)


@method("map_")
def _map1(self: Tensor, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """`apply_` with a second argument from `tensor`, which is broadcast."""
    return _map("map_", self, [tensor], callable)


@method("map2_")
def _map2(self: Tensor, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
    """`apply_` with further arguments from `x` and `y`, which are broadcast."""
    return _map("map2_", self, [x, y], callable)
