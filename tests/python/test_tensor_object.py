"""The life of a tensor's Python object: identity, attributes, collection and subclasses."""

import gc
import sys
import weakref

import numpy as np
import pytest

import rushlight as torch


def test_an_operator_that_changes_nothing_returns_the_same_object():
    x = torch.ones(2)
    for same in (x.contiguous(), x.to(torch.float32), x.cpu(), x.float(), +x, torch.as_tensor(x)):
        assert same is x


def test_a_form_that_writes_returns_its_target():
    x, out = torch.ones(2), torch.empty(2)
    assert x.add_(1) is x
    assert x.zero_() is x
    assert torch.add(x, 1, out=out) is out


def test_a_base_keeps_its_identity_and_attributes_while_only_a_view_holds_it():
    base = torch.ones(4)
    base.label = "kept"
    reference = weakref.ref(base)
    view = base[1:]
    del base
    gc.collect()
    assert view._base is reference()
    assert view._base.label == "kept"
    del view
    assert reference() is None


def test_a_cycle_through_attributes_is_collected():
    first, second = torch.ones(2), torch.ones(2)
    first.other, second.other = second, first
    reference = weakref.ref(first)
    del first, second
    gc.collect()
    assert reference() is None


def test_a_cycle_is_spared_while_a_view_can_reach_it():
    base = torch.ones(2)
    base.itself = base
    reference = weakref.ref(base)
    view = base[0]
    del base
    gc.collect()
    assert view._base.itself is reference()
    del view
    gc.collect()
    assert reference() is None


def test_the_collector_lists_tensors():
    x = torch.ones(2)
    assert any(found is x for found in gc.get_objects())


def test_a_long_chain_of_attributes_is_freed_without_deep_recursion():
    head = torch.empty(0)
    last = weakref.ref(head)
    for _ in range(100_000):
        head, rest = torch.empty(0), head
        head.rest = rest
    del head, rest
    assert last() is None


def test_tensors_hash_by_identity():
    first, second = torch.ones(2), torch.ones(2)
    assert {first: 1, second: 2}[second] == 2


class Labelled(torch.Tensor):
    def __new__(cls, data, label):
        return super().__new__(cls, data)

    def __init__(self, data, label):
        self.label = label


def test_a_subclass_works_as_a_tensor_and_comes_back_as_a_base():
    x = Labelled([1, 2], "mine")
    assert (x + 1).tolist() == [2.0, 3.0]
    view = x[1:]
    del x
    assert (type(view._base), view._base.label) == (Labelled, "mine")


def test_a_finaliser_runs_once_when_the_last_view_goes():
    calls = []

    class Watched(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        def __del__(self):
            calls.append(self[0].item())

    view = Watched([7.0])[0]
    assert calls == []
    del view
    assert calls == [7.0]


def test_as_subclass_shares_memory():
    x = torch.ones(2)
    alias = x.as_subclass(Labelled)
    assert (type(alias), alias.data_ptr()) == (Labelled, x.data_ptr())
    with pytest.raises(TypeError, match="not a subclass"):
        x.as_subclass(int)


def test_the_constructor_takes_data_sizes_or_a_tensor():
    integers = torch.arange(3)
    assert torch.Tensor().shape == (0,)
    assert torch.Tensor(2, 3).shape == torch.Tensor(torch.Size([2, 3])).shape == (2, 3)
    assert (torch.Tensor([2, 3]).tolist(), torch.Tensor([2, 3]).dtype) == ([2, 3], torch.float32)
    assert torch.Tensor(integers).data_ptr() == integers.data_ptr()
    with pytest.raises(TypeError, match="float"):
        torch.Tensor(2.5)


CALLS = [
    "x + x",
    "x + number",
    "x.add_(x, alpha=number)",
    "torch.add(x, x, out=x)",
    "x.view(shape)",
    "x.contiguous()",
    "x[0]._base",
    "x[..., None]",
    "x.__setitem__(0, number)",
    "(x.shape + x.shape)[1:], x.dtype, x.device, x.layout",
    "torch.tensor([number, x[0, 0]]).tolist()",
    "torch.tensor([array, array])",
    "torch.from_numpy(array).numpy()",
    "torch.from_dlpack(array).__dlpack__()",
    "torch.linalg.solve_ex(x, x)",
    "torch.linalg.solve_ex(x, x, out=outputs)",
    "fails(lambda: x.view(shape, number))",
    "fails(lambda: x + torch.ones(5))",
    "fails(lambda: x[number])",
    "fails(lambda: torch.tensor([array, shape, number]))",
]


def fails(call):
    try:
        call()
    except (TypeError, RuntimeError, IndexError, ValueError):
        return
    pytest.fail("the call raised nothing")


@pytest.mark.parametrize("source", CALLS)
def test_a_call_leaks_nothing(source):
    outputs = [torch.empty(2, 2), torch.empty((), dtype=torch.int32)]
    names = dict(x=torch.eye(2), number=0.25, shape=[4], array=np.ones(2), outputs=outputs)  # noqa: C408
    watched = [*names.values(), *outputs, torch.Tensor, torch.Size, torch.float32]
    code, scope = compile(source, "<call>", "eval"), {**names, "torch": torch, "fails": fails}

    def state_after(repeats):
        for _ in range(repeats):
            eval(code, scope)
        gc.collect()
        counts = [sys.getrefcount(value) for value in watched]
        return counts, torch.cpu.memory_allocated(), sys.getallocatedblocks()

    *before, blocks_before = state_after(300)
    *after, blocks_after = state_after(1000)
    assert after == before
    assert blocks_after - blocks_before < 500
