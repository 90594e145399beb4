"""A compiled linear layer of one row, which on a GPU takes in the maps that follow it."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import functional as F
from support import require, to_device, to_doubles

# Enough for a trace, a plain replay, a recording and a replay of that.
CALLS = 4


def draw(random, device, dtype, *shape):
    values = random.standard_normal(shape, dtype=np.float32)
    return to_device(values, device).to(require(device, dtype))


@pytest.mark.parametrize(
    ("dtype", "length", "tolerance"),
    [("float32", 768, 1e-6), ("float32", 131, 1e-6), ("float16", 3072, 2e-3)],
)
def test_a_layer_with_its_activation_and_residual(device, dtype, length, tolerance):
    random = np.random.default_rng(0)
    layer = torch.compile(lambda x, w, b, r: F.linear(x, w, b).relu() + r)
    for _ in range(CALLS):
        x, w, b, r = (
            draw(random, device, dtype, *shape) for shape in [(1, 1, length), (7, length), [7], [7]]
        )
        result = to_doubles(layer(x, w, b, r))
        x, w, b, r = map(to_doubles, (x, w, b, r))
        bound = tolerance * 4 * length**0.5
        np.testing.assert_allclose(result, np.maximum(x @ w.T + b, 0) + r, 0, bound)
    assert torch.compiler.stats(layer).steps == (2 if device == "cpu" else 1)


def test_a_sum_into_the_layers_own_input_waits_for_all_rows(device):
    random = np.random.default_rng(0)
    weight = draw(random, device, "float32", 128, 130)[:, 1:-1] / 16
    step = torch.compile(lambda x: x.add_(F.linear(x, weight)))
    x = draw(random, device, "float32", 128)
    for _ in range(CALLS):
        before, matrix = map(to_doubles, (x, weight))
        np.testing.assert_allclose(to_doubles(step(x)), before + matrix @ before, 0, 2e-5)
    assert torch.compiler.stats(step).replays == CALLS - 1
