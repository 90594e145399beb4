"""Helpers for tests of tensor code."""

from rushlight.testing._comparison import assert_close as assert_close
from rushlight.testing._creation import make_tensor as make_tensor
