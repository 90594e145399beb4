"""The nodes of the graph, and what becomes of the tensors that they save."""

from _thread import _local
from _weakref import ref
from collections.abc import Callable
from typing import Any, TypeAlias

from rushlight import _C
from rushlight._C import Node as Node
from rushlight._C import Tensor, strided
from rushlight._C.functions import empty_like

# Gives a saved tensor back, and whether it has not been overwritten since.
_Restore: TypeAlias = Callable[[], tuple[Tensor, bool]]
_Keep: TypeAlias = Callable[[Tensor], _Restore]


class _ThreadState(_local):
    keepers: tuple[_Keep, ...] = ()


_thread_state = _ThreadState()


def _set_keepers(keepers: tuple[_Keep, ...]) -> None:
    _thread_state.keepers = keepers
    _C._pack_saved_tensors(bool(keepers))


def _keep_as_it_is(tensor: Tensor) -> _Restore:
    version = tensor._version
    return lambda: (tensor, tensor._version == version)


def _keep(tensor: Tensor) -> _Restore:
    """Saves a tensor in the way that is in force. The extension calls this."""
    keepers = _thread_state.keepers
    return keepers[-1](tensor) if keepers else _keep_as_it_is(tensor)


def _form_of(tensor: Tensor) -> tuple[list[int], _C.dtype, _C.device]:
    return [*tensor.shape], tensor.dtype, tensor.device


class _Keeping:
    """Within a `with` block, the graph saves its tensors through `keep`."""

    def __init__(self, keep: _Keep) -> None:
        self._keep = keep

    def __enter__(self) -> None:
        _set_keepers((*_thread_state.keepers, self._keep))

    def __exit__(self, *exception: object) -> None:
        _set_keepers(_thread_state.keepers[:-1])


class saved_tensors_hooks(_Keeping):
    """Within a `with` block the graph keeps `pack_hook(tensor)` for each tensor that it needs.

    The backward pass gets the tensor from `unpack_hook` of that, each time that it reads it.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        def keep(tensor: Tensor) -> _Restore:
            packed = pack_hook(tensor)
            watched = packed if isinstance(packed, Tensor) else tensor
            reference, version = ref(watched), watched._version

            def restore() -> tuple[Tensor, bool]:
                values, kept = unpack_hook(packed), reference()
                if not isinstance(values, Tensor):
                    raise TypeError(
                        f"unpack_hook gave a {type(values).__name__}; expected a Tensor"
                    )
                return values, kept is None or kept._version == version

            return restore

        super().__init__(keep)
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook


class save_on_cpu(saved_tensors_hooks):
    """Keeps the tensors that the graph needs in the host's memory.

    With `pin_memory` the host does not wait for their way back. `device_type` is a hint.
    """

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(x: Tensor) -> tuple[Tensor, Any]:
            if not pin_memory or x.is_cpu or x.layout != strided:
                return x.cpu(), x.device
            return empty_like(x, device="cpu", pin_memory=True).copy_(x), x.device

        super().__init__(pack, lambda packed: packed[0].to(packed[1], non_blocking=pin_memory))
