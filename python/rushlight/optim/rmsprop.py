"""RMSprop."""

from rushlight._C import Tensor
from rushlight._C.functions import _rmsprop_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, check_option
from rushlight.optim.optimizer import ParamsT

__all__ = ["RMSprop"]


class RMSprop(BuiltinOptimizer):
    """Divides each gradient by its running root mean square, or deviation if `centered`."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_option("alpha", alpha, alpha >= 0, "at least 0")
        super().__init__(
            params,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        optional = (
            bool(group["momentum"]) and "momentum_buffer",
            bool(group["centered"]) and "grad_avg",
        )
        steps, squares, buffers, means = self._gather(params, "step", "square_avg", *optional)
        _rmsprop_step(
            params,
            grads,
            steps,
            squares,
            buffers,
            means,
            group["lr"],
            group["alpha"],
            group["eps"],
            group["weight_decay"],
            group["momentum"],
            bool(group["maximize"]),
        )
