"""Holds docs/operators.md to what the library does."""

import pytest
from operator_fuzzer import harness

import rushlight as torch
from manual.operator_support import OPERATORS, PAGE, current_page, error_of, witnesses


def test_the_page_is_current():
    changed = set(current_page().splitlines()) ^ set(PAGE.read_text().splitlines())
    assert not changed, "run `make reference`"


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.identifier)
def test_every_device_takes_the_dtypes_that_it_can_hold(op, device):
    failures = {}
    for dtype, line in witnesses(op).items():
        # A result may be float64 by definition, as that of `float_power` is.
        needed = [getattr(torch, dtype), *(result.dtype for result in harness.run(line, "cpu"))]
        error = error_of(line, device)
        if error and all(torch.supports_dtype(device, each) for each in needed):
            failures[line] = error
    assert failures == {}
