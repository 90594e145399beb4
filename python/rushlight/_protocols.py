"""The members of `Tensor` that are best said in Python: copying, pickling and assignable parts."""

from types import ModuleType
from typing import Any

from rushlight import _sparse_creation
from rushlight._C import Tensor, device, dtype, layout, sparse_coo, strided, uint8
from rushlight._C.functions import _whole_storage, empty
from rushlight._members import add_property, method
from rushlight._streams import Stream, StreamContext


def _as_leaf(values: Tensor, cls: type[Tensor], requires_grad: bool) -> Tensor:
    return Tensor._make_subclass(cls, values, requires_grad)


def _restore(twin: Tensor, state: Any) -> None:
    """Gives a copy what `__getstate__` returned for the original, as unpickling does."""
    if state is not None and hasattr(twin, "__setstate__"):
        twin.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(twin).update(attributes or {})
    for name, value in slots.items():
        setattr(twin, name, value)


@method("__copy__")
def _shallow_copy(self: Tensor) -> Tensor:
    twin = _as_leaf(self, type(self), self.requires_grad)
    _restore(twin, self.__getstate__())
    return twin


def _in_copied_storage(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """The same view of a copy of the storage, which all tensors of one `deepcopy` share."""
    if tensor.layout != strided or tensor.data_ptr() == 0 or tensor.is_conj() or tensor.is_neg():
        return tensor.detach().clone()
    original = _whole_storage(tensor, uint8)
    key = (original.device, original.data_ptr(), original.nbytes)
    if key not in memo:
        # The original is kept too, so that no other storage comes to have its address.
        memo[key] = original.clone(), original
    elements = _whole_storage(memo[key][0], tensor.dtype)
    return elements.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


@method("__deepcopy__")
def _deep_copy(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    import copy  # Here, so that importing the package stays quick.

    if not self.is_leaf:
        raise RuntimeError(
            "deepcopy: the tensor has a grad_fn; expected a leaf of the graph, such as its detach()"
        )
    # Entered first, since an attribute may lead back to the tensor.
    twin = memo[id(self)] = _as_leaf(_in_copied_storage(self, memo), type(self), self.requires_grad)
    if self.grad is not None:
        twin.grad = copy.deepcopy(self.grad, memo)
    _restore(twin, copy.deepcopy(self.__getstate__(), memo))
    return twin


def _to_bytes(tensor: Tensor) -> bytes:
    import ctypes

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


def _unpickle_sparse(
    cls: type[Tensor],
    parts: tuple[Any, ...],
    form: tuple[layout, tuple[int, ...], bool],
    requires_grad: bool,
) -> Tensor:
    """Pickles refer to this function by name too. Indices are checked when they are used."""
    kind, shape, is_coalesced = form
    options: dict[str, Any] = {"size": shape, "check_invariants": False}
    if kind == sparse_coo:
        tensor = _sparse_creation.sparse_coo_tensor(*parts, is_coalesced=is_coalesced, **options)
    else:
        tensor = _sparse_creation.sparse_compressed_tensor(*parts, layout=kind, **options)
    return _as_leaf(tensor, cls, requires_grad)


@method("__reduce__")
def _reduce(self: Tensor) -> tuple[Any, ...]:
    if self.layout != strided:
        parts = _sparse_creation.parts_of(self)
        form = (self.layout, tuple(self.shape), self.is_sparse and self.is_coalesced())
        return _unpickle_sparse, (type(self), parts, form, self.requires_grad), self.__getstate__()
    data = b"" if self.is_meta else _to_bytes(self)
    layout = (tuple(self.shape), self.dtype, self.device)
    return _unpickle, (type(self), data, layout, self.requires_grad), self.__getstate__()


@method("__reversed__")
def _reversed(self: Tensor) -> Tensor:
    return self if self.ndim == 0 else self.flip(0)


@method("__array_namespace__")
def _array_namespace(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    """`rushlight.array_api`, through which SciPy and others compute on the tensor's device."""
    from rushlight import array_api

    if api_version is not None and api_version not in array_api._VERSIONS:
        raise ValueError(f"api_version is {api_version!r}; expected one of {array_api._VERSIONS}")
    return array_api


@method("to_device")
def _to_device(self: Tensor, device: device | str, /, *, stream: object = None) -> Tensor:
    """`to(device)`, as the array API standard spells it."""
    if not isinstance(stream, Stream | None):
        raise ValueError(f"to_device: stream is {stream!r}; expected None or a Stream")
    with StreamContext(stream):
        return self.to(device)


def _make_assignable(name: str) -> None:
    """Lets an assignment to a property that is a view write the elements that it shows."""
    view = vars(Tensor)[name]

    def assign(self: Tensor, values: Any) -> None:
        view.__get__(self)[...] = values

    add_property(name, view.__get__, assign, doc=view.__doc__)


_make_assignable("real")
_make_assignable("imag")
