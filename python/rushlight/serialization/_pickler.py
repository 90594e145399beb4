"""Pickles as `torch.save` writes them, with the storages set apart."""

import codecs
import pickle
import sys
import types
from collections import OrderedDict
from typing import IO, Any, ClassVar, NamedTuple

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import _whole_storage
from rushlight._sparse_creation import parts_of
from rushlight.serialization import _rebuilding as rebuild
from rushlight.serialization._allowed import saved_module
from rushlight.storage import TypedStorage, UntypedStorage

# PyTorch refuses a storage from Vulkan. Such a one is marked "cpu", and its device follows this
# character in its key, which is only a name to PyTorch.
DEVICE_IN_KEY = "@"


class Record(NamedTuple):
    """A storage that is to be written."""

    key: str
    location: str
    kind: rebuild.StorageClass
    content: Tensor


def _no_hooks() -> OrderedDict[int, Any]:
    return OrderedDict()


def _pickles_as_tensor(obj: object) -> bool:
    cls = type(obj)
    return (
        issubclass(cls, Tensor)
        and cls.__reduce__ is Tensor.__reduce__
        and cls.__reduce_ex__ is Tensor.__reduce_ex__
    )


class Pickler(pickle._Pickler):
    """The pickler that is written in C cannot name what it cannot import, such as `torch`."""

    write: Any
    memoize: Any

    def __init__(self, file: IO[bytes], protocol: int) -> None:
        super().__init__(file, protocol)
        self.records: dict[object, Record] = {}

    def save_global(self, obj: Any, name: str | None = None) -> None:
        if isinstance(obj, rebuild.Rebuilder | rebuild.StorageClass):
            module, _, name = obj.name.rpartition(".")
        else:
            module = saved_module(str(getattr(obj, "__module__", None)))
            # The standard way also refuses what has no name to be found by, such as a lambda.
            if module.partition(".")[0] != "torch" or "<" in (name or obj.__qualname__):
                return super().save_global(obj, name)  # type: ignore[misc,no-any-return]
        self.write(pickle.GLOBAL + f"{module}\n{name or obj.__qualname__}\n".encode())
        self.memoize(obj)

    dispatch: ClassVar[Any] = {**pickle._Pickler.dispatch, types.FunctionType: save_global}

    def persistent_id(self, obj: object) -> Any:
        if isinstance(obj, TypedStorage | UntypedStorage):
            obj = self._record(obj._holder, is_typed=isinstance(obj, TypedStorage))
        if not isinstance(obj, Record):
            return None
        count = obj.content.nbytes // obj.kind.dtype.itemsize
        return "storage", obj.kind, obj.key, obj.location, count

    def reducer_override(self, obj: Any) -> Any:
        if _pickles_as_tensor(obj):
            with _C.DisableTorchFunction():
                return self._reduce_tensor(obj)
        if isinstance(obj, _C.layout):
            return rebuild.LAYOUT, (str(obj),)
        if type(obj) is bytes and not obj:
            # PyTorch refuses the usual form, a call of `bytes`.
            return codecs.encode, ("", "latin1")
        return NotImplemented

    def _record(self, tensor: Tensor, is_typed: bool = True) -> Record:
        """The record of a tensor's storage, which has the dtype of the first to use it."""
        if tensor.is_meta:
            raise RuntimeError("save: a storage is on meta; expected one that holds data")
        content, device = _whole_storage(tensor, _C.uint8), tensor.device
        # All storages without bytes have one address.
        identity = (device, content.data_ptr(), content.nbytes) if content.nbytes else object()
        if identity not in self.records:
            kind = rebuild.STORAGE_CLASSES.get(tensor.dtype, rebuild.UNTYPED)
            if not is_typed or content.nbytes % tensor.itemsize:
                kind = rebuild.UNTYPED
            key, location = str(len(self.records)), str(device)
            if device.type == "vulkan":
                key, location = f"{key}{DEVICE_IN_KEY}vulkan{device.index}", "cpu"
            self.records[identity] = Record(key, location, kind, content)
        return self.records[identity]

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        cls, state = type(tensor), tensor.__getstate__()
        if "rushlight.nn.parameter" in sys.modules and rebuild.parameter_class() in cls.__mro__:
            arguments = (tensor.detach(), tensor.requires_grad, _no_hooks())
            if state:
                return rebuild.PARAMETER_WITH_STATE, (*arguments, state)
            return rebuild.PARAMETER, arguments
        make, parts = self._reduce_plain(tensor)
        if cls is Tensor and not state:
            return make, parts
        return rebuild.SUBCLASS, (make, cls, parts, state)

    def _reduce_plain(self, tensor: Tensor) -> tuple[rebuild.Rebuilder, tuple[Any, ...]]:
        if tensor.layout != _C.strided:
            parts = (*parts_of(tensor.detach()), tensor.shape)
            flags = (tensor.is_coalesced(),) if tensor.is_sparse else ()
            return rebuild.SPARSE_TENSOR, (tensor.layout, (*parts, *flags))
        geometry = (tuple(tensor.shape), tensor.stride(), tensor.requires_grad)
        if tensor.is_meta:
            return rebuild.META_TENSOR, (tensor.dtype, *geometry)
        record = self._record(tensor)
        arguments = (record, tensor.storage_offset(), *geometry, _no_hooks())
        lazy = {name: True for name in ("conj", "neg") if getattr(tensor, f"is_{name}")()}
        rest = (lazy,) if lazy else ()
        if record.kind is rebuild.STORAGE_CLASSES.get(tensor.dtype):
            return rebuild.TENSOR, (*arguments, *rest)
        return rebuild.TENSOR_AS, (*arguments, tensor.dtype, *rest)
