"""`assert_close`."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import rushlight as torch
from rushlight import Tensor

# PyTorch's default rtol and atol. Other dtypes must be equal.
_TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raises an `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|`.

    The two are tensors, NumPy arrays, numbers, or sequences and mappings of them. Infinities must
    be equal, and NaN matches NaN only with `equal_nan`. The tolerances are given both or neither;
    by default they follow from the dtypes. `msg` replaces the message, or is a function of it.
    """
    __tracebackhide__ = True  # pytest then points at the caller.
    if (rtol is None) != (atol is None):
        raise ValueError(
            f"assert_close: rtol is {rtol} and atol is {atol}; expected both or neither"
        )
    checked = {"device": check_device, "dtype": check_dtype, "layout": check_layout}
    comparison = _Comparison(
        allow_subclasses=allow_subclasses,
        tolerances=None if rtol is None or atol is None else (rtol, atol),
        equal_nan=equal_nan,
        attributes=("shape", *(name for name, wanted in checked.items() if wanted)),
        check_stride=check_stride,
    )
    for path, problem in comparison.problems(actual, expected, ""):
        message = f"{problem}\n\nThe failure occurred for item {path}" if path else problem
        raise AssertionError(msg(message) if callable(msg) else msg or message)


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _is_numpy(value: object, kind: str) -> bool:
    return "numpy" in sys.modules and isinstance(value, getattr(sys.modules["numpy"], kind))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | complex) or _is_numpy(value, "generic")


def _from_number(number: Any) -> Tensor:
    value = number.item() if _is_numpy(number, "generic") else number
    is_huge = isinstance(value, int) and not -(2**63) <= value < 2**63
    kind = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
    return torch.tensor(value, dtype=float if is_huge else kind, device="cpu")


@dataclass(frozen=True)
class _Comparison:
    allow_subclasses: bool
    tolerances: tuple[float, float] | None
    equal_nan: bool
    attributes: tuple[str, ...]
    check_stride: bool

    def problems(self, actual: Any, expected: Any, path: str) -> Iterator[tuple[str, str]]:
        """Where the two differ, and how."""
        if _is_sequence(actual) and _is_sequence(expected):
            if len(actual) != len(expected):
                yield path, f"The lengths do not match: {len(actual)} != {len(expected)}."
            for index, pair in enumerate(zip(actual, expected, strict=False)):
                yield from self.problems(*pair, f"{path}[{index}]")
        elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
            if unmatched := actual.keys() ^ expected.keys():
                yield path, f"The keys do not match: only one side has {[*unmatched]}."
            for key in actual:
                yield from self.problems(actual[key], expected[key], f"{path}[{key!r}]")
        elif problem := self._compare(actual, expected):
            yield path, problem

    def _compare(self, actual: Any, expected: Any) -> str | None:
        if actual is None or expected is None:
            return None if actual is expected else f"None mismatch: {actual} is not {expected}."
        if _is_number(actual) and _is_number(expected):
            return self._compare_numbers(actual, expected)
        related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        if not self.allow_subclasses:
            related = type(actual) is type(expected)
        if not related or not (isinstance(actual, Tensor) or _is_numpy(actual, "ndarray")):
            raise TypeError(
                f"assert_close: cannot compare a {type(actual).__name__} with a "
                f"{type(expected).__name__}; expected two tensors, two arrays or two numbers"
            )
        with torch._C.DisableTorchFunction(), torch.no_grad():
            return self._compare_tensors(_as_plain(actual), _as_plain(expected))

    def _compare_numbers(self, actual: Any, expected: Any) -> str | None:
        first, second = _from_number(actual), _from_number(expected)
        if (first.dtype == torch.bool) != (second.dtype == torch.bool):
            raise TypeError("assert_close: cannot compare a bool with a number")
        if "dtype" in self.attributes and first.dtype != second.dtype:
            return f"The (d)types do not match: {type(actual)} != {type(expected)}."
        return self._compare_values(first, second)

    def _compare_tensors(self, actual: Tensor, expected: Tensor) -> str | None:
        pairs = {name: (getattr(actual, name), getattr(expected, name)) for name in self.attributes}
        if self.check_stride:
            pairs["stride()"] = actual.stride(), expected.stride()
        for name, (first, second) in pairs.items():
            if first != second:
                return f"The values for attribute '{name}' do not match: {first} != {second}."
        if actual.is_meta or expected.is_meta:
            return None
        if actual.device != expected.device:
            actual, expected = actual.cpu(), expected.cpu()
        if actual.layout != expected.layout:
            actual, expected = actual.to_dense(), expected.to_dense()
        if actual.layout != torch.strided:
            actual, expected = actual.to_sparse().coalesce(), expected.to_sparse().coalesce()
            if not actual.indices().equal(expected.indices()):
                return "The indices of the sparse tensors do not match."
            actual, expected = actual.values(), expected.values()
        return self._compare_values(actual, expected)

    def _compare_values(self, actual: Tensor, expected: Tensor) -> str | None:
        defaults = [_TOLERANCES.get(x.dtype.to_real(), (0.0, 0.0)) for x in (actual, expected)]
        rtol, atol = self.tolerances or map(max, *defaults)
        dtype = torch.promote_types(actual.dtype, expected.dtype)
        actual, expected = actual.to(dtype), expected.to(dtype)
        close = torch.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=self.equal_nan)
        if close.all():
            return None
        return _describe(actual.cpu(), expected.cpu(), ~close.cpu(), rtol, atol)


def _as_plain(values: Any) -> Tensor:
    return values.detach() if isinstance(values, Tensor) else torch.as_tensor(values, device="cpu")


def _describe(actual: Tensor, expected: Tensor, wrong: Tensor, rtol: float, atol: float) -> str:
    wide = torch.complex128 if actual.is_complex() else torch.float64
    absolute = (actual.to(wide) - expected.to(wide)).abs()
    relative = absolute / expected.to(wide).abs()
    relation = "equal" if rtol == atol == 0 else "close"
    if actual.ndim == 0:
        return (
            f"Scalars are not {relation}!\n\n"
            f"Expected {expected.item()} but got {actual.item()}.\n"
            f"Absolute difference: {absolute.item()} (up to {atol} allowed)\n"
            f"Relative difference: {relative.item()} (up to {rtol} allowed)"
        )

    def greatest(kind: str, differences: Tensor, allowed: float) -> str:
        place = torch.unravel_index(torch.where(wrong, differences, -1).argmax(), wrong.shape)
        index = tuple(map(int, place))
        value = differences[index].item()
        return f"Greatest {kind} difference: {value} at index {index} (up to {allowed} allowed)"

    count = int(wrong.sum())
    return (
        f"Tensor-likes are not {relation}!\n\n"
        f"Mismatched elements: {count} / {wrong.numel()} ({count / wrong.numel():.1%})\n"
        f"{greatest('absolute', absolute, atol)}\n{greatest('relative', relative, rtol)}"
    )
