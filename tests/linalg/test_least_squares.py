"""lstsq, pinv and matrix_rank against NumPy."""

import numpy as np
import pytest

import rushlight as torch
from hard_matrices import gaussian, sample
from support import to_device, to_numpy

REVEALING = ["gelsy", "gelsd", "gelss"]


def of_rank(shape, dtype, rank):
    rng = np.random.default_rng(shape)
    left = gaussian(rng, (*shape[:-1], rank), dtype)
    return (left @ gaussian(rng, (*shape[:-2], rank, shape[-1]), dtype)).astype(dtype)


def assert_close(tensor, expected):
    actual = to_numpy(tensor)
    tolerance = 1000 * np.finfo(actual.dtype).eps * np.abs(expected).max()
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("driver", ["gels", *REVEALING])
@pytest.mark.parametrize("shape", [(5, 3), (3, 5)], ids=str)
@pytest.mark.parametrize("dtype", ["float32", pytest.param("complex64", marks=pytest.mark.sweep)])
def test_each_driver_and_its_outputs(driver, shape, dtype, device):
    a, b = sample((2, 1, *shape), dtype), sample((1, 3, shape[0], 2), dtype)
    x = np.linalg.pinv(a.astype("complex128")) @ b
    found = torch.linalg.lstsq(to_device(a, device), to_device(b, device), driver=driver)
    assert {tensor.device.type for tensor in found} == {torch.device(device).type}
    assert_close(found.solution, x)
    assert found.rank.tolist() == ([] if driver == "gels" else [[3], [3]])
    if shape[0] > shape[1] and driver != "gelsy":
        assert_close(found.residuals, (np.abs(a @ x - b) ** 2).sum(-2))
    else:
        assert found.residuals.shape == (0,)
    if driver in ("gelsd", "gelss"):
        assert_close(found.singular_values, np.linalg.svd(a, compute_uv=False))
    else:
        assert found.singular_values.shape == (0,)


@pytest.mark.parametrize("driver", REVEALING)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(90, 60), (30, 200)], ids=str)
def test_least_norm_at_lower_rank(driver, dtype, shape):
    a = np.stack([of_rank(shape, dtype, 20), of_rank(shape, dtype, 7), np.zeros(shape, dtype)])
    b = sample((3, shape[0]), dtype)
    found = torch.linalg.lstsq(torch.from_numpy(a), torch.from_numpy(b), driver=driver)
    assert found.rank.tolist() == [20, 7, 0]
    assert found.residuals.shape == (0,)
    assert_close(found.solution, (np.linalg.pinv(a, 1e-4) @ b[..., None])[..., 0])


@pytest.mark.parametrize("shape", [(5, 3), (3, 5)], ids=str)
def test_gels_refuses_what_lacks_full_rank(shape, device):
    b = torch.ones(2, shape[0], device=device)
    full = sample(shape, "float32")
    for deficient in of_rank(shape, "float32", 2), np.ones_like(full), np.zeros_like(full):
        with pytest.raises(torch.linalg.LinAlgError, match="full rank at batch element 1"):
            torch.linalg.lstsq(to_device(np.stack([full, deficient]), device), b, driver="gels")


def test_gels_refuses_long_constant_columns():
    for value in np.linspace(0.1, 0.9, 9):
        a = torch.tensor([1, value], dtype=torch.float64).expand(5000, 2)
        with pytest.raises(torch.linalg.LinAlgError):
            torch.linalg.lstsq(a, a, driver="gels")


def test_the_default_driver_takes_any_rank(device):
    a = np.stack([sample((5, 3), "float32"), of_rank((5, 3), "float32", 2)])
    b = sample((2, 5, 2), "float32")
    matrices, sides = (to_device(x, device).requires_grad_() for x in (a, b))
    x = torch.linalg.lstsq(matrices, sides).solution
    x.sum().backward()
    inverse = np.linalg.pinv(a, 1e-4)
    assert_close(x.detach(), inverse @ b)
    assert_close(sides.grad, inverse.swapaxes(1, 2) @ np.ones((3, 2)))
    assert matrices.grad.isfinite().all()


def test_gels_takes_columns_of_any_scale_and_keeps_nan_to_its_member(device):
    a, b = sample((2, 5, 3), "float32"), sample((2, 5), "float32")
    expected = np.linalg.lstsq(a[0], b[0])[0]
    scales = np.float32([1e-25, 1, 1e25])
    a[1, 2, 1] = np.nan
    x = torch.linalg.lstsq(to_device(a * scales, device), to_device(b, device), driver="gels")[0]
    assert_close(x[0] * to_device(scales, device), expected)
    assert x[1].isnan().all()


