"""The GPU that there is, whatever its kind: CUDA's, or else Vulkan's."""

import contextlib

from rushlight import _C, _devices
from rushlight._devices import Device, DeviceModule
from rushlight._streams import Stream


def _module() -> DeviceModule:
    has_only_vulkan = not _devices.cuda.is_available() and _devices.vulkan.is_available()
    return _devices.vulkan if has_only_vulkan else _devices.cuda


def is_available() -> bool:
    """Whether there is a GPU."""
    return _module().is_available()


def current_accelerator(check_available: bool = False) -> _C.device | None:
    """The type of the GPU, or None without one."""
    return _module()._device(None) if is_available() else None


def device_count() -> int:
    """The number of GPUs of that type."""
    return _module().device_count()


def current_device_index() -> int:
    """The index that a device without one stands for in this thread."""
    return _module().current_device()


def set_device_index(device: Device, /) -> None:
    """Makes a GPU this thread's current one."""
    _module().set_device(device)


def device_index(device: int | None, /) -> contextlib.AbstractContextManager[None]:
    """Makes a GPU current in a `with` block."""
    return _module().device(device)


def synchronize(device: Device = None, /) -> None:
    """Waits for all the work queued on the GPU."""
    _module().synchronize(device)


def current_stream(device: Device = None, /) -> Stream:
    """Where this thread's work on the GPU goes."""
    return _module().current_stream(device)


def set_stream(stream: Stream) -> None:
    """Makes a stream and its GPU this thread's current ones."""
    _module().set_stream(stream)


def empty_cache() -> None:
    """Returns the current GPU's unused memory to the driver."""
    _module().empty_cache()


def empty_host_cache() -> None:
    """Returns unused host memory, pinned or not, to the system."""
    _devices.cpu.empty_cache()


def get_memory_info(device_index: Device = None, /) -> tuple[int, int]:
    """The bytes that this process has not reserved, and all that the GPU has."""
    return _module().mem_get_info(device_index)


def memory_stats(device_index: Device = None, /) -> dict[str, int]:
    """As `cuda.memory_stats`."""
    return _module().memory_stats(device_index)


def memory_allocated(device_index: Device = None, /) -> int:
    """The bytes that live tensors hold."""
    return _module().memory_allocated(device_index)


def max_memory_allocated(device_index: Device = None, /) -> int:
    """The peak of `memory_allocated`."""
    return _module().max_memory_allocated(device_index)


def memory_reserved(device_index: Device = None, /) -> int:
    """The bytes of live tensors and of the cache."""
    return _module().memory_reserved(device_index)


def max_memory_reserved(device_index: Device = None, /) -> int:
    """The peak of `memory_reserved`."""
    return _module().max_memory_reserved(device_index)


def reset_peak_memory_stats(device_index: Device = None, /) -> None:
    """Lowers the peaks to the present figures."""
    _module().reset_peak_memory_stats(device_index)
