"""Stochastic gradient descent."""

from rushlight._C import Tensor
from rushlight._C.functions import _sgd_step
from rushlight.optim._builtin import BuiltinOptimizer, Group, Rate, check_option
from rushlight.optim.optimizer import ParamsT

__all__ = ["SGD"]


class SGD(BuiltinOptimizer):
    """Gradient descent, with momentum if asked. Gradients may be sparse."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        is_valid = not nesterov or (momentum > 0 and dampening == 0)
        check_option("nesterov", nesterov, is_valid, "it only with momentum and no dampening")
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )

    def _update(self, group: Group, params: list[Tensor], grads: list[Tensor]) -> None:
        momentum = group["momentum"]
        options = group["weight_decay"], bool(group["nesterov"]), bool(group["maximize"])

        def descend(params: list[Tensor], grads: list[Tensor], dampening: float) -> None:
            (buffers,) = self._gather(params, bool(momentum) and "momentum_buffer")
            _sgd_step(params, grads, buffers, group["lr"], momentum, dampening, *options)

        if not (momentum and group["dampening"]):
            return descend(params, grads, 0)
        # A parameter's first gradient is not damped.
        is_new = ["momentum_buffer" not in self.state[param] for param in params]
        versions = {p: p._version for p, new in zip(params, is_new, strict=True) if new}
        try:
            for wanted, dampening in ((True, 0), (False, group["dampening"])):
                chosen = [i for i, new in enumerate(is_new) if new is wanted]
                descend([params[i] for i in chosen], [grads[i] for i in chosen], dampening)
        except BaseException:
            # A first step that was not taken is still to come.
            for param, version in versions.items():
                if param._version == version:
                    self.state[param].pop("momentum_buffer", None)
            raise
