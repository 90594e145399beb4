"""`fft` against NumPy in a wider type, on each route through the kernels."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import scipy.fft

import rushlight as torch
from processes import run
from support import require, to_device, to_numpy

ONE_DIM = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
REAL_INPUT = ("rfft", "ihfft")
REAL_OUTPUT = ("irfft", "hfft")


def noise(shape, precision, *, real=False):
    parts = np.random.default_rng(sum(shape)).standard_normal((2, *shape)).astype(precision)
    return parts[0] if real else parts[0] + 1j * parts[1]


def reference(name, x, *args, **kwargs):
    """SciPy works in long double, and has all 18 transforms."""
    wide = x.astype(np.clongdouble if np.iscomplexobj(x) else np.longdouble)
    return getattr(scipy.fft, name)(wide, *args, **kwargs)


def assert_spectrum(result, expected, length, axis=None):
    """The error, relative to the whole of each line, grows like the root of log(length)."""
    found = to_numpy(result)
    assert found.shape == expected.shape
    assert np.iscomplexobj(found) == np.iscomplexobj(expected)
    error = np.sqrt((np.abs(found - expected) ** 2).sum(axis) / (np.abs(expected) ** 2).sum(axis))
    assert error.max() < 2 * np.finfo(found.dtype).eps * np.sqrt(1 + np.log2(length))


def check_lines(device, name, precision, batch, n):
    x = noise((batch, n // 2 + 1 if name in REAL_OUTPUT else n), precision, real=name in REAL_INPUT)
    tensor = to_device(x, device)
    assert_spectrum(getattr(torch.fft, name)(tensor, n), reference(name, x, n), n, axis=-1)
    np.testing.assert_array_equal(to_numpy(tensor), x)


# Every radix, first and last; both sides of the largest radix and of what fits in one pass.
SHORT = [*range(1, 41), 61, 64, 67, 121, 128, 134, 169, 183, 256, 257, 400, 1000, 1009, 2048]
LONG = [2053, 4096, 4106, 4116, 6561, 8192, 8198, 10000, 1 << 15, 44100]
# Each form of a real line on each route. More would compile more GPU kernels.
REAL = [*range(1, 11), 14, 15, 16, 18, 67, 134, 400, 1000, 4096, 4106, 6561, 8198, 10000]


@pytest.mark.parametrize(
    ("name", "lengths"), [("fft", SHORT), ("fft", LONG), ("rfft", REAL), ("irfft", REAL)]
)
def test_lengths(device, name, lengths):
    for n in lengths:
        check_lines(device, name, "float32", 19 if n < 2000 else 3, n)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ["ifft", "rfft", "irfft"])
def test_lengths_on_the_cpu(name, precision):
    for n in [*SHORT, *LONG]:
        check_lines("cpu", name, precision, 17 if n < 2000 else 2, n)


@pytest.mark.parametrize("name", ["ifft", "ihfft", "hfft"])
def test_the_other_direction(device, name):
    for n in [1, 6, 7, 67, 134, 6561, 8198, 10000]:
        check_lines(device, name, "float32", 2, n)


def test_double_precision(device):
    for n in [2, 14, 400]:
        check_lines(device, "irfft", "float64", 9, n)


@pytest.mark.parametrize("n", [3, 16, 1200])
def test_a_batch_that_fills_every_tile(device, n):
    check_lines(device, "ifft", "float32", (1 << 18) // n + 1, n)


@pytest.mark.sweep
@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ONE_DIM)
def test_all_short_lengths_and_some_in_three_steps(device, name, precision):
    for n in [*range(1, 301), *SHORT, *LONG]:
        check_lines(device, name, precision, 5, n)
    for n in [10**6, 1 << 20, 1000003, 5 << 20]:
        check_lines(device, name, precision, 1, n)
    # A GPU takes these in parts, to bound its workspace.
    check_lines(device, name, precision, 4200, 1009)


def test_a_long_line_alone(device):
    for n in [600, 1 << 17]:
        check_lines(device, "fft", "float32", 1, n)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "ihfftn"])
@pytest.mark.parametrize(
    ("shape", "dim", "s"),
    [
        ((6, 5, 8), None, None),
        ((6, 5, 8), (2, 0), (5, 9)),
        ((3, 1, 20, 17), (0, 1, 2), (3, 1, 20)),
        ((4, 3, 2, 5, 6), None, None),
        ((5, 4), (1, 0), (3, 1)),
        ((4500, 20), (0, 1), None),
        ((67, 18, 4), (0, 1), None),
        ((40, 48, 36), (1, 2), None),
    ],
)
def test_several_dimensions(device, name, shape, dim, s):
    x = noise(shape, "float32", real=name[:-1] in REAL_INPUT)
    result = getattr(torch.fft, name)(to_device(x, device), s, dim, "ortho")
    assert_spectrum(result, reference(name, x, s, dim, "ortho"), x.size)


@pytest.mark.parametrize("name", ["fftn", "ifftn"])
@pytest.mark.parametrize("shape", [(2,), (9,), (10000,), (3, 2), (4, 7), (5, 4, 6), (2, 3, 4, 5)])
def test_the_whole_spectrum_of_real_numbers(device, name, shape):
    x = noise((3, *shape), "float32", real=True)
    dim = tuple(range(1, x.ndim))
    result = getattr(torch.fft, name)(to_device(x, device), dim=dim)
    assert_spectrum(result, reference(name, x, axes=dim), x.size)


VIEWS = {
    "transposed": lambda x: x.swapaxes(0, 2),
    "every other": lambda x: x[:, :, ::2],
    "odd offset": lambda x: x[:, :, 1:-1],
    "cropped": lambda x: x[1:, :3, :4],
    "one line": lambda x: x[1, :, 2],
    "many gaps": lambda x: x.reshape(2, 3, 3, 6, 2, 10)[:, :2, :2, :4, :, :6].swapaxes(0, 4),
}


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_strides(device, name, view):
    x = noise((6, 18, 20), "float32", real=name in REAL_INPUT)
    for dim in range(view(x).ndim):
        result = getattr(torch.fft, name)(view(to_device(x, device)), dim=dim)
        assert_spectrum(result, reference(name, view(x), axis=dim), 20)


@pytest.mark.parametrize("name", ["fft", "rfft"])
@pytest.mark.parametrize("n", [67, 4106, 10000])
def test_columns_that_take_several_passes(device, name, n):
    x = noise((2, n, 18), "float32", real=name in REAL_INPUT)
    result = getattr(torch.fft, name)(to_device(x, device), dim=1)
    assert_spectrum(result, reference(name, x, axis=1), n, axis=1)


@pytest.mark.parametrize("name", ["fft", "ifft2", "irfft", "hfft2"])
def test_lazy_flags_and_broadcasts(device, name):
    x = noise((5, 6), "float32")
    tensor = to_device(x, device)
    transform = getattr(torch.fft, name)
    assert_spectrum(transform(tensor.conj()), reference(name, x.conj()), 30)
    assert_spectrum(transform(tensor.conj().imag), reference(name, -x.imag), 30)
    wide = np.broadcast_to(x[:, None], (5, 4, 6))
    assert_spectrum(transform(tensor[:, None].expand(5, 4, 6)), reference(name, wide), 30)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 67, 134, 6561, 10000])
def test_imaginary_parts_that_must_be_zero(device, n):
    ends = [0, n // 2] if n % 2 == 0 else [0]
    spectrum = torch.fft.rfft(to_device(noise((3, n), "float32", real=True), device))
    half = to_numpy(spectrum).copy()
    assert not half[:, ends].imag.any()
    expected = reference("irfft", half, n)
    half.imag[:, ends] = [[np.nan], [np.inf], [5]]
    assert_spectrum(torch.fft.irfft(to_device(half, device), n), expected, n)


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [8, 15, 67, 10000])
def test_a_line_does_not_touch_its_neighbours(device, name, n):
    x = noise((6, n), "float32", real=name in REAL_INPUT)
    x[1, 1], x[3, 2] = np.nan, np.inf
    x[4] *= 1e25
    result = getattr(torch.fft, name)(to_device(x, device), n)
    assert not result[[1, 3]].isfinite().all(1).any()
    assert_spectrum(result[[0, 2, 4, 5]], reference(name, x[[0, 2, 4, 5]], n), n, axis=-1)


def test_small_integers_come_out_exactly(device):
    x = torch.tensor([1, 2, 3, 4], device=device)
    assert torch.fft.fft(x).tolist() == [10, -2 + 2j, -2, -2 - 2j]
    assert torch.fft.irfft(torch.fft.rfft(x)).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("fft", "bool", "complex64"),
        ("rfft", "uint64", "complex64"),
        ("fft", "float16", "complex64"),
        ("rfft", "bfloat16", "complex64"),
        ("irfft", "float16", "float16"),
        ("irfft", "bfloat16", "float32"),
        ("hfft", "float64", "float64"),
    ],
)
def test_dtypes(device, name, given, expected):
    values = [1, 0, 1, 1, 0]
    result = getattr(torch.fft, name)(torch.tensor(values).to(device, require(device, given)))
    assert result.dtype == getattr(torch, expected)
    np.testing.assert_allclose(to_numpy(result), getattr(np.fft, name)(values), atol=1e-3)


def test_empty_tensors_and_no_dimensions(device):
    assert torch.fft.rfft(torch.ones(0, 6, device=device)).shape == (0, 4)
    assert torch.fft.fft(torch.ones(2, 0, device=device), 3).tolist() == [[0] * 3] * 2
    x = torch.tensor(2j, device=device)
    assert torch.fft.fftn(x) == x
    assert torch.fft.fftn(x).data_ptr() != x.data_ptr()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: torch.fft.fft(x, -1), RuntimeError, "n is -1"),
        (lambda x: torch.fft.fft(x, norm="none"), RuntimeError, "norm is 'none'"),
        (lambda x: torch.fft.irfft(x[:, :1]), RuntimeError, "has length 0"),
        (lambda x: torch.fft.rfft(x * 1j), TypeError, "expected a real one"),
        (lambda x: torch.fft.fft(x[0, 0]), IndexError, "0-d"),
        (lambda x: torch.fft.fft2(x[0]), IndexError, "fft2"),
        (lambda x: torch.fft.fftn(x, dim=(0, -2)), RuntimeError, "fftn"),
        (lambda x: torch.fft.fftn(x, (2, 2, 2)), RuntimeError, "at most a length for each"),
        (lambda x: torch.fft.fftn(x, (2, 2), 0), RuntimeError, "a length for each of dim"),
        (lambda x: torch.fft.fftn(x, (1 << 40, 1 << 40)), RuntimeError, "fftn"),
        (lambda x: torch.fft.rfftn(x, dim=()), RuntimeError, "no dimension"),
        (lambda x: torch.fft.fftfreq(-1), RuntimeError, "n is -1"),
        (lambda x: torch.fft.rfftfreq(4, dtype=torch.int64), RuntimeError, "int64"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(3, 4))


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_and_shifts(device, n):
    for name in ["fftfreq", "rfftfreq"]:
        found = getattr(torch.fft, name)(n, 0.3, device=device)
        assert found.dtype == torch.float32
        np.testing.assert_allclose(to_numpy(found), getattr(np.fft, name)(n, 0.3), rtol=3e-7)
    x = np.arange(3 * n, dtype=np.int32).reshape(3, n)
    for name in ["fftshift", "ifftshift"]:
        for dim in [None, -1, (0,)]:
            found = getattr(torch.fft, name)(to_device(x, device), dim)
            np.testing.assert_array_equal(to_numpy(found), getattr(np.fft, name)(x, dim))


@pytest.mark.parametrize("name", [f"{name}n" for name in ONE_DIM])
@pytest.mark.parametrize("s", [(3, 4), (2, 5), (4, 1)])
def test_derivatives(name, s):
    x = torch.from_numpy(noise((3, 3), "float64", real=name[:-1] in REAL_INPUT)).requires_grad_()
    transform = partial(getattr(torch.fft, name), s=s, dim=(1, 0), norm="forward")
    assert torch.autograd.gradcheck(transform, x)
    assert torch.autograd.gradgradcheck(transform, x)


def test_threads_share_plans_while_they_are_dropped(device):
    """On the CPU these lengths need more tables than its cache holds."""
    lengths = range(2, 700 if device == "cpu" else 12)
    signal = to_device(noise((700,), "float32"), device)

    def work(order):
        for n in order:
            assert (torch.fft.ifft(torch.fft.fft(signal[:n])) - signal[:n]).abs().max() <= 1e-5, n

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [lengths, lengths, lengths[::-1]]))


def test_tables_are_not_counted_as_tensors(device):
    module = getattr(torch, device)
    x = torch.ones(4099, device=device)
    before = module.memory_allocated()
    torch.fft.rfft(x)
    assert module.memory_allocated() == before


def test_a_forked_child_transforms():
    script = """
        import os
        x = torch.ones(1 << 16)
        torch.fft.fft(x)
        if os.fork() == 0:
            assert torch.fft.fft(x)[0] == 1 << 16
            assert abs(torch.fft.fft(x[:71])[0] - 71) <= 1e-3
            os._exit(0)
        assert os.wait()[1] == 0
    """
    run(script, PYTHONWARNINGS="ignore")
