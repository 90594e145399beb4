"""Muon (Jordan and others, 2024)."""

import math
from collections.abc import Callable

from rushlight._C import Tensor, bfloat16, linalg
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, check_option, require_dense
from rushlight.optim.optimizer import ParamsT

# What the rate is multiplied by, for a matrix's rows and columns.
_ADJUSTMENTS: dict[str, Callable[[int, int], float]] = {
    "original": lambda rows, columns: math.sqrt(max(1, rows / columns)),
    "spectral_unclamped": lambda rows, columns: math.sqrt(rows / columns),
    "match_rms_adamw": lambda rows, columns: 0.2 * math.sqrt(max(rows, columns)),
}


def _orthogonalized(matrix: Tensor, group: Group) -> Tensor:
    """Takes the singular values near 1, by the Newton-Schulz iteration of a quintic."""
    if matrix.size(0) > matrix.size(1):
        return _orthogonalized(matrix.mT, group).mT
    linear, cubic, quintic = group["ns_coefficients"]
    x = matrix.to(bfloat16)
    x = x / linalg.vector_norm(x).clamp_min(group["eps"])
    for _ in range(group["ns_steps"]):
        gram = x @ x.mT
        x = x.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(BuiltinOptimizer):
    """For matrices: steps by a nearly orthogonal matrix that points as the momentum does."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        is_known = adjust_lr_fn in (None, *_ADJUSTMENTS)
        check_option("adjust_lr_fn", adjust_lr_fn, is_known, f"None or one of {[*_ADJUSTMENTS]}")
        super().__init__(
            params,
            lr=lr,
            weight_decay=weight_decay,
            momentum=momentum,
            nesterov=nesterov,
            ns_coefficients=ns_coefficients,
            eps=eps,
            ns_steps=ns_steps,
            adjust_lr_fn=adjust_lr_fn,
        )
        for param in self._all_params():
            check_option("a parameter's shape", list(param.shape), param.dim() == 2, "a matrix")

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        require_dense("Muon", grads, real=True)
        rate, momentum = float(group["lr"]), group["momentum"]
        adjust = _ADJUSTMENTS[group["adjust_lr_fn"] or "original"]
        for param, grad, mean in zip(
            params, grads, *self._gather(params, "momentum_buffer"), strict=True
        ):
            mean.lerp_(grad, 1 - momentum)
            update = _orthogonalized(
                grad.lerp(mean, momentum) if group["nesterov"] else mean, group
            )
            param.mul_(1 - rate * group["weight_decay"])
            param.add_(update, alpha=-rate * adjust(*param.shape))
