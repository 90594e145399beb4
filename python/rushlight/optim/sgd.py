"""Stochastic gradient descent."""

from collections.abc import Iterator
from contextlib import contextmanager

from rushlight._C import Tensor
from rushlight._C.functions import _sgd_step, zeros_like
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

        def descend(
            params: list[Tensor], grads: list[Tensor], buffers: list[Tensor], dampening: float
        ) -> None:
            _sgd_step(params, grads, buffers, group["lr"], momentum, dampening, *options)

        if not momentum:
            return descend(params, grads, [], 0)
        buffers = [self.state[param].get("momentum_buffer") for param in params]
        new = [i for i, buffer in enumerate(buffers) if buffer is None]
        if new:
            # A first gradient is not damped, and starts from rest each time that it is listed.
            starters = [params[i] for i in new]
            with self._new_buffers(starters) as zeros:
                descend(starters, [grads[i] for i in new], zeros, 0)
            old = [i for i, buffer in enumerate(buffers) if buffer is not None]
            params, grads, buffers = ([each[i] for i in old] for each in (params, grads, buffers))
        descend(params, grads, buffers, group["dampening"])

    @contextmanager
    def _new_buffers(self, params: list[Tensor]) -> Iterator[list[Tensor]]:
        """Zeros for a first step. After an error, only those that it has written are kept."""
        buffers = [zeros_like(param) for param in params]
        versions = [buffer._version for buffer in buffers]
        is_done = False
        try:
            yield buffers
            is_done = True
        finally:
            for param, buffer, version in zip(params, buffers, versions, strict=True):
                if is_done or buffer._version != version:
                    self.state[param]["momentum_buffer"] = buffer
