"""The norms, on each route of their kernels, against NumPy in float64."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.nn import functional as F
from support import cpu_threads, require, to_device, to_doubles

EPS = 1e-5
TOLERANCES = {"float64": 1e-13, "float32": 3e-6, "float16": 1e-3, "bfloat16": 8e-3}


class Case(NamedTuple):
    kind: str  # layer, rms, group, batch or frozen
    shape: tuple[int, ...]
    groups: int = 1
    channels_last: bool = False

    def __str__(self):
        return "-".join(map(str, [self.kind, *self.shape] + ["last"] * self.channels_last))

    @property
    def is_rows(self):
        return self.kind in ("layer", "rms")

    def arrange(self, x):
        return x.contiguous(memory_format=torch.channels_last) if self.channels_last else x

    def run(self, x, weight, bias, running):
        if self.kind == "layer":
            return F.layer_norm(x, x.shape[1:], weight, bias, EPS)
        if self.kind == "rms":
            return F.rms_norm(x, x.shape[1:], weight, EPS)
        if self.kind == "group":
            return F.group_norm(x, self.groups, weight, bias, EPS)
        return F.batch_norm(x, *running, weight, bias, self.kind == "batch", 0.25, EPS)

    def expected(self, x, weight, bias, running, gradient):
        """The output, the three gradients, and the running statistics afterwards."""
        channels = self.shape[1]
        groups = channels if self.kind in ("batch", "frozen") else self.groups
        grouped = (len(x), groups, channels // groups, -1)
        x, gradient = x.reshape(grouped), gradient.reshape(grouped)
        weight, bias = weight.reshape(grouped[1:]), bias.reshape(grouped[1:])

        def mean(values):
            return values.mean((0, 3) if self.kind == "batch" else (2, 3), keepdims=True)

        centre = mean(x) * (self.kind != "rms")
        variance = mean((x - centre) ** 2)
        if self.kind == "frozen":
            centre, variance = (each.reshape(-1, 1, 1) for each in running)
        elif self.kind == "batch":
            found = centre, variance / (1 - channels / x.size)
            running = [0.75 * a + 0.25 * b.ravel() for a, b in zip(running, found, strict=True)]
        standard = (x - centre) / np.sqrt(variance + EPS)
        slope = gradient * weight
        if self.kind != "frozen":
            slope = slope - mean(slope) * (self.kind != "rms") - standard * mean(slope * standard)
        output = standard * weight + bias * (self.kind != "rms")
        sums = (gradient * standard).sum((0, 3)), gradient.sum((0, 3))
        return [output, slope / np.sqrt(variance + EPS), *sums, *running]


LAYER, ODD_ROWS = Case("layer", (37, 768)), Case("layer", (5, 1001))
LONG_ROWS = Case("layer", (2, 40_004))
BATCH, LARGE_BATCH = Case("batch", (6, 5, 7, 7)), Case("batch", (9, 2, 60, 70))
BATCH_LAST = Case("batch", (3, 136, 15, 13), channels_last=True)
GROUP = Case("group", (3, 6, 10, 10), groups=2)
FROZEN = Case("frozen", (2, 6, 7, 7))
ROUTES = [
    *(LAYER, ODD_ROWS, LONG_ROWS, BATCH, LARGE_BATCH, BATCH_LAST, GROUP, FROZEN),
    Case("rms", (300, 20)),
    Case("group", (2, 15, 9, 31), groups=3, channels_last=True),
    Case("frozen", (2, 12, 9, 5), channels_last=True),
]
MORE_ROUTES = [
    *(Case("layer", shape) for shape in [(700, 3), (4, 1), (1, 64), (3, 16_384), (2, 8193)]),
    *(Case("rms", shape) for shape in [(37, 768), (2, 20_001)]),
    *(Case("batch", shape) for shape in [(5000, 3), (2, 1), (3, 2052), (1, 3, 9001), (99, 3, 2)]),
    Case("batch", (33, 12)),
    Case("group", (5, 8), groups=2),
    Case("group", (3, 4, 6, 6), groups=4),
    Case("group", (2, 4, 5, 5), groups=4, channels_last=True),
    Case("group", (2, 2, 20_000), groups=1),
    Case("frozen", (1, 3, 5000)),
]


def draw(case, device, dtype, parameter_dtype=None, offset=0):
    """The input, the weight, the bias, the running statistics and the output's gradient."""
    rng = np.random.default_rng(len(case.shape))

    def tensor(values, name):
        return torch.from_numpy(values).to(require(device, name)).to(device)

    x, gradient = (
        case.arrange(tensor(rng.normal(mean, 2, case.shape), dtype)) for mean in (offset + 1, 0.3)
    )
    vectors = [tensor(rng.uniform(0.5, 2, case.shape[1]), parameter_dtype or dtype) for _ in "1234"]
    return x, *vectors[:2], vectors[2:], gradient


