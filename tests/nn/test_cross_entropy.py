"""The losses of labels against SciPy, on each route of their kernels."""

import itertools

import numpy as np
import pytest
from scipy import special

import rushlight as torch
from rushlight.nn import functional as F
from support import peak_bytes, require, to_device, to_numpy

TOLERANCES = {"float32": 3e-6, "float64": 1e-13, "float16": 1e-3, "bfloat16": 8e-3}


def expected(scores, labels, weight, smoothing, gradient):
    """Each line's loss, and the gradient of the scores."""
    logs = special.log_softmax(np.moveaxis(scores.astype(float), 1, -1), -1)
    shares = (labels[..., None] == np.arange(len(weight))) * (1 - smoothing)
    shares = (shares + smoothing / len(weight)) * weight * (labels != -100)[..., None]
    slopes = (np.exp(logs) * shares.sum(-1, keepdims=True) - shares) * gradient[..., None]
    return -(shares * logs).sum(-1), np.moveaxis(slopes, -1, 1)


def assert_near(actual, wanted, tolerance):
    floor = tolerance * np.abs(wanted).max()
    np.testing.assert_allclose(to_numpy(actual.detach()), wanted, tolerance, floor)


def check_lines(device, dtype, shape, smoothing, arrange=lambda x: x):
    random = np.random.default_rng(shape)
    classes, lines = shape[1], (shape[0], *shape[2:])
    scores = to_device(random.normal(1000, 3, shape).astype("float32"), device)
    scores = arrange(scores.to(require(device, dtype))).detach().requires_grad_()
    labels = random.integers(classes, size=lines)
    labels.flat[:3] = classes - 1, -100, 0
    weight = random.integers(1, 9, classes) / 4 if smoothing else np.ones(classes)
    gradient = random.integers(1, 9, lines) / 4

    def ours(array):
        return to_device(array.astype("float32"), device).to(scores.dtype)

    options = {"weight": ours(weight), "label_smoothing": smoothing} if smoothing else {}
    losses = F.cross_entropy(scores, to_device(labels, device), reduction="none", **options)
    losses.backward(ours(gradient))
    wanted = expected(to_numpy(scores.detach()), labels, weight, smoothing, gradient)
    assert_near(losses, wanted[0], TOLERANCES[dtype])
    assert_near(scores.grad, wanted[1], TOLERANCES[dtype])


SHAPES = [(3, 1), (301, 10), (5, 127), (3, 128), (3, 1001), (4, 70_001)]
SHAPES += [(2, 5, 3), (2, 21, 9, 33), (3, 300, 16), (3, 40_000, 8)]


@pytest.mark.parametrize("smoothing", [0, 0.25])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_kind_of_line(device, shape, smoothing):
    check_lines(device, "float32", shape, smoothing)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("bfloat16", (3, 9001)), ("float16", (2, 70, 300)), ("float64", (300, 37))]
)
def test_other_dtypes(device, dtype, shape):
    check_lines(device, dtype, shape, 0.25 if dtype == "float64" else 0)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
        lambda x: torch.stack([x, x], -1)[..., 0],
        lambda x: torch.cat([x.new_zeros(1), x.mT.flatten()])[1:].view(x.mT.shape).mT,
    ],
    ids=["classes last", "strided", "unaligned"],
)
def test_layouts(device, arrange):
    check_lines(device, "float32", (3, 201, 9), 0, arrange)


def test_a_sure_prediction_keeps_its_small_loss_and_slope(device):
    scores = torch.tensor([[30.0, 0, -np.inf]], device=device, requires_grad=True)
    loss = F.cross_entropy(scores, torch.tensor([0], device=device))
    loss.backward()
    assert loss.item() == pytest.approx(np.exp(-30), rel=1e-6, abs=0)
    np.testing.assert_allclose(to_numpy(scores.grad), [[-np.exp(-30), np.exp(-30), 0]], 1e-6)


@pytest.mark.parametrize("classes", [3, 131])
def test_values_that_are_not_finite_stay_in_their_lines(device, classes):
    scores = np.zeros((6, classes), "float32")
    scores[0, -1], scores[1, -1], scores[2], scores[3, 0], scores[4] = (
        *(np.nan, np.inf, -np.inf, -np.inf, np.nan),
    )
    scores = to_device(scores, device).requires_grad_()
    losses = F.cross_entropy(scores, to_device([0, 0, 0, 0, -100, 0], device), reduction="none")
    losses.sum().backward()
    assert_near(losses[5], np.log(classes), 1e-6)
    np.testing.assert_equal(to_numpy(losses.detach()[:5]), [*[np.nan] * 3, np.inf, 0])
    assert scores.grad[:3].isnan().all()
    assert scores.grad[3:].isfinite().all()
    assert not scores.grad[4].any()


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_ignored_and_bad_labels(device, loss):
    scores = torch.zeros(2, 3, device=device, requires_grad=True)
    mean = loss(scores, to_device([-100, -100], device))
    mean.backward()
    assert mean.isnan()
    assert not scores.grad.any()
    for label in (3, -1, 2**32):
        with pytest.raises(IndexError, match=f"target {label} is out of bounds for 3 classes"):
            loss(scores, to_device([0, label], device)).item()


