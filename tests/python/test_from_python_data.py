"""`tensor` and `as_tensor`."""

import collections

import numpy as np
import pytest

import rushlight as torch


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (True, "bool", True),
        ([], "float32", []),
        ([[], []], "float32", [[], []]),
        ([True, 2], "int64", [1, 2]),
        ([(1, 2.5), range(2)], "float32", [[1, 2.5], [0, 1]]),
        (collections.deque([1, 2j]), "complex64", [1, 2j]),
        ([2**63 - 1, -(2**63)], "int64", [2**63 - 1, -(2**63)]),
        ([2**70, 1.0], "float32", [2.0**70, 1]),
        (np.float64(0.1), "float64", 0.1),
        ([np.float64(0.1), 0.2], "float64", [0.1, 0.2]),
        ([np.float16(1), 2.0], "float32", [1, 2]),
        ([np.int8(3), True], "int8", [3, 1]),
        ([np.uint64(2**64 - 1)], "uint64", [2**64 - 1]),
        ([np.array(1, np.int16), np.uint8(2)], "int16", [1, 2]),
        ([np.ones(2), [2, 3]], "float64", [[1, 1], [2, 3]]),
        ([np.arange(4, dtype=np.int32).reshape(2, 2).T], "int32", [[[0, 2], [1, 3]]]),
        ([np.empty(0, np.int8)], "int8", [[]]),
        ([torch.tensor(1.0, dtype=torch.float64), 1j], "complex128", [1, 1j]),
        (torch.tensor([1, 2], dtype=torch.int8), "int8", [1, 2]),
    ],
)
def test_the_dtype_is_inferred_as_in_pytorch(data, dtype, values):
    x = torch.tensor(data)
    assert (x.dtype, x.tolist()) == (getattr(torch, dtype), values)


def test_floats_follow_the_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        assert (torch.tensor(0.1).item(), torch.tensor([0.1j]).item()) == (0.1, 0.1j)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        ([0.1], torch.float64, [0.1]),
        ([-1.9, np.uint64(2)], torch.int32, [-1, 2]),
        ([2**64 - 1], torch.uint64, [2**64 - 1]),
        ([1e300], torch.float32, [torch.inf]),
        ([0, 2**70, 1j], torch.bool, [False, True, True]),
        (np.array([1.5]), torch.int8, [1]),
    ],
)
def test_a_given_dtype_converts_from_the_full_value(data, dtype, values):
    assert torch.tensor(data, dtype=dtype).tolist() == values


@pytest.mark.parametrize(
    ("data", "dtype", "exception", "message"),
    [
        ([[1], [2, 3]], None, ValueError, "length 1 at dim 1; got 2"),
        ([[], [1]], None, ValueError, "length 0 at dim 1; got 1"),
        ([np.ones(2), np.ones(3)], None, ValueError, "length 2 at dim 1; got 3"),
        ([[1], 2], None, TypeError, "sequence at dim 1"),
        ([1, [2]], None, TypeError, "number at dim 1"),
        ([np.ones(1), np.ones((1, 1))], None, TypeError, "number at dim 2"),
        (["1"], None, TypeError, "str"),
        (None, None, RuntimeError, "None"),
        ({1: 2}, None, RuntimeError, "dict"),
        (np.array(["a"]), None, TypeError, "U1"),
        ([torch.ones(2)], None, ValueError, "one element"),
        ([2**63], None, ValueError, "int64"),
        ([300], torch.uint8, RuntimeError, "300"),
        ([torch.nan], torch.int32, RuntimeError, "nan"),
        ([1j], torch.float32, TypeError, "real"),
        ([10**400], torch.float64, OverflowError, "too large"),
    ],
)
def test_data_that_is_no_tensor_is_refused(data, dtype, exception, message):
    with pytest.raises(exception, match=message):
        torch.tensor(data, dtype=dtype)


def test_a_list_that_contains_itself_is_refused():
    first, last = [], [[1]]
    first += [first, first]
    last.append(last)
    with pytest.raises(ValueError, match="contains itself"):
        torch.tensor(first)
    with pytest.raises(ValueError, match="length 1 at dim 1"):
        torch.tensor(last)


def test_more_elements_than_memory_holds_are_refused():
    data = 0
    for _ in range(8):
        data = [data] * 1000
    with pytest.raises(MemoryError):
        torch.tensor(data)


def test_a_list_that_shrinks_while_it_is_read_is_refused():
    class Clearing:
        def __index__(self):
            data.clear()
            return 1

    data = [Clearing(), 2, 3]
    with pytest.raises(ValueError, match="length 3"):
        torch.tensor(data)


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_tensor_copies_and_as_tensor_shares(make):
    source = make([1, 2])
    copied, shared = torch.tensor(source), torch.as_tensor(source)
    converted = torch.as_tensor(source, torch.int8)
    source[0] = 9
    assert [x[0].item() for x in (copied, shared, converted)] == [1, 9, 1]


@pytest.mark.parametrize("data", [[1.0], np.ones(1, np.float32), torch.ones(1)])
def test_data_goes_to_the_device_asked_for(device, data):
    x = torch.tensor(data, device=device)
    assert (x.device.type, x.tolist()) == (device, [1])
    assert torch.tensor(x).device == x.device


def test_only_data_without_a_device_follows_the_default_device():
    on_cpu = torch.ones(1)
    with torch.device("meta"):
        found = [torch.tensor(data).is_meta for data in ([1], np.ones(1), on_cpu)]
    assert found == [True, True, False]
