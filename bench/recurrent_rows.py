"""Recurrent layers of one size of input and state, on 64 steps of 32 sequences."""

import functools
from collections.abc import Callable
from typing import Any

from bench.row import Array, Row, real

_STEPS, _BATCH = 64, 32


def _inputs(gates: int, width: int) -> list[Array]:
    weights = real(2, gates * width, width) * width**-0.5
    return [real(_STEPS, _BATCH, width), *weights]


def _work(kind: str, trains: bool, torch: Any, x: Any, *weights: Any) -> Callable[[], Any]:
    layer = getattr(torch.nn, kind)(x.size(-1), x.size(-1), device=x.device)
    with torch.no_grad():
        for parameter, value in zip(layer.parameters(), (*weights, 0.1, 0.1), strict=True):
            parameter[...] = value

    def infer() -> Any:
        with torch.no_grad():
            return layer(x)[0]

    def train() -> Any:
        return torch.autograd.grad(layer(x)[0].sum(), [*layer.parameters()])[1]

    return train if trains else infer


ROWS = [
    Row(
        f"{kind}, {'forward and backward' if trains else 'forward'}",
        functools.partial(_inputs, gates),
        functools.partial(_work, kind, trains),
        cpu_sizes=(256,),
        gpu_sizes=(256, 1024),
        targets=(1, 1, None),
        tolerance=1e-4,
    )
    for kind, gates in (("LSTM", 4), ("GRU", 3))
    for trains in (False, True)
]
