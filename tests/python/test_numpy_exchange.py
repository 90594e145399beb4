"""`from_numpy`, `numpy` and `__array__`."""

import weakref

import numpy as np
import pytest

import rushlight as torch
from support import NUMPY_DTYPES


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_memory_is_shared_both_ways(dtype):
    array = np.arange(12).astype(dtype).reshape(3, 4)[1:, ::2].T
    x = torch.from_numpy(array)
    assert (x.dtype, x.stride(), x.tolist()) == (getattr(torch, dtype), (2, 4), array.tolist())
    back = x.numpy()
    assert (back.dtype, back.strides) == (array.dtype, array.strides)
    assert back.ctypes.data == x.data_ptr() == array.ctypes.data
    back[0, 0] = 0
    assert x[0, 0].item() == 0


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_empty_and_0d_shapes_survive(shape):
    assert torch.from_numpy(np.zeros(shape)).shape == torch.zeros(shape).numpy().shape == shape


def test_a_tensor_keeps_its_array_alive_and_no_longer():
    array = np.ones(3)
    reference = weakref.ref(array)
    view = torch.from_numpy(array)[1:]
    del array
    assert reference() is not None
    del view
    assert reference() is None


def test_an_array_keeps_the_storage_alive_and_no_longer():
    before = torch.cpu.memory_allocated()
    array = torch.ones(100_000).numpy()
    assert torch.cpu.memory_allocated() >= before + array.nbytes
    del array
    assert torch.cpu.memory_allocated() <= before


def test_shared_storage_cannot_move():
    x = torch.ones(3)
    array = x.numpy()
    for shared in (x, torch.from_numpy(np.ones(3))):
        with pytest.raises(RuntimeError, match="resize_"):
            shared.resize_(100_000)
    assert array.tolist() == [1, 1, 1]


def test_read_only_memory_stays_read_only():
    x = torch.from_numpy(np.frombuffer(bytes(8), np.uint8))
    assert not x[1:].numpy().flags.writeable
    with pytest.raises(RuntimeError, match="read-only"):
        x[0] = 1
    assert torch.tensor(x).add_(1)[0].item() == 1


def misaligned():
    array = np.zeros(17, np.uint8)[1:].view(np.float64)
    array[:] = [1, 2]
    return array


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.arange(3)[::-1], "negative"),
        (np.array([(1j, 0), (2j, 0)], "c8,f4")["f0"], "whole number"),
        (np.arange(3, dtype=np.dtype("i4").newbyteorder()), "byte order"),
        (misaligned(), "aligned"),
    ],
)
def test_memory_that_cannot_be_shared_is_refused_or_copied(array, reason):
    with pytest.raises(ValueError, match=reason):
        torch.from_numpy(array)
    assert torch.tensor(array).tolist() == torch.as_tensor(array).tolist() == array.tolist()


def test_a_negative_stride_that_is_never_taken_is_accepted():
    assert torch.from_numpy(np.arange(6).reshape(1, 6)[::-1, ::2]).tolist() == [[0, 2, 4]]


@pytest.mark.parametrize("data", [[1], np.float32(1), np.array([None]), np.zeros(1, "M8[s]")])
def test_from_numpy_takes_only_arrays_of_numbers(data):
    with pytest.raises(TypeError):
        torch.from_numpy(data)


def test_a_lazy_view_needs_force():
    lazy = torch.tensor([1 + 2j]).conj()
    for view, cure, values in ((lazy, "resolve_conj", [1 - 2j]), (lazy.imag, "resolve_neg", [-2])):
        with pytest.raises(RuntimeError, match=cure):
            view.numpy()
        assert view.numpy(force=True).tolist() == values


def test_only_force_copies_from_a_device(device):
    x = torch.ones(2, device=device)
    assert x.numpy(force=True).tolist() == [1, 1]
    with pytest.raises(TypeError, match="cpu"):
        (x.to("meta") if x.is_cpu else x).numpy()


def test_bfloat16_is_refused():
    with pytest.raises(TypeError, match="bfloat16"):
        torch.ones(1, dtype=torch.bfloat16).numpy(force=True)


def test_numpy_takes_a_tensor_as_an_array():
    x = torch.tensor([1.0, 4.0])
    assert np.asarray(x).ctypes.data == np.asarray(x, copy=False).ctypes.data == x.data_ptr()
    assert np.array(x).ctypes.data != x.data_ptr()
    assert np.asarray(x, np.int8).tolist() == [1, 4]
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, np.int8, copy=False)


def test_numpys_functions_give_a_tensor_back():
    x = torch.tensor([1.0, 4.0])
    for result in (np.sqrt(x), x / np.array([1, 2])):
        assert (type(result), result.tolist()) == (torch.Tensor, [1, 2])


def test_a_tensor_is_compared_with_an_array_element_by_element():
    x, ones = torch.arange(3), np.ones(3)
    results = [x == ones, x != ones, x < ones, ones < x]
    assert [result.tolist() for result in results] == [[0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1]]


def test_only_a_cuda_tensor_has_the_cuda_array_interface(device):
    x = torch.zeros(2, 3, dtype=torch.int16, device=device).t()[1:]
    described = {"shape": (2, 2), "strides": (2, 6), "typestr": "<i2", "version": 3, "stream": 1}
    expected = described | {"data": (x.data_ptr(), False)} if device == "cuda" else None
    assert getattr(x, "__cuda_array_interface__", None) == expected
