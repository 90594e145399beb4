"""Special functions, under the names that SciPy gives them."""

from rushlight._C.special import *