def compare(case, x, weight, bias, running, gradient, tolerance, wanted=(0, 1, 2)):
    given = [
        np.full(case.shape[1], 1.0 - i) if t is None else to_doubles(t)
        for i, t in enumerate((weight, bias))
    ]
    expected = case.expected(
        to_doubles(x), *given, [*map(to_doubles, running)], to_doubles(gradient)
    )
    wanted = [i for i in wanted if (i, case.kind) != (2, "rms")]
    leaves = [(x, weight, bias)[i].requires_grad_() for i in wanted]
    output = case.run(x, weight, bias, running)
    assert (output.dtype, output.stride()) == (x.dtype, x.stride())
    gradients = torch.autograd.grad(output, leaves, gradient)
    positions = [0, *(i + 1 for i in wanted), 4, 5]
    for position, got in zip(positions, [output, *gradients, *running], strict=True):
        right = expected[position].ravel()
        bound = tolerance * max(1, abs(right).max())
        np.testing.assert_allclose(
            to_doubles(got).ravel(), right, 0, bound, err_msg=f"at {position}"
        )


def sweep(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


@pytest.mark.parametrize(
    ("case", "dtype", "parameter_dtype"),
    [
        *((case, "float32", None) for case in ROUTES),
        (BATCH, "bfloat16", "float32"),
        (Case("layer", (5, 12)), "float64", None),
        *(sweep(case, "float32", None) for case in MORE_ROUTES),
        *(sweep(case, dtype, None) for case in ROUTES for dtype in ("float16", "float64")),
    ],
    ids=str,
)
def test_values_gradients_and_running_statistics(device, case, dtype, parameter_dtype):
    compare(case, *draw(case, device, dtype, parameter_dtype), TOLERANCES[dtype])


@pytest.mark.parametrize(
    "case", [Case("layer", (5, 12)), *map(sweep, [BATCH, BATCH_LAST, FROZEN])], ids=str
)
@pytest.mark.parametrize(("absent", "wanted"), [((1, 2), [0]), ((1,), [2]), ((), [1])], ids=str)
def test_some_parameters_and_some_gradients(device, case, absent, wanted):
    arguments = [None if i in absent else a for i, a in enumerate(draw(case, device, "float32"))]
    compare(case, *arguments, TOLERANCES["float32"], wanted)


@pytest.mark.parametrize("case", [LAYER, LONG_ROWS, BATCH, LARGE_BATCH, BATCH_LAST, GROUP], ids=str)
def test_a_large_mean_costs_only_its_own_rounding(device, case):
    x, weight, bias, running, gradient = draw(case, device, "float32", offset=30_000)
    expected = case.expected(
        *map(to_doubles, (x, weight, bias)), [*map(to_doubles, running)], to_doubles(gradient)
    )
    output = case.run(x, weight, bias, running)
    # The mean is a multiple of 2^-9, and the weight over the deviation is about 1 at most.
    np.testing.assert_allclose(to_doubles(output).ravel(), expected[0].ravel(), 0, 1.2 * 2**-10)
    np.testing.assert_allclose(to_doubles(running[1]), expected[5], 1e-6)
    constant = case.run(torch.full_like(x, 12345.678), weight, torch.zeros_like(bias), running)
    assert constant.abs().max() == 0


@pytest.mark.parametrize("case", [ODD_ROWS, LARGE_BATCH, BATCH_LAST], ids=str)
def test_a_nan_spoils_only_its_own_set(device, case):
    x, *rest, _ = draw(case, device, "float32")
    x[(-1,) * x.ndim] = math.nan
    expected = np.zeros(case.shape, bool)
    expected[-1 if case.is_rows else (slice(None), -1)] = True
    np.testing.assert_array_equal(np.isnan(to_doubles(case.run(x, *rest))), expected)


def test_operands_may_be_unaligned_strided_or_expanded(device):
    x, weight, bias, running, gradient = draw(LAYER, device, "float32")
    shifted = torch.cat([weight[:1], weight])[1:]
    strided = torch.stack([bias, bias], 1)[:, 0]
    compare(LAYER, x, shifted, strided, running, gradient[:1].expand_as(x), 3e-6)

    x, weight, bias, running, gradient = draw(BATCH, device, "float32")
    compare(BATCH, x, weight, bias, torch.stack(running, 1).unbind(1), gradient.mT, 3e-6)


@pytest.mark.parametrize("case", [Case("layer", (700, 300)), LARGE_BATCH, BATCH_LAST], ids=str)
def test_the_number_of_threads_changes_no_bit(case):
    def results(threads):
        *leaves, running, gradient = draw(case, "cpu", "float32")
        with cpu_threads(threads):
            output = case.run(*(leaf.requires_grad_() for leaf in leaves), running)
            return [output, *torch.autograd.grad(output, leaves, gradient), *running]

    assert all(map(torch.equal, results(1), results(3)))


@pytest.mark.parametrize("kind", ["layer", "rms", "group", "batch", "frozen"])
def test_second_derivatives(kind):
    case = Case(
        kind, (3, 4) if kind in ("layer", "rms") else (2, 4, 2), groups=1 + (kind == "group")
    )
    *leaves, running, _ = draw(case, "cpu", "float64")
    leaves = [leaf.requires_grad_() for leaf in leaves]
    assert gradgradcheck(lambda *given: case.run(*given, running), leaves)


def test_the_statistics_of_groups_have_gradients():
    x = draw(Case("group", (2, 4, 3)), "cpu", "float64")[0].requires_grad_()
    assert gradcheck(lambda x: torch.native_group_norm(x, None, None, 2, 4, 3, 2, EPS), [x])


def test_evaluation_keeps_the_statistics_that_it_used(device):
    x, weight, bias, running, gradient = draw(FROZEN, device, "float32")
    arguments = (x, weight, bias)
    expected = FROZEN.expected(
        *map(to_doubles, arguments), [*map(to_doubles, running)], to_doubles(gradient)
    )
    output = FROZEN.run(x.requires_grad_(), weight.requires_grad_(), bias, running)
    F.batch_norm(x.detach(), *running, training=True)
    output.add_(1).backward(gradient)
    np.testing.assert_allclose(to_doubles(x.grad).ravel(), expected[1].ravel(), 1e-5)


def test_instance_norm_averages_the_statistics_of_its_samples(device):
    values = np.random.default_rng(0).normal(3, 2, (3, 4, 36)).astype(np.float32)
    mean, variance = torch.ones(2, 4, device=device)
    F.instance_norm(to_device(values, device), mean, variance, momentum=0.5)
    np.testing.assert_allclose(to_doubles(mean), (1 + values.mean((0, 2))) / 2, 1e-6)
    np.testing.assert_allclose(to_doubles(variance), (1 + values.var(2, ddof=1).mean(0)) / 2, 1e-6)


@pytest.mark.parametrize("kind", ["layer", "group", "batch", "frozen"])
def test_an_empty_batch_gives_zero_gradients_and_changes_no_statistic(device, kind):
    case = Case(kind, (0, 4))
    x, weight, bias, running, gradient = draw(case, device, "float32")
    before = [*map(torch.clone, running)]
    case.run(x, weight.requires_grad_(), bias.requires_grad_(), running).backward(gradient)
    assert weight.grad.tolist() == bias.grad.tolist() == [0] * 4
    assert all(map(torch.equal, running, before))


def test_a_half_vector_of_zeros_or_large_numbers_is_normalized(device):
    x = torch.tensor([[0, 0], [48_000, 64_000]], dtype=torch.float16, device=device)
    np.testing.assert_allclose(to_doubles(F.normalize(x)), [[0, 0], [0.6, 0.8]], 1e-3)


X, VECTOR = torch.ones(2, 4, 3), torch.ones(4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: F.layer_norm(X, (4,)), RuntimeError, "ends in normalized_shape"),
        (lambda: F.layer_norm(X, (3,), VECTOR), RuntimeError, r"weight has shape \[4\]"),
        (lambda: F.layer_norm(X.long(), (3,)), NotImplementedError, "int64"),
        (lambda: F.group_norm(X, 0), RuntimeError, "num_groups is 0"),
        (lambda: F.group_norm(X, 2, VECTOR[:3]), RuntimeError, "expected 4 elements"),
        (lambda: F.group_norm(X, 2, VECTOR.double()), RuntimeError, "same dtype as input"),
        (lambda: F.group_norm(X.half(), 2, VECTOR, VECTOR.half()), RuntimeError, "as weight"),
        (lambda: F.group_norm(X, 2, VECTOR.to("meta")), RuntimeError, "same device"),
        (lambda: F.batch_norm(X, None, None), RuntimeError, "in evaluation"),
        (lambda: F.batch_norm(X, VECTOR, None), ValueError, "both or neither"),
        (lambda: F.batch_norm(X[:1, :, :1], None, None, training=True), ValueError, "1 value"),
        (lambda: F.batch_norm(X, VECTOR, VECTOR.clone().requires_grad_()), RuntimeError, "grad"),
        (lambda: F.instance_norm(X, VECTOR, VECTOR[:1].expand(4)), RuntimeError, "running_var"),
        (lambda: F.instance_norm(X[..., :1]), ValueError, "1 spatial element"),
        (lambda: F.local_response_norm(X, 0), RuntimeError, "size is 0"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
