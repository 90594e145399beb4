"""Losses and embeddings, each with its gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.row import Array, Row, real

VOCABULARY = 50257


def words(*shape: int, among: int = VOCABULARY) -> Array:
    """As in text, a few are very common."""
    return (np.random.default_rng(shape).random(shape) ** 6 * among).astype(np.int64)


def row(
    name: str,
    inputs: Callable[[int], list[Array]],
    result: Callable[..., Any],
    cpu_size: int,
    gpu_size: int,
) -> Row:
    """Times `result(functional, *tensors)` and the gradient of the first tensor."""

    def work(torch: Any, first: Any, *others: Any) -> Callable[[], Any]:
        def forward() -> Any:
            return result(torch.nn.functional, first, *others)

        first.requires_grad_()
        ones = torch.ones_like(forward())
        return lambda: torch.autograd.grad(forward(), first, ones)[0]

    return Row(name, inputs, work, (cpu_size,), (gpu_size,), (1, 1, 1))


ROWS = [
    row(
        "cross_entropy of words, with gradient",
        lambda n: [real(n, VOCABULARY), words(n)],
        lambda f, scores, labels: f.cross_entropy(scores, labels),
        256,
        4096,
    ),
    row(
        "cross_entropy of pixels, with gradient",
        lambda n: [real(n, 21, 256, 256), words(n, 256, 256, among=21)],
        lambda f, scores, labels: f.cross_entropy(scores, labels),
        4,
        16,
    ),
    row(
        "embedding, with gradient",
        lambda n: [real(VOCABULARY, 768), words(n)],
        lambda f, table, indices: f.embedding(indices, table),
        256,
        4096,
    ),
    row(
        "binary_cross_entropy_with_logits, with gradient",
        lambda n: [real(n, 1000), (real(n, 1000) > 1).astype(np.float32)],
        lambda f, scores, targets: f.binary_cross_entropy_with_logits(scores, targets),
        4096,
        16384,
    ),
]
