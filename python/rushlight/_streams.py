"""Streams, events and pinned memory."""

from _thread import _local
from typing import Any, ClassVar, Self

from rushlight import _C
from rushlight._C import Tensor
from rushlight._members import method

Device = _C.device | str | int | None


class _OnDevice:
    # None stands for the type of the GPU that there is.
    _kind: ClassVar[_C.device | None] = None

    @classmethod
    def _of_kind(cls, kind: _C.device, name: str) -> type[Self]:
        """The subclass for one type of device."""
        members = {"_kind": kind, "__module__": f"rushlight.{kind.type}", "__doc__": cls.__doc__}
        return type(name, (cls,), members)

    @classmethod
    def _locate(cls, device: Device) -> _C.device:
        if cls._kind is not None:
            return _C._device_of(cls._kind, device)
        if device is not None:
            return _C.device(device)
        gpu = _C.device(_C.device(0).type)
        return gpu if _C._device_count(gpu) else _C.device("cpu")


class _Entered(_local):
    """For each of a thread's `with` blocks, the streams that restore what was current before it."""

    def __init__(self) -> None:
        self.blocks: list[tuple[_C._Stream, _C._Stream]] = []


_entered = _Entered()


class Stream(_OnDevice):
    """A queue of a device, whose work runs in order and beside that of other streams.

    A new one is the next in turn of 32, or with a negative `priority` of 32 that CUDA runs first.
    It is the current stream in a `with` block.
    """

    def __init__(self, device: Device = None, priority: int = 0) -> None:
        self._raw = _C._side_stream(self._locate(device), priority)

    @classmethod
    def _of(cls, raw: "_C._Stream") -> Self:
        stream = cls.__new__(cls)
        stream._raw = raw
        return stream

    @property
    def device(self) -> _C.device:
        return self._raw.device

    @property
    def device_index(self) -> int:
        return -1 if self.device.index is None else self.device.index

    @property
    def stream_id(self) -> int:
        """Zero for the default stream."""
        return self._raw.id

    @property
    def priority(self) -> int:
        return self._raw.priority

    @staticmethod
    def priority_range() -> tuple[int, int]:
        """The least and the greatest priority."""
        return 0, -1

    @property
    def cuda_stream(self) -> int:
        """The `cudaStream_t`, for other libraries. It is zero for the default stream."""
        if self.device.type != "cuda":
            raise AttributeError(f"a stream of {self.device} has no handle to share")
        return self._raw.native_handle()

    native_handle = cuda_stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def __enter__(self) -> Self:
        of_outer_device = _C._current_stream(_C.device(self.device.type))
        _entered.blocks.append((_C._current_stream(self.device), of_outer_device))
        _C._set_stream(self._raw)
        return self

    def __exit__(self, *exception: Any) -> None:
        for outer in _entered.blocks.pop():
            _C._set_stream(outer)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stream):
            return NotImplemented
        return (self.device, self.stream_id) == (other.device, other.stream_id)

    def __hash__(self) -> int:
        return hash((self.device, self.stream_id))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<rushlight.Stream device={self.device} stream_id={self.stream_id}>"

    def query(self) -> bool:
        """Whether the work queued so far is done."""
        return self._raw.query()

    def synchronize(self) -> None:
        """Waits for the work queued so far."""
        self._raw.synchronize()

    def is_capturing(self) -> bool:
        """False: only `compile` records work, and runs no Python meanwhile."""
        return False

    def record_event(self, event: "Event | None" = None) -> "Event":
        """Moves an event, by default a new one, to the present end of the stream."""
        event = Event(self.device) if event is None else event
        _raw_event("record_event", event).record(self._raw)
        return event

    def wait_event(self, event: "Event") -> None:
        """Makes later work here wait for the event's present place. The host goes on."""
        self._raw.wait_event(_raw_event("wait_event", event))

    def wait_stream(self, stream: "Stream") -> None:
        """Makes later work here wait for the work that `stream` holds now."""
        self._raw.wait_stream(raw_stream("wait_stream", stream))


class ExternalStream(Stream):
    """Another library's `cudaStream_t`, which must outlive its use here."""

    def __init__(self, stream_ptr: int, device: Device = None) -> None:
        self._raw = _C._external_stream(_C._device_of(_C.device("cuda"), device), stream_ptr)


class Event(_OnDevice):
    """A place in a stream. With `enable_timing` the device notes when it gets there."""

    def __init__(
        self,
        device: Device = None,
        *,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: interprocess is True; events stay in their process")
        self._home = self._locate(device)
        self._raw = _C._Event(bool(enable_timing))

    @property
    def device(self) -> _C.device | None:
        """Where it was last recorded."""
        return self._raw.device or (self._home if self._kind is None else None)

    def _stream(self, caller: str, stream: Stream | None) -> "_C._Stream":
        return _C._current_stream(self._home) if stream is None else raw_stream(caller, stream)

    def record(self, stream: Stream | None = None) -> None:
        """Moves the event to the present end of a stream, by default the current one."""
        self._raw.record(self._stream("record", stream))

    def wait(self, stream: Stream | None = None) -> None:
        """`stream.wait_event(self)`, by default for the current stream."""
        self._stream("wait", stream).wait_event(self._raw)

    def query(self) -> bool:
        """Whether the work before it is done, as it is if the event was never recorded."""
        return self._raw.query()

    def synchronize(self) -> None:
        """Waits for the work before it."""
        self._raw.synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from here to another event by the device's clock. It waits for both."""
        return self._raw.elapsed_time(_raw_event("elapsed_time", end_event))


class DeviceEvent(Event):
    """A place in a stream. With `enable_timing` the device notes when it gets there."""

    def __init__(
        self,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        super().__init__(enable_timing=enable_timing, interprocess=interprocess)


def raw_stream(caller: str, stream: Stream) -> "_C._Stream":
    if not isinstance(stream, Stream):
        raise TypeError(f"{caller}: got {type(stream).__name__}; expected a rushlight Stream")
    return stream._raw


def _raw_event(caller: str, event: Event) -> "_C._Event":
    if not isinstance(event, Event):
        raise TypeError(f"{caller}: got {type(event).__name__}; expected a rushlight Event")
    return event._raw


class StreamContext:
    """Makes a stream the current one in a `with` block. None changes nothing."""

    def __init__(self, stream: Stream | None) -> None:
        if stream is not None:
            raw_stream("stream", stream)
        self.stream = stream

    def __enter__(self) -> None:
        if self.stream is not None:
            self.stream.__enter__()

    def __exit__(self, *exception: Any) -> None:
        if self.stream is not None:
            self.stream.__exit__()


@method("record_stream")
def _record_stream(self: Tensor, stream: Stream) -> None:
    """Keeps the memory from being reused while `stream`, which did not allocate it, may need it."""
    _C._record_stream(self, raw_stream("record_stream", stream))


@method("pin_memory")
def _pin_memory(self: Tensor, device: Device = None) -> Tensor:
    """This CPU tensor in memory that every GPU copies by itself: a copy, unless it lies there."""
    return _C._pin_memory(self)


@method("is_pinned")
def _is_pinned(self: Tensor, device: Device = None) -> bool:
    """Whether the tensor lies in the memory of `pin_memory`."""
    return _C._is_pinned(self)
