"""Settings that take more forms in Python than in C++."""

from rushlight import _C

_PROFILES: dict[str, dict[str, float]] = {
    "default": {},
    "short": {"precision": 2, "edgeitems": 2},
    "full": {"threshold": float("inf")},
}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Sets how tensors are printed.

    A tensor with more than `threshold` elements shows only `edgeitems` at the ends of each
    dimension. What is left out stays as it is, or as `profile` ("default", "short" or "full") has
    it; without `sci_mode`, scientific notation is used where the values need it.
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(
            f"set_printoptions: profile is {profile!r}; expected one of {[*_PROFILES]}"
        )
    options = _C._get_printoptions() if profile is None else _C._PrintOptions()
    given = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    for name, value in (*_PROFILES[profile or "default"].items(), *given.items()):
        if value is not None:
            setattr(options, name, int(min(value, 2**63 - 1)))
    options.sci_mode = sci_mode
    _C._set_printoptions(options)
