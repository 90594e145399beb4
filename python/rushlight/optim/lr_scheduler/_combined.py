"""Schedulers made of others."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from rushlight.optim.lr_scheduler._base import LRScheduler, set_rate
from rushlight.optim.lr_scheduler._plateau import ReduceLROnPlateau
from rushlight.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name}: schedulers is empty; expected at least one")
        if not all(hasattr(scheduler, "optimizer") for scheduler in schedulers):
            raise TypeError(f"{name}: a scheduler has no optimizer; expected that attribute")
        self.optimizer = optimizer or schedulers[0].optimizer
        if any(scheduler.optimizer is not self.optimizer for scheduler in schedulers):
            raise ValueError(f"{name}: the schedulers have different optimizers; expected one")
        if any(isinstance(scheduler, ReduceLROnPlateau) for scheduler in schedulers):
            raise ValueError(f"{name}: ReduceLROnPlateau needs a metric; expected other schedulers")
        self._schedulers = schedulers
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for scheduler, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})

    def _take_back_first_steps(self) -> None:
        for scheduler in self._schedulers:
            if isinstance(scheduler, _Combined):
                scheduler._take_back_first_steps()
            else:
                scheduler.last_epoch = max(scheduler.last_epoch - 1, -1)

    def _update_lr(self, epoch: Any = None) -> None:
        """Starts from the first rates, when its turn comes in a `SequentialLR`."""
        for group in self.optimizer.param_groups:
            set_rate(group, group["initial_lr"])
        self._initial_step()


class ChainedScheduler(_Combined):
    """Steps all of its schedulers, one after the other."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()


class SequentialLR(_Combined):
    """Hands over to the next scheduler at each of the `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR: got {len(milestones)} milestones; expected {len(schedulers) - 1}, "
                "one fewer than schedulers"
            )
        self._milestones = milestones
        self.last_epoch = last_epoch + 1
        # Each scheduler has changed the rates as it was made, but only the first is to start now.
        self._take_back_first_steps()
        self._update_lr()

    def _initial_step(self) -> None:
        self._schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._update_lr(0)
        else:
            scheduler.step()
        self._last_lr = self._rates()
