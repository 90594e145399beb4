"""A schedule that follows a metric."""

import math
from typing import Any, SupportsFloat

from rushlight._C import Tensor
from rushlight.optim._builtin import check_option
from rushlight.optim.lr_scheduler._base import LRScheduler, check_optimizer, for_each_group
from rushlight.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` once a metric has stalled for over `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: list[float] | float = 0,
        eps: float = 1e-8,
    ) -> None:
        check_option("factor", factor, factor < 1, "a number below 1")
        check_option("mode", mode, mode in ("min", "max"), "'min' or 'max'")
        is_known = threshold_mode in ("rel", "abs")
        check_option("threshold_mode", threshold_mode, is_known, "'rel' or 'abs'")
        check_optimizer(optimizer)
        self.optimizer, self.mode, self.factor, self.eps = optimizer, mode, factor, eps
        self.patience, self.cooldown = patience, cooldown
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs = for_each_group("min_lr", min_lr, optimizer)
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = 0
        self._last_lr = self._rates()
        self._reset()

    def _reset(self) -> None:
        self.best = self.mode_worse
        self.cooldown_counter = self.num_bad_epochs = 0

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def _is_better(self, value: float, best: float) -> bool:
        gain = -self.threshold if self.mode == "min" else self.threshold
        goal = best * (1 + gain) if self.threshold_mode == "rel" else best + gain
        return value < goal if self.mode == "min" else value > goal

    def step(self, metrics: SupportsFloat, epoch: Any = None) -> None:  # type: ignore[override]
        """Takes the metric of the epoch that has ended."""
        value = float(metrics.detach() if isinstance(metrics, Tensor) else metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._rates()

    def _reduce_lr(self, epoch: int) -> None:
        rates = list(map(float, self._rates()))
        if len(rates) != len(self.min_lrs):
            if self.default_min_lr is None:
                raise RuntimeError(
                    f"min_lrs has {len(self.min_lrs)} items; expected {len(rates)}, one a group"
                )
            self.min_lrs = [self.default_min_lr] * len(rates)
        lowered = map(max, (rate * self.factor for rate in rates), self.min_lrs)
        self._set_rates(
            new if old - new > self.eps else old for old, new in zip(rates, lowered, strict=True)
        )
