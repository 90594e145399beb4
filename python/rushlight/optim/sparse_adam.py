"""Adam for sparse gradients."""

from typing import Any

from rushlight._C import Tensor
from rushlight._C.functions import _adam_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, host_number, stored_rows
from rushlight.optim.optimizer import ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(BuiltinOptimizer):
    """`Adam` on those rows of a parameter and its state that the gradient stores."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, maximize=maximize)
        if any(param.is_sparse or param.is_complex() for param in self._all_params()):
            raise ValueError(
                "SparseAdam: a parameter is sparse or complex; expected dense, real ones"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for entries in filter(None, self.state.values()):
            entries["step"] = int(entries["step"])

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        if not all(grad.is_sparse for grad in grads):
            raise RuntimeError("SparseAdam: a gradient is dense; expected sparse ones, or Adam")
        beta1, beta2 = map(float, group["betas"])
        for param, grad, *averages in zip(
            params, grads, *self._gather(params, "exp_avg", "exp_avg_sq"), strict=True
        ):
            done = self.state[param].get("step", 0)
            # Here eps is added before the average of squares is corrected for its start at zero.
            eps = group["eps"] / (1 - beta2 ** (done + 1)) ** 0.5
            with stored_rows(grad, param, *averages) as (values, rows, means, squares):
                _adam_step(
                    rows,
                    values,
                    [host_number(done)],
                    means,
                    squares,
                    [],
                    group["lr"],
                    beta1,
                    beta2,
                    eps,
                    0,
                    False,
                    bool(group["maximize"]),
                )
            self.state[param]["step"] = done + 1
