"""The named tuples that operators with several results return."""

from typing import NamedTuple

from rushlight._C import Tensor
from rushlight._C.return_types import *


class histogramdd(NamedTuple):
    hist: Tensor
    bin_edges: tuple[Tensor, ...]
