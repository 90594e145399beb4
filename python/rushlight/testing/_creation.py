"""`make_tensor`."""

import math
from collections.abc import Sequence

import rushlight as torch
from rushlight import Tensor


def make_tensor(
    *shape: int | Sequence[int],
    dtype: torch.dtype,
    device: str | torch.device,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    """Random values spread evenly over `[low, high)`, as far as the dtype reaches.

    By default they lie between -9 and 9. `noncontiguous` leaves gaps between the elements, and
    `exclude_zero` replaces zeros by the smallest positive normal number.
    """
    sizes = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    is_inexact = dtype.to_real().is_floating_point
    if noncontiguous and memory_format is not None:
        raise ValueError("make_tensor: got noncontiguous and a memory_format; expected at most one")
    if requires_grad and not is_inexact:
        raise ValueError(f"make_tensor: requires_grad is True; {dtype} cannot have gradients")
    low = (-9 if dtype.is_signed else 0) if low is None else low
    high = (9 if is_inexact else 10) if high is None else high
    if not (low <= high if is_inexact else low < high):
        raise ValueError(f"make_tensor: low is {low} and high is {high}; expected low < high")

    result = torch.empty(torch.Size(sizes), dtype=dtype, device=device)  # type: ignore[arg-type]
    if noncontiguous and result.numel() > 1:
        result = result.new_empty((*result.shape[:-1], 2 * result.shape[-1]))[..., 1::2]
    elif memory_format is not None:
        result = torch.empty_like(result, memory_format=memory_format)
    (_fill_inexact if is_inexact else _fill_integers)(result, low, high)
    if exclude_zero:
        tiny = torch.finfo(dtype).tiny if is_inexact else 1
        result.masked_fill_(result == 0, complex(tiny, tiny) if dtype.is_complex else tiny)
    return result.detach().requires_grad_(requires_grad)


def _within(low: float, high: float, least: float, most: float) -> tuple[float, float]:
    if high < least or low > most:
        raise ValueError(f"make_tensor: the dtype has no value between {low} and {high}")
    return max(low, least), min(high, most)


def _fill_integers(result: Tensor, low: float, high: float) -> None:
    if result.dtype == torch.bool:
        least, beyond = 0, 2
    else:
        limits = torch.iinfo(result.dtype)
        least, beyond = limits.min, min(limits.max + 1, 2**63 - 1)
    low, high = _within(low, high, least, beyond)
    result.random_(math.ceil(low), math.ceil(high))


def _fill_inexact(result: Tensor, low: float, high: float) -> None:
    parts = torch.view_as_real(result) if result.is_complex() else result
    limits = torch.finfo(result.dtype)
    low, high = _within(low, high, limits.min, limits.max)
    if high - low <= limits.max:
        parts.uniform_(low, high)
    else:
        parts.uniform_(low / 2, high / 2).mul_(2)
