"""Masks, lists and tensors as indices, against NumPy."""

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy


def random_items(rng, shape):
    """Indices for all dimensions, whose arrays broadcast together."""
    common = tuple(rng.integers(1, 4, rng.integers(1, 3)))
    items, dim = [], 0
    while dim < len(shape):
        size, choice = shape[dim], rng.integers(7)
        if choice == 0:
            items.append(rng.choice([None, None, True]))
            continue
        if choice == 1:
            items.append(int(rng.integers(-size, size)))
        elif choice == 2:
            items.append(slice(*map(int, rng.integers(-5, 5, 2)), int(rng.integers(1, 3))))
        elif choice == 3:
            items.append(slice(None))
        elif choice == 4:
            mask = np.zeros(shape[dim : dim + rng.integers(1, 3)], bool)
            count = common[-1] if mask.size >= common[-1] else 1
            mask.flat[rng.permutation(mask.size)[:count]] = True
            items.append(mask)
            dim += mask.ndim - 1
        else:
            sizes = [rng.choice([1, each]) for each in common[rng.integers(len(common)) :]]
            items.append(rng.integers(-size, size, sizes, dtype=rng.choice(["int32", "int64"])))
        dim += 1
    return items


def in_two_steps(items):
    """PyTorch applies integers and slices first, where NumPy counts integers among the arrays."""
    basic, advanced = [], []
    for item in items:
        if isinstance(item, np.ndarray) or item is True:
            basic += [slice(None)] * (np.ndim(item) if np.asarray(item).dtype == bool else 1)
            advanced.append(item)
        else:
            basic.append(item)
            advanced += [] if isinstance(item, int) else [slice(None)]
    return (*basic, ...), (*advanced, ...)


def spelled(rng, items, device):
    """The same index, with arrays in any of their forms and perhaps an ellipsis."""
    forms = [np.asarray, np.ndarray.tolist, torch.tensor, lambda array: to_device(array, device)]
    index = [rng.choice(forms)(item) if isinstance(item, np.ndarray) else item for item in items]
    for place, item in enumerate(index):
        if isinstance(item, slice) and item == slice(None) and rng.random() < 0.5:
            index[place] = ...
            break
    return tuple(index)


def test_reading_writing_and_gradients_agree_with_numpy(device):
    rng = np.random.default_rng(0)
    for _ in range(500 if device == "cpu" else 16):
        shape = tuple(rng.integers(1, 5, rng.integers(1, 5)))
        array = np.arange(np.prod(shape), dtype="float32").reshape(shape)
        order = rng.permutation(len(shape)).tolist()
        x = to_device(array, device).permute(order).requires_grad_()
        array = array.transpose(order)
        items = random_items(rng, array.shape)
        basic, advanced = in_two_steps(items)
        index = spelled(rng, items, device)
        label = f"{array.shape}[{index}]"

        expected, found = array[basic][advanced].copy(), x[index]
        np.testing.assert_array_equal(to_numpy(found.detach()), expected, label, strict=True)

        found.backward(to_device(expected + 1, device))
        gradient = np.zeros_like(array)
        np.add.at(gradient[basic], advanced, expected + 1)
        np.testing.assert_array_equal(to_numpy(x.grad), gradient, label)

        # Each value depends on its place alone, so it does not matter which of several stays.
        is_number = rng.random() < 0.3
        x.detach()[index] = -1 if is_number else -found.detach()
        array[basic][advanced] = -1 if is_number else -expected
        np.testing.assert_array_equal(to_numpy(x.detach()), array, label)


@pytest.mark.parametrize(
    ("index", "shape"),
    [
        ((0, slice(None), [1, 2, 0, 0, 1]), (3, 5)),
        (True, (1, 2, 3, 4)),
        ((np.False_, 1), (0, 3, 4)),
        (torch.tensor(True), (1, 2, 3, 4)),
        ([], (0, 3, 4)),
        (range(1), (1, 3, 4)),
        ((0, (1, 1)), (2, 4)),
        ([[0, 1], [1, 2]], (2, 4)),
        ([slice(None), 1], (2, 4)),
        (np.array([1], dtype="int16"), (1, 3, 4)),
        (torch.tensor([0, 3], dtype=torch.uint8), (1, 3, 4)),
        (([0], torch.tensor(1), [0, 1]), (2,)),
    ],
)
def test_shapes_are_those_of_pytorch(index, shape):
    assert torch.ones(2, 3, 4)[index].shape == shape
    assert torch.ones(2, 3, 4, device="meta")[index].shape == shape


def test_values_and_indices_may_be_the_tensor_that_is_written(device):
    x = torch.tensor([2, 0, 3, 1], device=device)
    x[x] = x.flip(0)
    assert x.tolist() == [3, 2, 1, 0]
    x[[1, 2, 3]] = x[:3]
    assert x.tolist() == [3, 3, 2, 1]
    x[x > 1] = x[3]
    assert x.tolist() == [1, 1, 1, 1]
    flags = torch.tensor([[False, True], [False, True]], device=device)
    flags[flags.T] = True
    assert flags.tolist() == [[False, True], [True, True]]


def test_writing_through_a_conjugate(device):
    x = torch.zeros(3, dtype=torch.complex64, device=device)
    x.conj()[[0]] = 1j
    x.conj()[[1, 2]] = torch.tensor([2j, 3j], device=device).conj()
    assert x.tolist() == [-1j, 2j, 3j]


def test_a_write_through_a_view_has_both_gradients(device):
    x = torch.ones(2, 3, device=device, requires_grad=True)
    values = torch.ones(1, device=device, requires_grad=True)
    y = x * 2
    y[1, [0, 2]] = values
    y[0, torch.tensor([False, True, False])] = values
    y.sum().backward()
    assert (x.grad.tolist(), values.grad.tolist()) == ([[2, 0, 2], [0, 2, 0]], [3])


@pytest.mark.parametrize(
    ("index", "exception", "message"),
    [
        ([True], IndexError, r"a mask has shape \[1\]; expected \[2\]"),
        (([0, 1], [0, 1, 2]), IndexError, "broadcasts"),
        ([0.5], IndexError, "dtype float32"),
        (torch.tensor([0], dtype=torch.int16), IndexError, "dtype int16"),
        (torch.ones(2, 3, 1, dtype=torch.bool), IndexError, "too many indices"),
        (torch.tensor([0], device="meta"), RuntimeError, "meta"),
        ("0", IndexError, "got str"),
    ],
)
def test_a_bad_index_is_refused(index, exception, message):
    with pytest.raises(exception, match=message):
        torch.ones(2, 3)[index]


def test_bad_values_are_refused():
    x = torch.zeros(2, 3, dtype=torch.uint8)
    for values, message in [(300, "300"), (torch.ones(3), "dtype"), (x[0, :2], "broadcasts")]:
        with pytest.raises(RuntimeError, match=message):
            x[[0, 1]] = values
    with pytest.raises(RuntimeError, match="overlap"):
        x[:1].expand(2, 3)[[0]] = 1