def test_the_mean_of_many_halves_does_not_overflow(device):
    scores = torch.zeros(70_000, 9, dtype=torch.float16, device=device)
    mean = F.cross_entropy(scores, torch.zeros(70_000, dtype=torch.int64, device=device))
    assert mean.item() == np.float16(np.log(9))


def test_only_the_gradient_is_as_large_as_the_scores(device):
    scores = torch.zeros(64, 4001, device=device, requires_grad=True)
    labels = torch.zeros(64, dtype=torch.int64, device=device)
    assert (
        peak_bytes(device, lambda: F.cross_entropy(scores, labels).backward())
        < 1.05 * scores.nbytes
    )


def test_chunks_bound_the_scores_in_memory(device):
    rows, weight = (torch.ones(n, 4, device=device, requires_grad=True) for n in (512, 1000))
    labels = torch.zeros(512, dtype=torch.int64, device=device)
    options = torch.nn.LinearCrossEntropyOptions(batch_chunk_size=32)

    def step():
        F.linear_cross_entropy(rows, weight, labels, options=options).backward()

    assert peak_bytes(device, step) < 512 * 1000 * 4 / 4
    assert_near(weight.grad[:, 0], 1 / 1000 - np.eye(1000)[0], 1e-5)


def test_chunks_can_be_differentiated_twice():
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_()
        for shape in [(3, 2), (4, 2), (4,)]
    ]
    options = {"options": torch.nn.LinearCrossEntropyOptions(batch_chunk_size=2)}

    def loss(rows, weight, bias):
        labels = torch.tensor([3, -100, 0])
        return F.linear_cross_entropy(rows, weight, labels, linear_bias=bias, **options)

    assert torch.autograd.gradgradcheck(loss, inputs)


def test_autocast_gives_a_float32_loss(device):
    rows, weight = torch.ones(2, 4, device=device), torch.ones(7, 4, device=device)
    labels = to_device([0, 1], device)
    with torch.autocast(device, torch.bfloat16):
        losses = F.cross_entropy(F.linear(rows, weight), labels)
        for loss in (losses, F.linear_cross_entropy(rows, weight, labels)):
            assert loss.item() == pytest.approx(np.log(7), rel=1e-6)


def collapsed(path, blank):
    return [label for label, _ in itertools.groupby(path) if label != blank]


@pytest.mark.parametrize("target", [[], [0], [0, 0], [2, 0, 2], [0, 0, 0]], ids=str)
def test_ctc_sums_every_path(device, target):
    logs = special.log_softmax(np.random.default_rng(0).normal(size=(4, 3)), 1).astype("float32")
    logs[1, 2] = -np.inf
    visits = np.zeros((4, 3))
    for path in itertools.product(range(3), repeat=4):
        if collapsed(path, 1) == target:
            visits[range(4), path] += np.exp(logs[range(4), path].sum())
    total = visits[0].sum()

    given = to_device(np.concatenate([logs, logs + np.nan]), device).requires_grad_()
    labels = torch.tensor(target, dtype=torch.int64)
    loss = F.ctc_loss(given, labels, 4, len(target), 1, "sum", zero_infinity=True)
    loss.backward()
    assert loss.item() == pytest.approx(-np.log(total) if total else 0, rel=1e-6)
    slopes = np.exp(logs) - visits / total if total else 0 * visits
    assert_near(given.grad, np.concatenate([slopes, 0 * slopes]), 1e-5)


@pytest.mark.parametrize(("steps", "length"), [(700, 600), (4096, 2), (4200, 3)])
def test_ctc_of_long_sequences(device, steps, length):
    """If every class is as likely, the loss follows from the count of paths."""
    logs = torch.full((steps, 2, 3), -np.log(3), dtype=require(device, "float64"), device=device)
    sequences = [(steps, length), (steps - 7, length - 1)]
    labels = torch.cat([torch.arange(n, device=device) % 2 + 1 for _, n in sequences])
    losses = F.ctc_loss(logs.requires_grad_(), labels, *zip(*sequences, strict=True), 0, "none")
    losses.sum().backward()
    ways = [special.gammaln([t + n + 1, 2 * n + 1, t - n + 1]) @ [1, -1, -1] for t, n in sequences]
    assert_near(losses, np.array([steps, steps - 7]) * np.log(3) - ways, 1e-11)
    # At each step the paths are somewhere, and the first starts on a blank or the first label.
    assert logs.grad.sum(2).abs().max() < 1e-8
    assert logs.grad[0, 0, 0].item() == pytest.approx(1 / 3 - (steps - length) / (steps + length))


def test_ctc_refuses_labels_that_are_no_class(device):
    with pytest.raises(IndexError, match="out of bounds"):
        F.ctc_loss(torch.zeros(3, 1, 4, device=device), to_device([[4]], device), [3], [1]).item()
