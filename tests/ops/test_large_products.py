"""Products large enough for a GPU's matrix units, and the setting that allows TF32.

Errors are measured on a sample of rows and columns, against NumPy in extended precision.
"""

import numpy as np
import pytest

import rushlight as torch
from matrix_cases import laid_out
from support import to_device, to_numpy

M, K, N = 2050, 2177, 2307
ROWS, COLUMNS = np.r_[0:M:97, M - 1], np.r_[0:N:89, N - 1]
DTYPES = ["float32", "complex64", "complex128"]


@pytest.fixture
def gpu(device):
    if device == "cpu" or "llvmpipe" in getattr(torch, device).get_device_name():
        pytest.skip(f"{device} has no matrix units")
    return device


def draw(generate, shape, dtype):
    return generate(shape) + 1j * generate(shape) if "complex" in dtype else generate(shape)


def operands(kind, dtype):
    rng = np.random.default_rng(11)
    generate = rng.random if kind == "positive" else rng.standard_normal
    a, b = draw(generate, (M, K), dtype), draw(generate, (K, N), dtype)

    def scales(*shape):
        return 10.0 ** rng.uniform(-12, 12, shape)

    if kind == "lines":
        a, b = a * scales(M, 1), b * scales(N)
    elif kind == "inner":
        inner = scales(K)
        a, b = a * inner, b / inner[:, None]
    elif kind == "elements":
        a, b = a * scales(M, K), b * scales(K, N)
    elif kind == "cancelling":
        a[:, 1::2], b[1::2] = -a[:, :-1:2], b[:-1:2] * (1 + 1e-4 * generate((K // 2, N)))
    elif kind == "small imaginary parts":
        a, b = (x.real + 1e-12 * (x - x.real) for x in (a, b))
    elif kind == "triangular":
        a, b = np.triu(a), np.tril(b)
    return a.astype(dtype), b.astype(dtype)


def summed_in_order(a, b):
    """The plain product: each term is added to a sum in the operands' own precision."""
    total = np.zeros((len(a), b.shape[1]), a.dtype)
    for column, row in zip(a.T, b, strict=True):
        total = (total + np.outer(extended(column), extended(row))).astype(a.dtype)
    return total


def extended(x):
    return x.astype(np.clongdouble)


def errors(found, a, b):
    """Of the real and imaginary parts, each beside the sum of its own terms' magnitudes."""
    difference = extended(found) - extended(a) @ extended(b)
    (ar, ai), (br, bi) = ((abs(extended(x).real), abs(extended(x).imag)) for x in (a, b))
    sizes = np.stack([ar @ br + ai @ bi, ar @ bi + ai @ br])
    return abs(np.stack([difference.real, difference.imag])) / np.where(sizes == 0, 1e-300, sizes)


def sample(product):
    return to_numpy(product)[np.ix_(ROWS, COLUMNS)]


KINDS = ["normal", "positive", "lines", "inner", "elements", "cancelling"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", [*KINDS, "small imaginary parts", "triangular"])
def test_as_accurate_as_the_plain_product(gpu, kind, dtype):
    a, b = operands(kind, dtype)
    found = sample(to_device(a, gpu) @ to_device(b, gpu))
    a, b = a[ROWS], b[:, COLUMNS]
    # The plain product rounds a complex sum twice for each term.
    assert errors(found, a, b).mean() <= 2 * errors(summed_in_order(a, b), a, b).mean()
    assert errors(found, a, b).max() <= np.sqrt(K) * np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_permutation_changes_no_digit(gpu, dtype):
    a, _ = operands("normal", dtype)
    order = np.random.default_rng(5).permutation(K)
    found = to_device(a, gpu) @ to_device(np.eye(K, dtype=dtype)[:, order], gpu)
    np.testing.assert_array_equal(to_numpy(found), a[:, order])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_what_is_not_finite_reaches_its_row_and_column_alone(gpu, dtype, value):
    a, b = operands("normal", dtype)
    a[-1, -1] = b[0, 0] = value
    found = to_numpy(to_device(a, gpu) @ to_device(b, gpu))
    assert np.isfinite(found[:-1, 1:]).all()
    for line, expected in [(found[-1, 1:], b[-1, 1:]), (found[:-1, 0], a[:-1, 0])]:
        np.testing.assert_array_equal(line.real, value * expected.real)


@pytest.mark.parametrize("dtype", ["float16", *DTYPES])
@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize(
    "layouts", [("plain", "adjoint"), ("adjoint", "conjugate"), ("strided", "transposed")], ids=str
)
def test_small_integers_are_exact_in_any_layout(gpu, dtype, density, layouts):
    rng = np.random.default_rng(3)

    def integers(shape):
        return (rng.choice([-2, -1, 1, 2], shape) * (rng.random(shape) < density)).astype(float)

    bias, a, b = (draw(integers, shape, dtype) for shape in [(1, M, N), (1, M, K), (1, K, N)])
    alpha, beta = (2 - 1j, 3j) if "complex" in dtype else (2, -3)
    tensors = [
        laid_out(x.astype(dtype), layout, gpu)
        for x, layout in zip((bias, a, b), (layouts[0], *layouts), strict=True)
    ]
    expected = (beta * bias + alpha * (a @ b)).astype(dtype)
    np.testing.assert_array_equal(
        to_numpy(torch.baddbmm(*tensors, alpha=alpha, beta=beta)), expected
    )
    in_place = to_device(bias.astype(dtype), gpu).baddbmm_(*tensors[1:], alpha=alpha, beta=beta)
    np.testing.assert_array_equal(to_numpy(in_place), expected)


@pytest.mark.parametrize("shape", [(1, 4500, 4001, 5000), (2, 2048, 6201, 2048)], ids=str)
def test_a_product_beyond_the_workspace_is_done_in_pieces(gpu, shape):
    batch, m, k, n = shape
    rng = np.random.default_rng(2)
    signs = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j], "complex64")
    a, b, x = (rng.choice(signs, (batch, *sizes)) for sizes in [(m, k), (k, n), (n, 1)])
    found = to_numpy(to_device(a, gpu) @ to_device(b, gpu))
    np.testing.assert_array_equal(found @ x, a @ (b @ x))


@pytest.mark.parametrize("shared", [0, 1])
def test_a_batch_of_float16_matrices_shares_an_operand(gpu, shared):
    rng = np.random.default_rng(4)
    arrays = [
        rng.integers(-3, 4, shape).astype(float) for shape in [(40, 200, 150), (40, 150, 264)]
    ]
    arrays[shared] = arrays[shared][:1]
    a, b = (to_device(x.astype("float16"), gpu).expand(40, -1, -1) for x in arrays)
    np.testing.assert_array_equal(to_numpy(torch.bmm(a, b)), arrays[0] @ arrays[1])


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_high_precision_allows_tf32_in_products_on_cuda_alone(device, dtype):
    rng = np.random.default_rng(6)
    a, b = (draw(rng.standard_normal, (256, 256), dtype).astype(dtype) for _ in range(2))
    left, right = to_device(a, device), to_device(b, device)

    def solvers():
        x = left.clone().requires_grad_()
        (slope,) = torch.autograd.grad(torch.linalg.inv(x), x, right)
        exponential = torch.linalg.matrix_exp(left / 16)
        return torch.stack([torch.linalg.solve(left, right), slope, exponential])

    exact = solvers()
    torch.set_float32_matmul_precision("high")
    try:
        assert torch.get_float32_matmul_precision() == "high"
        error = errors(to_numpy(left @ right)[:8], a[:8], b).max()
        assert torch.equal(solvers(), exact)
    finally:
        torch.set_float32_matmul_precision("highest")
    if device == "cuda" and torch.cuda.get_device_capability() >= (8, 0):
        assert 2.0**-21 < error <= 2.0**-10
    else:
        assert error <= 2.0**-21
