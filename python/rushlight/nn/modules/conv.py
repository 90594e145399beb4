"""Convolutions and their transposes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import rushlight
from rushlight._C import Tensor
from rushlight.nn import functional as F
from rushlight.nn import init
from rushlight.nn.common_types import _size_any_t
from rushlight.nn.modules.lazy import LazyModuleMixin
from rushlight.nn.modules.module import Module
from rushlight.nn.modules.utils import _ntuple, _reverse_repeat_tuple
from rushlight.nn.parameter import Parameter, UninitializedParameter
from rushlight.types import Device

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


def _check_channels(name: str, count: int, groups: int) -> None:
    if groups < 1:
        raise ValueError(f"groups is {groups}; expected at least 1")
    if count % groups:
        raise ValueError(f"{name} is {count}; expected a multiple of groups, {groups}")


class _ConvNd(Module):
    """The parameters and settings of any convolution."""

    weight: Parameter
    bias: Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: str | tuple[int, ...],
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Device = None,
        dtype: rushlight.dtype | None = None,
    ) -> None:
        super().__init__()
        _check_channels("in_channels", in_channels, groups)
        _check_channels("out_channels", out_channels, groups)
        if padding_mode not in _PADDING_MODES:
            raise ValueError(f"padding_mode is {padding_mode!r}; expected one of {_PADDING_MODES}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding, self.padding_mode = padding, padding_mode
        self.transposed, self.output_padding = transposed, output_padding
        self._reversed_padding_repeated_twice = self._sides()
        self.weight = Parameter(rushlight.empty(self._weight_shape(), device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(self.weight.new_empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def _sides(self) -> Sequence[int]:
        """The padding as `pad` takes it."""
        if not isinstance(self.padding, str):
            return _reverse_repeat_tuple(self.padding, 2)
        if self.padding == "valid":
            return [0, 0] * len(self.kernel_size)
        if self.padding != "same":
            raise ValueError(f"padding is {self.padding!r}; expected 'valid', 'same' or numbers")
        if any(step != 1 for step in self.stride):
            raise ValueError(f"stride is {self.stride}; expected 1 with the padding 'same'")
        spans = [d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=False)]
        return [side for span in spans[::-1] for side in (span // 2, span - span // 2)]

    def _weight_shape(self) -> tuple[int, ...]:
        if self.transposed:
            return (self.in_channels, self.out_channels // self.groups, *self.kernel_size)
        return (self.out_channels, self.in_channels // self.groups, *self.kernel_size)

    def reset_parameters(self) -> None:
        """Draws uniformly up to one over the root of the size of `weight[0]`."""
        fan_in = math.prod(self.weight.shape[1:])
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                bound = fan_in**-0.5 if fan_in else 0
                init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        settings = {"kernel_size": self.kernel_size, "stride": self.stride}
        for name, usual in (("padding", 0), ("dilation", 1), ("output_padding", 0)):
            if any(value != usual for value in getattr(self, name)):
                settings[name] = getattr(self, name)
        parts = [f"{self.in_channels}, {self.out_channels}"]
        parts += [f"{name}={value}" for name, value in settings.items()]
        parts += [f"groups={self.groups}"] * (self.groups != 1)
        parts += ["bias=False"] * (self.bias is None)
        parts += [f"padding_mode={self.padding_mode}"] * (self.padding_mode != "zeros")
        return ", ".join(parts)


class _Conv(_ConvNd):
    _space_dims: ClassVar[int]
    _convolve: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t = 1,
        padding: str | _size_any_t = 0,
        dilation: _size_any_t = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: rushlight.dtype | None = None,
    ) -> None:
        each = _ntuple(self._space_dims)
        sides = padding if isinstance(padding, str) else each(padding)
        window = (each(kernel_size), each(stride), sides, each(dilation), False, each(0))
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = (0,)
        return self._convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """That which gives `output_size`, or the layer's own."""
        if output_size is None:
            return self.output_padding
        if len(output_size) not in (num_spatial_dims, input.dim()):
            counts = f"{num_spatial_dims} or {input.dim()}"
            raise ValueError(f"output_size is {[*output_size]}; expected {counts} sizes")
        dims = range(-num_spatial_dims, 0)
        spans = [(kernel_size[d] - 1) * (dilation[d] if dilation else 1) for d in dims]
        least = [(input.size(d) - 1) * stride[d] - 2 * padding[d] + spans[d] + 1 for d in dims]
        most = [least[d] + stride[d] - 1 for d in dims]
        if not all(least[d] <= output_size[d] <= most[d] for d in dims):
            raise ValueError(f"output_size is {[*output_size]}; expected from {least} to {most}")
        return [output_size[d] - least[d] for d in dims]


