"""Holds docs/operators.md to what the library does."""

import pytest

import rushlight as torch
from manual.operator_support import OPERATORS, PAGE, current_page, error_of, witnesses


def test_the_page_is_current():
    changed = set(current_page().splitlines()) ^ set(PAGE.read_text().splitlines())
    assert not changed, "run `make reference`"


@pytest.mark.sweep
@pytest.mark.parametrize("op", OPERATORS, ids=lambda op: op.identifier)
def test_every_device_takes_the_dtypes_that_it_can_hold(op, device):
    failures = {}
    for dtype, line in witnesses(op).items():
        error = error_of(line, device)
        if error and torch.supports_dtype(device, getattr(torch, dtype)):
            failures[line] = error
    assert failures == {}
