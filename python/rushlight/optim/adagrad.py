"""Adagrad."""

from rushlight._C import Tensor
from rushlight._C.functions import _adagrad_step, full_like
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, stored_rows
from rushlight.optim.optimizer import ParamsT

__all__ = ["Adagrad"]


class Adagrad(BuiltinOptimizer):
    """Divides each gradient by the root of the sum of its squares so far. It may be sparse."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )
        self._gather(self._all_params(), "step", "sum")

    def _initial_state(self, key: str, param: Tensor) -> Tensor:
        if key != "sum":
            return super()._initial_state(key, param)
        value = self.defaults["initial_accumulator_value"]
        return full_like(param, complex(value, value) if param.is_complex() else value)

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        options = (
            group["lr"],
            group["lr_decay"],
            group["eps"],
            group["weight_decay"],
            bool(group["maximize"]),
        )
        steps, sums = self._gather(params, "step", "sum")
        if not any(grad.is_sparse for grad in grads):
            return _adagrad_step(params, grads, steps, sums, *options)
        for param, grad, step, total in zip(params, grads, steps, sums, strict=True):
            if grad.is_sparse and not group["weight_decay"]:
                with stored_rows(grad, param, total) as (values, rows, totals):
                    _adagrad_step(rows, values, [step], totals, *options)
            else:
                _adagrad_step([param], [grad.to_dense()], [step], [total], *options)
