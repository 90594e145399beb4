"""Pools, and their inverse."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import rushlight
from rushlight._C import Tensor, _nn
from rushlight.nn.modules.utils import _list_with_default, _ntuple

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices",
    "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool1d_with_indices",
    "max_pool2d",
    "max_pool2d_with_indices",
    "max_pool3d",
    "max_pool3d_with_indices",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]

_F = TypeVar("_F", bound=Callable[..., Any])
_Sizes: TypeAlias = int | Sequence[int]
_OpenSizes: TypeAlias = int | Sequence[int | None]

avg_pool1d = rushlight.avg_pool1d
avg_pool2d = _nn.avg_pool2d
avg_pool3d = _nn.avg_pool3d
adaptive_avg_pool1d = rushlight.adaptive_avg_pool1d


def _named(function: _F, name: str) -> _F:
    """Lets a function that was made for one rank be printed and pickled by its public name."""
    function.__name__ = function.__qualname__ = name
    return function


def _max_pool(
    name: str, plain: Callable[..., Tensor] | None, with_indices: Callable[..., Any]
) -> Callable[..., Any]:
    def pool(
        input: Tensor,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The largest element of each window, and on request where in its channel it lies."""
        if return_indices or plain is None:
            return tuple(with_indices(input, kernel_size, stride, padding, dilation, ceil_mode))
        return plain(input, kernel_size, stride, padding, dilation, ceil_mode)

    return _named(pool, name)


max_pool1d = _max_pool("max_pool1d", rushlight.max_pool1d, rushlight.max_pool1d_with_indices)
max_pool2d = _max_pool("max_pool2d", rushlight.max_pool2d, _nn.max_pool2d_with_indices)
max_pool3d = _max_pool("max_pool3d", rushlight.max_pool3d, _nn.max_pool3d_with_indices)
max_pool1d_with_indices = _max_pool(
    "max_pool1d_with_indices", None, rushlight.max_pool1d_with_indices
)
max_pool2d_with_indices = _max_pool("max_pool2d_with_indices", None, _nn.max_pool2d_with_indices)
max_pool3d_with_indices = _max_pool("max_pool3d_with_indices", None, _nn.max_pool3d_with_indices)


def adaptive_avg_pool2d(input: Tensor, output_size: _OpenSizes) -> Tensor:
    """The means of equal shares of each channel. A size of None is the input's."""
    return _nn.adaptive_avg_pool2d(input, _list_with_default(output_size, input.shape))


def adaptive_avg_pool3d(input: Tensor, output_size: _OpenSizes) -> Tensor:
    """The means of equal shares of each channel. A size of None is the input's."""
    return _nn.adaptive_avg_pool3d(input, _list_with_default(output_size, input.shape))


def _adaptive_max_pool(native: Callable[..., Any], suffix: str = "") -> Callable[..., Any]:
    def pool(input: Tensor, output_size: _OpenSizes, return_indices: bool = False) -> Any:
        """The largest elements of equal shares of each channel, and on request where they lie."""
        values, indices = native(input, _list_with_default(output_size, input.shape))
        return (values, indices) if return_indices or suffix else values

    return _named(pool, native.__name__ + suffix)


adaptive_max_pool1d = _adaptive_max_pool(rushlight.adaptive_max_pool1d)
adaptive_max_pool2d = _adaptive_max_pool(_nn.adaptive_max_pool2d)
adaptive_max_pool3d = _adaptive_max_pool(_nn.adaptive_max_pool3d)
adaptive_max_pool1d_with_indices = _adaptive_max_pool(
    rushlight.adaptive_max_pool1d, "_with_indices"
)
adaptive_max_pool2d_with_indices = _adaptive_max_pool(_nn.adaptive_max_pool2d, "_with_indices")
adaptive_max_pool3d_with_indices = _adaptive_max_pool(_nn.adaptive_max_pool3d, "_with_indices")


