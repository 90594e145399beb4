"""Streams and events. A device's streams share one queue, so their work is always in order."""

import time
from typing import Any, ClassVar, Self

from rushlight import _C


class _OnDevice:
    # None stands for the type of the GPU that there is.
    _kind: ClassVar[_C.device | None] = None

    @classmethod
    def of_kind(cls, kind: _C.device) -> type[Self]:
        """The subclass for one type of device."""
        members = {"_kind": kind, "__module__": f"rushlight.{kind.type}", "__doc__": cls.__doc__}
        return type(cls.__name__, (cls,), members)

    def _locate(self, device: _C.device | str | int | None) -> _C.device:
        if self._kind is not None:
            return _C._device_of(self._kind, device)
        if device is not None:
            return _C.device(device)
        gpu = _C.device(_C.device(0).type)
        return gpu if _C._device_count(gpu) else _C.device("cpu")


class Stream(_OnDevice):
    """A name for the queue of a device."""

    def __init__(self, device: _C.device | str | int | None = None, priority: int = 0) -> None:
        self.device = self._locate(device)
        self.priority = priority

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        pass

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and self.device == other.device

    def __hash__(self) -> int:
        return hash(self.device)

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        _C._synchronize(self.device)

    def query(self) -> bool:
        """True, after a wait for the work queued so far."""
        self.synchronize()
        return True

    def record_event(self, event: "Event | None" = None) -> "Event":
        """Marks the present end of the queue."""
        event = event or Event(self.device)
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        """Does nothing: copies between devices wait by themselves."""

    def wait_stream(self, stream: "Stream") -> None:
        """Does nothing, as `wait_event`."""


class Event(_OnDevice):
    """A place in a queue. With `enable_timing`, `record` waits for the device and reads a clock."""

    def __init__(
        self,
        device: _C.device | str | int | None = None,
        *,
        enable_timing: bool = False,
        blocking: bool = False,
    ) -> None:
        self.device = self._locate(device)
        self._is_timed = enable_timing
        self._seconds: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Moves the event to the present end of the queue."""
        if stream is not None:
            self.device = stream.device
        if self._is_timed:
            self.synchronize()
            self._seconds = time.perf_counter()

    def wait(self, stream: Stream | None = None) -> None:
        """Does nothing, as `Stream.wait_event`."""

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        _C._synchronize(self.device)

    def query(self) -> bool:
        """True, after a wait for the work queued so far."""
        self.synchronize()
        return True

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from this event to another."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError(
                "elapsed_time: an event has no time; expected both to be made with "
                "enable_timing=True and to be recorded"
            )
        return 1000 * (end_event._seconds - self._seconds)
