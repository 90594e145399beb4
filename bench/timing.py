"""Times functions in alternation, so that a change in the machine's speed hits all alike."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Pace:
    rounds: int
    round_seconds: float
    # Idle worker threads spin for a while, which would slow the other library's round.
    settle_seconds: float


@dataclass(frozen=True)
class Contender:
    work: Callable[[], Any]
    wait: Callable[[], None]  # For the device.


def _seconds_per_call(contender: Contender, calls: int) -> float:
    work = contender.work
    work()
    contender.wait()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    contender.wait()
    return (time.perf_counter() - start) / calls


def _calls_per_round(contender: Contender, pace: Pace) -> int:
    calls = 1
    while (seconds := _seconds_per_call(contender, calls)) * calls < pace.round_seconds / 4:
        calls *= 4
    return max(1, round(pace.round_seconds / seconds))


def median_seconds(contenders: list[Contender], pace: Pace) -> list[float]:
    """Each one's time per call: the median over rounds of calls that end with one wait."""
    calls = [_calls_per_round(contender, pace) for contender in contenders]
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(pace.rounds):
        for contender, count, measured in zip(contenders, calls, times, strict=True):
            time.sleep(pace.settle_seconds)
            measured.append(_seconds_per_call(contender, count))
    return [statistics.median(measured) for measured in times]


def show_seconds(seconds: float) -> str:
    for unit, scale in ("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds:.3g} s"
