"""`linear`, the embeddings and `one_hot` against NumPy."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import functional as F
from support import peak_bytes, to_device, to_numpy


def whole(*shape):
    """Small whole numbers, whose sums are exact."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype("float32")


def leaf(array, device):
    return to_device(array, device).requires_grad_()


@pytest.mark.parametrize(
    ("shape", "arrange", "bias"),
    [
        ((5,), lambda x: x, (4,)),
        ((2, 3, 5), lambda x: x[:, -1], (1,)),
        ((2, 3, 5), lambda x: x.swapaxes(0, 1), ()),
        ((2, 5, 3), lambda x: x.swapaxes(1, 2), (3, 1)),
        ((2, 0, 5), lambda x: x, (4,)),
        ((3, 0), lambda x: x, (4,)),
    ],
)
def test_linear_of_any_layout(device, shape, arrange, bias):
    rows, offsets = arrange(whole(*shape)), whole(1, *bias)[0]
    matrix = whole(rows.shape[-1], 4)
    weight = leaf(matrix, device)
    result = F.linear(arrange(to_device(whole(*shape), device)), weight.T, leaf(offsets, device))
    np.testing.assert_equal(to_numpy(result.detach()), rows @ matrix + offsets)
    gradient, batch = whole(*result.shape), [*range(rows.ndim - 1)]
    result.backward(to_device(gradient, device))
    np.testing.assert_equal(to_numpy(weight.grad), np.tensordot(rows, gradient, (batch, batch)))


def test_linear_of_sparse_rows(device):
    rows, weight, bias = (to_device(whole(*shape), device) for shape in [(3, 5), (4, 5), (4,)])
    result = F.linear(rows.to_sparse(), weight, bias)
    np.testing.assert_equal(to_numpy(result), whole(3, 5) @ whole(4, 5).T + whole(4))


@pytest.mark.parametrize("sparse", [False, True])
def test_embedding_gradients_add_up_over_repeats_and_passes(device, sparse):
    indices = (np.random.default_rng(0).random((8, 300)) ** 6 * 5000).astype("int32")
    gradient, weight = whole(8, 300, 12), leaf(whole(5000, 12), device)
    for _ in range(2):
        rows = F.embedding(to_device(indices, device), weight, padding_idx=1, sparse=sparse)
        rows.backward(to_device(gradient, device))
    wanted = np.zeros((5000, 12))
    np.add.at(wanted, indices, 2 * gradient * (indices != 1)[..., None])
    np.testing.assert_equal(to_numpy(rows.detach()), whole(5000, 12)[indices])
    assert weight.grad.is_sparse == sparse
    np.testing.assert_equal(to_numpy(weight.grad.to_dense()), wanted)


@pytest.mark.parametrize("sparse", [False, True])
def test_padding_keeps_the_gradient_of_other_uses(device, sparse):
    weight, indices = leaf(whole(3, 2), device), to_device([0, 1, 1], device)
    (
        F.embedding(indices, weight, padding_idx=1, sparse=sparse).sum() + (2 * weight).sum()
    ).backward()
    assert weight.grad.tolist() == [[3, 3], [2, 2], [2, 2]]


def test_tied_weights_have_one_gradient_in_memory(device):
    weight, indices = leaf(whole(4000, 64), device), to_device([5, 7, 5], device)
    loss = F.linear(F.embedding(indices, weight), weight).sum()
    assert peak_bytes(device, loss.backward) < 1.5 * weight.nbytes
    wanted = np.tile(whole(4000, 64)[[5, 7, 5]].sum(0), (4000, 1))
    np.add.at(wanted, [5, 7, 5], whole(4000, 64).sum(0))
    np.testing.assert_equal(to_numpy(weight.grad), wanted)


def test_max_norm_shortens_only_long_rows_that_are_used(device):
    weight = leaf(np.array([[3, 4], [0.3, 0.4], [6, 8]], "float32"), device)
    F.embedding(to_device([0, 1, 0], device), weight, max_norm=1)
    np.testing.assert_allclose(to_numpy(weight.detach()), [[0.6, 0.8], [0.3, 0.4], [6, 8]], 1e-6)


@pytest.mark.parametrize("padding", [None, 2])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_that_are_empty_or_long(device, mode, padding):
    table, indices = whole(9, 5), np.arange(400) * 2 % 9
    table[padding or 0] = np.nan if padding else 0
    offsets = [0, 0, 1, 2, 397, 400]
    bags = [table[bag[bag != padding]] for bag in np.split(indices, offsets[1:])]
    wanted = [getattr(bag, mode)(0) if len(bag) else np.zeros(5) for bag in bags]
    arguments = (to_device(each, device) for each in (indices, table, offsets))
    result = F.embedding_bag(*arguments, mode=mode, padding_idx=padding)
    np.testing.assert_allclose(to_numpy(result), wanted, 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w, i: F.embedding(i([3]), w), IndexError, "index 3 is out of bounds"),
        (lambda w, i: F.embedding(i([-1]), w), IndexError, "index -1 is out of bounds"),
        (lambda w, i: F.embedding_bag(i([[3]]), w), RuntimeError, "out of bounds"),
        (lambda w, i: F.embedding_bag(i([0, 1]), w, i([1])), RuntimeError, "offsets"),
        (lambda w, i: F.embedding_bag(i([0, 1]), w, i([0, 3])), RuntimeError, "offsets"),
        (lambda w, i: F.one_hot(i([0, 3]), 3), RuntimeError, "a label is 3"),
        (lambda w, i: F.one_hot(i([-1, 3])), RuntimeError, "a label is -1"),
        (lambda w, i: F.linear(w, w.T), RuntimeError, "expected 3 features"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(torch.zeros(3, 2, device=device), lambda x: to_device(x, device)).cpu()
