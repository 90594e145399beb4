"""Gradients through sparse tensors, against finite differences and those of dense operators."""

import numpy as np
import pytest
from sparse_samples import assert_equal, each_layout, from_matrix, whole_numbers

import rushlight as torch
from support import to_device

A = np.array([[4, 0, -1], [0, 3, 0], [2, 1, 5]], "float32")
D = whole_numbers((3, 3))

# `a` is sparse, `b` has other entries and `d` is dense.
UNMASKED = (
    "a@d d@a a@d[0] a.mH@d (a/2)@d (a+a.T)@d (-3*a).clone()@d a.to_sparse_csc()@d a+d a.sum()"
)
OTHERS = """a a*d a*a a*b a-b a@b a@a a*d[0,0] a/d[0,0] a.sin() a.sum(0)
    a.to_sparse().coalesce().values() sparse.sum(a,1) sparse.mm(a,d) sparse.mm(d,a)
    sparse.addmm(d,a,d,beta=2,alpha=3) d[1].addmv(a,d[0])
    sparse.sampled_addmm(a,d,d.T,alpha=2) sparse.spsolve(a,d)
    sparse.spsolve(a,d[0],left=False) d.sparse_mask(a) d.to_sparse()*a (a*1).mul_(2).add_(b)
    a[2] a[0,2] a.narrow_copy(1,1,2) a.index_select(1,torch.tensor([2,0,2])) torch.stack([a,b,a],1)
    a.norm()"""


def with_values(pattern, values):
    if pattern.is_sparse:
        return torch.sparse_coo_tensor(pattern._indices(), values, pattern.shape)
    if pattern.is_sparse_csr:
        return torch.sparse_csr_tensor(pattern.crow_indices(), pattern.col_indices(), values)
    return torch.sparse_csc_tensor(pattern.ccol_indices(), pattern.row_indices(), values)


def check_differences(expression, layout, dtype):
    pattern = from_matrix(A, layout, "cpu")
    b = from_matrix(np.tril(D).astype(dtype), layout, "cpu")

    def function(values, d):
        names = {"a": with_values(pattern, values), "b": b, "d": d, "sparse": torch.sparse}
        return eval(expression, {"torch": torch} | names).to_dense()

    random = np.random.default_rng(0)
    inputs = [
        torch.from_numpy(
            x + whole_numbers(x.shape, dtype) * random.random(x.shape) / 16
        ).requires_grad_()
        for x in (pattern._values().numpy(), D)
    ]
    assert torch.autograd.gradcheck(function, inputs)
    assert torch.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("expression", f"{UNMASKED} {OTHERS}".split())
@pytest.mark.parametrize(
    "layout",
    [torch.sparse_coo, torch.sparse_csr, pytest.param(torch.sparse_csc, marks=pytest.mark.sweep)],
    ids=["coo", "csr", "csc"],
)
def test_gradients_of_the_values(layout, expression):
    check_differences(expression, layout, "float64" if layout == torch.sparse_coo else "complex128")


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_gradients_of_reduced_products(reduce):
    check_differences(f"sparse.mm(a, d, '{reduce}')", torch.sparse_csr, "float64")


def dense_gradient(expression, matrix):
    leaf = torch.tensor(matrix, requires_grad=True)
    eval(expression, {"a": leaf, "d": torch.tensor(D)}).square().sum().backward()
    return leaf.grad.numpy()


@pytest.mark.parametrize("expression", UNMASKED.split())
@each_layout
def test_a_leaf_gets_the_whole_gradient(device, layout, expression):
    a = from_matrix(A, layout, device).requires_grad_()
    eval(expression, {"a": a, "d": to_device(D, device)}).square().sum().backward()
    assert_equal(
        a.grad, dense_gradient(expression.replace(".to_sparse_csc()", ""), A), torch.strided
    )


@each_layout
def test_masked_gradients_are_sparse_and_accumulate(device, layout):
    a, d = from_matrix(A, layout, device).requires_grad_(), to_device(D, device)
    whole = dense_gradient("a@d", A)
    for count in (1, 2):
        torch.sparse.mm(a, d).square().sum().backward()
        assert_equal(a.grad, count * whole * (A != 0), layout)
    with torch.no_grad():
        a -= a.grad
    assert_equal(a, A - 2 * whole * (A != 0), layout)
    a.sum().backward()
    assert_equal(a.grad, 2 * whole * (A != 0) + 1, torch.strided)


def test_the_gradient_of_values_needs_no_dense_matrix(device):
    n = 100_000
    places = torch.tensor([[0, n - 1], [n - 1, 5]], device=device)
    values = torch.ones(2, device=device, requires_grad=True)
    matrix = torch.sparse_coo_tensor(places, values, (n, n))
    x = torch.arange(n, dtype=torch.float32, device=device)
    (((2 * matrix + matrix.t()).to_sparse_csr() @ x).sum() + matrix.sum()).backward()
    assert values.grad.tolist() == [2 * (n - 1) + 1, 2 * 5 + n - 1 + 1]


def test_writes_that_would_spoil_a_gradient_are_refused():
    a = torch.tensor(A).to_sparse_csr().requires_grad_()
    with pytest.raises(RuntimeError, match="leaf"):
        a.mul_(2)
    with pytest.raises(RuntimeError, match="shares memory"):
        (a * 2).values().mul_(2)
    for part in (a.detach().values(), a.col_indices()):
        product = a @ torch.ones(3, requires_grad=True)
        part.mul_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            product.sum().backward()
