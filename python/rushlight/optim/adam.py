"""Adam."""

from rushlight._C import Tensor
from rushlight._C.functions import _adam_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, adam_options
from rushlight.optim.optimizer import ParamsT

__all__ = ["Adam"]


class Adam(BuiltinOptimizer):
    """Steps by a running average of gradients, over the root of one of their squares."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        greatest = bool(group["amsgrad"]) and "max_exp_avg_sq"
        steps, means, squares, maxima = self._gather(
            params, "step", "exp_avg", "exp_avg_sq", greatest
        )
        _adam_step(params, grads, steps, means, squares, maxima, *adam_options(group))
