"""The base of all schedulers. Attributes have PyTorch's names, since they are the checkpoint."""

import math
import warnings
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from rushlight._C import Tensor
from rushlight._untraced import untraced
from rushlight.optim._builtin import Rate
from rushlight.optim.optimizer import Optimizer


def check_optimizer(optimizer: object) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer is a {type(optimizer).__name__}; expected an Optimizer")


def copy_of(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def for_each_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    """An option that is given once, or as a list with an item for each group."""
    count = len(optimizer.param_groups)
    values = value if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} items; expected {count}, one for each group")
    return list(map(copy_of, values))


def set_rate(group: dict[str, Any], rate: Rate) -> None:
    """A rate that is a tensor stays the same tensor."""
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(rate.reshape(()) if isinstance(rate, Tensor) else rate)
    else:
        group["lr"] = rate


def cosine_fall(progress: float) -> float:
    """From 1 to 0 as progress goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def state_of_callable(function: object) -> dict[str, Any] | None:
    """Only objects have state to save."""
    return (
        None
        if isinstance(function, FunctionType | None)
        else dict(getattr(function, "__dict__", {}))
    )


class LRScheduler:
    """Subclass this and define `get_lr`. Call `step` after the optimiser's.

    With `last_epoch` other than -1 it resumes, from the `initial_lr` that each group then has.
    """

    _get_lr_called_within_step = False
    _is_initial = False
    _step_count = 0

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in vars(cls):
            cls.step = untraced(cls.step)  # type: ignore[method-assign]

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        self.optimizer = optimizer
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"group {number} has no 'initial_lr'; expected the optimizer's state to be "
                    "loaded before a scheduler resumes"
                )
            group.setdefault("initial_lr", copy_of(group["lr"]))
        self.base_lrs: list[Any] = [
            copy_of(group["initial_lr"]) for group in optimizer.param_groups
        ]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        try:
            self.step()
        finally:
            self._is_initial = False

    def state_dict(self) -> dict[str, Any]:
        """All attributes but the optimiser."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def get_last_lr(self) -> list[Any]:
        """The rates that the last step gave the groups."""
        return self._last_lr

    def get_lr(self) -> list[Any]:
        """The rates for `last_epoch`, which may follow from the groups' present ones."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    @untraced
    def step(self, epoch: Any = None) -> None:
        """Goes on to the next epoch, or jumps to the given one."""
        if self._step_count == 1 and not getattr(self.optimizer, "_opt_called", True):
            warnings.warn(
                "the scheduler steps before its optimizer has, so the first rate is never used",
                stacklevel=3,
            )
        self._step_count += 1
        self._update_lr(epoch)

    def _update_lr(self, epoch: Any = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        find = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        self._get_lr_called_within_step = True
        try:
            self._set_rates(find())
        finally:
            self._get_lr_called_within_step = False

    def _rates(self) -> list[Any]:
        return [copy_of(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[Rate]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            set_rate(group, rate)
        self._last_lr = self._rates()
