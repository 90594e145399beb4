"""The samples of op_db, compiled against eager. With `-rs` it lists what is never replayed."""

import itertools
import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import rushlight
from mirror import function_of, leaves
from samples import samples
from sections import chosen

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore")]

SAMPLES = 12


def pytest_generate_tests(metafunc):
    names = chosen(metafunc.config.getoption("--ops"))
    # What is not initialised cannot be compared.
    entries = [e for e in op_db if e.name in names and "empty" not in e.name]
    entries = [e for e in entries if e.supported_dtypes("cpu")]
    metafunc.parametrize("entry", entries, ids=[entry.full_name for entry in entries])


def tensors_in(value):
    return [leaf for leaf in leaves(value) if isinstance(leaf, rushlight.Tensor)]


def outcome(function, case, device, factor):
    """The results, arguments and gradients, with all floating-point arguments scaled."""
    args, kwargs = case.mirrored(device)
    inputs = tensors_in((args, kwargs))
    for tensor in inputs:
        if tensor.is_floating_point() and tensor.layout == rushlight.strided:
            whole = tensor.new_empty(0).set_(tensor.untyped_storage())
            whole.mul_(factor)
    rushlight.manual_seed(int(factor * 8))
    result = function(*args, **kwargs)
    if parts := [x for x in tensors_in(result) if x.requires_grad]:
        sum(x.to_dense().sin().abs().sum() for x in parts).backward()
    values = [*leaves(result), *inputs, *(tensor.grad for tensor in inputs)]
    return [x.detach().to_dense() if isinstance(x, rushlight.Tensor) else x for x in values]


@pytest.mark.parametrize("with_gradients", [False, True], ids=["values", "gradients"])
def test_a_replay_with_new_values(entry, with_gradients, device):
    supported = entry.supported_dtypes("cpu")
    dtype = next(
        d for d in (torch.float32, torch.complex64, torch.int64, torch.bool) if d in supported
    )
    with_gradients &= dtype in entry.supported_backward_dtypes("cpu")
    function, reasons = function_of(entry), set()
    torch.manual_seed(0)
    for case in itertools.islice(samples(entry, dtype, requires_grad=with_gradients), SAMPLES):
        compiled = rushlight.compile(function)
        for factor in (1, 0.75, 0.5):
            try:
                expected = outcome(function, case, device, factor)
            except Exception:
                continue  # test_op_db.py judges what eager mode refuses.
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", rushlight.compiler.CompileWarning)
                actual = outcome(compiled, case, device, factor)
            reasons |= {str(warning.message) for warning in caught}
            rushlight.testing.assert_close(
                actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True, msg=f"{case}\n{{}}".format
            )
    if reasons:
        pytest.skip(f"{entry.full_name} agrees, but is not replayed: {min(reasons)}")
