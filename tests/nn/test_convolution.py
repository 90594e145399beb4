"""The three directions of a convolution, against sums over its taps in NumPy.

The values are small integers, so that every route must give exactly the same numbers.
"""

import dataclasses

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import grad
from support import cpu_threads, require, to_device, to_numpy


@dataclasses.dataclass(frozen=True)
class Case:
    image: tuple[int, ...]
    weight: tuple[int, ...]
    stride: int | tuple[int, ...] = 1
    padding: int | tuple[int, ...] = 0
    dilation: int | tuple[int, ...] = 1

    @property
    def groups(self):
        return self.image[1] // self.weight[1]

    @property
    def settings(self):
        return self.stride, self.padding, self.dilation, self.groups

    @property
    def steps(self):
        return [np.broadcast_to(each, len(self.image) - 2) for each in self.settings[:3]]

    @property
    def room(self):
        _, padding, dilation = self.steps
        return self.image[2:] + 2 * padding - dilation * (np.array(self.weight[2:]) - 1) - 1

    @property
    def response(self):
        return (self.image[0], self.weight[0], *(self.room // self.steps[0] + 1).tolist())


def directions(case, x, w, y):
    """The response to `x`, and the gradients of `x` and `w` for the response's `y`."""
    stride, padding, dilation = case.steps
    x = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)])
    x, y = (a.reshape(len(a), case.groups, -1, *a.shape[2:]) for a in (x, y))
    w = w.reshape(case.groups, -1, *w.shape[1:])
    out, dx, dw = np.zeros_like(y), np.zeros_like(x), np.zeros_like(w)
    flat = y.reshape(*y.shape[:3], -1)
    for tap in np.ndindex(*case.weight[2:]):
        starts = tap * dilation
        window = (..., *map(slice, starts, starts + (y.shape[3:] * stride - stride + 1), stride))
        met = x[window].reshape(*x.shape[:3], -1)
        out += (w[..., *tap] @ met).reshape(y.shape)
        dx[window] += (w[..., *tap].conj().mT @ flat).reshape(dx[window].shape)
        dw[..., *tap] = (flat @ met.conj().mT).sum(0)
    dx = dx[..., *map(slice, padding, padding + case.image[2:])]
    return out.reshape(case.response), dx.reshape(case.image), dw.reshape(case.weight)


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def with_gaps(tensor):
    return torch.stack([tensor, tensor], -1)[..., 1]


def check(case, device, dtype="float32", lay_out=lambda tensor: tensor):
    dtype = require(device, dtype)
    generator = np.random.default_rng(0)

    def draw(shape):
        parts = generator.integers(-3, 4, (2, *shape)).astype(float)
        array = parts[0] + 1j * parts[1] if dtype.is_complex else parts[0]
        return array, placed(array).to(device)

    def placed(array):
        exact = dtype.is_floating_point or dtype.is_complex
        return torch.from_numpy(array if exact else array.astype(np.int64)).to(dtype)

    arrays, tensors = zip(*map(draw, (case.image, case.weight, case.response)), strict=True)
    x, w, y = map(lay_out, tensors)
    out, dx, dw = directions(case, *arrays)
    (bias, our_bias), (shift, our_shift) = draw(case.weight[:1]), draw(case.image[1:2])
    dims = len(case.image) - 2
    stride, padding, dilation, groups = case.settings
    extra = (case.room % case.steps[0]).tolist()
    pairs = [
        (getattr(torch, f"conv{dims}d")(x, w, our_bias, *case.settings), (out.T + bias[:, None]).T),
        (grad.conv2d_weight(x, case.weight, y, *case.settings), dw),
        (
            getattr(torch, f"conv_transpose{dims}d")(
                y, w.conj(), our_shift, stride, padding, extra, groups, dilation
            ),
            (dx.T + shift[:, None]).T,
        ),
    ]
    for actual, expected in pairs:
        np.testing.assert_array_equal(to_numpy(actual), to_numpy(placed(expected)), strict=True)


