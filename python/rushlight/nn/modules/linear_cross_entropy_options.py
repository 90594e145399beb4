"""How `linear_cross_entropy` cuts a batch into chunks."""

import re
from dataclasses import dataclass

from rushlight import _C

__all__ = ["LinearCrossEntropyOptions"]

_METHOD = r"auto|aspect_ratio(:[1-9]\d*)?"
_POLICIES = ("auto", "accurate", "compact")


@dataclass(frozen=True, slots=True)
class LinearCrossEntropyOptions:
    """Without a `batch_chunk_size`, a chunk's scores are about as large as the input, or N times
    smaller with the method "aspect_ratio:N"; with the method None there is one chunk.

    The scores of half types are computed in float32 with the policy "accurate", and with "auto"
    unless the projection is large and on a GPU; an `acc_dtype` of that half type forbids it. The
    graph can always be retained.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: _C.dtype | None = None

    def __post_init__(self) -> None:
        size, method = self.batch_chunk_size, self.chunking_method
        if size is not None and not (isinstance(size, int) and size > 0):
            raise ValueError(f"batch_chunk_size is {size!r}; expected a positive integer or None")
        if method is not None and not re.fullmatch(_METHOD, method):
            raise ValueError(
                f"chunking_method is {method!r}; expected 'auto', 'aspect_ratio[:N]' or None"
            )
        if self.acc_policy not in _POLICIES:
            raise ValueError(f"acc_policy is {self.acc_policy!r}; expected one of {_POLICIES}")
