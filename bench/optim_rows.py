"""Steps of optimisers, and clipping. PyTorch's optimisers are its fused ones."""

from collections.abc import Callable
from typing import Any

from bench.row import Array, Row, real

_BLOCK = [(768, 2304), (768, 768), (768, 3072), (3072, 768), (2304,), (3072,), *[(768,)] * 6]


def blocks(count: int) -> list[Array]:
    """The parameters of that many blocks of GPT-2."""
    return [real(*shape) for shape in _BLOCK] * count


def with_gradients(params: tuple[Any, ...]) -> tuple[Any, ...]:
    for param in params:
        param.grad = param.clone()
    return params


def stepping(name: str, **options: float) -> Callable[..., Callable[[], Any]]:
    def work(torch: Any, *params: Any) -> Callable[[], Any]:
        optimizer = getattr(torch.optim, name)(with_gradients(params), fused=True, **options)
        return lambda: optimizer.step() or params[0]

    return work


def clipping(torch: Any, *params: Any) -> Callable[[], Any]:
    """The bound falls, so that every call has to scale the gradients."""
    with_gradients(params)
    bound = 1000.0

    def clip() -> Any:
        nonlocal bound
        bound *= 0.999
        return torch.nn.utils.clip_grad_norm_(params, bound)

    return clip


ROWS = [
    Row("AdamW, blocks of GPT-2", blocks, stepping("AdamW"), (2,), (12,), (1, 1, 1)),
    Row("SGD, blocks of GPT-2", blocks, stepping("SGD", momentum=0.9), (2,), (12,), (1, 1, 1)),
    Row(
        "AdamW, tiny tensors",
        lambda n: [real(65)] * n,
        stepping("AdamW"),
        (300,),
        (300,),
        (1, 1, 1),
    ),
    # On the CPU, PyTorch's norm of two million numbers is off by 4e-5.
    Row(
        "clip_grad_norm_, blocks of GPT-2", blocks, clipping, (2,), (12,), (1, 1, 1), tolerance=2e-4
    ),
]
