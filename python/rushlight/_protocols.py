"""The members of `Tensor` that are best said in Python: copying, pickling and assignable parts."""

import copy
from collections.abc import Iterator
from typing import Any

from rushlight._C import Tensor, device, dtype
from rushlight._C.functions import empty


def _as_leaf(values: Tensor, cls: type[Tensor], requires_grad: bool) -> Tensor:
    leaf = values if cls is Tensor else values.as_subclass(cls)
    return leaf.requires_grad_(requires_grad)


def _shallow_copy(self: Tensor) -> Tensor:
    twin = _as_leaf(self.detach(), type(self), self.requires_grad)
    vars(twin).update(vars(self))
    return twin


def _deep_copy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError(
            "deepcopy: the tensor has a grad_fn; expected a leaf of the graph, such as its detach()"
        )
    # Entered first, since an attribute may lead back to the tensor.
    twin = memo[id(self)] = _as_leaf(self.detach().clone(), type(self), self.requires_grad)
    if self.grad is not None:
        twin.grad = copy.deepcopy(self.grad, memo)
    vars(twin).update(copy.deepcopy(vars(self), memo))
    return twin


def _to_bytes(tensor: Tensor) -> bytes:
    import ctypes  # Here, so that importing the package stays quick.

    host = empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())
    return bytes((ctypes.c_char * host.nbytes).from_address(host.data_ptr()))


def _from_bytes(data: bytes, shape: tuple[int, ...], element_type: dtype) -> Tensor:
    import ctypes

    host = empty(shape, dtype=element_type, device="cpu")
    if len(data) != host.nbytes:
        raise ValueError(f"unpickling a tensor: got {len(data)} bytes; expected {host.nbytes}")
    ctypes.memmove(host.data_ptr(), data, host.nbytes)
    return host


def _unpickle(
    cls: type[Tensor],
    data: bytes,
    layout: tuple[tuple[int, ...], dtype, device],
    requires_grad: bool,
) -> Tensor:
    """Pickles refer to this function by name, so its name and parameters must stay."""
    shape, element_type, place = layout
    if place.type == "meta":
        return _as_leaf(empty(shape, dtype=element_type, device=place), cls, requires_grad)
    return _as_leaf(_from_bytes(data, shape, element_type).to(place), cls, requires_grad)


def _reduce(self: Tensor) -> tuple[Any, ...]:
    data = b"" if self.is_meta else _to_bytes(self)
    layout = (tuple(self.shape), self.dtype, self.device)
    return _unpickle, (type(self), data, layout, self.requires_grad), vars(self) or None


def _reversed(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, reversed(range(len(self))))


def _assignable(view: Any) -> property:
    """The read-only property `view`, with assignment writing to the elements that it shows."""

    def assign(self: Tensor, values: Any) -> None:
        view.__get__(self)[...] = values

    return property(view.__get__, assign, doc=view.__doc__)


def add_to_tensor() -> None:
    """Called once, when the package is imported."""
    members = {
        "__copy__": _shallow_copy,
        "__deepcopy__": _deep_copy,
        "__reduce__": _reduce,
        "__reversed__": _reversed,
        "real": _assignable(vars(Tensor)["real"]),
        "imag": _assignable(vars(Tensor)["imag"]),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