def _fractional_max_pool(
    native: Callable[..., Any], rank: int, suffix: str = ""
) -> Callable[..., Any]:
    def pool(
        input: Tensor,
        kernel_size: _Sizes,
        output_size: _Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> Any:
        """A max pool whose strides vary at random, to give a size or a ratio of the input's."""
        if output_size is None:
            if output_ratio is None:
                raise ValueError(f"{native.__name__}: expected output_size or output_ratio")
            ratios = _ntuple(rank)(output_ratio)
            if len(ratios) != rank or not all(0 <= ratio <= 1 for ratio in ratios):
                raise ValueError(
                    f"{native.__name__}: output_ratio is {output_ratio}; expected one or {rank} "
                    "numbers from 0 to 1"
                )
            # The operator refuses an input with too few dimensions.
            axes = zip(input.shape[-rank:], ratios, strict=False)
            output_size = [int(size * ratio) for size, ratio in axes]
        if _random_samples is None:
            batch, channels = (1, 1, *input.shape[:-rank])[-2:]
            _random_samples = rushlight.rand(
                batch, channels, rank, dtype=input.dtype, device=input.device
            )
        values, indices = native(input, kernel_size, output_size, _random_samples)
        return (values, indices) if return_indices or suffix else values

    return _named(pool, native.__name__ + suffix)


fractional_max_pool2d = _fractional_max_pool(_nn.fractional_max_pool2d, 2)
fractional_max_pool3d = _fractional_max_pool(_nn.fractional_max_pool3d, 3)
fractional_max_pool2d_with_indices = _fractional_max_pool(
    _nn.fractional_max_pool2d, 2, "_with_indices"
)
fractional_max_pool3d_with_indices = _fractional_max_pool(
    _nn.fractional_max_pool3d, 3, "_with_indices"
)


def _lp_pool(rank: int) -> Callable[..., Tensor]:
    def pool(
        input: Tensor,
        norm_type: float,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        """The root of the sum of the powers in each window."""
        return _nn._lp_pool(input, rank, norm_type, kernel_size, stride, ceil_mode)

    return _named(pool, f"lp_pool{rank}d")


lp_pool1d, lp_pool2d, lp_pool3d = _lp_pool(1), _lp_pool(2), _lp_pool(3)


def _max_unpool(rank: int) -> Callable[..., Tensor]:
    name = f"max_unpool{rank}d"
    each = _ntuple(rank)

    def unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: _Sizes,
        stride: _Sizes | None = None,
        padding: _Sizes = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Zeros in the shape of a max pool's input, with its results put back where they were."""
        kernels, margins = each(kernel_size), each(padding)
        steps = kernels if stride is None else each(stride)
        if any(len(setting) != rank for setting in (kernels, steps, margins)):
            raise ValueError(
                f"{name}: kernel_size, stride and padding are {kernel_size}, {stride} and "
                f"{padding}; expected one number or {rank} for each"
            )
        axes = zip(input.shape[-rank:], kernels, steps, margins, strict=False)
        sizes = [(count - 1) * step + kernel - 2 * margin for count, kernel, step, margin in axes]
        if output_size is not None:
            given = list(output_size[2:] if len(output_size) == rank + 2 else output_size)
            gaps = zip(given, sizes, steps, strict=False)
            if len(given) != rank or any(abs(size - usual) >= step for size, usual, step in gaps):
                raise ValueError(
                    f"{name}: output_size is {[*output_size]}; expected within a stride of {sizes}"
                )
            sizes = given
        if any(size < 0 for size in sizes):
            raise ValueError(f"{name}: the result would have sizes {sizes}; expected none below 0")
        if rank == 1:
            return _nn.max_unpool2d(input[..., None], indices[..., None], [*sizes, 1]).squeeze(-1)
        if rank == 2:
            return _nn.max_unpool2d(input, indices, sizes)
        return _nn.max_unpool3d(input, indices, sizes, steps, padding)

    return _named(unpool, name)


max_unpool1d, max_unpool2d, max_unpool3d = _max_unpool(1), _max_unpool(2), _max_unpool(3)
