"""Adamax."""

from rushlight._C import Tensor
from rushlight._C.functions import _adamax_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate
from rushlight.optim.optimizer import ParamsT

__all__ = ["Adamax"]


class Adamax(BuiltinOptimizer):
    """`Adam` with a fading maximum of the gradients in place of their root mean square."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        steps, means, maxima = self._gather(params, "step", "exp_avg", "exp_inf")
        beta1, beta2 = map(float, group["betas"])
        _adamax_step(
            params,
            grads,
            steps,
            means,
            maxima,
            group["lr"],
            beta1,
            beta2,
            group["eps"],
            group["weight_decay"],
            bool(group["maximize"]),
        )
