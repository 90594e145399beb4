"""Functions that we compile and PyTorch runs eagerly. Each row's work also takes a `Compiler`."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bench import model_rows
from bench.core_rows import LARGE_CPU, LARGE_GPU
from bench.model_rows import Compiler
from bench.row import Row, real

# By then a function is being replayed, so that is the result which is compared.
WARM_UP_CALLS = 3


def _chain(torch: Any, *tensors: Any, compiler: Compiler) -> Callable[[], Any]:
    def chain(a: Any, b: Any) -> Any:
        return torch.sigmoid(a * b + a) * 0.5 + b

    return functools.partial(compiler(torch, chain), *tensors)


def _layer_norm(torch: Any, *tensors: Any, compiler: Compiler) -> Callable[[], Any]:
    def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
        centred = x - x.mean(-1, keepdim=True)
        variance = (centred * centred).mean(-1, keepdim=True)
        return centred * torch.rsqrt(variance + 1e-5) * weight + bias

    return functools.partial(compiler(torch, layer_norm), *tensors)


def _layer_norm_row(width: int) -> Row:
    return Row(
        f"layer norm by hand, rows of {width:,}",
        lambda rows: [real(rows, width), real(width) + 1, real(width)],
        _layer_norm,
        (LARGE_CPU[0] // width,),
        (LARGE_GPU[0] // width,),
        targets=(1, 1, 1),
    )


def _perceptron_step(torch: Any, x: Any, wanted: Any, compiler: Compiler) -> Any:
    nn = torch.nn

    def make() -> Any:
        sizes = (x.size(1), 256), (256, 256)
        hidden = (nn.Sequential(nn.Linear(*size), nn.GELU()) for size in sizes)
        return nn.Sequential(*hidden, nn.Linear(256, wanted.size(1)))

    model = model_rows.seeded(torch, make, x.device)
    return model_rows.training(torch, model, lambda: (model(x) - wanted).square().mean(), compiler)


CHAIN = Row(
    "sigmoid(a * b + a) * 0.5 + b",
    lambda size: [real(size), real(size) + 1],
    _chain,
    LARGE_CPU,
    LARGE_GPU,
    targets=(5, 3.5, 3.5),
)
LAYER_NORMS = [_layer_norm_row(width) for width in (768, 1001, 4096)]
DECODING = replace(model_rows.DECODING, targets=(1.1, 8, 6))
PERCEPTRON = Row(
    "a perceptron, a training step on samples",
    lambda count: [real(count, 128), real(count, 10)],
    _perceptron_step,
    (64, 97),
    (64, 97),
    targets=(1, 1, 1),
    tolerance=1e-4,
)


def _only_ours(torch: Any, function: Any, _state: Sequence[Any] = ()) -> Any:
    return torch.compile(function) if torch.__name__ == "rushlight" else function


def _against_eager(row: Row) -> Row:
    def prepare(*arguments: Any) -> Callable[[], Any]:
        work = row.work(*arguments, compiler=_only_ours)
        for _ in range(WARM_UP_CALLS):
            work()
        return work

    return replace(row, name=f"{row.name}, compiled", work=prepare)


ROWS = [*map(_against_eager, [CHAIN, *LAYER_NORMS, DECODING, PERCEPTRON, model_rows.TRAINING])]
