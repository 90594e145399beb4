"""Averaged gradient descent (Polyak and Juditsky, 1992)."""

from rushlight._C import Tensor
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, host_number, require_dense
from rushlight.optim.optimizer import ParamsT

__all__ = ["ASGD"]


class ASGD(BuiltinOptimizer):
    """Descends at a falling rate, and from step `t0` on averages the parameters in "ax"."""

    _host_keys = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lambd=lambd,
            alpha=alpha,
            t0=t0,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        require_dense("ASGD", grads)
        rate, fading = float(group["lr"]), group["lambd"]
        for param, grad, step, mean in zip(
            params, grads, *self._gather(params, "step", "ax"), strict=True
        ):
            state, count = self.state[param], float(step.add_(1))
            eta, mu = float(state.get("eta", host_number(rate))), float(state.get("mu", 1))
            param.mul_(1 - eta * (fading + group["weight_decay"]))
            param.add_(grad, alpha=eta if group["maximize"] else -eta)
            mean.copy_(param if mu == 1 else mean.lerp(param, mu))
            state["eta"] = host_number(rate / (1 + fading * rate * count) ** group["alpha"])
            state["mu"] = host_number(1 / max(1, count - group["t0"]))
