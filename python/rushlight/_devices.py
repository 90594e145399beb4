"""The modules `cpu`, `cuda`, `vulkan` and `meta`, which differ only in their type of device."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import SupportsInt

from rushlight import _C
from rushlight._streams import Device as Device
from rushlight._streams import DeviceEvent, ExternalStream, Stream, StreamContext, raw_stream


def _capability(properties: _C._DeviceProperties) -> tuple[int, int]:
    major, _, minor = properties.details.partition("compute capability ")[2].partition(".")
    return int(major or 0), int(minor or 0)


for _name, _part in (("major", 0), ("minor", 1)):
    setattr(_C._DeviceProperties, _name, property(lambda self, i=_part: _capability(self)[i]))  # type: ignore[misc]


class DeviceModule(ModuleType):
    """The devices of one type. Where a device may be given, None is the thread's current one."""

    OutOfMemoryError = _C.OutOfMemoryError

    def __init__(self, device_type: str) -> None:
        super().__init__(f"rushlight.{device_type}", DeviceModule.__doc__)
        self._kind = _C.device(device_type)
        sys.modules[self.__name__] = self
        self.Stream = Stream._of_kind(self._kind, "Stream")
        self.Event = DeviceEvent._of_kind(self._kind, "Event")
        if device_type == "cuda":
            members = {"__module__": self.__name__, "__doc__": ExternalStream.__doc__}
            self.ExternalStream = type("ExternalStream", (ExternalStream, self.Stream), members)
            self.get_stream_from_external = self.ExternalStream

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *vars(DeviceModule)]

    def _device(self, device: Device) -> _C.device:
        return _C._device_of(self._kind, device)

    def is_available(self) -> bool:
        """Whether there is such a device. `python -m rushlight.info` says why not."""
        return self.device_count() > 0

    def device_count(self) -> int:
        """Zero where the driver is missing."""
        return _C._device_count(self._device(None))

    def current_device(self) -> int:
        """The index that a device without one stands for in this thread."""
        if reason := _C._unavailable_reason(self._device(None)):
            raise RuntimeError(f"current_device: {self._kind} is not available: {reason}")
        return _C._current_device(self._device(None))

    def set_device(self, device: Device) -> None:
        """Makes a device this thread's current one."""
        _C._set_device(self._device(device))

    @contextlib.contextmanager
    def device(self, device: Device) -> Iterator[None]:
        """Makes a device current in a `with` block. None or a negative index changes nothing."""
        if device is None or (isinstance(device, int) and device < 0):
            yield
            return
        outer = self.current_device()
        self.set_device(device)
        try:
            yield
        finally:
            self.set_device(outer)

    def device_of(self, obj: _C.Tensor) -> contextlib.AbstractContextManager[None]:
        """`device` for that of a tensor, if it is of this type."""
        return self.device(obj.device if obj.device.type == self._device(None).type else None)

    def init(self) -> None:
        """Starts the current device, as its first use would."""
        self.synchronize()

    def is_initialized(self) -> bool:
        """Whether there is such a device: it needs no call to `init`."""
        return self.is_available()

    def current_stream(self, device: Device = None) -> Stream:
        """Where this thread's work on the device goes."""
        return self.Stream._of(_C._current_stream(self._device(device)))

    def default_stream(self, device: Device = None) -> Stream:
        """The stream that is current at first."""
        return self.Stream._of(_C._default_stream(self._device(device)))

    def set_stream(self, stream: Stream | None) -> None:
        """Makes a stream and its device this thread's current ones. None changes nothing."""
        if stream is not None:
            _C._set_stream(raw_stream("set_stream", stream))

    stream = StreamContext = StreamContext

    def is_current_stream_capturing(self) -> bool:
        """False, as `Stream.is_capturing` is."""
        return False

    def synchronize(self, device: Device = None) -> None:
        """Waits for all the work queued on the device."""
        _C._synchronize(self._device(device))

    def get_device_properties(self, device: Device = None) -> _C._DeviceProperties:
        """`name`, `details` of the driver, `total_memory` in bytes, and `major` and `minor`."""
        return _C._device_properties(self._device(device))

    def get_device_name(self, device: Device = None) -> str:
        """The name that the device's maker gave it."""
        return self.get_device_properties(device).name

    def get_device_capability(self, device: Device = None) -> tuple[int, int]:
        """CUDA's compute capability, which is (0, 0) for other devices."""
        return _capability(self.get_device_properties(device))

    def get_arch_list(self) -> list[str]:
        """Those of the CUDA devices that there are: kernels are compiled for each when they run."""
        capabilities = {*map(self.get_device_capability, range(self.device_count()))} - {(0, 0)}
        return [f"sm_{major}{minor}" for major, minor in sorted(capabilities)]

    def is_tf32_supported(self) -> bool:
        """Whether products can use TF32, as on CUDA from capability 8."""
        return self.is_available() and self.get_device_capability()[0] >= 8

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        """Every device computes in bfloat16; CUDA has instructions for it from capability 8."""
        return self.is_available() and (including_emulation or self.get_device_capability()[0] >= 8)

    def mem_get_info(self, device: Device = None) -> tuple[int, int]:
        """The bytes that this process has not reserved, and all that the device has."""
        total = self.get_device_properties(device).total_memory
        return total - self.memory_reserved(device), total

    def memory_summary(self, device: Device = None, abbreviated: bool = False) -> str:
        """`memory_stats` as a table."""
        return "\n".join(
            f"{name:28}{value:16,}" for name, value in self.memory_stats(device).items()
        )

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

    reset_max_memory_allocated = reset_peak_memory_stats

    def reset_accumulated_memory_stats(self, device: Device = None) -> None:
        """Does nothing: `memory_stats` has no running totals."""

    def ipc_collect(self) -> None:
        """Does nothing: no other process holds a device's memory."""

    def empty_cache(self) -> None:
        """Returns the current device's unused memory to the system or the driver."""
        if self.is_available():
            _C._empty_cache(self._device(None))

    def clear_plans(self) -> None:
        """Frees the current device's tables and plans of FFTs, resampling and convolutions."""
        if self.is_available():
            _C._clear_plans(self._device(None))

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
