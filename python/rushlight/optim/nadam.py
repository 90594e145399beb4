"""NAdam."""

from rushlight._C import Tensor
from rushlight._C.functions import _nadam_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, adam_options, host_number
from rushlight.optim.optimizer import ParamsT

__all__ = ["NAdam"]


class NAdam(BuiltinOptimizer):
    """`Adam` with Nesterov's momentum."""

    _host_keys = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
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
            momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
        )

    def _initial_state(self, key: str, param: Tensor) -> Tensor:
        return host_number(1) if key == "mu_product" else super()._initial_state(key, param)

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        steps, products, means, squares = self._gather(
            params, "step", "mu_product", "exp_avg", "exp_avg_sq"
        )
        _nadam_step(
            params,
            grads,
            steps,
            products,
            means,
            squares,
            *adam_options(group),
            group["momentum_decay"],
        )