def test_lstsq_without_rows_columns_or_sides():
    b = torch.tensor([[3.0], [4.0]])
    for driver in "gels", "gelsd":
        assert torch.linalg.lstsq(b[:, :0], b, driver=driver).residuals.tolist() == [25]
        assert torch.linalg.lstsq(b.T[:0], b[:0], driver=driver).solution.tolist() == [[0], [0]]
    assert torch.linalg.lstsq(b, b[:, :0], driver="gelsd").singular_values.tolist() == [5]


@pytest.mark.parametrize("hermitian", [False, True])
def test_tolerances(hermitian, device):
    values = np.float32([-8, 1e-3, 1e-9])
    a = to_device(np.diag(values), device)
    each = to_device(np.float32([0, 0.01, 9]), device)
    for options, ranks in [
        ({}, 2),
        ({"atol": 1e-12}, 3),
        ({"rtol": 2e-4}, 1),
        ({"atol": 0.5, "rtol": 1e-5}, 1),
        ({"atol": each}, [2, 1, 0]),
        ({"rtol": each, "atol": 1e-6}, [2, 1, 0]),
    ]:
        assert torch.linalg.matrix_rank(a, hermitian=hermitian, **options).tolist() == ranks
        kept = np.arange(3) < np.array(ranks)[..., None]
        expected = (kept / values)[..., None] * np.eye(3)
        assert_close(torch.linalg.pinv(a, hermitian=hermitian, **options), expected)
    assert torch.linalg.matrix_rank(a, each, hermitian).tolist() == [3, 1, 0]


def test_a_tolerance_ignores_the_default_device(device):
    a = to_device(np.diag(np.float32([2, 0.1])), device)
    with torch.device("meta"):
        assert torch.linalg.matrix_rank(a, atol=0.5).item() == 1


def test_what_is_not_finite_has_no_rank(device):
    a = to_device(np.float32([np.eye(3), np.full((3, 3), np.nan)]), device)
    assert torch.linalg.pinv(a).isnan().all((1, 2)).tolist() == [False, True]
    with pytest.raises(torch.linalg.LinAlgError, match="not finite"):
        torch.linalg.matrix_rank(a).tolist()
    with pytest.raises(torch.linalg.LinAlgError, match="not finite at batch element 1"):
        torch.linalg.lstsq(a, a, driver="gelsy")


def leaves(*shapes):
    return [torch.from_numpy(sample(shape, "complex128")).requires_grad_() for shape in shapes]


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda u, v: torch.linalg.pinv(u @ v, rtol=1e-9), [(3, 1), (1, 2)]),
        (lambda u, v: (u @ v).pinverse(1e-9), [(2, 1), (1, 3)]),
        (lambda u, v, b: torch.linalg.lstsq(u @ v, b, 1e-9).solution, [(3, 1), (1, 2), (3,)]),
        (lambda a, b: torch.linalg.lstsq(a, b, driver="gels")[:2], [(1, 3, 2), (2, 3, 1)]),
        (lambda a, b: torch.linalg.lstsq(a, b, driver="gels").solution, [(2, 3), (2,)]),
    ],
)
def test_derivatives_at_any_rank(function, shapes):
    assert torch.autograd.gradcheck(function, leaves(*shapes))
    assert torch.autograd.gradgradcheck(function, leaves(*shapes))


def test_slope_of_pinv_where_its_square_is_out_of_range():
    a = torch.tensor([[1e25], [0]], requires_grad=True)
    torch.linalg.pinv(a).backward(torch.tensor([[1e30, 1e30]]))
    assert_close(a.grad, np.array([[-1e-20], [1e-20]]))


@pytest.mark.sweep
@pytest.mark.parametrize("driver", REVEALING)
def test_columns_whose_panel_lapack_cannot_count(driver, capfd):
    count = 2**26 + 100
    row = torch.ones(1, 1, dtype=torch.float64)
    solution = torch.linalg.lstsq(row.expand(1, count), row * count, driver=driver).solution
    np.testing.assert_allclose(to_numpy(solution[:: count - 1]), 1, rtol=1e-6)
    assert capfd.readouterr() == ("", "")
