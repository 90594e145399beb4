"""Sharing memory with other libraries through DLPack."""

from typing import Any

from rushlight import _C
from rushlight._devices import is_on

__all__ = ["from_dlpack", "to_dlpack"]

# DLPack's device types (CUDA has its own and managed memory), and its default stream.
_CPU = 1
_CUDA = (2, 13)
_VULKAN = 7
_LEGACY_DEFAULT_STREAM = 1


def to_dlpack(tensor: _C.Tensor) -> Any:
    """A capsule that shares the tensor's memory. It can be consumed once."""
    return _C.Tensor.__dlpack__(tensor)


def from_dlpack(
    ext_tensor: Any, *, device: _C.device | str | int | None = None, copy: bool | None = None
) -> _C.Tensor:
    """A tensor on the memory of a DLPack capsule, or of any object that has `__dlpack__`.

    If `device` is another than the memory's, the data is copied there. `copy=True` always copies,
    and `copy=False` raises a `BufferError` rather than copy.
    """
    target = None if device is None else _C.device(device)
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        kind, index = ext_tensor.__dlpack_device__()
        if kind == _VULKAN and copy and target is None:
            target = _C.device("vulkan", index)
        # The CPU is the way out of memory that we cannot address. Other moves we make ourselves.
        to_cpu = target is not None and (target.type == "cpu" or kind == _VULKAN)
        stream = _stream_number(index) if kind in _CUDA and not to_cpu else None
        capsule, has_copied = _ask_producer(ext_tensor, stream, to_cpu, copy)
        copy = None if has_copied else copy
    tensor = _C._from_dlpack_capsule(capsule)
    if copy is False and target is not None and not is_on(tensor, target):
        raise BufferError(f"from_dlpack: data on {tensor.device} needs a copy to reach {target}")
    return tensor.to(target, copy=bool(copy))


def _stream_number(index: int) -> int:
    """The current stream of a CUDA device, which the producer is to make wait for its work."""
    device = _C.device(f"cuda:{index}")
    is_ours = device.type == "cuda" and index < _C._device_count(device)
    return (is_ours and _C._current_stream(device).native_handle()) or _LEGACY_DEFAULT_STREAM


def _ask_producer(
    producer: Any, stream_number: int | None, to_cpu: bool, copy: bool | None
) -> tuple[Any, bool]:
    """A capsule, and whether the producer has made the copy that was asked for."""
    stream = {} if stream_number is None else {"stream": stream_number}
    request: dict[str, Any] = {"max_version": _C._dlpack_version}
    if to_cpu:
        request["dl_device"] = (_CPU, 0)
    if copy is not None:
        request["copy"] = copy
    try:
        return producer.__dlpack__(**stream, **request), bool(copy)
    except TypeError:
        # Before DLPack 1.0, producers knew only `stream`.
        return producer.__dlpack__(**stream), False
