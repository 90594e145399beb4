"""Gradients are added up and reach `grad` without needless zeros and copies."""

import numpy as np
import pytest

import rushlight as torch
from support import peak_bytes, to_numpy

ROWS = np.array([1, 3])
PICKS = {
    "select": lambda x, rows: x[1],
    "slice": lambda x, rows: x[1:3],
    "diagonal": lambda x, rows: x.diagonal(),
    "index": lambda x, rows: x[rows],
    "take": lambda x, rows: x.take(rows),
}


@pytest.mark.parametrize("pick", PICKS.values(), ids=PICKS)
def test_parts_are_added_to_the_gradient_so_far(device, pick):
    x = torch.zeros(300, 300, device=device, requires_grad=True)
    rows = torch.tensor(ROWS, device=device)
    loss = sum(factor * pick(x, rows).sum() for factor in (1, 2, 4))
    assert peak_bytes(device, loss.backward) < 1.5 * x.nbytes
    picked = np.isin(np.arange(300 * 300), pick(np.arange(300 * 300).reshape(300, 300), ROWS))
    np.testing.assert_equal(to_numpy(x.grad).ravel(), 7 * picked)


def test_writes_by_rows_share_one_gradient(device):
    rows = torch.ones(4, 3, device=device, requires_grad=True)
    table = torch.zeros(300, 300, device=device)
    for i, row in enumerate(rows):
        table[i % 3, :3] = row * i
    loss = (table * 2).sum()
    assert peak_bytes(device, loss.backward) < 1.5 * table.nbytes
    assert rows.grad[:, 0].tolist() == [0, 2, 4, 6]


def test_a_write_leaves_a_gradient_that_is_seen_elsewhere(device):
    x = torch.ones(2, device=device, requires_grad=True)
    y = x + 0
    y[0] = 0
    seen = []
    y.grad_fn.register_hook(lambda _, given: seen.append(given[0]))
    (y * 2).sum().backward(retain_graph=True)
    y[1] = 0
    y.backward(given := torch.ones(2, device=device))
    assert (x.grad.tolist(), seen[0].tolist(), given.tolist()) == ([0, 2], [2, 2], [1, 1])


def test_a_gradient_that_is_seen_elsewhere_is_not_added_to(device):
    x = torch.zeros(3, device=device, requires_grad=True)
    first, whole, given = x[0], x + 1, torch.ones(3, device=device)
    torch.autograd.backward([first, whole], [None, given])
    assert (x.grad.tolist(), given.tolist()) == ([2, 1, 1], [1, 1, 1])


def test_parts_are_added_to_a_transposed_gradient(device):
    x = torch.zeros(2, 3, device=device, requires_grad=True)
    index = torch.tensor([1], device=device)
    parts = x.take(index), x.gather(1, index[None]), x.index_select(0, index)
    (sum(part.sum() for part in parts) + (x.T * torch.ones(3, 2, device=device)).sum()).backward()
    assert x.grad.tolist() == [[1, 3, 1], [2, 2, 2]]


@pytest.mark.parametrize(
    "product",
    [
        lambda x, w: x @ w.T,
        lambda x, w: w.T @ x.T,
        lambda x, w: torch.addmm(x, x, w.T),
        lambda x, w: torch.bmm(x[None], w[None].mT),
        lambda x, w: torch.nn.functional.linear(x, w),
        lambda x, w: torch.nn.functional.linear(x, w.T),
    ],
)
def test_a_factor_gets_its_gradient_in_its_own_layout(device, product):
    weight = torch.zeros(300, 300, device=device, requires_grad=True)
    loss = product(torch.ones(2, 300, device=device), weight).sum()
    assert peak_bytes(device, loss.backward) < 1.5 * weight.nbytes
    assert weight.grad.is_contiguous()
    assert (weight.grad == 2).all()
