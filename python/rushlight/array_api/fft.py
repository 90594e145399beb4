"""The standard's Fourier transform extension."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._array import Array, Device, as_array, position, positions

_Norm: TypeAlias = Literal["backward", "ortho", "forward"]
_Integers: TypeAlias = Sequence[int] | None


def _over_axes(
    transform: Callable[..., Tensor], x: Tensor, s: _Integers, axes: _Integers, norm: _Norm
) -> Array:
    dims = None if axes is None else positions(tuple(axes), x.ndim)
    return as_array(transform(x, None if s is None else tuple(s), dims, norm))


def _shift_dims(x: Tensor, axes: int | _Integers) -> tuple[int, ...]:
    return positions(tuple(axes) if isinstance(axes, Sequence) else axes, x.ndim)


def fft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The transform along an axis, cut or padded to `n` elements."""
    return as_array(torch.fft.fft(x, n, position(axis, x.ndim), norm))


def ifft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return as_array(torch.fft.ifft(x, n, position(axis, x.ndim), norm))


def rfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The frequencies from zero up of a real signal."""
    return as_array(torch.fft.rfft(x, n, position(axis, x.ndim), norm))


def irfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `rfft`, with `n` real elements."""
    return as_array(torch.fft.irfft(x, n, position(axis, x.ndim), norm))


def hfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real transform, with `n` elements, of the first half of a Hermitian signal."""
    return as_array(torch.fft.hfft(x, n, position(axis, x.ndim), norm))


def ihfft(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return as_array(torch.fft.ihfft(x, n, position(axis, x.ndim), norm))


def fftn(
    x: Tensor, /, *, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> Array:
    """The transform over several axes, cut or padded to the sizes `s`."""
    return _over_axes(torch.fft.fftn, x, s, axes, norm)


def ifftn(
    x: Tensor, /, *, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `fftn`."""
    return _over_axes(torch.fft.ifftn, x, s, axes, norm)


def rfftn(
    x: Tensor, /, *, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> Array:
    """`fftn` of a real array, with the frequencies from zero up along the last of the axes."""
    return _over_axes(torch.fft.rfftn, x, s, axes, norm)


def irfftn(
    x: Tensor, /, *, s: _Integers = None, axes: _Integers = None, norm: _Norm = "backward"
) -> Array:
    """The inverse of `rfftn`, with the sizes `s`."""
    return _over_axes(torch.fft.irfftn, x, s, axes, norm)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: torch.dtype | None = None, device: Device = None
) -> Array:
    """The frequencies of `fft` for `n` samples that are `d` apart."""
    return as_array(torch.fft.fftfreq(n, d, dtype=dtype, device=device))


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: torch.dtype | None = None, device: Device = None
) -> Array:
    """The frequencies of `rfft` for `n` samples that are `d` apart."""
    return as_array(torch.fft.rfftfreq(n, d, dtype=dtype, device=device))


def fftshift(x: Tensor, /, *, axes: int | _Integers = None) -> Array:
    """Moves the frequency zero to the middle of each axis."""
    dims = _shift_dims(x, axes)
    return as_array(torch.fft.fftshift(x, dims) if dims else x.clone())


def ifftshift(x: Tensor, /, *, axes: int | _Integers = None) -> Array:
    """The inverse of `fftshift`."""
    dims = _shift_dims(x, axes)
    return as_array(torch.fft.ifftshift(x, dims) if dims else x.clone())
