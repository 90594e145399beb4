"""Resizing, warping, padding and rearranging images."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import rushlight
from rushlight._C import Tensor, _nn

__all__ = [
    "GRID_SAMPLE_INTERPOLATION_MODES",
    "GRID_SAMPLE_PADDING_MODES",
    "affine_grid",
    "channel_shuffle",
    "fold",
    "grid_sample",
    "interpolate",
    "native_channel_shuffle",
    "pad",
    "pixel_shuffle",
    "pixel_unshuffle",
    "unfold",
    "upsample",
    "upsample_bilinear",
    "upsample_nearest",
]

_Sizes = int | Sequence[int]
_Factors = float | Sequence[float]

pad = _nn.pad
pixel_shuffle = rushlight.pixel_shuffle
pixel_unshuffle = rushlight.pixel_unshuffle
channel_shuffle = rushlight.channel_shuffle
native_channel_shuffle = rushlight.native_channel_shuffle

GRID_SAMPLE_INTERPOLATION_MODES = {"bilinear": 0, "nearest": 1, "bicubic": 2}
GRID_SAMPLE_PADDING_MODES = {"zeros": 0, "border": 1, "reflection": 2}

# By mode, the number of axes and antialias.
_RESIZERS: dict[tuple[str, int, bool], Callable[..., Tensor]] = {
    ("nearest", 1, False): _nn.upsample_nearest1d,
    ("nearest", 2, False): _nn.upsample_nearest2d,
    ("nearest", 3, False): _nn.upsample_nearest3d,
    ("nearest-exact", 1, False): _nn._upsample_nearest_exact1d,
    ("nearest-exact", 2, False): _nn._upsample_nearest_exact2d,
    ("nearest-exact", 3, False): _nn._upsample_nearest_exact3d,
    ("area", 1, False): rushlight.adaptive_avg_pool1d,
    ("area", 2, False): _nn.adaptive_avg_pool2d,
    ("area", 3, False): _nn.adaptive_avg_pool3d,
    ("linear", 1, False): _nn.upsample_linear1d,
    ("bilinear", 2, False): _nn.upsample_bilinear2d,
    ("trilinear", 3, False): _nn.upsample_trilinear3d,
    ("bicubic", 2, False): _nn.upsample_bicubic2d,
    ("bilinear", 2, True): _nn._upsample_bilinear2d_aa,
    ("bicubic", 2, True): _nn._upsample_bicubic2d_aa,
    ("lanczos", 2, True): _nn._upsample_lanczos2d_aa,
}


def _refuse_mode(mode: str, rank: int, antialias: bool) -> Exception:
    kind = ValueError if antialias or mode == "lanczos" else NotImplementedError
    modes = [key[0] for key in _RESIZERS if key[1:] == (rank, antialias)]
    return kind(
        f"interpolate: mode is {mode!r} for an input of {rank + 2} dimensions, with antialias="
        f"{antialias}; expected {' or '.join(modes) or '3 to 5 dimensions, and 4 for antialias'}"
    )


def _for_each_axis(name: str, given: Any, rank: int) -> Sequence[Any]:
    if not isinstance(given, (list, tuple)):
        return (given,) * rank
    if len(given) != rank:
        raise ValueError(f"interpolate: {name} is {given}; expected one for each of {rank} axes")
    return given


def interpolate(
    input: Tensor,
    size: _Sizes | None = None,
    scale_factor: _Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resizes all dimensions after the batch and the channels, to a size or by a factor."""
    rank = input.dim() - 2
    is_filter = mode not in ("nearest", "nearest-exact", "area")
    if (align_corners is not None and not is_filter) or (align_corners and mode == "lanczos"):
        raise ValueError(f"interpolate: align_corners is set; expected None in the mode {mode!r}")
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: expected either size or scale_factor")
    factors = None
    if size is None:
        factors = _for_each_axis("scale_factor", scale_factor, rank)
        if recompute_scale_factor or mode == "area":
            if not all(0 < factor < 2**63 for factor in factors):
                raise ValueError(
                    f"interpolate: scale_factor is {scale_factor}; expected it positive and finite"
                )
            size = [int(n * factor) for n, factor in zip(input.shape[2:], factors, strict=True)]
            factors = None
    elif recompute_scale_factor:
        raise ValueError("interpolate: recompute_scale_factor is set; expected it without a size")
    else:
        size = _for_each_axis("size", size, rank)
    resize = _RESIZERS.get((mode, rank, antialias))
    if resize is None:
        raise _refuse_mode(mode, rank, antialias)
    if is_filter:
        return resize(input, size, bool(align_corners), factors)
    return resize(input, size) if factors is None else resize(input, None, factors)


def _warn_of_old_name(name: str) -> None:
    warnings.warn(f"`nn.functional.{name}` is deprecated; use `interpolate`", stacklevel=3)


def upsample(
    input: Tensor,
    size: _Sizes | None = None,
    scale_factor: _Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """An old name for `interpolate`."""
    _warn_of_old_name("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: _Sizes | None = None, scale_factor: _Factors | None = None
) -> Tensor:
    """An old name for `interpolate` in the mode "nearest"."""
    _warn_of_old_name("upsample_nearest")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: _Sizes | None = None, scale_factor: _Factors | None = None
) -> Tensor:
    """An old name for `interpolate` in the mode "bilinear", with aligned corners."""
    _warn_of_old_name("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)


def _corners_aligned(align_corners: bool | None) -> bool:
    if align_corners is None:
        message = "align_corners is not given, and is False; code from before 2019 needs True"
        warnings.warn(message, stacklevel=3)
    return bool(align_corners)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Interpolates at the points (x, y) or (x, y, z) of `grid`, which are -1 and 1 at the edges."""
    if mode not in GRID_SAMPLE_INTERPOLATION_MODES or padding_mode not in GRID_SAMPLE_PADDING_MODES:
        raise ValueError(
            f"grid_sample: the modes are {mode!r} and {padding_mode!r}; expected one of "
            f"{[*GRID_SAMPLE_INTERPOLATION_MODES]} and one of {[*GRID_SAMPLE_PADDING_MODES]}"
        )
    modes = GRID_SAMPLE_INTERPOLATION_MODES[mode], GRID_SAMPLE_PADDING_MODES[padding_mode]
    return rushlight.grid_sampler(input, grid, *modes, _corners_aligned(align_corners))


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid that takes each pixel of a tensor of shape `size` through an affine map."""
    return rushlight.affine_grid_generator(theta, size, _corners_aligned(align_corners))


def unfold(
    input: Tensor,
    kernel_size: _Sizes,
    dilation: _Sizes = 1,
    padding: _Sizes = 0,
    stride: _Sizes = 1,
) -> Tensor:
    """Each window of an image, through all its channels, as a column."""
    return _nn.im2col(input, kernel_size, dilation, padding, stride)


def fold(
    input: Tensor,
    output_size: _Sizes,
    kernel_size: _Sizes,
    dilation: _Sizes = 1,
    padding: _Sizes = 0,
    stride: _Sizes = 1,
) -> Tensor:
    """Adds each column to its window of an image: the transpose of `unfold`."""
    return _nn.col2im(input, output_size, kernel_size, dilation, padding, stride)
