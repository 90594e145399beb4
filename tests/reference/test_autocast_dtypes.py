"""The dtypes that autocast gives every operator of op_db.

PyTorch's rules for CUDA are run without a GPU, on its fake tensors.
"""

import contextlib
import itertools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.common_methods_invocations import op_db

import rushlight
from mirror import Mirror, function_of, leaves, map_leaves
from samples import samples
from sections import chosen

pytestmark = pytest.mark.filterwarnings("ignore")


# PyTorch's result depends on which of these operators' parts run; docs/training.md has ours.
DIFFER_ON_THE_CPU = {
    *("corrcoef", "cov", "einsum", "inner", "linalg.pinv", "tensordot"),
    *("linalg.polar", "nn.functional.local_response_norm"),
    *("nn.functional.pad", "nn.functional.triplet_margin_with_distance_loss"),
}
DIFFER = {"linalg.matrix_power", "nn.functional.linear_cross_entropy"}


def pytest_generate_tests(metafunc):
    names = chosen(metafunc.config.getoption("--ops")) - DIFFER
    entries = [e for e in op_db if e.name in names and torch.float32 in e.supported_dtypes("cpu")]
    metafunc.parametrize("entry", entries, ids=[entry.full_name for entry in entries])


def dtypes_in(result):
    return [str(x.dtype).partition(".")[2] for x in leaves(result) if hasattr(x, "requires_grad")]


@contextlib.contextmanager
def as_on_cuda():
    """`torch.autocast` would find no GPU, and turn itself off."""
    with FakeTensorMode(allow_non_fake_inputs=True):
        torch.set_autocast_dtype("cuda", torch.bfloat16)
        torch.set_autocast_enabled("cuda", True)
        try:
            yield
        finally:
            torch.set_autocast_enabled("cuda", False)


def expected_dtypes(entry, arguments, device):
    def fake(x):
        return torch.empty(x.shape, dtype=x.dtype, device="cuda") if torch.is_tensor(x) else x

    with torch.autocast("cpu") if device == "cpu" else as_on_cuda():
        args, kwargs = arguments if device == "cpu" else map_leaves(fake, arguments)
        dtypes = dtypes_in(entry.op(*args, **kwargs))
    is_narrow = any(x.dtype == torch.bfloat16 for x in leaves(arguments) if torch.is_tensor(x))
    if device != "cpu" and is_narrow and "float32" not in dtypes:
        assert torch.bfloat16 in entry.supported_dtypes("cuda"), "only its fake kernel takes this"
    return dtypes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_result_dtypes(device, entry, dtype):
    def narrowed(x):
        return x.to(dtype) if torch.is_tensor(x) and x.dtype == torch.float32 else x

    def has_elements(case):
        return all(x.numel() for x in leaves(case.args) if torch.is_tensor(x))

    if device == "cpu" and entry.name in DIFFER_ON_THE_CPU:
        pytest.skip("a known difference")
    if dtype == torch.bfloat16 and entry.name.startswith("histogram"):
        pytest.skip("no histogram of bfloat16, with or without autocast")
    refusals = []
    cases = list(itertools.islice(filter(has_elements, samples(entry, torch.float32)), 2))
    for case in cases:
        arguments = map_leaves(narrowed, (case.args, case.kwargs))
        try:
            expected = expected_dtypes(entry, arguments, device)
        except Exception as error:
            refusals.append(error)
            continue
        args, kwargs = Mirror(device)(arguments)
        with rushlight.autocast(device, rushlight.bfloat16):
            assert dtypes_in(function_of(entry)(*args, **kwargs)) == expected
    if len(refusals) == len(cases):
        pytest.skip(f"PyTorch takes no sample: {refusals[:1]}")
