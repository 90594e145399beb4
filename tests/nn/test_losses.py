"""The losses of numbers where their plain formulas overflow or cancel."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import functional as F
from support import to_device, to_numpy

INF, NAN = np.inf, np.nan
TINY = np.exp(-40)

# The loss, its input and target, and the expected value and slope.
CASES = [
    (F.binary_cross_entropy_with_logits, 40, 1, TINY, -TINY),
    (F.binary_cross_entropy_with_logits, -40, 0, TINY, TINY),
    (F.binary_cross_entropy_with_logits, -1e30, 1, 1e30, -1),
    (F.binary_cross_entropy_with_logits, -INF, 0, 0, 0),
    (F.binary_cross_entropy_with_logits, NAN, 1, NAN, NAN),
    (F.soft_margin_loss, -200, 1, 200, -1),
    (F.soft_margin_loss, -40, -1, TINY, TINY),
    (F.binary_cross_entropy, 1e-10, 0, 1e-10, 1),
    (F.binary_cross_entropy, 0, 1, 100, -1e12),
    (F.kl_div, -INF, 0, 0, 0),
    (F.huber_loss, 1e30, 0, 1e30, 1),
    (F.smooth_l1_loss, -INF, 0, INF, -1),
    (F.mse_loss, 1.5e19, 0, 2.25e38, 3e19),
    (F.mse_loss, INF, 0, INF, INF),
    (F.mse_loss, NAN, 0, NAN, NAN),
]


@pytest.mark.parametrize(("loss", "given", "target", "value", "slope"), CASES)
def test_extremes(device, loss, given, target, value, slope):
    x = torch.full((37,), float(given), device=device, requires_grad=True)
    losses = loss(x, torch.full_like(x, target), reduction="none")
    losses.sum().backward()
    np.testing.assert_allclose(to_numpy(losses.detach()), value, 1e-6)
    np.testing.assert_allclose(to_numpy(x.grad), slope, 1e-6)


def test_squares_of_halves_may_exceed_their_range(device):
    errors = torch.tensor([300, 0], dtype=torch.float16, device=device)
    assert F.mse_loss(errors, torch.zeros_like(errors)).item() == np.float16(45000)


def test_cosine_of_huge_and_tiny_vectors(device):
    a, b = (to_device(np.float32(v), device) for v in ([[3e30, 4e30]], [[4e-30, 3e-30]]))
    assert F.cosine_similarity(a, b, eps=0).item() == pytest.approx(0.96)


def test_many_labels_against_every_pair(device):
    random = np.random.default_rng(0)
    scores = random.integers(-16, 16, (4, 50)).astype("float32") / 8 + 4096
    labels = random.integers(50, size=(4, 50))
    labels[[0, 1, 2], [0, 1, 20]] = -1
    wanted = []
    for row, given in zip(scores, labels, strict=True):
        chosen = given[np.cumsum(given < 0) == 0]
        wanted.append((1 - row[chosen, None] + np.delete(row, chosen)).clip(0).sum() / 50)
    losses = F.multilabel_margin_loss(
        to_device(scores, device), to_device(labels, device), reduction="none"
    )
    np.testing.assert_allclose(to_numpy(losses), wanted, 1e-6)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: F.binary_cross_entropy(x + 1, x), RuntimeError),
        (lambda x: F.binary_cross_entropy(x, -x, x), RuntimeError),
        (lambda x: F.gaussian_nll_loss(x, x, -x), ValueError),
        (lambda x: F.multi_margin_loss(x, x.sum(1).long() + 2), RuntimeError),
        (lambda x: F.multilabel_margin_loss(x, x.long() - 2), RuntimeError),
    ],
)
def test_values_that_have_no_meaning(device, call, error):
    with pytest.raises(error):
        call(torch.full((2, 3), 0.5, device=device)).item()


def test_the_deprecated_flags_choose_the_reduction():
    x, zeros = torch.tensor([1.0, 3.0]), torch.zeros(2)
    with pytest.warns(UserWarning, match="reduction='sum'"):
        assert F.l1_loss(x, zeros, size_average=False).item() == 4
    with pytest.warns(UserWarning, match="reduction='none'"):
        assert torch.nn.L1Loss(size_average=False, reduce=False)(x, zeros).tolist() == [1, 3]
    with pytest.warns(UserWarning, match="target size"):
        F.mse_loss(x, zeros[:, None])
