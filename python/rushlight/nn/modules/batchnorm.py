"""Batch norms, and the base of all norms that can keep running statistics."""

from typing import Any

from rushlight import _C, int64
from rushlight._C import Tensor
from rushlight._C.functions import ones, zeros
from rushlight.nn import functional as F
from rushlight.nn.modules._affine import AffineNorm
from rushlight.nn.modules.lazy import LazyModuleMixin
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy
from rushlight.types import Device

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "SyncBatchNorm",
]

_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


class _NormBase(AffineNorm):
    _version = 2
    # The numbers of dimensions that an input may have.
    _ranks: range = range(2, 65)

    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: _C.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self._add_parameters((num_features,), device, dtype, weight=affine, bias=affine and bias)
        for name in _STATISTICS:
            self.register_buffer(name, None)
        if track_running_stats:
            self.running_mean = zeros(num_features, device=device, dtype=dtype)
            self.running_var = ones(num_features, device=device, dtype=dtype)
            self.num_batches_tracked = zeros((), device=device, dtype=int64)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forgets every batch."""
        if self.track_running_stats:
            for name, value in zip(_STATISTICS, (0, 1, 0), strict=True):
                getattr(self, name).fill_(value)

    def reset_parameters(self) -> None:
        """Also resets the running statistics."""
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            first, last = self._ranks[0], self._ranks[-1]
            raise ValueError(
                f"{type(self).__name__}: input has shape {[*input.shape]}; "
                f"expected {first if first == last else f'{first} to {last}'} dimensions"
            )

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """A checkpoint that is old, or has no versions, may lack the count of batches."""
        count = self.num_batches_tracked
        if count is not None and (local_metadata.get("version") or 1) < 2:
            kept = zeros((), dtype=int64, device="cpu") if count.is_meta else count
            state_dict.setdefault(prefix + "num_batches_tracked", kept)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args, **kwargs)


class _BatchNorm(_NormBase):
    """With a `momentum` of None, the running statistics are the mean of all batches'."""

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = variance = None
        elif self.training and (count := self.num_batches_tracked) is not None:
            count.add_(1)
            if momentum is None:
                momentum = 1 / float(count)
        return self._normalize(input, mean, variance, momentum or 0.0)

    def _normalize(
        self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor:
        measures = self.training or (mean is None and variance is None)
        return F.batch_norm(
            input, mean, variance, self.weight, self.bias, measures, momentum, self.eps
        )


class _LazyNormBase(LazyModuleMixin, _NormBase):
    def __init__(
        self,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: _C.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        for name, _ in [*self.named_parameters()]:
            setattr(self, name, UninitializedParameter(device=device, dtype=dtype))
        for name in _STATISTICS[:2] if track_running_stats else ():
            setattr(self, name, UninitializedBuffer(device=device, dtype=dtype))

    def reset_parameters(self) -> None:
        """Does nothing before the first input."""
        if not self.has_uninitialized_params():
            super().reset_parameters()

    def _channel_dim(self) -> int:
        return 1

    def initialize_parameters(self, input: Tensor) -> None:
        """Takes `num_features` from the input."""
        self.num_features = input.shape[self._channel_dim()]
        if self.has_uninitialized_params():
            for tensor in (*self.parameters(), *self.buffers()):
                if is_lazy(tensor):
                    tensor.materialize((self.num_features,))
            self.reset_parameters()


class BatchNorm1d(_BatchNorm):
    """Standardizes each channel of (N, C) or (N, C, L)."""

    _ranks = range(2, 4)


class BatchNorm2d(_BatchNorm):
    """Standardizes each channel of (N, C, H, W)."""

    _ranks = range(4, 5)


class BatchNorm3d(_BatchNorm):
    """Standardizes each channel of (N, C, D, H, W)."""

    _ranks = range(5, 6)


class LazyBatchNorm1d(_LazyNormBase, _BatchNorm):
    """Becomes a `BatchNorm1d` at its first input."""

    cls_to_become, _ranks = BatchNorm1d, BatchNorm1d._ranks


class LazyBatchNorm2d(_LazyNormBase, _BatchNorm):
    """Becomes a `BatchNorm2d` at its first input."""

    cls_to_become, _ranks = BatchNorm2d, BatchNorm2d._ranks


class LazyBatchNorm3d(_LazyNormBase, _BatchNorm):
    """Becomes a `BatchNorm3d` at its first input."""

    cls_to_become, _ranks = BatchNorm3d, BatchNorm3d._ranks


class SyncBatchNorm(_BatchNorm):
    """A batch norm for inputs of any rank. In training, the batch is that of the whole group."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: object = None,
        device: Device = None,
        dtype: _C.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group: Any = process_group

    def _normalize(
        self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor:
        from rushlight import distributed
        from rushlight.nn.modules._synchronized_norm import synchronized_batch_norm

        group = self.process_group
        if self.training and distributed.is_initialized() and distributed.get_world_size(group) > 1:
            return synchronized_batch_norm(
                input, mean, variance, self.weight, self.bias, momentum, self.eps, group
            )
        return super()._normalize(input, mean, variance, momentum)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: object = None) -> Module:
        """Replaces every batch norm by one of these, which takes over its tensors."""
        result = module
        if isinstance(module, _BatchNorm):
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            result = cls(module.num_features, *settings, process_group).train(module.training)
            for name in ("weight", "bias", *_STATISTICS):
                setattr(result, name, getattr(module, name))
        for name, child in module.named_children():
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result
