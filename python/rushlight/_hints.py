"""PyTorch's settings that cannot change a result here. They are only remembered."""

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_deterministic_debug_mode",
    "get_num_interop_threads",
    "is_anomaly_enabled",
    "is_deterministic_algorithms_warn_only_enabled",
    "is_warn_always_enabled",
    "set_deterministic_debug_mode",
    "set_flush_denormal",
    "set_num_interop_threads",
    "set_warn_always",
    "use_deterministic_algorithms",
]

_DEBUG_MODES = ("default", "warn", "error")


class _Hints:
    deterministic = False
    warn_only = False
    interop_threads = 1
    warn_always = False


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Asks for the same bits on every run, which all operators give anyway."""
    if not isinstance(mode, bool):
        raise RuntimeError(f"use_deterministic_algorithms: mode is {mode!r}; expected a bool")
    _Hints.deterministic, _Hints.warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` of `use_deterministic_algorithms`."""
    return _Hints.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` of `use_deterministic_algorithms`."""
    return _Hints.warn_only


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms` by level: 0 or "default", 1 or "warn", 2 or "error"."""
    level = _DEBUG_MODES.index(debug_mode) if debug_mode in _DEBUG_MODES else debug_mode
    if level not in (0, 1, 2):
        raise RuntimeError(
            f"set_deterministic_debug_mode: got {debug_mode!r}; expected 0 to 2 or {_DEBUG_MODES}"
        )
    use_deterministic_algorithms(level != 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """The level of `set_deterministic_debug_mode`."""
    return 0 if not _Hints.deterministic else 1 if _Hints.warn_only else 2


def set_num_interop_threads(num: int, /) -> None:
    """Limits the threads that run operators side by side. Only the program's own do."""
    if num <= 0:
        raise RuntimeError(f"set_num_interop_threads: got {num}; expected a positive number")
    _Hints.interop_threads = num


def get_num_interop_threads() -> int:
    """The limit of `set_num_interop_threads`."""
    return _Hints.interop_threads


def set_warn_always(b: bool, /) -> None:
    """Asks that no warning be given only once. None is."""
    _Hints.warn_always = b


def is_warn_always_enabled() -> bool:
    """What `set_warn_always` asked."""
    return _Hints.warn_always


def is_anomaly_enabled() -> bool:
    """False: `autograd.set_detect_anomaly` detects nothing."""
    return False


def set_flush_denormal(mode: bool, /) -> bool:
    """Returns whether the CPU now treats subnormal numbers as asked. It never flushes them."""
    return not mode
