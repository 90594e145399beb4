"""`dtype`, `device`, `layout` and `Size`."""

import copy
import pickle

import numpy as np
import pytest

import rushlight as torch
from support import NUMPY_DTYPES


@pytest.mark.parametrize("name", NUMPY_DTYPES)
def test_a_dtype_describes_itself(name):
    dtype, expected = getattr(torch, name), np.dtype(name)
    assert (repr(dtype), dtype.itemsize) == (f"torch.{name}", expected.itemsize)
    assert dtype.is_signed == (expected.kind in "ifc")
    assert dtype.is_floating_point == (expected.kind == "f")
    assert dtype.is_complex == (expected.kind == "c")


def test_dtypes_have_aliases_and_counterparts():
    aliases = ["short", "int", "long", "half", "float", "double", "cfloat", "cdouble"]
    names = ["int16", "int32", "int64", "float16", "float32", "float64", "complex64", "complex128"]
    assert [getattr(torch, alias) for alias in aliases] == [getattr(torch, name) for name in names]
    assert (torch.double.to_complex(), torch.cfloat.to_real()) == (torch.cdouble, torch.float)
    assert torch.promote_types(torch.uint8, torch.int8) is torch.int16
    with pytest.raises(RuntimeError, match="int32"):
        torch.int32.to_complex()


@pytest.mark.parametrize("kind", [torch.dtype, torch.layout])
def test_there_are_no_further_dtypes_or_layouts(kind):
    with pytest.raises(TypeError):
        kind()
    with pytest.raises(TypeError):
        torch.ones(1, **{kind.__name__: kind.__new__(kind)})


@pytest.mark.parametrize(
    "value", [torch.bfloat16, torch.strided, torch.device("cuda:1"), torch.Size([2, 3])]
)
def test_values_can_be_pickled_and_copied(value):
    protocols = range(pickle.HIGHEST_PROTOCOL + 1)
    for twin in (copy.deepcopy(value), *(pickle.loads(pickle.dumps(value, p)) for p in protocols)):
        assert (twin, type(twin), hash(twin)) == (value, type(value), hash(value))


def test_a_device_has_a_type_and_perhaps_an_index():
    device = torch.device("vulkan", 1)
    assert (device.type, device.index, torch.device("cuda").index) == ("vulkan", 1, None)
    assert (str(device), repr(device)) == ("vulkan:1", "device(type='vulkan', index=1)")
    assert device == torch.device("vulkan:1") == torch.device(device)
    assert device not in (torch.device("vulkan"), torch.device("cuda:1"), "vulkan:1", None)


@pytest.mark.parametrize(
    "arguments", [("gpu",), ("cuda:x",), ("cpu\0",), ("cuda", -1), ("cuda:0", 0), ("cuda", 2**40)]
)
def test_a_device_without_meaning_is_refused(arguments):
    with pytest.raises(RuntimeError):
        torch.device(*arguments)


def test_a_size_is_a_tuple():
    size = torch.ones(2, 3).shape
    assert (size, hash(size), size[-1], size.numel()) == ((2, 3), hash((2, 3)), 3, 6)
    assert repr(size) == "torch.Size([2, 3])"
    assert torch.Size([np.int64(2), torch.tensor(3)]) == size
    with pytest.raises(TypeError):
        torch.Size([1.5])


def test_slices_sums_and_repeats_of_a_size_are_sizes():
    size = torch.Size([2, 3])
    found = [size[1:], size + (4,), (4,) + size, size * 2, 2 * size]  # noqa: RUF005
    assert found == [(3,), (2, 3, 4), (4, 2, 3), (2, 3, 2, 3), (2, 3, 2, 3)]
    assert {type(result) for result in found} == {torch.Size}
