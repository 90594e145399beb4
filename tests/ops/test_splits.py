"""Lists of views, views of other dtypes, views in place, and memory formats."""

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy

ARRAY = np.arange(42, dtype="float32").reshape(2, 7, 3)


@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (lambda x: x.unbind(-1), np.moveaxis(ARRAY, -1, 0)),
        (lambda x: x.split(3, 1), np.split(ARRAY, [3, 6], 1)),
        (lambda x: x.split([0, 5, 2], -2), np.split(ARRAY, [0, 5], 1)),
        (lambda x: x.chunk(6, 1), np.split(ARRAY, [2, 4, 6], 1)),
        (lambda x: x.tensor_split(5, 1), np.array_split(ARRAY, 5, 1)),
        (lambda x: x.tensor_split(x.new_tensor([-2, 99]).long(), 1), np.split(ARRAY, [-2, 99], 1)),
        (lambda x: x.hsplit([5, 2]), np.hsplit(ARRAY, [5, 2])),
        (lambda x: x.dsplit(3), np.dsplit(ARRAY, 3)),
    ],
)
def test_parts_are_views_whose_gradients_add_up(device, ours, expected):
    x = to_device(ARRAY, device).requires_grad_()
    parts = ours(x)
    assert [part.tolist() for part in parts] == [part.tolist() for part in expected]
    assert all(part._base is x for part in parts)
    (parts[0].sum() + parts[-1].sum()).backward()
    uses = np.isin(ARRAY, expected[0]) * 1 + np.isin(ARRAY, expected[-1])
    assert x.grad.tolist() == uses.tolist()


def test_all_parts_share_one_node_and_may_be_written():
    x = torch.ones(3, 2, requires_grad=True)
    copy = x.clone()
    first, second, third = copy.unbind()
    assert first.grad_fn.next_functions == third.grad_fn.next_functions
    assert first.grad_fn.name() == "UnbindBackward0"
    second.mul_(5)
    (first + second + copy.sum(0)).sum().backward()
    assert x.grad.tolist() == [[2, 2], [10, 10], [1, 1]]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "complex64"])
def test_view_as_another_dtype(device, dtype):
    array = np.arange(24, dtype="float32").reshape(4, 6)
    tensor = to_device(array, device)
    view = tensor[1::2, 2:].view(getattr(torch, dtype))
    np.testing.assert_array_equal(to_numpy(view), array[1::2, 2:].view(dtype))
    view.zero_()
    assert tensor[1].tolist() == [6, 7, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda x: x.squeeze_(), [[0, 1, 2], [3, 4, 5]]),
        (lambda x: x.unsqueeze_(-1), [[[[0], [1], [2]]], [[[3], [4], [5]]]]),
        (lambda x: x.squeeze_(1).t_(), [[0, 3], [1, 4], [2, 5]]),
        (lambda x: x.transpose_(0, 2).swapdims_(0, 1).swapaxes_(1, 2), [[[0, 1, 2], [3, 4, 5]]]),
        (lambda x: x.as_strided_((2, 2), (1, 3), 1), [[1, 4], [2, 5]]),
    ],
)
@pytest.mark.parametrize("through", [torch.clone, lambda x: x.clone().view(2, 1, 3)])
def test_a_view_in_place_carries_the_gradient(change, expected, through):
    x = torch.arange(6.0).view(2, 1, 3).requires_grad_()
    y = through(x)
    assert change(y) is y
    assert y.tolist() == expected
    (y * y.detach()).sum().backward()
    assert x.grad.flatten().tolist() == [n * (n in np.ravel(expected)) for n in range(6)]


def test_a_leaf_changes_shape_only_without_grad_mode():
    x = torch.ones(2, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf"):
        x.t_()
    with torch.no_grad():
        x.t_()
    x.sum().backward()
    assert (x.stride(), x.grad.shape) == ((1, 3), (3, 2))


@pytest.mark.parametrize(
    ("memory_format", "shape", "strides"),
    [
        (torch.channels_last, (2, 3, 4, 5), (60, 1, 15, 3)),
        (torch.channels_last_3d, (2, 3, 4, 5, 2), (120, 1, 30, 6, 3)),
    ],
)
def test_memory_formats(device, memory_format, shape, strides):
    x = torch.arange(np.prod(shape), device=device).view(shape)
    wanted = {"memory_format": memory_format}
    copies = [x.contiguous(**wanted), x.clone(**wanted), x.to(**wanted), x.float(**wanted)]
    assert all(copy.tolist() == x.tolist() for copy in copies)
    last = copies[0]
    others = [
        torch.empty(shape, **wanted),
        torch.zeros_like(x, **wanted),
        torch.empty(0).resize_(shape, **wanted),
        torch.empty_permuted(shape, (0, *range(2, len(shape)), 1)),
        torch.cat([last[:1], last[1:]]),
        torch.constant_pad_nd(last[..., 1:], (1, 0)),
    ]
    assert [each.stride() for each in copies + others] == [strides] * 10
    assert last.contiguous(**wanted) is last.to(**wanted) is last
    assert last.is_contiguous(**wanted)
    assert not x.is_contiguous(**wanted)
    assert torch.cat([last, x]).is_contiguous()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.split([1, 2]), "a sum of 2"),
        (lambda x: x.split([2**63 - 1, 2**63 - 1, 4]), "a sum of 2"),
        (lambda x: x.split(0), "positive"),
        (lambda x: x.tensor_split(2**40), "number of parts"),
        (lambda x: x.unfold(1, 4, 1), "size of 0 to 3"),
        (lambda x: x.unflatten(1, (2, -1)), "expected 3 elements"),
        (lambda x: x.view(torch.int64), "whole, aligned"),
        (lambda x: x.T.view(torch.int8), "stride 1"),
        (lambda x: (x * 1j).conj().view(torch.int64), "resolve_conj"),
        (lambda x: x.clone(memory_format=torch.channels_last), "expected 4 dimensions"),
        (lambda x: torch.meshgrid(x[0], indexing="ji"), "'ij' or 'xy'"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(2, 3))
