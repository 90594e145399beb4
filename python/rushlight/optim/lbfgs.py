"""Limited-memory BFGS: algorithm 7.5 of Nocedal and Wright, "Numerical Optimization" (2006)."""

import math
from collections.abc import Callable
from typing import Any

from rushlight._C import Tensor, linalg
from rushlight._C.functions import cat, zeros_like
from rushlight.autograd import enable_grad, no_grad
from rushlight.optim._builtin import Rate, as_real, check_option, check_options
from rushlight.optim._line_search import StrongWolfe, Trial
from rushlight.optim.optimizer import Optimizer, ParamsT

__all__ = ["LBFGS"]

# A step along which the gradient grows less than this says nothing of the curvature.
_LEAST_CURVATURE = 1e-10


def _largest(vector: Tensor) -> float:
    return float(linalg.vector_norm(vector, math.inf))


class _Objective:
    """The closure as a function of one vector of all parameters."""

    def __init__(self, closure: Callable[[], Any], params: list[Tensor], maximize: bool) -> None:
        self._closure = closure
        self._params = params
        self._sign = -1 if maximize else 1
        self.calls = 0
        self.first_result: Any = None

    def evaluate(self) -> tuple[float, Tensor]:
        with enable_grad():
            result = self._closure()
        if self.calls == 0:
            self.first_result = result
        self.calls += 1
        grads = (zeros_like(p) if p.grad is None else p.grad.to_dense() for p in self._params)
        gradient = cat([as_real(grad.resolve_conj()).reshape(-1) for grad in grads])
        loss = float(result.detach() if isinstance(result, Tensor) else result)
        return self._sign * loss, gradient if self._sign > 0 else gradient.neg_()

    def move(self, length: float, direction: Tensor) -> None:
        targets = [as_real(param) for param in self._params]
        parts = direction.split([target.numel() for target in targets])
        for target, part in zip(targets, parts, strict=True):
            target.add_(part.view_as(target), alpha=length)

    def search(self, start: Trial, direction: Tensor, length: float, retries: int) -> Trial:
        """Finds a good step, and leaves the parameters where they were."""
        origins = [param.clone() for param in self._params]

        def try_step(length: float) -> Trial:
            self.move(length, direction)
            loss, gradient = self.evaluate()
            for param, origin in zip(self._params, origins, strict=True):
                param.copy_(origin)
            return Trial(length, loss, gradient, float(gradient.dot(direction)))

        return StrongWolfe(try_step, start, _largest(direction), retries).search(length)


def _remember(state: dict[str, Any], gradient: Tensor, history_size: int) -> None:
    """Adds the last step, and what it did to the gradient, to the history."""
    change, step = gradient - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = change.dot(step)
    if curvature > _LEAST_CURVATURE:
        for key, value in (("old_dirs", change), ("old_stps", step), ("ro", 1 / curvature)):
            state[key] = [*state[key], value][-history_size:]
        state["H_diag"] = curvature / change.dot(change)


def _direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    """The two-loop recursion. Its scalars stay on the device."""
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
    direction = -gradient
    weights = []
    for change, step, reciprocal in reversed(history):
        weights.append(step.dot(direction) * reciprocal)
        direction.addcmul_(change, weights[-1], value=-1)
    direction.mul_(state["H_diag"])
    for change, step, reciprocal in history:
        direction.addcmul_(step, weights.pop() - change.dot(direction) * reciprocal)
    return direction


class LBFGS(Optimizer):
    """A quasi-Newton method for one group of parameters on one device. Each `step` makes up to
    `max_iter` iterations, and needs a closure."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
            "maximize": maximize,
        }
        check_options(defaults)
        check_option("history_size", history_size, history_size > 0, "at least 1")
        super().__init__(params, defaults)
        count = len(self.param_groups)
        check_option("the number of parameter groups", count, count == 1, "1")

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Returns what the first call of `closure` did."""
        (group,) = self.param_groups
        if (name := group["line_search_fn"]) not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn is {name!r}; expected 'strong_wolfe' or None"
            )
        state = self.state[group["params"][0]]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        objective = _Objective(closure, group["params"], group.get("maximize", False))
        self._iterate(objective, group, state)
        state["func_evals"] += objective.calls
        return objective.first_result

    @staticmethod
    def _iterate(objective: _Objective, group: dict[str, Any], state: dict[str, Any]) -> None:
        tolerance = group["tolerance_change"]
        loss, gradient = objective.evaluate()
        for remaining in reversed(range(group["max_iter"])):
            if _largest(gradient) <= group["tolerance_grad"]:
                return
            length = float(group["lr"])
            if state["n_iter"] == 0:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
                length /= max(1.0, float(gradient.abs().sum()))
            else:
                _remember(state, gradient, group["history_size"])
            direction = _direction(state, gradient)
            state["n_iter"] += 1
            state.update(d=direction, t=length, prev_flat_grad=gradient, prev_loss=loss)
            start = Trial(0, loss, gradient, float(gradient.dot(direction)))
            if start.slope > -tolerance:
                return

            if group["line_search_fn"]:
                retries = group["max_eval"] - objective.calls
                state["t"], loss, gradient, _ = objective.search(start, direction, length, retries)
            objective.move(state["t"], direction)
            if remaining and not group["line_search_fn"]:
                loss, gradient = objective.evaluate()
            has_stalled = abs(loss - start.loss) < tolerance
            if objective.calls >= group["max_eval"] or has_stalled:
                return
            if _largest(direction) * abs(state["t"]) <= tolerance:
                return