CASES = {
    "one pixel": Case((1, 1, 1, 1), (1, 1, 1, 1)),
    "ragged tiles": Case((2, 37, 9, 11), (70, 37, 3, 3), padding=1),
    "unequal phases": Case((2, 18, 13, 12), (20, 18, 3, 3), stride=2, padding=1),
    "phases as filters": Case((2, 6, 14, 18), (24, 6, 4, 4), stride=2, padding=1),
    "gaps between taps": Case((1, 2, 3, 3), (400, 2, 1, 1), stride=2),
    "pointwise": Case((3, 40, 6, 7), (50, 20, 1, 1)),
    "padding alone": Case((1, 2, 1, 1), (2, 2, 1, 1), stride=3, padding=1),
    "stride and dilation": Case((2, 4, 19, 23), (6, 2, 3, 4), (4, 3), (7, 2), (6, 2)),
    "depthwise": Case((2, 19, 7, 7), (19, 1, 3, 3), padding=1),
    "wide depthwise": Case((1, 2, 40, 70), (4, 1, 5, 5), stride=2, padding=2),
    "many pixels": Case((3, 3, 50, 61), (8, 3, 3, 3)),
    "volume": Case((2, 4, 5, 6, 7), (18, 4, 2, 3, 3), (1, 2, 1), (1, 0, 2), (2, 1, 1)),
    "long filter": Case((2, 1, 3000), (1, 1, 1100), padding=5),
    "resampling": Case((2, 1, 2000), (20, 1, 130), stride=49),
    "wide dilation": Case((1, 3, 300), (2, 3, 3), padding=100, dilation=128),
}


@pytest.mark.parametrize("name", CASES)
def test_contiguous(name, device):
    check(CASES[name], device)


@pytest.mark.parametrize("name", ["ragged tiles", "phases as filters", "depthwise"])
def test_channels_last(name, device):
    check(CASES[name], device, lay_out=channels_last)


@pytest.mark.parametrize(
    "case",
    [
        Case((1, 1, 700), (1, 1, 690)),
        Case((9, 6, 7, 8), (20, 3, 7, 7)),
        Case((3, 2, 44), (4, 2, 60), stride=3, padding=10),
        Case((2, 3, 4, 3, 9), (3, 1, 4, 3, 8), stride=(1, 1, 2)),
        Case((2, 3, 9, 5), (4, 3, 5, 4), padding=(0, 1), dilation=2),
        Case((2, 2, 300), (3, 2, 98), stride=2, padding=1, dilation=3),
        Case((2, 4, 23, 42), (2, 2, 11, 11), stride=(2, 1), dilation=(2, 4)),
    ],
)
@pytest.mark.parametrize(("dtype", "lay_out"), [("float32", channels_last), ("int32", torch.clone)])
def test_a_kernel_that_covers_the_image(case, dtype, lay_out, device):
    check(case, device, dtype, lay_out)


@pytest.mark.parametrize(("pixels", "stride"), [(4, 1), (1, 3)])
def test_an_infinity_reaches_only_its_own_pixels_of_a_large_kernel(pixels, stride, device):
    y, w = torch.ones(1, 1, pixels, device=device), torch.ones(1, 1, 40, device=device)
    y[0, 0, 0] = np.inf
    image = torch.conv_transpose1d(y, w, stride=stride, output_padding=stride - 1)
    rest = [*range(pixels - 1, 0, -1)] + [0] * (stride - 1)
    assert image.flatten().tolist() == [np.inf] * 40 + rest


def test_strided_operands(device):
    check(CASES["stride and dilation"], device, lay_out=with_gaps)


@pytest.mark.parametrize(
    ("dtype", "filters"),
    [("bfloat16", 20), ("float16", 2), ("float64", 2), ("complex64", 2), ("int8", 2)],
)
def test_sums_are_rounded_once(dtype, filters, device):
    check(Case((2, 300, 9), (filters, 300, 2)), device, dtype)
    check(Case((2, 2, 19), (300, 2, 19)), device, dtype)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(200))
def test_drawn_shapes(seed, device):
    pick = np.random.default_rng(seed)
    dims = pick.integers(1, 4)
    groups, channels, filters = (int(pick.choice([1, 1, 2, 3, 9, 20, 33])) for _ in range(3))
    taps, stride, dilation = (pick.integers(1, most, dims) for most in (6, 5, 4))
    padding = pick.integers(0, 4, dims)
    space = np.maximum(dilation * (taps - 1) + 1 - 2 * padding, 1) + pick.integers(
        0, 40 // dims**2, dims
    )
    image = (int(pick.integers(1, 4)), groups * channels, *space.tolist())
    steps = (tuple(each.tolist()) for each in (stride, padding, dilation))
    case = Case(image, (groups * filters, channels, *taps.tolist()), *steps)
    dtype = pick.choice(["float32", "float32", "float64", "float16", "int32"])
    check(case, device, dtype, pick.choice([torch.clone, channels_last, with_gaps]))


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("lay_out", [torch.clone, channels_last])
@pytest.mark.parametrize(
    "case",
    [
        Case((16, 64, 28, 28), (128, 64, 3, 3), padding=1),
        Case((8, 128, 29, 29), (256, 128, 3, 3), stride=2, padding=1),
        Case((8, 96, 56, 56), (96, 1, 3, 3), padding=1),
        Case((4, 128, 1500), (256, 128, 3), padding=2, dilation=2),
    ],
)
def test_sizes_of_models(case, lay_out, dtype, device):
    check(case, device, dtype, lay_out)


