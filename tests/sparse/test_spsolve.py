"""`sparse.spsolve`, by its residuals."""

import numpy as np
import pytest
import scipy.sparse
from sparse_samples import each_layout, from_matrix, whole_numbers

import rushlight as torch
from processes import run
from support import BLAS_DTYPES, to_device, to_numpy


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
@each_layout
def test_systems_that_need_pivoting(device, layout, dtype):
    matrix = whole_numbers((40, 40), dtype, density=0.1) + 9 * np.eye(40, dtype=dtype)
    matrix = np.roll(matrix, 3, axis=0)
    a, sides = from_matrix(matrix, layout, device, "int32"), whole_numbers((40, 3), dtype)
    for b, left in ((sides, True), (sides[:, 0], True), (sides.T, False), (sides[:, :0], True)):
        x = torch.sparse.spsolve(a, to_device(b, device), left=left)
        assert (x.device, x.dtype, x.shape) == (a.device, a.dtype, b.shape)
        found = matrix @ to_numpy(x) if left else to_numpy(x) @ matrix
        np.testing.assert_allclose(found, b, atol=100 * np.finfo(dtype).eps, rtol=0)


def test_a_grid():
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (60, 60))
    laplacian, b = scipy.sparse.kronsum(line, line), np.ones(3600)
    x = torch.sparse.spsolve(torch.sparse.from_scipy(laplacian), torch.from_numpy(b))
    np.testing.assert_allclose(laplacian @ x.numpy(), b, rtol=1e-10)


def test_singular_patterns_and_values_are_errors():
    random = np.random.default_rng(0)
    matrices = [np.zeros((3, 3)), np.ones((4, 4))]
    for n in range(2, 40):
        matrices.append(whole_numbers((n, n), "float64", density=2 / n, seed=n))
        (matrices[-1] if n % 2 else matrices[-1].T)[random.integers(n)] = 0
    for matrix in matrices:
        with pytest.raises(torch.linalg.LinAlgError, match="spsolve: the matrix is singular"):
            torch.sparse.spsolve(torch.tensor(matrix).to_sparse_csr(), torch.tensor(matrix[0]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_gives_nan(bad):
    matrix = torch.tensor([[1, 0], [0, bad]]).to_sparse_csr()
    assert torch.sparse.spsolve(matrix, torch.ones(2)).isnan().all()


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (torch.eye(2), torch.ones(2), "expected a sparse matrix"),
        (torch.eye(2, 3).to_sparse(), torch.ones(2), "square"),
        (torch.eye(2).to_sparse(), torch.ones(3), "a vector of 2"),
        (torch.eye(2).to_sparse(), torch.ones(2).double(), "dtype"),
        (torch.eye(2).long().to_sparse(), torch.ones(2).long(), "dtype"),
    ],
)
def test_bad_arguments(a, b, message):
    with pytest.raises(RuntimeError, match=message):
        torch.sparse.spsolve(a, b)


def test_a_lack_of_memory_does_not_end_the_process():
    program = """
import resource
from processes import memory_in_use

n = 200_000
a, b = torch.sparse_coo_tensor(torch.arange(n).expand(2, n), torch.ones(n)), torch.ones(n)
torch.sparse.spsolve(a, b)
used, _ = memory_in_use()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**23, resource.RLIM_INFINITY))
try:
    torch.sparse.spsolve(a, b)
except torch.OutOfMemoryError:
    print("caught")
"""
    assert run(program) == "caught\n"
