"""Names outside PyTorch's public interface that libraries use all the same."""

from collections.abc import Callable
from typing import Any

import rushlight
from rushlight._C import _nn
from rushlight.compiler import _ignored
from rushlight.nn.modules._conversion import parse_to

_Message = Callable[[], object] | None


def _check_with(error_type: type[Exception], cond: bool, message: _Message = None) -> None:
    if not cond:
        raise error_type(str(message()) if message else "the condition is false")


def _check_tensor_all_with(
    error_type: type[Exception], cond: rushlight.Tensor, message: _Message = None
) -> None:
    _check_with(error_type, bool(cond.all()), message)


def _raising(check: Callable[..., None], error_type: type[Exception]) -> Callable[..., None]:
    return lambda cond, message=None: check(error_type, cond, message)


def _get_accelerator() -> rushlight.device:
    return rushlight.accelerator.current_accelerator() or rushlight.device("cpu")


_IN_TORCH: dict[str, Any] = {
    "_assert_async": lambda input, message="": _check_with(RuntimeError, input, lambda: message),
    "_check": _raising(_check_with, RuntimeError),
    "_check_index": _raising(_check_with, IndexError),
    "_check_tensor_all": _raising(_check_tensor_all_with, RuntimeError),
    "_check_tensor_all_with": _check_tensor_all_with,
    "_check_type": _raising(_check_with, TypeError),
    "_check_value": _raising(_check_with, ValueError),
    "_check_with": _check_with,
    "sym_float": float,
    "sym_int": int,
    "sym_max": max,
    "sym_min": min,
}

_IN_EXTENSION: dict[str, Any] = {
    "_cuda_clearCublasWorkspaces": _ignored,
    "_get_accelerator": _get_accelerator,
    "_get_privateuse1_backend_name": lambda: "privateuseone",
    "_get_tracing_state": _ignored,
    "_jit_override_can_fuse_on_cpu": _ignored,
    "_jit_override_can_fuse_on_gpu": _ignored,
    "_jit_set_profiling_executor": _ignored,
    "_jit_set_profiling_mode": _ignored,
    "_log_api_usage_once": _ignored,
}


def install() -> None:
    """Adds them to `torch` and `torch._C`."""
    vars(rushlight).update(_IN_TORCH)
    vars(rushlight._C).update(_IN_EXTENSION)
    vars(_nn)["_parse_to"] = parse_to
