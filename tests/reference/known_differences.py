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
    Difference(
        "amax amin aminmax",
        "errors",
        "A tensor of more than 64 dimensions is refused when it is made.",
        lambda case: case.args[0].dim() > 64,
    ),
    Difference(
        "trapezoid trapz cumulative_trapezoid",
        "values",
        "PyTorch wraps the step between falling uint8 points.",
        lambda case: len(case.args) > 1 and str(case.dtype) == "torch.uint8",
    ),
    Difference(
        "cov",
        "gradients",
        "PyTorch sums float32 weights in float32, even for float64 samples.",
        lambda case: case.kwargs.get("aweights") is not None,
    ),
]


def is_known(name, check, case):
    return any(
        name in each.operators.split() and each.check == check and each.applies(case)
        for each in DIFFERENCES
    )
