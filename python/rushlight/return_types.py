"""The named tuples that operators with several results return."""

from typing import Any as _Any
from typing import NamedTuple

from rushlight._C import Tensor
from rushlight._C import return_types as _generated
from rushlight._C.return_types import *

# Only `unique` sees it, and gives a plain tuple.
del globals()["unique_runs"]


class histogramdd(NamedTuple):
    hist: Tensor
    bin_edges: tuple[Tensor, ...]


def _represent(self: _Any) -> str:
    fields = (f"{name}={value!r}" for name, value in zip(self.__match_args__, self, strict=True))
    return f"torch.return_types.{type(self).__name__}(\n" + ",\n".join(fields) + ")"


for _class in (histogramdd, *vars(_generated).values()):
    if isinstance(_class, type):
        _class.__repr__ = _represent  # type: ignore[method-assign,assignment]
