"""Sums, element-wise functions and products of sparse tensors, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse
from sparse_samples import LAYOUTS, assert_equal, each_layout, from_matrix, whole_numbers

import rushlight as torch
from support import BLAS_DTYPES, require, to_device, to_numpy

A, B = (whole_numbers((5, 7), density=0.5, seed=seed) for seed in (1, 2))
D = whole_numbers((5, 7))
SPARSE_RESULTS = "a+b a-b a+a a-a*3 a*b a*a a*d d[0]*a -a a/2 a*d[0,0] abs(a) a**2"
DENSE_RESULTS = "a+d d-a a+d[:1] a.sum()"
KEEP_ZERO = """abs sgn sign sin sinh asin asinh tan tanh atan atanh sqrt square expm1
    log1p ceil floor round trunc frac signbit isnan isinf isposinf isneginf erf erfinv deg2rad
    rad2deg angle"""
PRODUCTS = "a@d.T a@d[0] d.T@a d[:,0]@a a.T.conj()@d a@d.conj().T a@batch batch@a.T"


@pytest.mark.parametrize("expression", f"{SPARSE_RESULTS} {DENSE_RESULTS}".split())
@each_layout
def test_element_wise(device, layout, expression):
    is_sparse = expression in SPARSE_RESULTS.split()
    a = from_matrix(A, layout, device)
    for other in LAYOUTS if "b" in expression else [layout]:
        ours = {"a": a, "b": from_matrix(B, other, device, "int32"), "d": to_device(D, device)}
        expected = eval(expression, {"a": A, "b": B, "d": D})
        assert_equal(eval(expression, ours), expected, layout if is_sparse else torch.strided)


@pytest.mark.parametrize("name", KEEP_ZERO.split())
def test_functions_that_keep_zero(name):
    result = getattr(torch, name)(from_matrix(A / 8, torch.sparse_coo, "cpu"))
    assert_equal(result, getattr(torch, name)(torch.from_numpy(A / 8)).numpy(), torch.sparse_coo)


@each_layout
def test_transposes_and_conjugates(layout):
    matrix = whole_numbers((5, 7), "complex64", density=0.5)
    a = from_matrix(matrix, layout, "cpu")
    for transposed in (a.t(), a.T, a.mT, a.transpose(-1, 0), a.mH.conj(), a.permute(1, 0)):
        assert_equal(transposed, matrix.T)
    assert_equal(a.adjoint().imag, -matrix.T.imag)


@each_layout
def test_promotion_and_elements_that_are_not_stored(layout):
    a = from_matrix(A.astype("int32"), layout, "cpu")
    assert_equal(a / 2, A / 2)
    assert_equal(torch.sub(a, from_matrix(B, layout, "cpu"), alpha=0.5), A - B / 2)
    assert_equal(
        a.bool() + from_matrix(B, layout, "cpu").to_sparse().coalesce().bool(), (A != 0) | (B != 0)
    )
    assert (a * torch.full((5, 7), np.inf)).to_dense().isfinite().sum() == (A == 0).sum()


@each_layout
def test_in_place_and_out(device, layout):
    a, b = (from_matrix(matrix, layout, device) for matrix in (A, B))
    a = a.coalesce() if a.is_sparse else a
    values = a._values()
    assert a.mul_(2).neg_() is a
    assert values.tolist() == a._values().tolist()
    a += b
    assert_equal(a, B - 2 * A, layout)
    assert_equal(to_device(D, device).sub_(b, alpha=2), D - 2 * B)
    assert_equal(torch.abs(b, out=torch.zeros(0, 0, layout=layout, device=device)), abs(B), layout)
    with pytest.raises(RuntimeError, match="cast"):
        b.int().mul_(0.5)
    with pytest.raises(RuntimeError, match="out="):
        torch.neg(b, out=torch.zeros_like(b, requires_grad=True))
    assert a.zero_()._nnz() == 0


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dim", [(0,), (-1,), (0, 1), (1, 2), (0, 1, 2)])
def test_sums_of_a_hybrid_tensor(dim, keepdim):
    array = whole_numbers((5, 7, 2), "int32") * (A != 0)[..., None]
    total = torch.from_numpy(array).to_sparse(2).sum(dim, keepdim)
    assert_equal(total, array.sum(dim, keepdims=keepdim))
    assert total.is_sparse == (keepdim or not {0, 1} <= set(dim))


@each_layout
def test_sparse_sum_and_mask(device, layout):
    a = from_matrix(A, layout, device)
    assert_equal(torch.sparse.sum(a, 0), A.sum(0))
    assert_equal(a.sum(1, keepdim=True), A.sum(1, keepdims=True), layout)
    mask = a.coalesce() if a.is_sparse else a
    assert_equal(to_device(D, device).sparse_mask(mask), D * (A != 0), layout)
    assert_equal(from_matrix(B, torch.sparse_csc, device).sparse_mask(mask), B * (A != 0), layout)


def check_every_width(device, dtype, index_dtype):
    matrix = whole_numbers((37, 50), dtype, density=np.linspace(0, 1, 37)[:, None] ** 2)
    checked = from_matrix(matrix, torch.sparse_csr, device, index_dtype)
    parts = checked.crow_indices(), checked.col_indices(), checked.values(), checked.shape
    unchecked = torch.sparse_csr_tensor(*parts, check_invariants=False)
    for columns in (0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 64, 70, 132):
        dense = whole_numbers((50, columns), dtype)
        for a in (checked, unchecked):
            assert_equal(a @ to_device(dense, device), matrix @ dense)


@pytest.mark.parametrize("dtype", [*BLAS_DTYPES, "int64"])
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_products_of_every_width_on_the_cpu(dtype, index_dtype):
    check_every_width("cpu", dtype, index_dtype)


@pytest.mark.parametrize(
    ("dtype", "index_dtype"),
    [
        ("float32", "int64"),
        ("complex64", "int64"),
        *(
            pytest.param(dtype, "int32", marks=pytest.mark.sweep)
            for dtype in [*BLAS_DTYPES, "int64"]
        ),
    ],
)
def test_products_of_every_width(device, dtype, index_dtype):
    check_every_width(device, dtype, index_dtype)


@pytest.mark.parametrize(
    ("columns", "dtype"), [(1, "float32"), (1, "complex128"), (3, "float32"), (128, "float32")]
)
def test_very_uneven_rows(device, columns, dtype):
    """Rows for a team, a group, chunks and tiles, which they begin and end on or beside."""
    require(device, dtype)
    lengths = [2048, 0, 6144, 1, 20000, 63, 65, 300, 2047, 4097, *[0, 1, 2] * 300, 17000]
    lengths += [0] * 2000 + [895] * 3 + [896] * 3 + [0]
    random = np.random.default_rng(0)
    indices = np.concatenate([np.sort(random.choice(20000, n, replace=False)) for n in lengths])
    parts = whole_numbers(len(indices), dtype), indices, np.cumsum([0, *lengths])
    dense = whole_numbers((20000, columns), dtype)
    expected = scipy.sparse.csr_array(parts) @ dense
    for checks in (True, False):
        a = torch.sparse_csr_tensor(*parts[::-1], device=device, check_invariants=checks)
        assert_equal(a @ to_device(dense, device), expected)


@pytest.mark.parametrize("columns", [1, 5])
def test_bad_starts_in_a_large_matrix_give_an_error(device, columns):
    random = np.random.default_rng(0)
    indices, dense = np.zeros(9000, "int64"), torch.ones(2, columns, device=device)
    for bad in (-1, 0, 8999, 2**31, 2**40, -(2**63)):
        starts = 3 * np.arange(3001)
        starts[random.integers(2, 2998, random.integers(1, 500))] = bad
        parts = starts, indices, np.ones(9000, "float32"), (3000, 2)
        a = torch.sparse_csr_tensor(*parts, device=device, check_invariants=False)
        with pytest.raises(RuntimeError, match="out of range"):
            (a @ dense).tolist()


def test_an_infinity_reaches_only_its_rows(device):
    for columns in (1, 5):
        dense = whole_numbers((7, columns))
        dense[-1] = np.inf
        a = from_matrix(A, torch.sparse_csr, device)
        for same in (a, a.to_sparse_csc()):
            assert_equal(same @ to_device(dense, device), scipy.sparse.csr_array(A) @ dense)


def test_a_long_row_is_summed_accurately(device):
    n = 300_000
    row = torch.full((1, n), 0.1, device=device).to_sparse_csr()
    for columns in (1, 2):
        product = row @ torch.ones(n, columns, device=device)
        np.testing.assert_allclose(to_numpy(product), n * 0.1, rtol=2e-5)


@pytest.mark.parametrize("expression", PRODUCTS.split())
@each_layout
def test_products_on_either_side(device, layout, expression):
    arrays = {
        "a": whole_numbers((5, 7), "complex64", density=0.4),
        "d": whole_numbers((5, 7), "complex64", seed=1),
        "batch": whole_numbers((2, 3, 7, 7), "complex64"),
    }
    ours = {name: to_device(array, device) for name, array in arrays.items()}
    ours["a"] = from_matrix(arrays["a"], layout, device)
    assert_equal(eval(expression, ours), eval(expression, arrays), torch.strided)


@each_layout
def test_batches_of_sparse_matrices(device, layout):
    matrices, dense = np.stack([A, A[::-1, ::-1]]), whole_numbers((2, 7, 3))
    a = to_device(matrices, device).to_sparse(layout=layout)
    assert_equal(torch.bmm(a, to_device(dense, device)), matrices @ dense)
    assert_equal(to_device(D.T, device) @ a, D.T @ matrices)


@pytest.mark.parametrize("other", LAYOUTS)
@each_layout
def test_sparse_times_sparse(device, layout, other):
    product = from_matrix(A, layout, device) @ from_matrix(B.T, other, device)
    assert_equal(product, A @ B.T, layout if layout == torch.sparse_coo else torch.sparse_csr)
    assert product._nnz() == np.count_nonzero(abs(A) @ abs(B.T))
    assert (from_matrix(A, layout, device) @ from_matrix(0 * B.T, other, device))._nnz() == 0


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", pytest.param("int8", marks=pytest.mark.sweep)]
)
def test_added_products(device, dtype):
    a = from_matrix(A, torch.sparse_csr, device).to(getattr(torch, dtype))
    d = to_device(D.astype(dtype), device)
    expected = (2 * D[:, :1] - A @ D.T).astype(dtype)
    assert_equal(torch.addmm(d[:, :1], a, d.T, beta=2, alpha=-1), expected)
    assert_equal(d[:, 0].clone().addmv_(a, d[0], beta=2, alpha=-1), expected[:, 0])
    assert_equal(torch.addmm(a @ a.T, a, a.T, alpha=-2), -(A @ A.T).astype(dtype), torch.sparse_csr)


def test_a_bias_that_does_not_count_and_an_empty_inner_dimension(device):
    spoilt = torch.full((5, 5), np.nan, device=device)
    a, d = from_matrix(A, torch.sparse_csr, device), to_device(D, device)
    assert_equal(torch.sparse.addmm(spoilt, a, d.T, beta=0), A @ D.T)
    assert_equal(torch.sparse.sampled_addmm(spoilt.to_sparse_csr(), d, d.T, beta=0), D @ D.T)
    assert_equal(from_matrix(A[:, :0], torch.sparse_csr, device) @ d[:0], 0 * A)


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_reduced_products(reduce):
    matrix = np.vstack([A, 0 * A[0]])
    function = getattr(np, reduce)
    expected = [function(row[row != 0, None] * D.T[row != 0], 0) for row in A] + [np.zeros(5)]
    product = torch.sparse.mm(
        from_matrix(matrix, torch.sparse_csr, "cpu"), torch.tensor(D.T), reduce
    )
    np.testing.assert_allclose(to_numpy(product), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "dtype",
    [
        *("float32", "complex64"),
        *(pytest.param(dtype, marks=pytest.mark.sweep) for dtype in ("float64", "complex128")),
    ],
)
def test_sampled_products_of_every_length(device, dtype):
    pattern = A.astype(dtype)
    for k in (0, 1, 3, 8, 65, 260, *[140_001] * (dtype == "float32")):
        left, right = whole_numbers((2, 5, k), dtype), whole_numbers((k, 7), dtype, seed=1)
        result = torch.sparse.sampled_addmm(
            from_matrix(pattern, torch.sparse_csr, device),
            *(to_device(factor, device) for factor in (left, right)),
            beta=3,
            alpha=2,
        )
        assert_equal(result, 3 * pattern + 2 * (left @ right) * (A != 0), torch.sparse_csr)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a @ d", "expected 7 rows"),
        ("a @ d.T.double()", "dtype"),
        ("a + a.T", "do not broadcast"),
        ("a * d.expand(2, 5, 7)", "broadcast"),
        ("d.to_sparse(1) @ d.T", "dense dimensions"),
        ("d.to_sparse(1).t()", "mixes"),
        ("torch.addmm(d, a, d.T)", "broadcast"),
        ("torch.sparse.mm(a, d.T, 'prod')", "reduce is 'prod'"),
        ("torch.sparse.sampled_addmm(a, d, d.T)", "5 columns of mat2"),
    ],
)
def test_errors(expression, message):
    with pytest.raises(RuntimeError, match=message):
        eval(expression, {"torch": torch, "a": torch.tensor(A).to_sparse(), "d": torch.tensor(D)})
