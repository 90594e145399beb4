"""The functions `_foreach_*`, as loops. An argument that is a list has an item for each tensor."""

from collections.abc import Callable
from typing import Any

from rushlight._C import Tensor, functions, linalg

_METHODS = (
    *("add", "sub", "mul", "div", "pow", "lerp", "clamp_max", "clamp_min", "neg", "abs", "sign"),
    *("ceil", "floor", "round", "trunc", "frac", "reciprocal", "sqrt", "rsqrt"),
    *("exp", "expm1", "log", "log10", "log1p", "log2", "sigmoid", "erf", "erfc", "lgamma"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
)
# Any other keyword only names the next argument.
_KEYWORDS = ("alpha", "dtype", "memory_format")


def _method(name: str) -> Callable[..., Any]:
    return lambda tensor, *arguments, **keywords: getattr(tensor, name)(*arguments, **keywords)


def _with_value(name: str) -> Callable[..., Any]:
    return lambda tensor, first, second, value=1: getattr(tensor, name)(first, second, value=value)


def _norm(tensor: Tensor, order: float = 2, dtype: Any = None) -> Tensor:
    return linalg.vector_norm(tensor, order, dtype=dtype)


def _power_sum(tensor: Tensor, order: float = 2, dtype: Any = None) -> Tensor:
    return tensor.to(dtype or tensor.dtype).abs().pow(order).sum()


_FOR_ONE: dict[str, Callable[..., Any]] = {
    **{name + end: _method(name + end) for name in _METHODS for end in ("", "_")},
    **{name: _method(name) for name in ("clone", "copy_", "max", "mm", "zero_")},
    **{name: _with_value(name) for name in ("addcdiv", "addcdiv_", "addcmul", "addcmul_")},
    **{f"maximum{end}": _method(f"clamp_min{end}") for end in ("", "_")},
    **{f"minimum{end}": _method(f"clamp_max{end}") for end in ("", "_")},
    "norm": _norm,
    "pow": functions.pow,
    "powsum": _power_sum,
}


def _looped(name: str, for_one: Callable[..., Any]) -> Callable[..., Any]:
    def loop(*arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *(keywords.pop(key) for key in [*keywords] if key not in _KEYWORDS)]
        if name.startswith("_foreach_addc") and isinstance(given[-1], Tensor) and given[-1].dim():
            given[-1] = given[-1].tolist()
        lengths = [len(argument) for argument in given if isinstance(argument, list | tuple)]
        if len(set(lengths)) != 1 or lengths[0] == 0:
            raise RuntimeError(
                f"{name}: the lists have {lengths} items; expected equally many, not 0"
            )
        lists = (x if isinstance(x, list | tuple) else [x] * lengths[0] for x in given)
        results = tuple(for_one(*items, **keywords) for items in zip(*lists, strict=True))
        return given[0] if name.endswith("_") else results

    loop.__name__ = loop.__qualname__ = name
    return loop


FUNCTIONS = {f"_foreach_{name}": _looped(f"_foreach_{name}", f) for name, f in _FOR_ONE.items()}