def test_results_do_not_depend_on_the_threads():
    torch.manual_seed(0)
    x, w = torch.randn(4, 40, 40, 40), torch.randn(40, 40, 3, 3)
    results = []
    for count in (1, 7):
        with cpu_threads(count):
            y = torch.conv2d(x, w)
            results.append((y, torch.conv_transpose2d(y, w), grad.conv2d_weight(x, w.shape, y)))
    assert all(map(torch.equal, *results))


def test_a_batch_of_more_elements_than_31_bits_count(device):
    x = torch.ones(1, device=device).expand(2**11 + 1, 1, 2**20)
    y = torch.conv1d(x, x[:1, :, :2], stride=2**17)
    assert (y == 2).all()
    assert grad.conv1d_weight(x, (1, 1, 2), y, stride=2**17).tolist() == [[[2 * y.numel()] * 2]]


def test_more_terms_than_a_thread_may_loop_over(device):
    x = torch.ones(1, 1, 600_000, device=device)
    assert torch.conv1d(x, x).item() == 600_000


def test_an_infinity_reaches_only_its_own_windows(device):
    y = torch.zeros(1, 1, 6, device=device)
    y[..., 2] = torch.inf
    x = torch.conv_transpose1d(y, torch.ones(1, 1, 3, device=device), stride=2)
    assert x.flatten().tolist() == [0] * 4 + [torch.inf] * 3 + [0] * 6


def test_same_padding_puts_the_odd_element_last(device):
    x, w = to_device(np.float32([[1, 2, 3]]), device), to_device(np.float32([[[1, 10]]]), device)
    assert torch.conv1d(x, w, padding="same").tolist() == [[21, 32, 3]]
    assert torch.conv1d(x, w, padding="valid").tolist() == [[21, 32]]


@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_the_result_has_channels_last_if_an_operand_has(place):
    x, w = torch.ones(2, 3, 5, 5, device=place), torch.ones(4, 3, 2, 2, device=place)
    assert torch.conv2d(x, w).is_contiguous()
    for operands in ((channels_last(x), w), (x, channels_last(w))):
        assert torch.conv2d(*operands).is_contiguous(memory_format=torch.channels_last)


def test_sums_of_no_terms(device):
    w = torch.ones(2, 3, 1, device=device, requires_grad=True)
    torch.conv1d(torch.ones(0, 3, 4, device=device), w).sum().backward()
    assert w.grad.tolist() == [[[0]] * 3] * 2
    bias = torch.tensor([1.0, 2.0], device=device)
    assert torch.conv1d(bias.new_ones(0, 2), w[:, :0], bias).tolist() == [[1, 1], [2, 2]]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("transposed", [False, True])
def test_two_derivatives(transposed, dtype):
    torch.manual_seed(0)
    shapes = ((2, 2, 5), (2, 1, 3), (2,))
    operands = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]

    def convolve(x, w, bias):
        return torch.convolution(x, w, bias, 2, 1, 2, transposed, 1, 2)

    assert torch.autograd.gradcheck(convolve, operands)
    assert torch.autograd.gradgradcheck(convolve, operands)


def test_time_first():
    x, w = torch.arange(6.0).view(3, 1, 2), torch.tensor([[[1.0], [0]], [[0], [10]]])
    assert torch.conv_tbc(x, w, torch.ones(1), 1).flatten().tolist() == [11, 31, 53, 5]


X, W = torch.ones(1, 2, 4), torch.ones(2, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: torch.conv1d(X[0, 0], W), "expected 2 dimensions, or 3 with a batch"),
        (lambda: torch.conv1d(X, W, groups=2), "expected 4 channels"),
        (lambda: torch.conv1d(X, W, dilation=2), "holds a kernel"),
        (lambda: torch.conv1d(X, W, stride=(1, 1)), "one for each of 1 dimensions"),
        (lambda: torch.conv1d(X, W, padding=2**62), "expected values from 0"),
        (lambda: torch.conv1d(X, W, padding="full"), "expected 'valid', 'same'"),
        (lambda: torch.conv1d(X, W, torch.ones(3)), r"expected \[2\]"),
        (lambda: torch.conv1d(X, W[..., :0]), "kernel that is not empty"),
        (lambda: torch.conv1d(X.bool(), W.bool()), "dtype bool"),
        (lambda: torch.conv_transpose1d(X, W, output_padding=1), "less than the stride"),
        (lambda: torch.conv_transpose1d(X, W, padding=3), "the result would have shape"),
        (lambda: grad.conv1d_input(X.shape, W, X), r"expected \[1, 2, 2\]"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
