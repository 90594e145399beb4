"""Tensors under `copy`, `pickle` and `reversed`, and assignment to their parts."""

import copy
import pickle

import pytest

import rushlight as torch


class Labelled(torch.Tensor):
    pass


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


DEEP = pytest.mark.parametrize("duplicate", [copy.deepcopy, through_pickle])


@DEEP
def test_a_deep_copy_has_the_values_in_memory_of_its_own(device, duplicate):
    x = torch.tensor([[1 + 2j, 3], [4j, 5]], device=device)
    twin = duplicate(x.mH)
    x.zero_()
    assert (twin.device, twin.dtype) == (x.device, x.dtype)
    assert twin.tolist() == [[1 - 2j, -4j], [3, 5]]


@DEEP
@pytest.mark.parametrize("place", ["cpu", "meta"])
@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_a_deep_copy_needs_no_dimensions_elements_or_data(duplicate, place, shape):
    twin = duplicate(torch.ones(shape, dtype=torch.bfloat16, device=place))
    assert (twin.shape, twin.dtype, twin.device.type) == (shape, torch.bfloat16, place)


@DEEP
def test_a_deep_copy_keeps_the_class_the_attributes_and_requires_grad(duplicate):
    x = torch.ones(2).as_subclass(Labelled).requires_grad_()
    x.label, x.itself = "gain", x
    twin = duplicate(x)
    assert (type(twin), twin.label) == (Labelled, "gain")
    assert twin.itself is twin
    assert twin.requires_grad
    assert twin.is_leaf


class Slotted(torch.Tensor):
    __slots__ = ("unit",)


class SelfSaving(torch.Tensor):
    def __getstate__(self):
        return self.unit.upper()

    def __setstate__(self, state):
        self.unit = state.lower()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, through_pickle])
@pytest.mark.parametrize("cls", [Slotted, SelfSaving])
def test_a_copy_keeps_slots_and_state_of_the_class_s_own(duplicate, cls):
    x = cls([1])
    x.unit = "volt"
    assert duplicate(x).unit == "volt"


def test_deepcopy_takes_the_gradient_along_and_refuses_a_graph():
    x = torch.ones(2, requires_grad=True)
    (3 * x).sum().backward()
    twin = copy.deepcopy(x)
    x.grad.zero_()
    assert twin.grad.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="deepcopy: the tensor has a grad_fn"):
        copy.deepcopy(2 * x)


def test_a_shallow_copy_shares_the_memory():
    x = torch.zeros(2)
    copy.copy(x).add_(1)
    assert x.tolist() == [1, 1]


def test_a_pickle_with_too_few_bytes_is_refused():
    rebuild, (cls, data, *rest), _ = torch.ones(3).__reduce__()
    with pytest.raises(ValueError, match="got 11 bytes; expected 12"):
        rebuild(cls, data[:-1], *rest)


def test_reversed_gives_the_rows_from_the_last():
    assert reversed(torch.arange(4).view(2, 2)).tolist() == [[2, 3], [0, 1]]


def test_real_and_imag_can_be_assigned(device):
    z = torch.zeros(2, dtype=torch.complex64, device=device)
    z.real = 1
    z.conj().imag = torch.tensor([2.0, 3.0], device=device)
    z.real += 4
    assert z.tolist() == [5 - 2j, 5 - 3j]
