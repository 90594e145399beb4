"""The named tuples that operators with several results return."""

from rushlight._C.return_types import *
