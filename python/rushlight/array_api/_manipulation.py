"""Functions that rearrange, join and pick elements."""

from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor
from rushlight.array_api._array import Array, Axes, as_array, only_axis, position, positions
from rushlight.array_api._keys import as_indices


def broadcast_arrays(*arrays: Tensor) -> tuple[Array, ...]:
    """Views of the arrays in their common shape."""
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(as_array(x.expand(shape)) for x in arrays)


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which all of these broadcast."""
    try:
        return tuple(torch.broadcast_shapes(*shapes))
    except RuntimeError as error:
        raise ValueError(str(error)) from None


def broadcast_to(x: Tensor, /, shape: tuple[int, ...]) -> Array:
    """A view that repeats `x` to fill a shape."""
    return as_array(x.expand(broadcast_shapes(shape)))


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Array:
    """Joins arrays along an axis, or flattened if it is None."""
    if axis is None:
        arrays, axis = [x.flatten() for x in arrays], 0
    return as_array(torch.cat(arrays, axis))


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Array:
    """Joins arrays of one shape along a new axis."""
    return as_array(torch.stack(arrays, axis))


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis."""
    return tuple(map(as_array, x.unbind(position(axis, x.ndim))))


def expand_dims(x: Tensor, /, axis: Axes = 0) -> Array:
    """A view with axes of size 1 at the given positions of the result."""
    added = len(axis) if isinstance(axis, tuple) else 1
    for dim in sorted(positions(axis, x.ndim + added)):
        x = x.unsqueeze(dim)
    return as_array(x)


def squeeze(x: Tensor, /, axis: Axes) -> Array:
    """A view without the given axes, which must have size 1."""
    dims = positions(axis, x.ndim)
    if any(x.shape[dim] != 1 for dim in dims):
        raise ValueError(f"squeeze: the shape is {tuple(x.shape)}; expected size 1 along {axis}")
    return as_array(x.squeeze(dims) if dims else x)


def flip(x: Tensor, /, *, axis: Axes | None = None) -> Array:
    """A copy with the order reversed along the given axes, or along all."""
    return as_array(x.flip(positions(axis, x.ndim)))


def moveaxis(x: Tensor, source: Axes, destination: Axes, /) -> Array:
    """A view with some axes in new places, and the others in their old order."""
    return as_array(x.movedim(positions(source, x.ndim), positions(destination, x.ndim)))


def permute_dims(x: Tensor, /, axes: tuple[int, ...]) -> Array:
    """A view with the axes in the given order."""
    return as_array(x.permute(axes))


def reshape(x: Tensor, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Array:
    """The elements in another shape: a view if the strides allow it, unless `copy` decides."""
    if copy:
        return as_array(x.clone(memory_format=torch.contiguous_format).view(shape))
    try:
        return as_array(x.reshape(shape) if copy is None else x.view(shape))
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError):
            raise
        raise ValueError(str(error)) from None


def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Array:
    """Each element, or each slice along `axis`, several times. An array of counts needs a wait."""
    if axis is None:
        x, axis = x.flatten(), 0
    counts = as_indices(repeats) if isinstance(repeats, Tensor) else repeats
    return as_array(torch.repeat_interleave(x, counts, position(axis, x.ndim)))


def roll(x: Tensor, /, shift: Axes, *, axis: Axes | None = None) -> Array:
    """Shifts elements along axes, or in row-major order; those that leave come round again."""
    if axis is None:
        return as_array(x.roll(shift))
    dims = [position(dim, x.ndim) for dim in (axis if isinstance(axis, tuple) else (axis,))]
    shifts = shift if isinstance(shift, tuple) else (shift,) * len(dims)
    return as_array(x.roll(shifts, dims) if dims or shifts else x.clone())


def tile(x: Tensor, repetitions: tuple[int, ...], /) -> Array:
    """The whole array several times along each axis."""
    return as_array(x.tile(repetitions))


def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Array:
    """The slices at `indices` along an axis. Negative ones count from the end."""
    return as_array(x)[(*[slice(None)] * only_axis(x, axis), indices)]


def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Array:
    """For each place on the other axes, the elements at `indices` along this one."""
    dim = position(axis, x.ndim)
    indices = as_indices(indices)
    from_front = torch.where(indices.lt(0), indices.add(x.shape[dim]), indices)
    return as_array(torch.take_along_dim(x, from_front, dim))
