"""A loss's `reduction`, from its name or from the deprecated `size_average` and `reduce`."""

import warnings

_NUMBERS = {"none": 0, "mean": 1, "sum": 2, "elementwise_mean": 1}


def get_enum(reduction: str) -> int:
    """The number that the operators take."""
    try:
        return _NUMBERS[reduction]
    except (KeyError, TypeError):
        raise ValueError(
            f"{reduction} is not a valid value for reduction; expected 'none', 'mean' or 'sum'"
        ) from None


def legacy_get_string(
    size_average: bool | None, reduce: bool | None, emit_warning: bool = True
) -> str:
    """The reduction that the two flags stand for; None counts as true."""
    name = "mean" if size_average is None or size_average else "sum"
    if reduce is not None and not reduce:
        name = "none"
    if emit_warning:
        warnings.warn(
            f"size_average and reduce are deprecated; use reduction={name!r}", stacklevel=2
        )
    return name


def legacy_get_enum(
    size_average: bool | None, reduce: bool | None, emit_warning: bool = True
) -> int:
    """`legacy_get_string`, as a number."""
    return get_enum(legacy_get_string(size_average, reduce, emit_warning))


def chosen(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The flags decide if either is given."""
    if size_average is None and reduce is None:
        return reduction
    return legacy_get_string(size_average, reduce)


def number_of(size_average: bool | None, reduce: bool | None, reduction: str) -> int:
    """`chosen`, as a number."""
    return get_enum(chosen(size_average, reduce, reduction))
