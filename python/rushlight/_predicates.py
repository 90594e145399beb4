"""Questions about a tensor: the functions that are also methods, and those with a fixed answer."""

from collections.abc import Callable
from typing import TypeVar

from rushlight import _C
from rushlight._C import Tensor
from rushlight._members import add_property, method, overridable

__all__ = [
    "get_device",
    "is_complex",
    "is_conj",
    "is_floating_point",
    "is_inference",
    "is_neg",
    "is_signed",
    "is_tensor",
    "numel",
]


_Answer = TypeVar("_Answer")


def _never(_: Tensor) -> bool:
    return False


# What PyTorch's tensors can be and ours cannot. Code asks before it takes the usual path.
for _kind in ("quantized", "nested", "mkldnn"):
    add_property(f"is_{_kind}", _never, doc="False: there are no such tensors.")
for _kind in ("mps", "xpu", "xla", "ipu", "mtia", "maia"):
    add_property(f"is_{_kind}", _never, doc="False: there is no such device.")


@method("is_inference")
def _is_inference(self: Tensor) -> bool:
    """False: `inference_mode` restricts no tensor."""
    return False


@method("dim_order")
def _dim_order(
    self: Tensor, *, ambiguity_check: "bool | list[_C.memory_format]" = False
) -> tuple[int, ...]:
    """The dimensions as they lie in memory, outermost first.

    With `ambiguity_check`, it is an error if several orders fit, unless exactly one of the memory
    formats that it lists does.
    """
    sizes, strides = self.shape, self.stride()
    if ambiguity_check and (len(set(strides)) < self.ndim or (self.ndim > 1 and 1 in sizes)):
        formats = ambiguity_check if isinstance(ambiguity_check, list) else []
        if sum(self.is_contiguous(memory_format=candidate) for candidate in formats) != 1:
            raise RuntimeError(f"dim_order: sizes {sizes} and strides {strides} fit several orders")
    if self.is_contiguous():
        return tuple(range(self.ndim))
    return tuple(sorted(range(self.ndim), key=lambda dim: (-strides[dim], -sizes[dim])))


def is_tensor(obj: object, /) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def _assert(condition: object, message: str) -> None:
    """An `assert` that is a function."""
    if not condition:
        raise AssertionError(message)


def _as_function(member: Callable[[Tensor], _Answer]) -> Callable[[Tensor], _Answer]:
    def function(input: Tensor) -> _Answer:
        if not isinstance(input, Tensor):
            raise TypeError(f"{member.__name__}: expected a tensor; got {type(input).__name__}")
        return member(input)

    function.__name__ = function.__qualname__ = member.__name__
    function.__doc__ = member.__doc__
    return overridable(function)


get_device = _as_function(Tensor.get_device)
is_complex = _as_function(Tensor.is_complex)
is_conj = _as_function(Tensor.is_conj)
is_floating_point = _as_function(Tensor.is_floating_point)
is_inference = _as_function(Tensor.is_inference)
is_neg = _as_function(Tensor.is_neg)
is_signed = _as_function(Tensor.is_signed)
numel = _as_function(Tensor.numel)
