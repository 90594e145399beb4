"""Convolutions as training and signal processing use them."""

from collections.abc import Callable
from typing import Any

from bench.row import Row, real


def row(
    name: str,
    image: tuple[int, ...],
    weight: tuple[int, ...],
    batches: tuple[int, int],
    stride: int = 1,
    dtype: str = "float32",
) -> Row:
    """Times all three directions, and compares the weight's gradient."""

    def work(torch: Any, *arrays: Any) -> Callable[[], Any]:
        x, w = ((0.1 * each).to(getattr(torch, dtype)).requires_grad_() for each in arrays)
        convolve = getattr(torch, f"conv{len(image) - 1}d")

        def step() -> Any:
            y = convolve(x, w, None, stride, weight[-1] // 2, 1, image[0] // weight[1])
            return torch.autograd.grad(y, (x, w), y.detach())[1]

        return step

    return Row(
        f"{name}, with gradients",
        lambda batch: [real(batch, *image), real(*weight)],
        work,
        batches[:1],
        batches[1:],
        (1, 1, 1),
        compared=lambda gradient: gradient.float(),
        tolerance=1e-4 if dtype == "float32" else 2e-3,
    )


ROWS = [
    row("conv2d 3 x 3, 64 channels", (64, 56, 56), (64, 64, 3, 3), (4, 64)),
    row("conv2d 3 x 3, 256 channels", (256, 14, 14), (256, 256, 3, 3), (4, 64)),
    row("conv2d 3 x 3, stride 2", (64, 56, 56), (128, 64, 3, 3), (4, 64), stride=2),
    row("conv2d 1 x 1", (256, 28, 28), (128, 256, 1, 1), (8, 64)),
    row("conv2d 3 x 3, depthwise", (96, 56, 56), (96, 1, 3, 3), (8, 64)),
    row("conv2d 3 x 3, float16", (256, 14, 14), (256, 256, 3, 3), (1, 64), dtype="float16"),
    row("conv1d, one filter of 513", (1, 50_000), (1, 1, 513), (2, 40)),
    row("conv1d, stride 441", (1, 441_000), (160, 1, 581), (2, 20), stride=441),
]
