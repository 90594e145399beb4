"""The profiler in PyTorch's older spelling, and what `rushlight.profiler` shares with it."""

import contextlib
import os
import warnings
from typing import Any, Self

from rushlight import _C
from rushlight.autograd.profiler_util import (
    EventList,
    FunctionEvent,
    FunctionEventAvg,
    events_of,
    write_trace,
)

__all__ = ["EventList", "FunctionEvent", "emit_nvtx", "profile", "record_function"]


class record_function(contextlib.ContextDecorator):
    """Shows a block, or each call of the function that it decorates, under `name` in a profile."""

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"record_function: name is {name!r}; expected a str")
        self.name = name
        self.args = args
        self._regions: list[_C._ProfileRegion] = []

    def _recreate_cm(self) -> Self:
        """Threads may be in a decorated function at once."""
        return type(self)(self.name, self.args)

    def __enter__(self) -> Self:
        self._regions.append(_C._ProfileRegion(self.name))
        return self

    def __exit__(self, *exception: object) -> None:
        self._regions.pop().end()


def emit_nvtx(enabled: bool = True, record_shapes: bool = False) -> contextlib.nullcontext[None]:
    """There are no NVTX ranges, but scripts wrap their loop in this with a flag that is off."""
    if enabled:
        raise NotImplementedError("emit_nvtx: rushlight emits no NVTX ranges; use profile")
    return contextlib.nullcontext()


class _Recording:
    """Records the calling thread in one span of time after another, and gives the results."""

    def __init__(
        self,
        *,
        device_times: bool,
        record_shapes: bool,
        profile_memory: bool,
        acc_events: bool,
        max_records: int | None,
        **unrecorded: bool,
    ) -> None:
        if asked := [name for name, is_asked in unrecorded.items() if is_asked]:
            warnings.warn(f"profile: {' and '.join(asked)} will record nothing", stacklevel=3)
        self.record_shapes = bool(record_shapes)
        self.profile_memory = bool(profile_memory)
        self.acc_events = acc_events
        self._device_times = device_times
        self._max_records = max_records
        self._running: _C._Profile | None = None
        self._reports: list[_C._ProfileReport] = []
        self._events: EventList[FunctionEvent] | None = None

    def _begin_span(self) -> None:
        self._running = _C._Profile(
            self._device_times, self.record_shapes, self.profile_memory, self._max_records
        )

    def _end_span(self) -> None:
        assert self._running is not None
        # If stopping fails, dropping it still frees the thread for another profile.
        running, self._running = self._running, None
        try:
            report = running.stop()
        finally:
            del running
        self._reports = [*self._reports, report] if self.acc_events else [report]
        self._events = None
        if report.dropped:
            warnings.warn(
                f"profile: the last {report.dropped} records were dropped; profile fewer steps, "
                "or raise max_records",
                stacklevel=2,
            )

    def _last_report(self, caller: str) -> _C._ProfileReport:
        if not self._reports:
            raise RuntimeError(
                f"{caller}: the profile has no results yet; expected it to have ended"
            )
        return self._reports[-1]

    def events(self) -> EventList[FunctionEvent]:
        """The calls that were recorded."""
        if self._events is None:
            last = self._last_report("events")
            self._events = EventList((e for each in self._reports for e in events_of(each)), last)
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList[FunctionEventAvg]:
        """The sums of the calls with the same name, and if asked the same shapes."""
        self._last_report("key_averages")
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the trace that Perfetto opens, compressed if the path ends in ".gz"."""
        write_trace(self._last_report("export_chrome_trace"), path)


class profile(_Recording):
    """Records the calling thread during a `with` block. `use_device` times the work on GPUs."""

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        use_kineto: bool = False,
        use_cpu: bool = True,
        acc_events: bool = False,
        max_records: int | None = None,
    ) -> None:
        super().__init__(
            device_times=bool(use_cuda) or use_device not in (None, "cpu"),
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            acc_events=acc_events,
            max_records=max_records,
            with_stack=enabled and with_stack,
            with_flops=enabled and with_flops,
            with_modules=enabled and with_modules,
        )
        self.enabled = enabled

    def __enter__(self) -> Self | None:
        if not self.enabled:
            return None
        self._begin_span()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._running is not None:
            self._end_span()

    def __str__(self) -> str:
        return self.table() if self._reports else "<unfinished profile>"

    @property
    def function_events(self) -> EventList[FunctionEvent]:
        """The same as `events()`."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The time of all calls on the host."""
        return self.events().self_cpu_time_total

    def table(self, *arguments: Any, **options: Any) -> str:
        """`EventList.table` of the calls."""
        return self.events().table(*arguments, **options)

    def total_average(self) -> FunctionEventAvg:
        """The sum of all calls."""
        return self.events().total_average()
