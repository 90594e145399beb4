"""The windows against SciPy."""

import numpy as np
import pytest
import scipy.signal.windows
import scipy.special

import rushlight as torch
from rushlight.signal import windows
from support import require, to_numpy

LENGTHS = [0, 1, 2, 3, 8, 17, 400, 4097]
CASES = [
    ("bartlett", {}),
    ("blackman", {}),
    ("cosine", {}),
    ("exponential", {}),
    ("exponential", {"tau": 300.5}),
    ("gaussian", {"std": 0.5}),
    ("gaussian", {"std": 70}),
    ("general_cosine", {"a": [0.7]}),
    ("general_cosine", {"a": (1, 1.942604, 1.340318, 0.440811, 0.043097)}),
    ("general_hamming", {"alpha": 0.75}),
    ("hamming", {}),
    ("hann", {}),
    ("kaiser", {"beta": 0}),
    ("kaiser", {"beta": 8.6}),
    ("kaiser", {"beta": 100}),
    ("nuttall", {}),
]


def assert_rounded(window, wanted):
    """SciPy's own error is some units in the last place of the peak."""
    rounding = torch.finfo(window.dtype).eps
    has_double = torch.supports_dtype(window.device, torch.float64)
    noise = 2e-14 if has_double else 1e-6
    if window.dtype == torch.float16:
        noise += 2**-25
    assert window.shape == wanted.shape
    np.testing.assert_allclose(to_numpy(window), wanted, rtol=rounding * 0.51, atol=noise)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "parameters"), CASES)
def test_values_and_symmetry(device, dtype, name, parameters):
    options = {"dtype": require(device, dtype), "device": device}
    for length in LENGTHS:
        for sym in (True, False):
            window = getattr(windows, name)(length, sym=sym, **parameters, **options)
            assert (window.dtype, window.device.type) == (options["dtype"], device)
            wanted = getattr(scipy.signal.windows, name)(length, sym=sym, **parameters)
            assert_rounded(window, wanted)
            mirrored = to_numpy(window)[0 if sym else 1 :]
            np.testing.assert_array_equal(mirrored, mirrored[::-1])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_older_names(device, dtype):
    options = {"dtype": require(device, dtype), "device": device}
    for name, arguments, described in [
        ("bartlett", (), "bartlett"),
        ("blackman", (), "blackman"),
        ("hann", (), "hann"),
        ("hamming", (), "hamming"),
        ("hamming", (0.6,), ("general_cosine", [0.6, 0.46])),
        ("hamming", (0.6, 0.3), ("general_cosine", [0.6, 0.3])),
        ("kaiser", (), ("kaiser", 12)),
        ("kaiser", (-5,), ("kaiser", 5)),
    ]:
        function = getattr(torch, f"{name}_window")
        for length in (0, 1, 2, 33):
            for periodic in (True, False):
                wanted = scipy.signal.get_window(described, length, periodic) if length else []
                assert_rounded(function(length, periodic, *arguments, **options), np.array(wanted))
        assert torch.equal(function(9, **options), function(9, periodic=True, **options))


@pytest.mark.parametrize("name", ["bartlett", "blackman", "hann"])
def test_a_window_that_starts_at_zero_does_so_exactly(device, name):
    window = to_numpy(getattr(windows, name)(100_001, device=device))
    assert window[0] == 0
    assert window[1:-1].min() > 0
    assert window[50_000] == 1


def test_small_elements_keep_their_digits(device):
    near_the_end = torch.hann_window(2**20, device=device)[1].item()
    assert near_the_end == pytest.approx(np.sin(np.pi / 2**20) ** 2, rel=4e-7, abs=0)


def test_kaiser_where_its_bessel_functions_overflow(device):
    beta, height = 1000, np.sqrt(1 - np.linspace(-1, 1, 41) ** 2)
    scaled = scipy.special.i0e(beta * height) / scipy.special.i0e(beta)
    window = to_numpy(windows.kaiser(41, beta=beta, device=device))
    np.testing.assert_allclose(window, scaled * np.exp(beta * (height - 1)), rtol=2e-5, atol=1e-37)


def test_an_exponential_around_any_centre(device):
    window = windows.exponential(6, center=1.5, tau=2, sym=False, device=device)
    assert_rounded(window, np.exp(-abs(np.arange(6) - 1.5) / 2))


@pytest.mark.parametrize("function", [windows.nuttall, windows.hann, torch.blackman_window])
def test_options(function):
    window = function(5, requires_grad=True)
    assert (window.dtype, window.is_leaf, window.requires_grad) == (torch.float32, True, True)
    assert function(5, device="meta", dtype=torch.float64).shape == (5,)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda: windows.hann(-1)),
        (ValueError, lambda: windows.hann(3, dtype=torch.float16)),
        (ValueError, lambda: windows.hann(3, layout=torch.sparse_coo)),
        (ValueError, lambda: windows.exponential(3, tau=0)),
        (ValueError, lambda: windows.exponential(3, center=1)),
        (ValueError, lambda: windows.gaussian(3, std=torch.nan)),
        (ValueError, lambda: windows.kaiser(3, beta=-1)),
        (ValueError, lambda: windows.general_cosine(3, a=[])),
        (TypeError, lambda: windows.general_cosine(3, a=None)),
        (RuntimeError, lambda: torch.hann_window(-1)),
        (RuntimeError, lambda: torch.hann_window(3, dtype=torch.int64)),
        (RuntimeError, lambda: torch.hann_window(3, layout=torch.sparse_coo)),
    ],
)
def test_bad_arguments_are_refused(error, call):
    with pytest.raises(error, match="expected"):
        call()
