"""Limits of dtypes, rules of combination, predicates, and other names too small for a file."""

import threading

import numpy as np
import pytest

import rushlight as torch
from processes import python
from support import INTEGERS


@pytest.mark.parametrize("name", ["float16", "float32", "float64", "complex64", "complex128"])
def test_finfo_agrees_with_numpy(name):
    ours, theirs = torch.finfo(getattr(torch, name)), np.finfo(name)
    for field in ("bits", "eps", "min", "max", "tiny", "smallest_normal"):
        assert getattr(ours, field) == float(getattr(theirs, field))
    assert (ours.dtype, ours.resolution) == (theirs.dtype.name, float(f"1e-{theirs.precision}"))


def test_finfo_of_bfloat16_is_float32_with_fewer_digits():
    info = torch.finfo(torch.bfloat16)
    assert (info.max, info.eps, info.tiny) == (float.fromhex("0x1.fep127"), 2**-7, 2**-126)


@pytest.mark.parametrize("name", INTEGERS)
def test_iinfo_agrees_with_numpy(name):
    ours, theirs = torch.iinfo(getattr(torch, name)), np.iinfo(name)
    assert (ours.bits, ours.min, ours.max, ours.dtype) == (
        theirs.bits,
        theirs.min,
        theirs.max,
        name,
    )


def test_limits_compare_print_and_refuse_the_wrong_kind():
    assert torch.finfo() == torch.finfo(torch.float32) != torch.finfo(float)
    assert repr(torch.iinfo(torch.int8)) == "iinfo(min=-128, max=127, dtype=int8)"
    for info, dtype in [(torch.finfo, int), (torch.iinfo, bool), (torch.iinfo, torch.complex64)]:
        with pytest.raises(TypeError, match="expected a"):
            info(dtype)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (torch.ones(1, dtype=torch.int8), 1000, torch.int8),
        (torch.ones(1, dtype=torch.int8), np.float64(1), torch.float32),
        (torch.ones(1, dtype=torch.half), torch.ones((), dtype=torch.double), torch.half),
        (torch.ones(1, dtype=torch.uint8), torch.ones(1, dtype=torch.int8), torch.int16),
        (1j, torch.ones(1, dtype=torch.double), torch.complex128),
        (True, 2, torch.int64),
    ],
)
def test_result_type(first, second, expected):
    assert torch.result_type(first, second) == expected


def test_can_cast_never_goes_down_a_kind():
    ladder = [torch.bool, torch.int64, torch.float16, torch.complex64]
    table = [[torch.can_cast(source, target) for target in ladder] for source in ladder]
    assert table == np.triu(np.ones((4, 4), bool)).tolist()


@pytest.mark.parametrize("shapes", [(), (2,), ((), (3,)), ((5, 1, 0), [4, 1], 1), ((1,),) * 70])
def test_broadcast_shapes_agrees_with_numpy(shapes):
    result = torch.broadcast_shapes(*shapes)
    assert (type(result), result) == (torch.Size, np.broadcast_shapes(*shapes))


@pytest.mark.parametrize(
    ("shapes", "error"), [(((2,), (3,)), RuntimeError), (((-1,),), ValueError), (("a",), TypeError)]
)
def test_broadcast_shapes_refuses_bad_ones(shapes, error):
    with pytest.raises(error, match="broadcast_shapes: "):
        torch.broadcast_shapes(*shapes)


def test_predicates(device):
    x = torch.tensor([2], dtype=torch.uint8, device=device)
    assert (torch.is_nonzero(x), (x * 0).is_nonzero(), torch.is_signed(x)) == (True, False, False)
    assert torch.get_device(x) == (-1 if device == "cpu" else 0)
    assert not any([x.is_sparse, x.is_mps, x.is_pinned(), x.is_shared(), x.is_inference()])
    assert torch.get_device_module(x.device) is getattr(torch, device)
    assert torch.get_device_module().is_available()
    assert x[torch.newaxis].shape == (1, 1)
    with pytest.raises(TypeError, match="numel: expected a tensor; got list"):
        torch.numel([1])


def test_in_place_functions_change_their_first_argument():
    x = torch.tensor([-4.0, 9.0])
    assert torch.clamp_(torch.sqrt_(torch.abs_(x)), max=2.5) is x
    assert x.tolist() == [2, 2.5]


def test_a_gradient_can_be_deleted():
    x = torch.ones((), requires_grad=True)
    x.backward()
    del x.grad
    assert x.grad is None


def test_named_results_print_a_field_on_each_line():
    expected = "torch.return_types.max(\nvalues=tensor(5),\nindices=tensor(1))"
    assert repr(torch.tensor([3, 5]).max(0)) == expected


def test_dtypes_have_short_names():
    dtypes = (torch.bool, torch.uint8, torch.long, torch.half, torch.bfloat16, torch.cdouble)
    assert [dtype.abbr for dtype in dtypes] == ["b8", "u8", "i64", "f16", "bf16", "c128"]


def test_inference_mode_is_known_to_its_own_thread_alone():
    seen = []
    with torch.inference_mode(), torch.enable_grad():
        thread = threading.Thread(target=lambda: seen.append(torch.is_inference_mode_enabled()))
        thread.start()
        thread.join()
        seen.append(torch.is_inference_mode_enabled())
        with torch.inference_mode(False):
            seen.append(torch.is_inference_mode_enabled())
    seen.append(torch.inference_mode(torch.is_inference_mode_enabled)())
    assert [*seen, torch.is_inference_mode_enabled()] == [False, True, False, True, False]


def test_every_public_callable_has_a_docstring():
    spaces = (torch, torch.Tensor, torch.array_api, torch.testing, torch.linalg)
    members = [(name, getattr(space, name)) for space in spaces for name in dir(space)]
    assert [
        name
        for name, member in members
        if not name.startswith("_")
        and (callable(member) or isinstance(member, property))
        and not member.__doc__
    ] == []


def test_importing_the_package_loads_nothing_that_few_programs_need():
    program = "import sys; old = {*sys.modules}; import rushlight; print(*sys.modules.keys() - old)"
    loaded = python("-c", program).stdout.split()
    heavy = {"numpy", "inspect", "dataclasses", "rushlight.array_api", "rushlight.testing"}
    assert heavy.isdisjoint(loaded)
