"""What the tests of `compile` share."""

import pytest

import rushlight as torch
from rushlight.compiler import CompileWarning, stats
from rushlight.testing import assert_close

#: For each file's `pytestmark`: a function that ran eagerly would agree with itself.
NO_FALLBACK = pytest.mark.filterwarnings("error::rushlight.compiler.CompileWarning")


def ramp(device="cpu", *shape):
    shape = shape or (3,)
    return torch.arange(1.0, torch.Size(shape).numel() + 1, device=device).view(shape).clone()


def replayed(compiled, *args, **kwargs):
    """The result of a call, which must be a replay."""
    before = stats(compiled).replays
    result = compiled(*args, **kwargs)
    assert stats(compiled).replays == before + 1
    return result


def retraced(compiled, *args, **kwargs):
    """The result of a call, which must find no trace and make one."""
    before = stats(compiled).traces
    result = compiled(*args, **kwargs)
    assert stats(compiled).traces == before + 1
    return result


def assert_notices(function, change, *args):
    """`change()` alters what the function gives, and costs the compiled function one trace."""
    compiled = torch.compile(function)
    compiled(*args)
    before = replayed(compiled, *args)
    assert_close(before, function(*args))
    change()
    after = function(*args)
    assert after.shape != before.shape or after.dtype != before.dtype or not after.equal(before)
    assert_close(retraced(compiled, *args), after)
    assert_close(replayed(compiled, *args), after)


def eager_results(compiled, reason, *args, calls=12):
    """The results of calls that must all run the function, with one warning among them."""
    with pytest.warns(CompileWarning, match=reason) as caught:
        results = [compiled(*args) for _ in range(calls)]
    assert len(caught) == 1
    assert stats(compiled).replays == 0
    return results
