"""RAdam."""

from rushlight._C import Tensor
from rushlight._C.functions import _radam_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, adam_options
from rushlight.optim.optimizer import ParamsT

__all__ = ["RAdam"]


class RAdam(BuiltinOptimizer):
    """`Adam` that trusts its average of squares only as that gathers terms."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        steps, means, squares = self._gather(params, "step", "exp_avg", "exp_avg_sq")
        _radam_step(params, grads, steps, means, squares, *adam_options(group))
