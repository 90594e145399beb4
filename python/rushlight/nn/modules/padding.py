"""Layers that pad."""

from collections.abc import Sequence
from typing import ClassVar

from rushlight._C import Tensor
from rushlight.nn import functional as F
from rushlight.nn.modules.module import Module
from rushlight.nn.modules.utils import _ntuple

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _PadNd(Module):
    _rank: ClassVar[int]
    _mode: ClassVar[str]

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = _ntuple(2 * self._rank)(padding)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ReflectionPadNd(_PadNd):
    _mode = "reflect"


class _ReplicationPadNd(_PadNd):
    _mode = "replicate"


class _CircularPadNd(_PadNd):
    _mode = "circular"

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() - self._rank not in (1, 2):
            wanted = f"{self._rank + 1} or {self._rank + 2}"
            raise ValueError(f"input has shape {[*input.shape]}; expected {wanted} dimensions")
        return super().forward(input)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return f"padding={self.padding}, value={self.value}"


class _ZeroPadNd(_ConstantPadNd):
    extra_repr = _PadNd.extra_repr

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(padding, 0.0)


class ReflectionPad1d(_ReflectionPadNd):
    """Mirrors the edges of sequences."""

    _rank = 1


class ReflectionPad2d(_ReflectionPadNd):
    """Mirrors the edges of images."""

    _rank = 2


class ReflectionPad3d(_ReflectionPadNd):
    """Mirrors the edges of volumes."""

    _rank = 3


class ReplicationPad1d(_ReplicationPadNd):
    """Repeats the edges of sequences."""

    _rank = 1


class ReplicationPad2d(_ReplicationPadNd):
    """Repeats the edges of images."""

    _rank = 2


class ReplicationPad3d(_ReplicationPadNd):
    """Repeats the edges of volumes."""

    _rank = 3


class CircularPad1d(_CircularPadNd):
    """Wraps around the edges of sequences."""

    _rank = 1


class CircularPad2d(_CircularPadNd):
    """Wraps around the edges of images."""

    _rank = 2


class CircularPad3d(_CircularPadNd):
    """Wraps around the edges of volumes."""

    _rank = 3


class ConstantPad1d(_ConstantPadNd):
    """Puts a number around the edges of sequences."""

    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    """Puts a number around the edges of images."""

    _rank = 2


class ConstantPad3d(_ConstantPadNd):
    """Puts a number around the edges of volumes."""

    _rank = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Puts zeros around the edges of sequences."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Puts zeros around the edges of images."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Puts zeros around the edges of volumes."""
