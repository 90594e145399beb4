"""Schedules that are a function of the epoch. All but `LambdaLR` change the groups' present rates
and not the first ones, so that several can act together."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from rushlight.optim._builtin import check_option
from rushlight.optim.lr_scheduler._base import (
    LRScheduler,
    cosine_fall,
    for_each_group,
    state_of_callable,
)
from rushlight.optim.optimizer import Optimizer

_Factor = Callable[[int], float]


class _WithFunctions(LRScheduler):
    def __init__(
        self, optimizer: Optimizer, lr_lambda: _Factor | list[_Factor], last_epoch: int = -1
    ) -> None:
        self.lr_lambdas = for_each_group("lr_lambda", lr_lambda, optimizer)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(f"lr_lambda is {lr_lambda!r}; expected functions of the epoch")
        super().__init__(optimizer, last_epoch)

    def _times_factors(self, rates: list[Any]) -> list[Any]:
        return [rate * f(self.last_epoch) for rate, f in zip(rates, self.lr_lambdas, strict=False)]

    def state_dict(self) -> dict[str, Any]:
        """Of the functions, it has only the attributes of those that are objects."""
        return super().state_dict() | {"lr_lambdas": list(map(state_of_callable, self.lr_lambdas))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for function, state in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=False):
            if state:
                vars(function).update(state)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class LambdaLR(_WithFunctions):
    """The first rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> list[Any]:
        return self._times_factors(self.base_lrs)


class MultiplicativeLR(_WithFunctions):
    """Multiplies the rate by `lr_lambda(epoch)` in each epoch."""

    def get_lr(self) -> list[Any]:
        return self._rates() if self._is_initial else self._times_factors(self._rates())


class _Scaled(LRScheduler):
    """The first rate times `_factor(epoch)`, reached by `_change` from one epoch to the next."""

    # As in PyTorch, only those that jump change the rate of the epoch in which they resume.
    _jumps = False

    def _factor(self, epoch: int) -> float:
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        before = self._factor(epoch - 1) if epoch > 0 else 1
        return self._factor(epoch) / before if before else 1

    def get_lr(self) -> list[Any]:
        is_resumed = self._is_initial and self.last_epoch > 0
        change = 1 if is_resumed and not self._jumps else self._change(self.last_epoch)
        return [rate * change for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._factor(self.last_epoch) for rate in self.base_lrs]


class StepLR(_Scaled):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    _jumps = True

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch > 0 and epoch % self.step_size == 0 else 1


class MultiStepLR(_Scaled):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    _jumps = True

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for at, count in self.milestones.items() if at <= epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_Scaled):
    """Multiplies the rate by `gamma` in each epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch > 0 else 1


class ConstantLR(_Scaled):
    """Holds the rate at `factor` times its own for `total_iters` epochs."""

    _jumps = True

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check_option("factor", factor, 0 <= factor <= 1, "a number from 0 to 1")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def get_lr(self) -> list[Any]:
        was_zero = self.factor == 0 and self.last_epoch == self.total_iters
        return self._get_closed_form_lr() if was_zero else super().get_lr()


class LinearLR(_Scaled):
    """Scales the rate by a factor that moves in a line over `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        check_option("start_factor", start_factor, 0 < start_factor <= 1, "above 0 and at most 1")
        check_option("end_factor", end_factor, 0 <= end_factor <= 1, "a number from 0 to 1")
        self.start_factor, self.end_factor = start_factor, end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        progress = min(epoch / self.total_iters, 1) if self.total_iters else 0
        return self.start_factor * (1 - progress) + self.end_factor * progress


class PolynomialLR(_Scaled):
    """Takes the rate to zero over `total_iters` epochs, as a power of the time left."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(max(1 - epoch / self.total_iters, 0), self.power) if self.total_iters else 1


class CosineAnnealingLR(LRScheduler):
    """Takes the rate to `eta_min` along half a cosine in `T_max` epochs, and then up again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        if self._is_initial:
            return self._rates()
        before, now = (cosine_fall((self.last_epoch - back) / self.T_max) for back in (1, 0))
        if (self.last_epoch - 1) % (2 * self.T_max) == self.T_max:
            # No factor leads up from the bottom.
            pairs = zip(self._rates(), self.base_lrs, strict=False)
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [self.eta_min + (rate - self.eta_min) * (now / before) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[Any]:
        height = cosine_fall(self.last_epoch / self.T_max)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]
