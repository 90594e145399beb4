"""Adafactor (Shazeer and Stern, 2018)."""

import math

from rushlight._C import Tensor, linalg
from rushlight._C.functions import zeros_like
from rushlight._limits import finfo
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, check_option, require_dense
from rushlight.optim.optimizer import ParamsT


def _root_mean_square(tensor: Tensor) -> Tensor:
    return linalg.vector_norm(tensor) / math.sqrt(tensor.numel())


class Adafactor(BuiltinOptimizer):
    """Keeps only the means of a matrix's squared gradients over rows and over columns, and steps in
    proportion to the size of each parameter."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        check_option("beta2_decay", beta2_decay, beta2_decay <= 0, "at most 0")
        check_option("eps", eps, (eps[0] or 0) >= 0 and eps[1] >= 0, "no negative number")
        check_option("d", d, d >= 1, "at least 1")
        super().__init__(
            params,
            lr=lr,
            beta2_decay=beta2_decay,
            eps=eps,
            d=d,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
        )

    def _variance(self, param: Tensor, grad: Tensor, weight: float, floor: float) -> Tensor:
        def averaged(key: str, term: Tensor) -> Tensor:
            if key not in self.state[param]:
                self.state[param][key] = zeros_like(term)
            average: Tensor = self.state[param][key]
            return average.lerp_(term, weight)

        squares = grad * grad
        if grad.dim() < 2:
            return averaged("variance", squares)
        rows = averaged("row_var", squares.mean(-1, keepdim=True))
        columns = averaged("col_var", squares.mean(-2, keepdim=True))
        return rows / rows.mean(-2, keepdim=True).clamp_min(floor) * columns

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        require_dense("Adafactor", grads, real=True)
        rate, (least_root, least_size) = float(group["lr"]), group["eps"]
        for param, grad, step in zip(params, grads, *self._gather(params, "step"), strict=True):
            count = float(step.add_(1))
            floor = finfo(param.dtype).eps if least_root is None else least_root
            variance = self._variance(param, grad, count ** group["beta2_decay"], floor)
            update = grad * variance.clamp_min(floor * floor).rsqrt()
            size = _root_mean_square(param).clamp_min(least_size) * min(rate, count**-0.5)
            size /= (_root_mean_square(update) / group["d"]).clamp_min(1)
            param.mul_(1 - rate * group["weight_decay"])
            param.addcmul_(update, size, value=1 if group["maximize"] else -1)
