"""The modules `cpu`, `cuda`, `vulkan` and `meta`, which differ only in their type of device."""

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import SupportsInt

from rushlight import _C

Device = _C.device | str | int | None


class DeviceModule(ModuleType):
    """The devices of one type. Where a device may be given, None is the thread's current one."""

    OutOfMemoryError = _C.OutOfMemoryError

    def __init__(self, device_type: str) -> None:
        super().__init__(f"rushlight.{device_type}", DeviceModule.__doc__)
        self._kind = _C.device(device_type)
        sys.modules[self.__name__] = self

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *vars(DeviceModule)]

    def _device(self, device: Device) -> _C.device:
        return _C._device_of(self._kind, device)

    def is_available(self) -> bool:
        """Whether there is such a device. `python -m rushlight.info` says why not."""
        return self.device_count() > 0

    def device_count(self) -> int:
        """Zero where the driver is missing."""
        return _C._device_count(self._kind)

    def current_device(self) -> int:
        """The index that a device without one stands for in this thread."""
        if reason := _C._unavailable_reason(self._kind):
            raise RuntimeError(f"current_device: {self._kind} is not available: {reason}")
        return _C._current_device(self._kind)

    def set_device(self, device: Device) -> None:
        """Makes a device this thread's current one."""
        _C._set_device(self._device(device))

    def synchronize(self, device: Device = None) -> None:
        """Waits for all the work queued on the device."""
        _C._synchronize(self._device(device))

    def get_device_properties(self, device: Device = None) -> _C._DeviceProperties:
        """The device's `name`, `details` about its driver, and `total_memory` in bytes."""
        return _C._device_properties(self._device(device))

    def get_device_name(self, device: Device = None) -> str:
        """The name that the device's maker gave it."""
        return self.get_device_properties(device).name

    def memory_stats(self, device: Device = None) -> dict[str, int]:
        """Bytes in use and reserved, and the live queues, events and vendor library handles."""
        if device is None and not self.is_available():
            return {}
        stats = _C._memory_stats(self._device(device))
        return {
            "allocated_bytes.all.current": stats.allocated_bytes,
            "allocated_bytes.all.peak": stats.peak_allocated_bytes,
            "reserved_bytes.all.current": stats.reserved_bytes,
            "reserved_bytes.all.peak": stats.peak_reserved_bytes,
            "handles.current": stats.handles,
        }

    def memory_allocated(self, device: Device = None) -> int:
        """The bytes that live tensors hold."""
        return self.memory_stats(device).get("allocated_bytes.all.current", 0)

    def max_memory_allocated(self, device: Device = None) -> int:
        """The peak of `memory_allocated`."""
        return self.memory_stats(device).get("allocated_bytes.all.peak", 0)

    def memory_reserved(self, device: Device = None) -> int:
        """The bytes taken from the system or the driver: those of live tensors, and the cache."""
        return self.memory_stats(device).get("reserved_bytes.all.current", 0)

    def max_memory_reserved(self, device: Device = None) -> int:
        """The peak of `memory_reserved`."""
        return self.memory_stats(device).get("reserved_bytes.all.peak", 0)

    def reset_peak_memory_stats(self, device: Device = None) -> None:
        """Lowers the peaks to the present figures."""
        _C._reset_peak_memory_stats(self._device(device))

    def empty_cache(self) -> None:
        """Returns the current device's unused memory to the system or the driver."""
        if self.is_available():
            _C._empty_cache(self._kind)

    def _generator(self, device: Device) -> _C.Generator:
        return _C._default_generator(self._device(device))

    @property
    def default_generators(self) -> tuple[_C.Generator, ...]:
        """What each device draws random numbers from when it is given no generator."""
        return tuple(map(self._generator, range(self.device_count())))

    def manual_seed(self, seed: SupportsInt) -> None:
        """Seeds the current device's generator. It does no harm where there is no device."""
        self._generator(None).manual_seed(int(seed))

    def manual_seed_all(self, seed: SupportsInt) -> None:
        """Seeds the generator of each of these devices."""
        for generator in self.default_generators:
            generator.manual_seed(int(seed))

    def seed(self) -> None:
        """Gives the current device a seed from the system."""
        self._generator(None).seed()

    def seed_all(self) -> None:
        """Gives all of these devices one seed from the system."""
        self.manual_seed_all(self._generator(None).seed())

    def initial_seed(self) -> int:
        """The seed that the current device's random numbers started from."""
        return self._generator(None).initial_seed()

    def get_rng_state(self, device: Device = None) -> _C.Tensor:
        """The state of the device's generator, as a tensor of bytes on the CPU."""
        return self._generator(device).get_state()

    def set_rng_state(self, new_state: _C.Tensor, device: Device = None) -> None:
        """Takes the device's generator to a state that `get_rng_state` gave."""
        self._generator(device).set_state(new_state)

    def get_rng_state_all(self) -> list[_C.Tensor]:
        """`get_rng_state` of each device."""
        return [generator.get_state() for generator in self.default_generators]

    def set_rng_state_all(self, new_states: Iterable[_C.Tensor]) -> None:
        """`set_rng_state` of each device."""
        for index, state in enumerate(new_states):
            self.set_rng_state(state, index)


cpu = DeviceModule("cpu")
cuda = DeviceModule("cuda")
vulkan = DeviceModule("vulkan")
meta = DeviceModule("meta")

_MODULES = {"cuda": cuda, "vulkan": vulkan, "cpu": cpu, "meta": meta}


def get_device_module(device: _C.device | str | None = None) -> DeviceModule:
    """The module for a type of device; by default for the first of CUDA, Vulkan and the CPU."""
    if device is None:
        return next(module for module in _MODULES.values() if module.is_available())
    return _MODULES[_C.device(device).type]


def is_vulkan_available() -> bool:
    """The same as `vulkan.is_available()`."""
    return vulkan.is_available()


def is_on(tensor: _C.Tensor, device: _C.device) -> bool:
    """Whether `tensor.to(device)` would leave the tensor where it is."""
    here = tensor.device
    if here.type != device.type or here.index is None:
        return here.type == device.type
    return here.index == (_C._current_device(device) if device.index is None else device.index)
