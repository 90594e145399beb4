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


# A call that takes longer needs no warming up, and few rounds.
_LONG_SECONDS = 0.05
_ROUNDS_OF_LONG_CALLS = 3


def seconds_per_call(contender: Contender, calls: int = 1, *, warm_up: bool = True) -> float:
    work = contender.work
    if warm_up:
        work()
    contender.wait()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    contender.wait()
    return (time.perf_counter() - start) / calls


def _estimate(contender: Contender, pace: Pace) -> float:
    calls = 1
    while (seconds := seconds_per_call(contender, calls)) * calls < pace.round_seconds / 4:
        calls *= 4
    return seconds


def median_seconds(contenders: list[Contender], pace: Pace) -> list[float]:
    """Each one's time per call: the median over rounds of calls that end with one wait."""
    estimates = [_estimate(contender, pace) for contender in contenders]
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(pace.rounds):
        for contender, estimate, measured in zip(contenders, estimates, times, strict=True):
            is_long = estimate > _LONG_SECONDS
            if is_long and len(measured) == _ROUNDS_OF_LONG_CALLS:
                continue
            time.sleep(pace.settle_seconds)
            calls = max(1, round(pace.round_seconds / estimate))
            measured.append(seconds_per_call(contender, calls, warm_up=not is_long))
    return [statistics.median(measured) for measured in times]


def show_seconds(seconds: float) -> str:
    for unit, scale in ("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def show_ratio(ratio: float, target: float | None) -> str:
    shown = f"{ratio:.2f}" if ratio < 100 else f"{ratio:,.0f}"
    if target is None:
        return shown
    return f"{shown} ({target:g})" if ratio >= target else f"**{shown}** ({target:g})"


def print_line(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_titles(titles: list[str]) -> None:
    print_line(titles)
    print("|---" * len(titles) + "|")
