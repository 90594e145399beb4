"""Norms of each channel of each sample."""

import warnings

from rushlight import _C
from rushlight._C import Tensor
from rushlight.nn import functional as F
from rushlight.nn.modules.batchnorm import _LazyNormBase, _NormBase
from rushlight.types import Device

__all__ = [
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: _C.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def _get_no_batch_dim(self) -> int:
        return self._ranks[0]

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        rank = self._get_no_batch_dim()
        if input.size(-rank) != self.num_features:
            message = (
                f"{type(self).__name__}: input has shape {[*input.shape]}; "
                f"expected {self.num_features} channels"
            )
            if self.affine:
                raise ValueError(message)
            warnings.warn(message, stacklevel=2)
        output = F.instance_norm(
            input if input.ndim > rank else input[None],
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return output if input.ndim > rank else output[0]


class _LazyInstanceNorm(_LazyNormBase, _InstanceNorm):
    def _channel_dim(self) -> int:
        return -self._get_no_batch_dim()


class InstanceNorm1d(_InstanceNorm):
    """Standardizes each channel of each sample of (N, C, L), or of (C, L)."""

    _ranks = range(2, 4)


class InstanceNorm2d(_InstanceNorm):
    """Standardizes each channel of each sample of (N, C, H, W), or of (C, H, W)."""

    _ranks = range(3, 5)


class InstanceNorm3d(_InstanceNorm):
    """Standardizes each channel of each sample of (N, C, D, H, W), or of (C, D, H, W)."""

    _ranks = range(4, 6)


class LazyInstanceNorm1d(_LazyInstanceNorm):
    """Becomes an `InstanceNorm1d` at its first input."""

    cls_to_become, _ranks = InstanceNorm1d, InstanceNorm1d._ranks


class LazyInstanceNorm2d(_LazyInstanceNorm):
    """Becomes an `InstanceNorm2d` at its first input."""

    cls_to_become, _ranks = InstanceNorm2d, InstanceNorm2d._ranks


class LazyInstanceNorm3d(_LazyInstanceNorm):
    """Becomes an `InstanceNorm3d` at its first input."""

    cls_to_become, _ranks = InstanceNorm3d, InstanceNorm3d._ranks
