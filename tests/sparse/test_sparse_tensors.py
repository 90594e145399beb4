"""Making, converting, copying and printing sparse tensors, and what refuses them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
from sparse_samples import LAYOUTS, assert_equal, each_layout, from_matrix, whole_numbers

import rushlight as torch
from support import NUMPY_DTYPES, to_device, to_numpy

MATRIX = np.array([[0, 2, 0], [3, 0, 4]], "float32")
REFUSED = """x.cos() x.view(6) x.contiguous() x[1:] x[...] x.__setitem__(0,1) x.__setitem__((0,1),1)
    dense[x.long()] x+1 x==x dense/x x**0 x.fill_(1) x.resize_(2) x.copy_(dense)
    torch.cat([dense,x]) torch.ones_like(x) torch.sin(dense,out=x)
    torch.linalg.solve(x[:,:2],dense) torch.eye(2,layout=x.layout) x.stride() x.data_ptr()
    x.storage_offset() x.nbytes x.tolist() x.numpy() np.asarray(x) x.__dlpack__()
    x.untyped_storage() x.norm(dim=0) setattr(dense,'data',x)"""


@pytest.mark.parametrize("shape", [(7, 5), (1, 1), (0, 3), (3, 0)])
@each_layout
def test_every_conversion_has_the_parts_of_scipy(device, layout, shape):
    matrix = whole_numbers(shape, density=0.4)
    for source in (to_device(matrix, device), from_matrix(matrix, layout, device, "int32")):
        assert_equal(source, matrix)
        coo, rows = source.to_sparse_coo().coalesce(), source.to_sparse_csr()
        columns = source.to_sparse_csc()
        csr, csc = scipy.sparse.csr_array(matrix), scipy.sparse.csc_array(matrix)
        pairs = [
            *((coo.indices(), np.array(matrix.nonzero())), (coo.values(), csr.data)),
            *((rows.crow_indices(), csr.indptr), (rows.col_indices(), csr.indices)),
            *((columns.ccol_indices(), csc.indptr), (columns.row_indices(), csc.indices)),
            *((rows.values(), csr.data), (columns.values(), csc.data)),
        ]
        assert [ours.tolist() for ours, _ in pairs] == [theirs.tolist() for _, theirs in pairs]
        is_narrow = source.layout in LAYOUTS[1:]
        assert rows.col_indices().dtype == (torch.int32 if is_narrow else torch.int64)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_repeats_add_up_in_every_dtype(dtype):
    values = np.array([1, 1, 0, 3]).astype(dtype)
    sparse = torch.sparse_coo_tensor([[2, 2, 0, 1]], values)
    expected = np.array([0, 3, 2]).astype(dtype)
    assert (sparse.is_coalesced(), sparse._nnz(), sparse.coalesce()._nnz()) == (False, 4, 3)
    for each in (sparse, sparse.coalesce(), torch.from_numpy(expected).to_sparse()):
        assert_equal(each, expected)


def test_repeats_keep_infinities_and_the_digits_of_half_types(device):
    infinite = torch.sparse_coo_tensor([[0, 0]], [complex("inf"), 1j], device=device)
    assert infinite.coalesce().values().tolist() == [complex(np.inf, 1)]
    many = torch.sparse_coo_tensor([[0] * 5000], [1.0] * 5000, dtype=torch.half, device=device)
    assert many.to_dense().tolist() == many.coalesce().values().tolist() == [5000]


@pytest.mark.parametrize("dense_dim", [0, 1])
@each_layout
def test_batches_and_dense_dimensions(device, layout, dense_dim):
    mask = np.stack([np.eye(3, 4), np.eye(3, 4, 1)]).astype("float32")
    array = whole_numbers((2, 3, 4, 2)) * mask[..., None] if dense_dim else mask
    sparse = to_device(array, device).to_sparse(layout=layout, dense_dim=dense_dim)
    is_coo = layout == torch.sparse_coo
    assert (sparse._nnz(), sparse.sparse_dim()) == ((6, 3) if is_coo else (3, 2))
    assert sparse.dense_dim() == dense_dim
    for other in LAYOUTS:
        assert_equal(sparse.to_sparse(layout=other), array, other)
    assert_equal(sparse.transpose(1, 2), array.swapaxes(1, 2))
    assert_equal(pickle.loads(pickle.dumps(sparse)), array, layout)
    assert_equal(torch.zeros_like(sparse) + sparse, array, layout)


def test_shapes_far_beyond_memory(device):
    n = 2**31 + 5
    sparse = torch.sparse_coo_tensor([[n - 1, 0, n - 1], [1, n - 1, 1]], [1, 2, 3], device=device)
    square = (sparse @ sparse.t() + sparse).coalesce()
    assert square.indices().tolist() == [[0, 0, n - 1, n - 1], [0, n - 1, 1, n - 1]]
    assert (square.values().tolist(), square.sum().item()) == ([4, 2, 4, 16], 26)


def test_a_number_and_a_tensor_without_entries():
    assert torch.tensor(3).to_sparse().item() == 3
    assert torch.tensor(0).to_sparse()._nnz() == 0
    assert_equal(torch.sparse_coo_tensor(size=(2, 3)), 0 * MATRIX, torch.sparse_coo)
    assert_equal(torch.sparse_csr_tensor([0, 0, 0], [], [], (2, 3)), 0 * MATRIX)
    assert_equal(torch.zeros(2, 3, layout=torch.sparse_csc), 0 * MATRIX, torch.sparse_csc)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 2]], [1, 2], (2,)), "index 2 for dimension 0"),
        (([[0, 1], [0, -1]], [1, 2]), "index -1 for dimension 1"),
        (([[0.5]], [1]), "expected integers"),
        (([0, 1], [1, 2]), "indices has shape"),
        (([[0, 1]], [1, 2, 3]), "expected 2 entries"),
        (([[0, 1]], [1, 2], (2, 2)), "expected 1 dimensions"),
        (([[0]], [[1, 2]], (2, 3)), r"expected \[2, 2\]"),
        (([[0], [0]], [1], (2**40, 2**40)), "overflow|too"),
        (([1, 1], [0], [1], (1, 2)), "begins with 1"),
        (([0, 2], [0], [1], (1, 2)), "ends with 2"),
        (([0, 5, 2], [0, 1], [1, 2], (2, 2)), "expected none to fall"),
        (([0, 1], [2], [1], (1, 2)), "index 2 for dimension 1"),
        (([0, 1], [-1], [1], (1, 2)), "index -1 for dimension 1"),
        (([0, 2], [1, 0], [1, 2], (1, 2)), "out of order within a row"),
        (([0, 2], [1, 1], [1, 2], (1, 2)), "repeat"),
        (([0, 1], [0], [1], (2, 2)), r"expected \[1, 2\]"),
        (([0, 1], [0], [1, 2], (1, 2)), "values has shape"),
        (([0, 1], np.zeros(1, "int32"), [1], (1, 2)), "col_indices has dtype int32"),
    ],
)
def test_constructors_check_their_arguments(device, arguments, message):
    make = torch.sparse_csr_tensor if len(arguments) == 4 else torch.sparse_coo_tensor
    with pytest.raises(RuntimeError, match=f"^{make.__name__}: .*({message})"):
        make(*arguments, device=device)


def test_other_claims_are_checked_too():
    with pytest.raises(RuntimeError, match="is_coalesced is true"):
        torch.sparse_coo_tensor([[1, 0]], [1, 2], is_coalesced=True)
    with pytest.raises(RuntimeError, match="different numbers of entries"):
        torch.tensor([[[1, 1]], [[0, 0]]]).to_sparse_csr()
    with pytest.raises(RuntimeError, match="uncoalesced"):
        torch.sparse_coo_tensor([[1, 0]], [1, 2]).values()


def test_the_default_check_can_be_turned_off():
    checks = torch.sparse.check_sparse_tensor_invariants

    @checks(False)
    def make(**options):
        return torch.sparse_csr_tensor([0, 3], [1, 0, 1], [1.0, 2, 3], **options)

    expected = np.array([[2, 4]], "float32")
    for same in (make(), make().to_sparse_csc(), make().to_sparse(), make() @ torch.eye(2)):
        assert_equal(same, expected)
    assert_equal(make().square(), expected**2)
    assert checks.is_enabled()
    with pytest.raises(RuntimeError, match="out of order"):
        make(check_invariants=True)


@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    ("part", "place", "bad"), [(0, 1, 9), (0, 1, -1), (0, 2, 2), (1, 0, 3), (1, 2, -7)]
)
@pytest.mark.parametrize("is_hidden", [False, True])
def test_overwritten_indices_give_an_error(device, index_dtype, part, place, bad, is_hidden):
    parts = [torch.tensor(x, dtype=index_dtype, device=device) for x in ([0, 1, 3], [1, 0, 2])]
    matrix = torch.sparse_csr_tensor(*parts, [2.0, 3, 4], (2, 3))
    (parts[part].data if is_hidden else parts[part])[place] = bad
    dense = torch.ones(3, 3, device=device)
    for use in (
        lambda: matrix @ dense,
        lambda: matrix @ dense[0],
        lambda: dense[:, :2] @ matrix,
        lambda: torch.sparse.sampled_addmm(matrix, dense[:2], dense),
        lambda: matrix + matrix.clone(),
        lambda: matrix,
    ):
        with pytest.raises(RuntimeError, match=r"index|indices"):
            use().to_dense().tolist()


@each_layout
def test_indices_that_were_reordered_in_place(layout):
    sparse = torch.from_numpy(MATRIX).to_sparse(layout=layout)
    expected = {
        torch.sparse_coo: (
            lambda: sparse.indices()[0, 1:].copy_(torch.tensor([1, 0])),
            [[0, 2, 4], [3, 0, 0]],
        ),
        torch.sparse_csr: (lambda: sparse.col_indices()[1:].fill_(0), [[0, 2, 0], [7, 0, 0]]),
        torch.sparse_csc: (lambda: sparse.ccol_indices()[1:3].fill_(3), [[2, 0, 0], [7, 0, 0]]),
    }
    overwrite, values = expected[layout]
    overwrite()
    for same in (
        sparse @ torch.eye(3),
        torch.eye(2) @ sparse,
        sparse.square().sqrt(),
        sparse.clone() * sparse.sign(),
    ):
        assert same.to_dense().tolist() == values


@each_layout
def test_copies_are_independent(device, layout):
    sparse = from_matrix(MATRIX, layout, device)
    copies = [sparse.clone(), copy.deepcopy(sparse), pickle.loads(pickle.dumps(sparse))]
    copies.append(sparse.to("cpu", copy=True))
    sparse.detach()._values().zero_()
    assert_equal(sparse, 0 * MATRIX)
    for twin in copies:
        assert_equal(twin, MATRIX, layout)
        assert_equal(twin.to(torch.int32), MATRIX.astype("int32"), layout)
    assert sparse.to(sparse) is sparse
    product = sparse.to("meta") @ torch.ones(3, 5, device="meta")
    assert (product.shape, product.is_meta) == ((2, 5), True)


@pytest.mark.parametrize(
    "name", ["coo_array", "csr_array", "csc_matrix", "lil_matrix", "dia_array"]
)
def test_exchange_with_scipy(device, name):
    ours = torch.sparse.from_scipy(getattr(scipy.sparse, name)(MATRIX), device=device)
    form = name[:3] if name[:3] in ("coo", "csc") else "csr"
    assert_equal(ours, MATRIX, getattr(torch, f"sparse_{form}"))
    back = torch.sparse.to_scipy(ours)
    assert (back.format, back.toarray().tolist()) == (form, MATRIX.tolist())


def test_scipy_may_have_unsorted_and_repeated_columns():
    theirs = scipy.sparse.csr_array(([1, 2, 3], [1, 0, 1], [0, 3]))
    assert torch.sparse.from_scipy(theirs).values().tolist() == [2, 4]
    assert theirs.indices.tolist() == [1, 0, 1]


def test_printing():
    dense = torch.from_numpy(MATRIX)
    assert repr(dense.to_sparse()) == (
        "tensor(indices=tensor([[0, 1, 1],\n"
        "                       [1, 0, 2]]),\n"
        "       values=tensor([2., 3., 4.]),\n"
        "       size=(2, 3), nnz=3, layout=torch.sparse_coo)"
    )
    assert repr(dense.double().to_sparse_csc().requires_grad_()) == (
        "tensor(ccol_indices=tensor([0, 1, 2, 3]),\n"
        "       row_indices=tensor([1, 0, 1]),\n"
        "       values=tensor([3., 2., 4.]), size=(2, 3), nnz=3, dtype=torch.float64,\n"
        "       layout=torch.sparse_csc, requires_grad=True)"
    )
    assert repr(torch.zeros(2, 2).to_sparse_csr()) == (
        "tensor(crow_indices=tensor([0, 0, 0]),\n"
        "       col_indices=tensor([], size=(0,)),\n"
        "       values=tensor([], size=(0,)), size=(2, 2), nnz=0,\n"
        "       layout=torch.sparse_csr)"
    )


@pytest.mark.parametrize("use", REFUSED.split())
@each_layout
def test_all_else_refuses_and_names_the_layout(layout, use):
    names = {"torch": torch, "np": np, "dense": torch.ones(2, 3)}
    names["x"] = from_matrix(MATRIX, layout, "cpu")
    with pytest.raises((NotImplementedError, TypeError, BufferError), match="sparse"):
        eval(use, names)
    assert_equal(names["x"], MATRIX, layout)


def test_saving_refuses_and_writes_nothing(tmp_path):
    with pytest.raises(TypeError, match=r"save: .*sparse_coo"):
        torch.save(torch.eye(2).to_sparse(), tmp_path / "x.npy")
    assert list(tmp_path.iterdir()) == []


def test_a_subclass_stays_one():
    class Marked(torch.Tensor):
        pass

    sparse = torch.from_numpy(MATRIX).to_sparse_csr().as_subclass(Marked)
    assert type(2 * sparse) is type(copy.deepcopy(sparse)) is Marked
    np.testing.assert_array_equal(to_numpy(sparse.to_dense()), MATRIX)


def test_assert_close_compares_entries():
    sparse = from_matrix(MATRIX, torch.sparse_coo, "cpu")
    torch.testing.assert_close(sparse, sparse.coalesce())
    with pytest.raises(AssertionError, match="not close"):
        torch.testing.assert_close(sparse, 2 * sparse)
    with pytest.raises(AssertionError, match="indices"):
        torch.testing.assert_close(sparse, torch.zeros_like(sparse))
