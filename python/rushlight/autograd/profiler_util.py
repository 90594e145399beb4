"""What a profile gives. Times are in microseconds, and memory is in bytes."""

import enum
import os
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from rushlight import _C

__all__ = ["DeviceType", "EventList", "FunctionEvent", "FunctionEventAvg", "Interval", "Kernel"]

STEP_PREFIX = "ProfilerStep#"


class DeviceType(enum.Enum):
    """Every event is a call on the host, and so of the `CPU`. Its `kernels` ran on a GPU."""

    CPU = 0
    CUDA = 1
    Vulkan = 10


class Interval(NamedTuple):
    """From the start of the profile."""

    start: float
    end: float

    def elapsed_us(self) -> float:
        """Its length."""
        return self.end - self.start


class Kernel(NamedTuple):
    """Work on the GPU with that index: "kernel", "library", "graph", "upload" or "download"."""

    name: str
    device: int
    duration: float


class FunctionEventAvg(_C._ProfileEntry):
    """The sum of `count` calls with one `key`. What is `self_` leaves out the calls inside them."""

    device_type = DeviceType.CPU

    @property
    def cpu_time(self) -> float:
        """The mean of a call, on the host."""
        return self.cpu_time_total / max(self.count, 1)

    @property
    def device_time(self) -> float:
        """The mean of a call, on GPUs."""
        return self.device_time_total / max(self.count, 1)

    cuda_time = device_time
    cuda_time_total = property(lambda self: self.device_time_total)
    self_cuda_time_total = property(lambda self: self.self_device_time_total)
    cuda_memory_usage = property(lambda self: self.device_memory_usage)
    self_cuda_memory_usage = property(lambda self: self.self_device_memory_usage)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} key={self.key} count={self.count} "
            f"cpu_time_total={self.cpu_time_total:.3f}us "
            f"device_time_total={self.device_time_total:.3f}us input_shapes={self.input_shapes}>"
        )


class FunctionEvent(FunctionEventAvg):
    """One call of an operator, a node of a backward pass, or a `record_function`."""

    def __init__(self, entry: _C._ProfileEntry, position: int) -> None:
        super().__init__(entry)
        self.id = position
        self.trace_name = self.key
        if self.key.startswith(STEP_PREFIX):
            self.key = "ProfilerStep*"
        self.name = self.key
        self.time_range = Interval(self._start, self._start + self.cpu_time_total)
        self.cpu_parent: FunctionEvent | None = None
        self.cpu_children: list[FunctionEvent] = []
        self.kernels: list[Kernel] = []


_Row = TypeVar("_Row", bound=FunctionEventAvg)


class EventList(list[_Row]):
    """Events in the order of their starts, or their sums."""

    def __init__(self, rows: Iterable[_Row] = (), report: _C._ProfileReport | None = None) -> None:
        super().__init__(rows)
        self._report = report

    def __str__(self) -> str:
        return self.table()

    @property
    def self_cpu_time_total(self) -> float:
        """That of all together."""
        return sum(row.self_cpu_time_total for row in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0
    ) -> "EventList[FunctionEventAvg]":
        """Sums those with the same key, and if asked the same shapes. There are no stacks."""
        return EventList(map(FunctionEventAvg, _C._key_averages(self, bool(group_by_input_shapes))))

    def total_average(self) -> FunctionEventAvg:
        """The sum of all, with the key "Total"."""
        rows = [_C._ProfileEntry(row) for row in self] or [_C._ProfileEntry("")]
        for row in rows:
            row.key = "Total"
        total = FunctionEventAvg(_C._key_averages(rows, False)[0])
        total.count = sum(row.count for row in self)
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int = 75,
        max_name_column_width: int = 55,
        max_shapes_column_width: int = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
    ) -> str:
        """A line for each, falling in the attribute `sort_by`. A `row_limit` of -1 shows all."""
        rows = [
            row for row in self if not (top_level_events_only and getattr(row, "cpu_parent", None))
        ]
        widths = max_name_column_width, max_shapes_column_width
        lines = _C._profile_table(rows, sort_by or "", row_limit, *widths)
        return lines if header is None else f"{header}\n{lines}"

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the trace that Perfetto opens, compressed if the path ends in ".gz"."""
        if self._report is None:
            raise RuntimeError("export_chrome_trace: these are sums; expected a profile's events()")
        write_trace(self._report, path)


def events_of(report: _C._ProfileReport) -> EventList[FunctionEvent]:
    """The report's calls, linked to each other and to their work on GPUs."""
    events = EventList((FunctionEvent(call, i) for i, call in enumerate(report.calls)), report)
    for event in events:
        if event._parent is not None:
            event.cpu_parent = events[event._parent]
            event.cpu_parent.cpu_children.append(event)
    for work in report.device_work:
        events[work.call].kernels.append(Kernel(work.kind, work.device.index or 0, work.duration))
    return events


def write_trace(report: _C._ProfileReport, path: str | os.PathLike[str]) -> None:
    """See `EventList.export_chrome_trace`."""
    import gzip

    trace = report.chrome_trace()
    with open(path, "wb") as file:
        file.write(gzip.compress(trace) if os.fsdecode(path).endswith(".gz") else trace)
