"""The samples of op_db on which rushlight differs on purpose. docs/pytorch.md gives the reasons."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    operators: str  # Separated by spaces.
    check: str  # "values", "gradients" or "errors"
    reason: str
    # Takes a Case of test_op_db.py, and picks as few as it can.
    applies: Callable


DIFFERENCES = [
    Difference(
        "view_as_complex complex",
        "values",
        "There is no complex32.",
        lambda case: case.args[0].element_size() == 2,
    ),
]


def is_known(name, check, case):
    return any(
        name in each.operators.split() and each.check == check and each.applies(case)
        for each in DIFFERENCES
    )
