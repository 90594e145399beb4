"""Schedules whose rates rise and fall, some with a momentum that moves against them."""

import math
from collections.abc import Callable
from typing import Any

from rushlight.optim._builtin import check_option
from rushlight.optim.lr_scheduler._base import (
    LRScheduler,
    check_optimizer,
    cosine_fall,
    for_each_group,
    set_rate,
    state_of_callable,
)
from rushlight.optim.optimizer import Optimizer

_Values = float | list[float]


def _check_count(name: str, value: object) -> None:
    check_option(name, value, isinstance(value, int) and value > 0, "a positive int")


class _WithMomentum(LRScheduler):
    """The momentum of Adam and its kin is their first beta."""

    def _prepare_momentum(
        self, optimizer: Optimizer, base: _Values, peak: _Values, resumes: bool
    ) -> None:
        if not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(
                "the optimizer has no momentum or betas; expected cycle_momentum=False"
            )
        self.use_beta1 = "betas" in optimizer.defaults
        self.base_momentums = for_each_group("base_momentum", base, optimizer)
        self.max_momentums = for_each_group("max_momentum", peak, optimizer)
        bounds = zip(optimizer.param_groups, self.base_momentums, self.max_momentums, strict=True)
        for group, low, high in () if resumes else bounds:
            group.update(max_momentum=high, base_momentum=low)

    def _set_momentum(self, group: dict[str, Any], momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_WithMomentum):
    """Moves the rate up to `max_lr` and down to `base_lr` in straight lines, again and again."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _Values,
        max_lr: _Values,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: _Values = 0.8,
        max_momentum: _Values = 0.9,
        last_epoch: int = -1,
    ) -> None:
        check_optimizer(optimizer)
        if scale_fn is None:
            modes = ("triangular", "triangular2", "exp_range")
            check_option("mode", mode, mode in modes, f"one of {modes}, or a scale_fn")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self.scale_mode = mode, gamma, scale_mode
        self._scale_fn_custom = scale_fn
        self.max_lrs = for_each_group("max_lr", max_lr, optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self._prepare_momentum(optimizer, base_momentum, max_momentum, resumes=False)
        base_lrs = for_each_group("base_lr", base_lr, optimizer)
        for group, rate in zip(optimizer.param_groups, base_lrs, strict=True):
            if last_epoch == -1:
                set_rate(group, rate)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """The height of a cycle, by its number or by the epoch."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return math.pow(self.gamma, x)
        return math.pow(0.5, x - 1) if self.mode == "triangular2" else 1

    def get_lr(self) -> list[Any]:
        """Also sets the momentum."""
        done, phase = divmod(self.last_epoch / self.total_size, 1)
        is_rising = phase <= self.step_ratio
        height = phase / self.step_ratio if is_rising else (1 - phase) / (1 - self.step_ratio)
        height *= self.scale_fn(int(done) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, low, high in zip(
                groups, self.base_momentums, self.max_momentums, strict=False
            ):
                self._set_momentum(group, high - (high - low) * height)
        bounds = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in bounds]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": state_of_callable(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state := state_dict.get("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(state)
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})


def _phase(end_step: float, rates: str, momentums: str) -> dict[str, Any]:
    """The ends of a phase are the names of options in each group."""
    keys = ("start_lr", "end_lr", "start_momentum", "end_momentum")
    names = [f"{x}_lr" for x in rates.split()] + [f"{x}_momentum" for x in momentums.split()]
    return {"end_step": end_step, **dict(zip(keys, names, strict=True))}


class OneCycleLR(_WithMomentum):
    """Raises the rate to `max_lr`, then takes it far below its start. It steps with each batch."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: _Values,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: _Values = 0.85,
        max_momentum: _Values = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        check_optimizer(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("total_steps is None; expected it, or epochs and steps_per_epoch")
            _check_count("epochs", epochs)
            total_steps = epochs * steps_per_epoch
        _check_count("total_steps", total_steps)
        check_option("pct_start", pct_start, 0 <= pct_start <= 1, "a number from 0 to 1")
        is_known = anneal_strategy in ("cos", "linear")
        check_option("anneal_strategy", anneal_strategy, is_known, "'cos' or 'linear'")
        self.total_steps, self._anneal_func_type = total_steps, anneal_strategy

        peak = float(pct_start * total_steps) - 1
        self._schedule_phases = [_phase(peak, "initial max", "max base")]
        if three_phase:
            self._schedule_phases.append(_phase(2 * peak, "max initial", "base max"))
        last = ("initial min", "max max") if three_phase else ("max min", "base max")
        self._schedule_phases.append(_phase(total_steps - 1, *last))

        max_lrs = for_each_group("max_lr", max_lr, optimizer)
        for group, rate in zip(optimizer.param_groups, max_lrs, strict=True):
            if last_epoch == -1:
                first = rate / div_factor
                group.update(initial_lr=first, max_lr=rate, min_lr=first / final_div_factor)
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self._prepare_momentum(optimizer, base_momentum, max_momentum, last_epoch != -1)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        """Also sets the momentum."""
        step = self.last_epoch
        check_option("the step", step, step <= self.total_steps, f"at most {self.total_steps}")
        start = 0.0
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        progress = (step - start) / (phase["end_step"] - start) if phase["end_step"] != start else 1
        left = cosine_fall(progress) if self._anneal_func_type == "cos" else 1 - progress

        def between(group: dict[str, Any], what: str) -> Any:
            first, last = group[phase[f"start_{what}"]], group[phase[f"end_{what}"]]
            return last + (first - last) * left

        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            self._set_momentum(group, between(group, "momentum"))
        return [between(group, "lr") for group in self.optimizer.param_groups]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls to `eta_min` along half a cosine in `T_0` epochs and starts again, each time for
    `T_mult` times as long."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        _check_count("T_0", T_0)
        _check_count("T_mult", T_mult)
        check_option("eta_min", eta_min, isinstance(eta_min, int | float), "a number")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        height = cosine_fall(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        """`epoch` may have a fraction, to move the rate with each batch."""
        if epoch is None and self.last_epoch >= 0:
            epoch, self.T_cur = self.last_epoch + 1, self.T_cur + 1
        else:
            epoch = epoch or 0
            check_option("epoch", epoch, epoch >= 0, "at least 0")
            self.T_cur, self.T_i = epoch, self.T_0
        if self.T_mult == 1:
            self.T_cur %= self.T_i
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._update_lr(math.floor(epoch))
