"""Pools, interpolation and padding, each with its gradient."""

from collections.abc import Callable
from typing import Any

from bench.loss_rows import row
from bench.row import Row, real


def on_images(name: str, shape: tuple[int, int, int], result: Callable[..., Any]) -> Row:
    return row(f"{name}, with gradient", lambda n: [real(n, *shape)], result, 4, 32)


MAPS = (64, 112, 112)
ROWS = [
    on_images("max_pool2d", MAPS, lambda f, x: f.max_pool2d(x, 3, 2, 1)),
    on_images("avg_pool2d", MAPS, lambda f, x: f.avg_pool2d(x, 2)),
    on_images("bilinear upsampling", MAPS, lambda f, x: f.interpolate(x, 224, mode="bilinear")),
    on_images("reflection padding", MAPS, lambda f, x: f.pad(x, (1, 1, 1, 1), "reflect")),
]
