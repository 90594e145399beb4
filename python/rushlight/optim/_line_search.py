"""A step length that meets the strong Wolfe conditions: algorithms 3.5 and 3.6 of Nocedal and
Wright, "Numerical Optimization" (2006), with the safeguards of Schmidt's minFunc, as in PyTorch."""

import math
from collections.abc import Callable
from typing import NamedTuple

from rushlight._C import Tensor

_DECREASE = 1e-4
_CURVATURE = 0.9
_SHORTEST_MOVE = 1e-9


class Trial(NamedTuple):
    """What the objective is like at one step length."""

    length: float
    loss: float
    gradient: Tensor
    slope: float


def _cubic_minimum(a: Trial, b: Trial, lowest: float, highest: float) -> float:
    """Where the cubic through two trials is least, within bounds; their middle if it has no dip."""
    a, b = sorted((a, b), key=lambda trial: trial.length)
    width = b.length - a.length
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = math.sqrt(bend * bend - a.slope * b.slope)
        place = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        place = math.nan
    return (lowest + highest) / 2 if math.isnan(place) else min(max(place, lowest), highest)


class StrongWolfe:
    """One search, from `start` along a direction whose largest element is `reach`."""

    def __init__(
        self, evaluate: Callable[[float], Trial], start: Trial, reach: float, most_retries: int
    ) -> None:
        self._evaluate = evaluate
        self._start = start
        self._reach = reach
        self._most_retries = most_retries
        self._retries = 0

    def _retry(self, length: float) -> Trial:
        self._retries += 1
        return self._evaluate(length)

    def _decreases(self, trial: Trial) -> bool:
        return trial.loss <= self._start.loss + _DECREASE * trial.length * self._start.slope

    def _is_flat(self, trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * self._start.slope

    def search(self, length: float) -> Trial:
        """Lengthens the step until it is good, or a good one lies before it."""
        earlier, trial = self._start, self._evaluate(length)
        while self._retries < self._most_retries:
            if not self._decreases(trial) or (self._retries > 1 and trial.loss >= earlier.loss):
                return self._zoom(earlier, trial)
            if self._is_flat(trial):
                return trial
            if trial.slope >= 0:
                return self._zoom(earlier, trial)
            least = trial.length + 0.01 * (trial.length - earlier.length)
            length = _cubic_minimum(earlier, trial, least, 10 * trial.length)
            earlier, trial = trial, self._retry(length)
        return self._zoom(self._start, trial)

    def _zoom(self, best: Trial, other: Trial) -> Trial:
        """Narrows an interval that holds a good step."""
        was_near_end = False
        while True:
            if other.loss < best.loss:
                best, other = other, best
            left, right = sorted((best.length, other.length))
            if self._retries >= self._most_retries or (right - left) * self._reach < _SHORTEST_MOVE:
                return best
            length = _cubic_minimum(best, other, left, right)
            margin = 0.1 * (right - left)
            inside = min(max(length, left + margin), right - margin)
            # One trial near an end is allowed; a second in a row would make too little progress.
            was_near_end = length != inside and left < length < right and not was_near_end
            trial = self._retry(length if was_near_end else inside)
            if not self._decreases(trial) or trial.loss >= best.loss:
                other = trial
            elif self._is_flat(trial):
                return trial
            else:
                is_past_minimum = trial.slope * (other.length - best.length) >= 0
                best, other = trial, best if is_past_minimum else other
