"""`frombuffer`, `from_file` and `asarray`."""

import array
import gc

import numpy as np
import pytest

import rushlight as torch


def test_frombuffer_shares_the_bytes_and_keeps_them_in_place():
    memory = array.array("h", [1, 2, 3, 4])
    x = torch.frombuffer(memory, dtype=torch.int16, count=2, offset=2)
    x += 10
    assert memory.tolist() == [1, 12, 13, 4]
    with pytest.raises(BufferError):
        memory.extend(range(1000))
    del x
    memory.append(5)


def test_frombuffer_keeps_its_source_alive_and_read_only():
    x = torch.frombuffer(bytes(range(200)), dtype=torch.uint8)
    gc.collect()
    assert x.tolist() == list(range(200))
    with pytest.raises(RuntimeError, match="read-only"):
        x.zero_()


@pytest.mark.parametrize(
    ("buffer", "keywords", "message"),
    [
        (b"", {}, "has 0 bytes"),
        (b"abc", {}, "a whole number of int16"),
        (b"abcd", {"count": 3}, "expected 3 int16"),
        (b"abcd", {"count": 2**62}, "expected 4611686018427387904 int16"),
        (b"abcd", {"count": 0}, "count is 0"),
        (b"abcd", {"offset": 4}, "offset 4"),
        (b"abcd", {"offset": -2}, "offset -2"),
        (b"abc", {"offset": 1}, "aligned"),
        (memoryview(b"abcd")[::2], {}, "contiguous"),
        (3, {}, "got int"),
    ],
)
def test_frombuffer_refuses_what_does_not_fit(buffer, keywords, message):
    with pytest.raises(ValueError, match=f"frombuffer: .*{message}"):
        torch.frombuffer(buffer, dtype=torch.int16, **keywords)


def test_from_file_writes_back_only_if_shared(tmp_path):
    path = tmp_path / "values"
    torch.from_file(path, shared=True, size=3, dtype=torch.int32).copy_(torch.arange(3))
    assert torch.from_file(path, size=2, dtype=torch.int32).add_(5).tolist() == [5, 6]
    assert np.fromfile(path, np.int32).tolist() == [0, 1, 2]
    with pytest.raises(RuntimeError, match="has 12 bytes; expected 16"):
        torch.from_file(path, size=4)


SHAREABLE = {
    "tensor": torch.from_numpy,
    "array": lambda values: values,
    "capsule": lambda values: values.__dlpack__(),
    "buffer": memoryview,
}


@pytest.mark.parametrize("kind", SHAREABLE)
@pytest.mark.parametrize("copy", [None, False, True])
def test_asarray_shares_unless_told_to_copy(kind, copy):
    values = np.float32([1, 2])
    x = torch.asarray(SHAREABLE[kind](values), copy=copy)
    values[0] = 7
    assert x.tolist() == [1 if copy else 7, 2]


@pytest.mark.parametrize(
    ("source", "keywords"),
    [
        ([1], {}),
        (np.float64(1), {}),
        (np.ones(2)[::-1], {}),
        (torch.ones(1), {"dtype": torch.int8}),
        (torch.ones(1), {"device": "meta"}),
    ],
)
def test_asarray_copies_where_it_must_unless_forbidden(source, keywords):
    result = torch.asarray(source, **keywords)
    assert result.shape == np.shape(source)
    with pytest.raises(ValueError, match=r"asarray|from_numpy"):
        torch.asarray(source, copy=False, **keywords)


def test_asarray_on_a_device(device):
    x = torch.asarray(np.int8([1]), device=device)
    assert (x.device.type, x.dtype) == (device, torch.int8)
    assert torch.asarray(x, device=device, copy=False) is x
    with torch.device(device):
        assert torch.asarray(np.int8([1])).device == x.device


def test_asarray_keeps_or_cuts_the_history():
    x = torch.ones(2, requires_grad=True)
    torch.asarray(3 * x, copy=True).sum().backward()
    assert x.grad.tolist() == [3, 3]
    assert not torch.asarray(x, requires_grad=False).requires_grad
    assert x.requires_grad
    assert torch.asarray([1.0], requires_grad=True).requires_grad


@pytest.mark.parametrize("dtype", [object, [("a", object)], [("n", "i8"), ("a", object, (2,))]])
def test_frombuffer_refuses_the_pointers_of_python_objects(dtype):
    with pytest.raises(ValueError, match="Python objects"):
        torch.frombuffer(np.zeros(2, dtype), dtype=torch.int64)


def test_frombuffer_takes_records_whatever_their_fields_are_called():
    records = np.array([(1, 2)], [("O", "i8"), ("NO", "i8")])
    assert torch.frombuffer(records, dtype=torch.int64).tolist() == [1, 2]


@pytest.mark.parametrize(
    "convert", [torch.from_numpy, torch.tensor, lambda x: torch.tensor([x])[0]]
)
def test_a_subclass_cannot_misdescribe_an_array(convert):
    class Lying(np.ndarray):
        dtype = np.dtype("complex128")

        def __buffer__(self, flags):
            return memoryview(bytearray(3))

    found = convert(np.arange(3, dtype=np.uint8).view(Lying))
    assert (found.dtype, found.tolist()) == (torch.uint8, [0, 1, 2])
