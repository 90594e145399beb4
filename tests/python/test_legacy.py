"""FloatTensor and its kin, `type`, `new`, and the loops in Python."""

import numpy as np
import pytest

import rushlight as torch

CLASSES = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
}


def home_of(device):
    return torch if device == "cpu" else getattr(torch, device)


@pytest.mark.parametrize(("name", "dtype"), CLASSES.items())
def test_a_class_makes_and_recognises_tensors_of_its_dtype(name, dtype):
    cls = getattr(torch, f"{name}Tensor")
    x = cls([0, 1])
    assert (type(x), x.dtype, x.tolist()) == (torch.Tensor, getattr(torch, dtype), [0, 1])
    assert x.type() == torch.typename(x) == f"torch.{name}Tensor"
    assert [other for other in CLASSES if isinstance(x, getattr(torch, f"{other}Tensor"))] == [name]


def test_the_constructors_take_sizes_data_arrays_and_storages(device):
    cls = home_of(device).LongTensor
    x = cls(np.array([1.5, 2.5]))
    assert (x.device.type, x.tolist()) == (device, [1, 2])
    assert [cls().shape, cls(2, 3).shape, cls(torch.Size([2, 3])).shape] == [(0,), (2, 3), (2, 3)]
    assert cls(x).data_ptr() == cls(x.storage()).data_ptr() == x.data_ptr()
    assert isinstance(x, cls)
    assert isinstance(x, torch.LongTensor) == (device == "cpu")
    assert not isinstance([1], cls)
    with pytest.raises(TypeError, match=r"give a .*FloatTensor; expected a .*LongTensor"):
        cls(x.float())
    with pytest.raises(RuntimeError, match=r"torch\.meta\.LongTensor"):
        cls(2, device="meta")


def test_new_and_new_tensor_follow_the_tensor(device):
    x = torch.ones(1, dtype=torch.int16, device=device)
    for made in (x.new([1.0, 2.0]), x.new_tensor([1.0, 2.0]), x.new(2).fill_(1).cumsum_(0)):
        assert (made.dtype, made.device, made.tolist()) == (x.dtype, x.device, [1, 2])
    assert x.new_tensor(1, dtype=torch.float32, device="cpu", requires_grad=True).requires_grad


def test_type_converts_by_dtype_class_or_name(device):
    x = torch.tensor([1.5], device=device)
    assert x.type(torch.int8).device == x.type(x.type()).device == x.device
    assert x.type(torch.float32) is x
    for kind in (torch.LongTensor, "torch.LongTensor"):
        assert (x.type(kind).is_cpu, x.type(kind).tolist()) == (True, [1])
    assert x.cpu().type(home_of(device).HalfTensor).device == x.device
    assert torch.ones(1, dtype=torch.int8).type_as(x).type() == x.type()
    with pytest.raises(ValueError, match="invalid type 'float'"):
        x.type("float")
    with pytest.raises(TypeError, match="invalid type 3"):
        x.type(3)


def test_the_default_tensor_type_sets_the_default_dtype():
    try:
        torch.set_default_tensor_type(torch.DoubleTensor)
        assert torch.Tensor([1]).dtype == torch.ones(1).type(torch.Tensor).dtype == torch.float64
        with pytest.raises(TypeError, match="floating-point"):
            torch.set_default_tensor_type(torch.LongTensor)
    finally:
        torch.set_default_tensor_type("torch.FloatTensor")


def test_typename_names_any_object():
    names = [torch.typename(item) for item in (3, len, np.ones(1), np.ndarray)]
    assert names == ["int", "len", "numpy.ndarray", "numpy.ndarray"]


def test_apply_and_map_run_python_on_each_element():
    x = torch.arange(4).view(2, 2).t()
    assert x.apply_(lambda a: a * a) is x
    assert x.map_(torch.tensor([10, 20]), lambda a, b: a + b).tolist() == [[10, 24], [11, 29]]
    assert x.map2_(x, torch.tensor(1), lambda a, b, c: a - b + c).tolist() == [[1, 1], [1, 1]]
    with pytest.raises(RuntimeError, match="apply_: a tensor requires grad"):
        torch.ones(1, requires_grad=True).apply_(abs)
    with pytest.raises(TypeError, match="apply_: a tensor is on meta"):
        x.to("meta").apply_(abs)


def test_a_variable_is_a_new_leaf_on_the_same_memory():
    data = 2 * torch.ones(1, requires_grad=True)
    x = torch.autograd.Variable(data, requires_grad=True)
    assert (x.is_leaf, x.requires_grad, x.data_ptr()) == (True, True, data.data_ptr())
    assert isinstance(data, torch.autograd.Variable)
