"""Scales a loss so that small gradients survive float16."""

import enum
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rushlight import _C
from rushlight._autocast import disabled_with_warning
from rushlight._C import Tensor
from rushlight._C.functions import _scale_all, _total_norm, scalar_tensor
from rushlight._untraced import untraced
from rushlight.autograd import no_grad

if TYPE_CHECKING:
    from rushlight.optim import Optimizer

__all__ = ["GradScaler", "OptState"]

_SETTINGS = ("growth_factor", "backoff_factor", "growth_interval")


class OptState(enum.Enum):
    """How far an optimiser has come since the last `update`."""

    READY = 0
    UNSCALED = 1
    STEPPED = 2


@dataclass
class _Progress:
    stage: OptState
    largest_gradient: Tensor | None  # None if there were no gradients.

    def has_overflowed(self) -> bool:
        """Waits for the device the first time."""
        if self.largest_gradient is None:
            raise AssertionError(
                "GradScaler: no parameter has a gradient; expected a backward pass"
            )
        self.largest_gradient = self.largest_gradient.cpu()
        return not math.isfinite(self.largest_gradient)


def _float32(value: float) -> Tensor:
    return scalar_tensor(value, dtype=_C.float64, device="cpu").to(_C.float32)


class GradScaler:
    """`scale(loss).backward()`, then `step(optimizer)` and `update()`.

    A step whose gradients are not finite is skipped, and the scale shrinks by `backoff_factor`.
    After `growth_interval` good steps in a row it grows by `growth_factor`.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        kind = _C.device(device)
        if enabled and not _C._device_count(kind):
            enabled = disabled_with_warning("GradScaler", f"{kind.type} is not available")
        if enabled and not growth_factor > 1 > backoff_factor:
            raise AssertionError(
                f"GradScaler: growth_factor is {growth_factor} and backoff_factor is "
                f"{backoff_factor}; expected the first above 1 and the second below"
            )
        self._enabled = enabled
        # It changes in place, so that a compiled function can go on using it.
        self._scale = _float32(init_scale)
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._growth_tracker = 0
        self._progress: dict[int, _Progress] = {}

    def scale(self, outputs: Any) -> Any:
        """Multiplies a tensor, or each in an iterable, by the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self._scale
        if not isinstance(outputs, Iterable) or isinstance(outputs, str):
            raise ValueError(f"scale: got {type(outputs).__name__}; expected one or more tensors")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def _check_before(self, name: str, optimizer: "Optimizer", stage: OptState) -> None:
        progress = self._progress.get(id(optimizer))
        if progress is not None and progress.stage.value >= stage.value:
            raise RuntimeError(
                f"{name}: this optimizer has already been {progress.stage.name.lower()}; expected "
                "update() first"
            )

    @untraced
    @no_grad()
    def unscale_(self, optimizer: "Optimizer") -> None:
        """Divides the optimiser's gradients by the scale, so that they can be clipped."""
        if not self._enabled:
            return
        self._check_before("unscale_", optimizer, OptState.UNSCALED)
        params = (param for group in optimizer.param_groups for param in group["params"])
        grads = [grad for param in params if (grad := param.grad) is not None]
        if any(grad.dtype is _C.float16 for grad in grads):
            raise ValueError("unscale_: a gradient is float16; expected float32 parameters")
        grads = [grad._values() if grad.is_sparse else grad for grad in grads]
        _scale_all(grads, 1 / self.get_scale() if self._scale else math.inf)
        largest = _total_norm(grads, math.inf) if grads else None
        self._progress[id(optimizer)] = _Progress(OptState.UNSCALED, largest)

    @untraced
    def step(self, optimizer: "Optimizer", *args: Any, **kwargs: Any) -> Any:
        """Unscales the gradients if need be, waits for them, and steps if they are finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("step: got a closure; expected none while the scaler is enabled")
        self._check_before("step", optimizer, OptState.STEPPED)
        if id(optimizer) not in self._progress:
            self.unscale_(optimizer)
        progress = self._progress[id(optimizer)]
        result = None if progress.has_overflowed() else optimizer.step(*args, **kwargs)
        progress.stage = OptState.STEPPED
        return result

    @untraced
    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Adjusts or sets the scale, once all optimisers have stepped."""
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale.copy_(_float32(float(new_scale)))
        elif not self._progress:
            raise AssertionError("update: nothing was unscaled or stepped since the last update")
        elif any(progress.has_overflowed() for progress in self._progress.values()):
            self._scale.fill_(self.get_scale() * self._backoff_factor)
            self._growth_tracker = 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker >= self._growth_interval:
                grown = _float32(self.get_scale() * self._growth_factor)
                self._scale.copy_(grown if math.isfinite(grown) else self._scale)
                self._growth_tracker = 0
        self._progress.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return float(self._scale) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """Empty if the scaler is not enabled."""
        if not self._enabled:
            return {}
        settings = {name: getattr(self, f"_{name}") for name in _SETTINGS}
        return {"scale": self.get_scale(), **settings, "_growth_tracker": self._growth_tracker}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("load_state_dict: it is empty; expected that of an enabled scaler")
        settings = {f"_{name}": state_dict[name] for name in _SETTINGS}
        scale, tracker = _float32(state_dict["scale"]), state_dict["_growth_tracker"]
        vars(self).update(settings, _scale=scale, _growth_tracker=tracker)
