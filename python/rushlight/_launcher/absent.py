"""The submodules of PyTorch that rushlight lacks. They can be imported, and fail when used."""

import contextlib
import typing
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Final, NoReturn

from rushlight import _C, _devices
from rushlight._dynamo import OptimizedModule
from rushlight._launcher.pytorch_version import TorchVersion
from rushlight.compiler import _ignored, _never, _unchanged


@contextlib.contextmanager
def _labelled(*labels: Any) -> Iterator[None]:
    yield


def _none() -> int:
    return 0


def _cpu_capability() -> str:
    details = _devices.cpu.get_device_properties().details.upper().replace("-", "")
    return next((name for name in ("AVX512", "AVX2") if name in details), "DEFAULT")


# What programs call to learn that they need not use a submodule, and hints that change no result.
_ANSWERS: dict[str, dict[str, Any]] = {
    "torch.__config__": {
        "parallel_info": lambda: f"rushlight with {_C.get_num_threads()} threads",
        "show": lambda: f"rushlight {_C.__version__}",
    },
    "torch.__future__": {
        "get_overwrite_module_params_on_conversion": _never,
        "get_swap_module_params_on_conversion": _never,
    },
    "torch._dynamo.eval_frame": {"OptimizedModule": OptimizedModule},
    "torch._jit_internal": {"Final": Final, "is_scripting": _never},
    "torch.backends.cpu": {"get_cpu_capability": _cpu_capability},
    "torch.backends.mha": {"get_fastpath_enabled": _never, "set_fastpath_enabled": _ignored},
    "torch.cuda.nvtx": {
        "mark": _ignored,
        "range": _labelled,
        "range_pop": _ignored,
        "range_push": _ignored,
    },
    "torch.distributed.rpc": {"is_available": _never},
    "torch.fx": {"wrap": _unchanged},
    "torch.jit.annotations": {
        name: getattr(typing, name)
        for name in ("Any", "Dict", "List", "Optional", "Tuple", "Union")
    },
    "torch.mps": {"device_count": _none, "is_available": _never, "manual_seed": _ignored},
    "torch.mtia": {"is_available": _never},
    "torch.onnx": {"is_in_onnx_export": _never},
    "torch.torch_version": {"TorchVersion": TorchVersion},
    "torch.utils._python_dispatch": {"is_traceable_wrapper_subclass": lambda t: False},
    "torch.xpu": {"device_count": _none, "is_available": _never, "manual_seed": _ignored},
}


def _refuse(path: str) -> NoReturn:
    raise NotImplementedError(f"{path} is a part of PyTorch that rushlight does not have")


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class _AbsentName(type):
    """A class, so that it can annotate, be a base and be asked `isinstance`. It has no instance."""

    _path: str

    def __call__(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse(cls._path)

    def __iter__(cls) -> NoReturn:
        _refuse(cls._path)

    def __bool__(cls) -> NoReturn:
        _refuse(cls._path)

    def __getitem__(cls, parameters: object) -> "_AbsentName":
        return cls

    def __getattr__(cls, name: str) -> "_AbsentName":
        return member_of(cls, cls._path, name)


def member_of(owner: object, path: str, name: str) -> _AbsentName:
    """Gives `owner`, which is called `path`, a member that fails when it is used."""
    # Tools such as pytest and doctest probe every object for private names.
    if _is_special(name) or (isinstance(owner, type) and name.startswith("_")):
        raise AttributeError(f"{path} has no attribute {name!r}")
    member = _AbsentName(name, (), {"_path": f"{path}.{name}", "__module__": path})
    setattr(owner, name, member)
    return member


class AbsentModule(ModuleType):
    """A package in which every name is found."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []
        vars(self).update(_ANSWERS.get(name, {}))

    def __getattr__(self, name: str) -> _AbsentName:
        return member_of(self, self.__name__, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse(self.__name__)
