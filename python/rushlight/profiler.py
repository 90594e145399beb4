"""Where time and memory go, operator by operator: as a table, or as a trace for Perfetto."""

import contextlib
import enum
import os
import time
from collections.abc import Callable, Iterable
from typing import Self

from rushlight import _C
from rushlight.autograd.profiler import _Recording, record_function
from rushlight.autograd.profiler_util import STEP_PREFIX, DeviceType

__all__ = [
    "DeviceType",
    "ProfilerAction",
    "ProfilerActivity",
    "kineto_available",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]


class ProfilerActivity(enum.Enum):
    """Calls on the host are always recorded. Any of the others times the work on all GPUs."""

    CPU = 0
    XPU = 1
    CUDA = 2
    VULKAN = 10


class ProfilerAction(enum.Enum):
    """What a schedule has a step do. After `RECORD_AND_SAVE` the results are ready."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def kineto_available() -> bool:
    """True: libraries ask this to learn whether `profile` can be used."""
    return True


def supported_activities() -> set[ProfilerActivity]:
    """`CPU`, and those of the GPUs that there are."""
    gpus = [ProfilerActivity.CUDA, ProfilerActivity.VULKAN]
    present = (gpu for gpu in gpus if _C._device_count(_C.device(gpu.name.lower())))
    return {ProfilerActivity.CPU, *present}


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, cycles that skip `wait` and `warmup` steps and record `active`.

    There are `repeat` cycles, or if that is zero any number. With `skip_first_wait`, the first one
    does not wait.
    """
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        raise ValueError(
            f"schedule: got {wait=}, {warmup=}, {active=}, {repeat=} and {skip_first=}; expected "
            "none to be negative, and at least one active step"
        )

    def action_at(step: int) -> ProfilerAction:
        start = skip_first - (wait if skip_first_wait else 0)
        cycle, place = divmod(step - start, wait + warmup + active)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        is_last = place == wait + warmup + active - 1
        return ProfilerAction.RECORD_AND_SAVE if is_last else ProfilerAction.RECORD

    return action_at


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[["profile"], None]:
    """An `on_trace_ready` that writes each trace to a new file in a folder."""

    def save(ready: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{os.uname().nodename}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        ready.export_chrome_trace(os.path.join(dir_name, name))

    return save


_RECORDED = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


class profile(_Recording):
    """Records the calling thread during a `with` block, or between `start` and `stop`.

    `schedule` says from the count of `step` calls which steps to record. `on_trace_ready` is called
    with the profile after each run of them, whose results replace the earlier ones unless
    `acc_events`. A run keeps at most `max_records` records, by default a million.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["profile"], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
        max_records: int | None = None,
    ) -> None:
        self.activities = set(ProfilerActivity if activities is None else activities)
        if not self.activities or not self.activities <= set(ProfilerActivity):
            raise ValueError(
                f"profile: activities is {activities}; expected ProfilerActivity values"
            )
        super().__init__(
            device_times=self.activities != {ProfilerActivity.CPU},
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            acc_events=acc_events,
            max_records=max_records,
            with_stack=with_stack,
            with_flops=with_flops,
            with_modules=with_modules,
        )
        self.schedule = schedule
        self.on_trace_ready = on_trace_ready
        self.step_num = 0
        self.current_action = self._action_at(0)
        self._is_started = False
        self._step_region = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begins with the present step."""
        if self._is_started:
            raise RuntimeError("profile.start: it has started already; expected stop() first")
        self._begin_step()
        self._is_started = True

    def step(self) -> None:
        """Ends a step of the schedule, and begins the next."""
        self._step_region.close()
        self.step_num += 1
        ended, self.current_action = self.current_action, self._action_at(self.step_num)
        if ended is ProfilerAction.RECORD_AND_SAVE or self.current_action not in _RECORDED:
            self._deliver()
        if self._is_started:
            self._begin_step()

    def stop(self) -> None:
        """Ends the profile. It waits for the work that it has timed on GPUs."""
        was_started, self._is_started = self._is_started, False
        self._step_region.close()
        self._deliver()
        if was_started and not self._reports:
            self._reports = [_C._ProfileReport()]

    def _action_at(self, step: int) -> ProfilerAction:
        action = ProfilerAction.RECORD if self.schedule is None else self.schedule(step)
        if not isinstance(action, ProfilerAction):
            raise TypeError(f"profile: the schedule gave {action!r}; expected a ProfilerAction")
        return action

    def _begin_step(self) -> None:
        if self.current_action not in _RECORDED:
            return
        if self._running is None:
            self._begin_span()
        if self.schedule is not None:
            self._step_region.enter_context(record_function(f"{STEP_PREFIX}{self.step_num}"))

    def _deliver(self) -> None:
        if self._running is None:
            return
        self._end_span()
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)
