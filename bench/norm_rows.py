"""Norms, activations and dropout."""

from collections.abc import Callable
from typing import Any

from bench.row import Row, real


def row(
    name: str, shape: tuple[int, ...], result: Callable[..., Any], sizes: tuple[int, int]
) -> Row:
    """Times `result(functional, x, weight, bias)` and its gradients, for a batch of that shape."""

    def work(torch: Any, *leaves: Any) -> Callable[[], Any]:
        def forward() -> Any:
            return result(torch.nn.functional, *leaves)

        seed = leaves[0].flip(0)
        for leaf in leaves:
            leaf.requires_grad_()
        return lambda: torch.autograd.grad(forward(), leaves, seed, allow_unused=True)[0]

    return Row(
        f"{name}, with gradients",
        lambda n: [real(n, *shape), real(shape[0]), real(shape[0])],
        work,
        sizes[:1],
        sizes[1:],
        (1, 1, 1),
    )


ROWS = [
    row("layer_norm", (768,), lambda f, x, w, b: f.layer_norm(x, (768,), w, b), (4096, 65536)),
    row("rms_norm", (4096,), lambda f, x, w, _: f.rms_norm(x, (4096,), w), (1024, 16384)),
    row(
        "batch_norm",
        (64, 56, 56),
        lambda f, x, w, b: f.batch_norm(x, None, None, w, b, training=True),
        (32, 256),
    ),
    row("group_norm", (320, 32, 32), lambda f, x, w, b: f.group_norm(x, 32, w, b), (16, 128)),
    row("gelu", (3072,), lambda f, x, *_: f.gelu(x), (2048, 16384)),
    row("silu", (3072,), lambda f, x, *_: f.silu(x), (2048, 16384)),
]
