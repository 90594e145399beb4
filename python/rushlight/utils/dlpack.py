"""Sharing memory with other libraries through DLPack."""

from typing import Any

from rushlight import _C

__all__ = ["from_dlpack", "to_dlpack"]

# DLPack's device types for CUDA's own and its managed memory, and its number for the stream that
# our work is queued in.
_CUDA_TYPES = (2, 13)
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
        capsule, has_copied = _ask_producer(ext_tensor, target, copy)
        copy = None if has_copied else copy
    tensor = _C._from_dlpack_capsule(capsule)
    if copy is False and target is not None and not _is_on(tensor, target):
        raise BufferError(f"from_dlpack: data on {tensor.device} needs a copy to reach {target}")
    return tensor.to(target, copy=bool(copy))


def _is_on(tensor: _C.Tensor, device: _C.device) -> bool:
    return device.type != "meta" and tensor.__dlpack_device__() == _C._to_dlpack_device(device)


def _ask_producer(producer: Any, target: _C.device | None, copy: bool | None) -> tuple[Any, bool]:
    """A capsule, and whether the producer has made the copy that was asked for."""
    # Any producer can be asked for the CPU, even one on a device that we lack. We make other moves.
    to_cpu = target is not None and target.type == "cpu"
    on_cuda = not to_cpu and producer.__dlpack_device__()[0] in _CUDA_TYPES
    stream = {"stream": _LEGACY_DEFAULT_STREAM} if on_cuda else {}
    request: dict[str, Any] = {"max_version": _C._dlpack_version}
    if to_cpu:
        request["dl_device"] = _C._to_dlpack_device(_C.device("cpu"))
    if copy is not None:
        request["copy"] = copy
    try:
        return producer.__dlpack__(**stream, **request), bool(copy)
    except TypeError:
        # Before DLPack 1.0, producers knew only `stream`.
        return producer.__dlpack__(**stream), False
