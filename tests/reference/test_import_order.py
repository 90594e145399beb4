"""PyTorch, NumPy and rushlight in one process."""

import pytest
import torch as pytorch

from side_by_side import run_side_by_side
from support import devices

PLACES = ["cpu", *(["cuda"] if "cuda" in devices() and pytorch.cuda.is_available() else [])]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("names", [("torch", "rushlight"), ("rushlight", "torch")], ids="-".join)
def test_pytorch_may_be_imported_before_or_after(place, names):
    run_side_by_side(place, [*names, "numpy"])
