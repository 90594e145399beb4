"""Our counterparts of the functions that PyTorch's pickles call to make tensors."""

import sys
from collections.abc import Callable, Sequence
from types import MemberDescriptorType
from typing import Any

from rushlight import _C, _sparse_creation
from rushlight._C import Tensor
from rushlight._C.functions import _whole_storage, empty_strided
from rushlight._legacy import _NAMES
from rushlight._protocols import _as_leaf, _restore

Ints = Sequence[int]

PARAMETER_CLASS = "torch.nn.parameter.Parameter"


class StorageClass:
    """Stands for `torch.FloatStorage` or one of its kin, which only say what a record holds."""

    def __init__(self, name: str, dtype: _C.dtype) -> None:
        self.name, self.dtype = name, dtype

    def __reduce__(self) -> str:
        return self.name


UNTYPED = StorageClass("torch.storage.UntypedStorage", _C.uint8)
# The wide unsigned dtypes came after PyTorch stopped adding such classes.
STORAGE_CLASSES = {
    dtype: StorageClass(f"torch.{name}Storage", dtype)
    for dtype, name in _NAMES.items()
    if not name.startswith("UInt")
}


def tensor_as(
    storage: Any,
    offset: int,
    size: Ints,
    stride: Ints,
    requires_grad: bool,
    _hooks: object,
    dtype: _C.dtype,
    flags: dict[str, bool] | None = None,
) -> Tensor:
    result = _whole_storage(storage._holder, dtype).as_strided(size, stride, offset)
    if flags and flags.get("conj"):
        result = result.conj()
    if flags and flags.get("neg"):
        result = result.neg()
    return result.detach().requires_grad_(requires_grad)


def tensor(
    storage: Any,
    offset: int,
    size: Ints,
    stride: Ints,
    requires_grad: bool = False,
    hooks: object = None,
    flags: dict[str, bool] | None = None,
) -> Tensor:
    dtype = storage._holder.dtype
    return tensor_as(storage, offset, size, stride, requires_grad, hooks, dtype, flags)


def meta_tensor(dtype: _C.dtype, size: Ints, stride: Ints, requires_grad: bool) -> Tensor:
    return empty_strided(size, stride, dtype=dtype, device="meta", requires_grad=requires_grad)


def sparse_tensor(layout: _C.layout, parts: tuple[Any, ...]) -> Tensor:
    if not all(isinstance(part, Tensor) for part in parts[: 2 if layout == _C.sparse_coo else 3]):
        raise TypeError("it makes a sparse tensor of other things than tensors")
    if layout != _C.sparse_coo:
        return _sparse_creation.sparse_compressed_tensor(
            *parts, layout=layout, check_invariants=True
        )
    # Older files do not say whether it is coalesced.
    indices, values, size, *is_coalesced = parts
    return _sparse_creation.sparse_coo_tensor(
        indices, values, size, is_coalesced=any(is_coalesced), check_invariants=True
    )


def layout_named(name: str) -> _C.layout:
    for layout in (_C.strided, _C.sparse_coo, _C.sparse_csr, _C.sparse_csc):
        if str(layout) == name:
            return layout
    raise NotImplementedError(f"it holds a tensor of layout {name}, which rushlight lacks")


def parameter_class() -> type[Tensor]:
    from rushlight.nn.parameter import Parameter  # Here, since most files need nothing of nn.

    return Parameter


def is_parameter_class(cls: type) -> bool:
    return "rushlight.nn.parameter" in sys.modules and cls is parameter_class()


def _give_state(result: Tensor, state: Any) -> None:
    """Sets attributes and slots, but no property: `data`, `grad` and `real` would do real work."""
    if state is not None and not hasattr(result, "__setstate__"):
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        if not (isinstance(attributes, dict | None) and isinstance(slots, dict)):
            raise TypeError("the attributes of a tensor are not in a dict")
        if not all(isinstance(getattr(type(result), name), MemberDescriptorType) for name in slots):
            raise TypeError("it sets a property of a tensor")
    _restore(result, state)


def parameter(data: Tensor, requires_grad: bool, _hooks: object, state: Any = None) -> Tensor:
    result = _as_leaf(data, parameter_class(), requires_grad)
    _give_state(result, state)
    return result


def subclass(make: Callable[..., Tensor], cls: type[Tensor], arguments: Any, state: Any) -> Tensor:
    plain = make(*arguments)
    result = _as_leaf(plain, cls, plain.requires_grad)
    _give_state(result, state)
    return result


class Rebuilder:
    """One of those functions under its name in PyTorch."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self._function = name, function

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __reduce__(self) -> str:
        return self.name


REBUILDERS = (
    OLD_TENSOR := Rebuilder("torch._utils._rebuild_tensor", tensor),
    TENSOR := Rebuilder("torch._utils._rebuild_tensor_v2", tensor),
    TENSOR_AS := Rebuilder("torch._utils._rebuild_tensor_v3", tensor_as),
    META_TENSOR := Rebuilder("torch._utils._rebuild_meta_tensor_no_storage", meta_tensor),
    SPARSE_TENSOR := Rebuilder("torch._utils._rebuild_sparse_tensor", sparse_tensor),
    PARAMETER := Rebuilder("torch._utils._rebuild_parameter", parameter),
    PARAMETER_WITH_STATE := Rebuilder("torch._utils._rebuild_parameter_with_state", parameter),
    SUBCLASS := Rebuilder("torch._tensor._rebuild_from_type_v2", subclass),
    LAYOUT := Rebuilder("torch.serialization._get_layout", layout_named),
)
