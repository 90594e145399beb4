"""The questions about a tensor that are functions as well as methods."""

from rushlight import _C


def is_tensor(obj: object, /) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, _C.Tensor)


def is_complex(input: _C.Tensor) -> bool:
    """Whether the dtype is complex."""
    return _C.Tensor.is_complex(input)


def is_floating_point(input: _C.Tensor) -> bool:
    """Whether the dtype is a real floating-point type."""
    return _C.Tensor.is_floating_point(input)


def is_conj(input: _C.Tensor) -> bool:
    """Whether the elements are the conjugates of what is in memory."""
    return _C.Tensor.is_conj(input)


def is_neg(input: _C.Tensor) -> bool:
    """Whether the elements are the negatives of what is in memory."""
    return _C.Tensor.is_neg(input)


def numel(input: _C.Tensor) -> int:
    """The number of elements."""
    return _C.Tensor.numel(input)
