"""Random programs give the same results compiled as in eager mode."""

import warnings

import pytest
from compiling import NO_FALLBACK
from random_programs import Program, World

import rushlight as torch
from rushlight.compiler import stats

pytestmark = NO_FALLBACK

CALLS = 4


def sharing(tensors):
    """For each tensor, the first that has its memory."""
    addresses = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    return [*map(addresses.index, addresses)]


def history(program, device, wrap):
    """What each call left, copied at once and, for the results, as they are in the end."""
    world, calls = World(program, device), []
    function = wrap(world.function)
    torch.manual_seed(program.seed)
    for _ in range(CALLS):
        tensors, grads = world.call(function)
        facts = [(x.shape, x.stride(), x.dtype, x.requires_grad) for x in tensors], sharing(tensors)
        calls.append((facts, [*(x.detach().clone() for x in tensors), *grads, *tensors]))
    return function, calls


def check(program, device):
    """Returns the statistics of the compiled function."""
    with warnings.catch_warnings(record=True) as fallbacks:
        warnings.filterwarnings("always", ".* writes values that require grad to a view")
        compiled, actual = history(program, device, torch.compile)
    _, expected = history(program, device, lambda function: function)
    is_narrow = "float16" in repr(program)
    for (facts, values), (expected_facts, expected_values) in zip(actual, expected, strict=True):
        assert facts == expected_facts
        for value, wanted in zip(values, expected_values, strict=True):
            # Fused sums may be taken in another order.
            error = 0 if wanted is None else 1 + wanted.detach().float().abs().max().item()
            error *= 2e-2 if is_narrow else 2e-5
            torch.testing.assert_close(value, wanted, rtol=0, atol=error, equal_nan=True)
    assert stats(compiled).replays >= CALLS - 2 or fallbacks
    return stats(compiled)


def check_all(seeds, device):
    recorded = replayed = 0
    for seed in seeds:
        dtypes = [torch.float32, torch.float32]
        dtypes += [torch.float64] * torch.supports_dtype(device, torch.float64)
        dtypes += [torch.float16, torch.bfloat16] * (seed % 4 == 0)
        program = Program(seed, dtypes)
        try:
            counts = check(program, device)
        except Exception as error:
            error.add_note(repr(program))
            raise
        recorded, replayed = recorded + counts.recorded_steps, replayed + counts.steps
    assert replayed < 0.8 * recorded


def test_random_programs(device):
    # On a GPU each program has kernels to compile.
    check_all(range(80 if device == "cpu" else 4), device)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(1000, 6000, 100))
def test_many_random_programs(first, device):
    check_all(range(first, first + (100 if device == "cpu" else 10)), device)
