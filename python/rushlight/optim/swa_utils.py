"""Averages of a model's weights over its training: plain (SWA) or exponential (EMA)."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rushlight._C import Tensor, tensor
from rushlight.autograd import no_grad
from rushlight.nn.modules.module import Module
from rushlight.optim._builtin import check_option
from rushlight.optim.lr_scheduler._base import LRScheduler, cosine_fall, for_each_group
from rushlight.optim.optimizer import Optimizer
from rushlight.types import Device

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

_Average = Callable[[Tensor, Tensor, Any], Tensor]
_MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


@no_grad()
def _move_towards(averages: Sequence[Tensor], values: Sequence[Tensor], weight: float) -> None:
    for average, value in zip(averages, values, strict=True):
        if average.is_floating_point() or average.is_complex():
            average.lerp_(value, weight)
        else:
            average.copy_(average + (value - average) * weight)


def get_ema_multi_avg_fn(decay: float = 0.999) -> _MultiAverage:
    """Updates a list of exponential averages in place."""
    check_option("decay", decay, 0 <= decay <= 1, "a number from 0 to 1")
    return lambda averages, values, _count: _move_towards(averages, values, 1 - decay)


def get_swa_multi_avg_fn() -> _MultiAverage:
    """Updates a list of means of `count` terms in place."""
    return lambda averages, values, count: _move_towards(averages, values, 1 / (int(count) + 1))


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """Gives the next value of one exponential average."""
    check_option("decay", decay, 0 <= decay <= 1, "a number from 0 to 1")
    return no_grad()(lambda average, value, _count: decay * average + (1 - decay) * value)


def get_swa_avg_fn() -> _Average:
    """Gives the next value of one mean of `count` terms."""
    return no_grad()(lambda average, value, count: average + (value - average) / (count + 1))


class AveragedModel(Module):
    """A copy of `model` whose parameters are averages, by default the means. Buffers are averaged
    too with `use_buffers`, and otherwise copied."""

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Device = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel: got avg_fn and multi_avg_fn; expected at most one")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Takes the present weights of `model` into the averages."""
        averaged: list[tuple[Tensor, Tensor]] = []
        averaged += zip(self.module.parameters(), model.parameters(), strict=False)
        copied = list(zip(self.module.buffers(), model.buffers(), strict=False))
        if self.use_buffers:
            averaged, copied = averaged + copied, []
        count = self.n_averaged.cpu()
        if count == 0:
            averaged, copied = [], averaged + copied
        for own, value in copied:
            own.copy_(value)

        kinds: dict[object, tuple[list[Tensor], list[Tensor]]] = {}
        for own, value in averaged:
            averages, values = kinds.setdefault((own.device, own.dtype), ([], []))
            averages.append(own.detach())
            values.append(value.detach().to(own.device))
        for averages, values in kinds.values():
            if self.avg_fn is None:
                (self.multi_avg_fn or get_swa_multi_avg_fn())(averages, values, count)
            else:
                for average, value in zip(averages, values, strict=True):
                    average.copy_(self.avg_fn(average, value, count))
        self.n_averaged += 1


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Device = None) -> None:
    """Measures the statistics of the model's batch norms anew, in one pass over the data."""
    from rushlight.nn.modules.batchnorm import _BatchNorm

    momentums = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    if not momentums:
        return
    was_training = model.training
    model.train()
    try:
        for norm in momentums:
            norm.reset_running_stats()
            norm.momentum = None
        for batch in loader:
            inputs = batch[0] if isinstance(batch, list | tuple) else batch
            model(inputs if device is None else inputs.to(device))
    finally:
        for norm, momentum in momentums.items():
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` in `anneal_epochs`, and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | list[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        is_known = anneal_strategy in ("cos", "linear")
        check_option("anneal_strategy", anneal_strategy, is_known, "'cos' or 'linear'")
        is_count = isinstance(anneal_epochs, int) and anneal_epochs >= 0
        check_option("anneal_epochs", anneal_epochs, is_count, "an int of at least 0")
        goals = for_each_group("swa_lr", swa_lr, optimizer)
        for group, goal in zip(optimizer.param_groups, goals, strict=True):
            group["swa_lr"] = goal
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _distance_left(self, step: int) -> float:
        progress = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return cosine_fall(progress) if self._anneal_strategy == "cos" else 1 - progress

    def get_lr(self) -> list[Any]:
        before, now = (self._distance_left(self._step_count - back) for back in (2, 1))
        share = now / before if before else 0
        return [g["swa_lr"] + (g["lr"] - g["swa_lr"]) * share for g in self.optimizer.param_groups]