class _ConvTranspose(_ConvTransposeNd):
    _space_dims: ClassVar[int]
    _convolve: Callable[..., Tensor]
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t = 1,
        padding: _size_any_t = 0,
        output_padding: _size_any_t = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _size_any_t = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: rushlight.dtype | None = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f"padding_mode is {padding_mode!r}; a transpose takes only 'zeros'")
        each = _ntuple(self._space_dims)
        window = (each(kernel_size), each(stride), each(padding), each(dilation))
        extra = each(output_padding)
        super().__init__(
            in_channels,
            out_channels,
            *window,
            True,
            extra,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, self._space_dims, dilation
        )
        return self._convolve(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )


class Conv1d(_Conv):
    """`conv1d` of [batch, channels, length] with learnt filters."""

    _space_dims = 1
    _convolve = staticmethod(F.conv1d)


class Conv2d(_Conv):
    """`conv2d` of [batch, channels, height, width] with learnt filters."""

    _space_dims = 2
    _convolve = staticmethod(F.conv2d)


class Conv3d(_Conv):
    """`conv3d` of [batch, channels, depth, height, width] with learnt filters."""

    _space_dims = 3
    _convolve = staticmethod(F.conv3d)


class ConvTranspose1d(_ConvTranspose):
    """`conv_transpose1d` with learnt filters."""

    _space_dims = 1
    _convolve = staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    """`conv_transpose2d` with learnt filters."""

    _space_dims = 2
    _convolve = staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTranspose):
    """`conv_transpose3d` with learnt filters."""

    _space_dims = 3
    _convolve = staticmethod(F.conv_transpose3d)


class _LazyConvXdMixin(LazyModuleMixin):
    """Takes `in_channels` from the first input."""

    def _postpone(self: Any) -> None:
        for name, parameter in [*self.named_parameters()]:
            lazy = UninitializedParameter(device=parameter.device, dtype=parameter.dtype)
            self.register_parameter(name, lazy)

    def reset_parameters(self: Any) -> None:
        if self.in_channels and not self.has_uninitialized_params():
            _ConvNd.reset_parameters(self)

    def initialize_parameters(self: Any, input: Tensor, *args: Any, **kwargs: Any) -> None:
        dims = self._space_dims
        if input.dim() not in (dims + 1, dims + 2):
            raise RuntimeError(
                f"input has shape {[*input.shape]}; expected {dims + 1} or {dims + 2} dimensions"
            )
        _check_channels("in_channels", input.size(-dims - 1), self.groups)
        self.in_channels = input.size(-dims - 1)
        if self.has_uninitialized_params():
            self.weight.materialize(self._weight_shape())
            if self.bias is not None:
                self.bias.materialize((self.out_channels,))
            self.reset_parameters()


class _LazyConv(_LazyConvXdMixin, _Conv):
    def __init__(
        self,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t = 1,
        padding: str | _size_any_t = 0,
        dilation: _size_any_t = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: rushlight.dtype | None = None,
    ) -> None:
        settings = (stride, padding, dilation, groups, bias, padding_mode, device, dtype)
        super().__init__(0, out_channels, kernel_size, *settings)
        self._postpone()


class _LazyConvTranspose(_LazyConvXdMixin, _ConvTranspose):
    def __init__(
        self,
        out_channels: int,
        kernel_size: _size_any_t,
        stride: _size_any_t = 1,
        padding: _size_any_t = 0,
        output_padding: _size_any_t = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _size_any_t = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: rushlight.dtype | None = None,
    ) -> None:
        steps = (stride, padding, output_padding, groups, bias, dilation)
        super().__init__(0, out_channels, kernel_size, *steps, padding_mode, device, dtype)
        self._postpone()


class LazyConv1d(_LazyConv, Conv1d):
    """A `Conv1d` that counts the channels of its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyConv, Conv2d):
    """A `Conv2d` that counts the channels of its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyConv, Conv3d):
    """A `Conv3d` that counts the channels of its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvTranspose, ConvTranspose1d):
    """A `ConvTranspose1d` that counts the channels of its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTranspose, ConvTranspose2d):
    """A `ConvTranspose2d` that counts the channels of its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTranspose, ConvTranspose3d):
    """A `ConvTranspose3d` that counts the channels of its first input."""

    cls_to_become = ConvTranspose3d
