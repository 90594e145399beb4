"""einsum, tensordot and the other products of any rank against NumPy, on whole numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rushlight as torch
from support import to_device, to_numpy


def operands(shapes, dtype="float32"):
    rng = np.random.default_rng(3)
    values = [rng.integers(-3, 4, shape) + 1j * rng.integers(-3, 4, shape) for shape in shapes]
    return [np.asarray(each if "complex" in dtype else each.real).astype(dtype) for each in values]


def check(device, ours, numpys, shapes, dtype="float32"):
    arrays = operands(shapes, dtype)
    found = ours(*(to_device(array, device) for array in arrays))
    np.testing.assert_array_equal(to_numpy(found), numpys(*arrays), strict=True)


@pytest.mark.parametrize("dtype", ["int32", "complex64"])
@pytest.mark.parametrize(
    ("ours", "numpys", "shapes"),
    [
        (torch.outer, np.outer, [37, 50]),
        (torch.inner, np.inner, [(2, 3, 4), (5, 4)]),
        (torch.kron, np.kron, [(2, 1, 3), (4, 5)]),
        (torch.linalg.cross, np.cross, [(700, 1, 3), (1, 2, 3)]),
        (lambda a, b: a.conj().cross(b), lambda a, b: np.cross(a.conj(), b, axis=0), [(3, 41)] * 2),
        (
            lambda c, a, b: c.addr(a, b, beta=2, alpha=-3),
            lambda c, a, b: 2 * c - 3 * np.outer(a, b),
            [50, 37, 50],
        ),
        (torch.addbmm, lambda c, a, b: c + sum(a @ b), [5, (3, 2, 4), (3, 4, 5)]),
        (
            lambda a, b: torch.tensordot(a, b, ([2, 0], [0, -1])),
            lambda a, b: np.tensordot(a, b, ([2, 0], [0, -1])),
            [(2, 3, 4), (4, 5, 2)],
        ),
        (
            torch.chain_matmul,
            lambda *each: np.linalg.multi_dot(each),
            [(5, 2), (2, 4), (4, 6), (6, 3)],
        ),
    ],
)
def test_products(device, dtype, ours, numpys, shapes):
    check(device, ours, numpys, shapes, dtype)


@pytest.mark.parametrize("dtype", ["int64", "complex64"])
@pytest.mark.parametrize("options", [(), (0,), (6, True)], ids=str)
def test_vander(device, dtype, options):
    (x,) = operands([5], dtype)
    assert torch.vander(to_device(x, device), *options).tolist() == np.vander(x, *options).tolist()


def test_addr_does_not_read_an_input_whose_factor_is_zero(device):
    vector = torch.ones(2, device=device)
    assert (vector * np.nan).addr(vector, vector, beta=0).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("iji", [(3, 2, 3)]),
        ("iii,ij->ji", [(2, 2, 2), (2, 3)]),
        ("ba,Aa", [(2, 3), (4, 3)]),
        ("i...j,...j->...i", [(2, 3, 1, 4), (5, 4)]),
        ("ij,ij->ij", [(1, 3), (2, 1)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        (",i,->i", [(), 3, ()]),
        (" i j , j k -> k i ", [(2, 3), (3, 4)]),
    ],
)
def test_einsum(device, equation, shapes):
    check(device, lambda *x: torch.einsum(equation, *x), lambda *x: np.einsum(equation, *x), shapes)


@given(st.data())
def test_any_equation(data):
    sizes = dict(zip("abcde", data.draw(st.permutations([1, 2, 2, 3, 4])), strict=True))
    terms = data.draw(st.lists(st.text("abcde", max_size=4), min_size=1, max_size=4))
    letters = data.draw(st.permutations(sorted({*"".join(terms)})))
    equation = ",".join(terms) + "->" + "".join(letters[: data.draw(st.integers(0, 5))])
    shapes = [[sizes[letter] for letter in term] for term in terms]
    check(
        "cpu",
        lambda *x: torch.einsum(equation, x),
        lambda *x: np.einsum(equation, *x),
        shapes,
        "int64",
    )


def test_einsum_with_sublists():
    def call(module):
        return lambda a, b: module.einsum(a, [..., 51, 1], b, [1, 0], [0, ..., 51])

    check("cpu", call(torch), call(np), [(2, 3, 4), (4, 5)])
    check("cpu", lambda a: torch.einsum(a, [30, 2]), np.transpose, [(2, 3)])


def test_einsum_chooses_an_order_that_fits_in_memory():
    # From the left, the first product would have 2^40 elements.
    vector = torch.ones(2**20)
    assert torch.einsum("i,j,j,i->", vector, vector, vector, vector).item() == 2**40


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "has 1 operands; expected 2"),
        ("ij,jk,", "has 3 operands"),
        ("ij;jk", "stray ';'"),
        ("ij,jk→ik", "stray '→'"),
        ("ij,jk-ik", "stray '-'"),
        ("ij,jk->i->k", "stray '-'"),
        ("ij,jk->i,k", "stray ','"),
        ("i..j,jk", "stray '.'"),
        ("...i...,jk", "one '...' at most"),
        ("ijk,kl", "3 subscripts for operand 0"),
        ("ij,k", "1 subscripts for operand 1"),
        ("ij,jk->iz", "subscript z"),
        ("ij,jk->ii", "subscript i"),
        ("ii,jk", "repeated for sizes 2 and 3"),
        ("ij,kj", "subscript j has size 4 in operand 1; expected 3"),
        ("i...,j...", r"dimension -1 of '\.\.\.' has size 4"),
    ],
)
def test_a_mistake_in_an_equation_is_named(equation, message):
    with pytest.raises(RuntimeError, match=message):
        torch.einsum(equation, torch.ones(2, 3), torch.ones(3, 4))
