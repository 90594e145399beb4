"""Integers, slices, None and the ellipsis, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import rushlight as torch
from layouts import forward_indices


@st.composite
def arrays_and_indices(draw):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    index = draw(forward_indices(shape))
    return np.arange(np.prod(shape, dtype=int)).reshape(shape), index


@settings(max_examples=200)
@given(arrays_and_indices())
def test_reading_and_writing_agree_with_numpy(case):
    array, index = case
    x = torch.tensor(array)
    assert (x[index].shape, x[index].tolist()) == (array[index].shape, array[index].tolist())
    x[index] = -x[index]
    array[index] = -array[index]
    assert x.tolist() == array.tolist()


@pytest.mark.parametrize("index", [..., (), slice(None), (slice(None), ...)])
def test_selecting_everything_gives_a_new_view(index):
    x = torch.ones(2, 3)
    assert x[index]._base is x


def test_anything_with_index_is_an_integer():
    x = torch.arange(5)
    assert x[np.int8(-1)].item() == x[torch.tensor(4)].item() == x[np.array(4)].item() == 4
    assert x[torch.tensor(1) : np.int64(3)].tolist() == [1, 2]


def test_slice_bounds_and_steps_may_be_huge():
    x = torch.arange(6).view(3, 2)
    assert x[-(2**70) : 2**70].tolist() == x.tolist()
    assert x[1 :: 2**70].tolist() == [[2, 3]]


def test_assignment_broadcasts_and_converts(device):
    x = torch.zeros(3, 2, device=device)
    x[0] = 7
    x[1:] = torch.tensor([[[1, 2]]])
    x[2, 1] += 10
    assert x.tolist() == [[7, 7], [1, 2], [1, 12]]


@pytest.mark.parametrize(
    ("index", "exception", "message"),
    [
        ((0, 3), IndexError, "index 3 is out of bounds for dimension 1 with size 3"),
        ((None, ..., -4), IndexError, "index -4 is out of bounds for dimension 1"),
        ((0, 0, 0), IndexError, "too many indices"),
        (1.0, IndexError, "got float"),
        (torch.tensor(1.0), IndexError, "dtype float32"),
        (slice(None, None, -1), ValueError, "positive"),
        (slice(None, None, 0), ValueError, "zero"),
        (slice(1.5), TypeError, "slice indices"),
        ((None,) * 63, RuntimeError, "64"),
    ],
)
def test_a_bad_index_is_refused(index, exception, message):
    with pytest.raises(exception, match=message):
        torch.ones(2, 3)[index]


def test_a_bad_assignment_is_refused():
    x = torch.zeros(2, 3, dtype=torch.uint8)
    with pytest.raises(TypeError, match="got list"):
        x[0] = [1, 2, 3]
    with pytest.raises(RuntimeError, match="300"):
        x[0] = 300
    with pytest.raises(RuntimeError, match="__setitem__"):
        x[0] = torch.ones(2)
    with pytest.raises(TypeError, match="deleted"):
        del x[0]
