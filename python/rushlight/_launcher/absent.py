"""The submodules of PyTorch that rushlight lacks. They can be imported, and fail when used."""

import contextlib
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, Final, NoReturn

from rushlight._launcher.pytorch_version import TorchVersion
from rushlight.compiler import _ignored, _never, _unchanged

# For each package, those that PyTorch has and we may not. Below them every name can be imported.
_SUBMODULES = {
    "torch": """
        __config__ __future__ _decomp _dispatch _export _functorch _higher_order_ops _inductor
        _jit_internal _library _logging _ops _prims _prims_common _refs _subclasses _utils ao
        classes contrib distributed distributions export func futures fx library masked monitor mps
        mtia nested numa onnx ops package profiler quantization quasirandom torch_version xpu
        """,
    "torch._dynamo": """
        _trace_wrapped_higher_order_op backends decorators eval_frame exc testing utils
        """,
    "torch.autograd": "forward_ad graph profiler",
    "torch.backends": "cpu cusparselt kleidiai mha miopen quantized xeon",
    "torch.cuda": "comm gds graphs jiterator nccl nvtx profiler sparse tunable",
    "torch.jit": "_script _trace annotations frontend mobile",
    "torch.nn": "intrinsic parallel qat quantizable quantized",
    "torch.nn.attention": "experimental flex_attention varlen",
    "torch.nn.parallel": "comm distributed",
    "torch.nn.utils": "fusion memory_format prune stateless",
    "torch.optim": "_functional asgd rprop swa_utils",
    "torch.testing": "_internal",
    "torch.utils": """
        _contextlib _python_dispatch benchmark collect_env cpp_extension deterministic
        flop_counter mkldnn mobile_optimizer tensorboard weak
        """,
    "torch.utils.data": "datapipes distributed",
}


@contextlib.contextmanager
def _labelled(*labels: Any) -> Iterator[None]:
    yield


def _none() -> int:
    return 0


def _profiler(path: str) -> Callable[..., Any]:
    """Scripts wrap their loop in a profiler that a flag turns on."""

    def profile(enabled: bool = True, **options: Any) -> contextlib.nullcontext[None]:
        return _refuse(path) if enabled else contextlib.nullcontext()

    return profile


def _custom_op(name: str, fn: object = None, /, **options: Any) -> Any:
    """Libraries define operators as they are imported, so only a call of one is refused."""
    members = dict.fromkeys(("register_fake", "register_autograd"), staticmethod(_unchanged))
    operator = _AbsentName(name, (), {"_path": f"torch.library.custom_op ({name})", **members})
    return operator if fn else lambda function: operator


def _registration(op: object, func: object = None, /, **options: Any) -> Any:
    return _unchanged(func)


# What programs call to learn that they need not use a submodule, and hints that change no result.
_ANSWERS: dict[str, dict[str, Any]] = {
    "torch.__future__": {
        "get_overwrite_module_params_on_conversion": _never,
        "get_swap_module_params_on_conversion": _never,
    },
    "torch._jit_internal": {"Final": Final, "is_scripting": _never},
    "torch.autograd.profiler": {
        "emit_nvtx": _profiler("torch.autograd.profiler.emit_nvtx"),
        "profile": _profiler("torch.autograd.profiler.profile"),
        "record_function": _labelled,
    },
    "torch.backends.mha": {"get_fastpath_enabled": _never, "set_fastpath_enabled": _ignored},
    "torch.cuda.nvtx": {
        "mark": _ignored,
        "range": _labelled,
        "range_pop": _ignored,
        "range_push": _ignored,
    },
    "torch.distributed": {
        "is_available": _never,
        "is_initialized": _never,
        "is_torchelastic_launched": _never,
    },
    "torch.fx": {"wrap": _unchanged},
    "torch.library": {
        "custom_op": _custom_op,
        "register_autograd": _registration,
        "register_fake": _registration,
    },
    "torch.mps": {"device_count": _none, "is_available": _never, "manual_seed": _ignored},
    "torch.mtia": {"is_available": _never},
    "torch.onnx": {"is_in_onnx_export": _never},
    "torch.profiler": {"record_function": _labelled},
    "torch.torch_version": {"TorchVersion": TorchVersion},
    "torch.xpu": {"device_count": _none, "is_available": _never, "manual_seed": _ignored},
}


def submodules_of(package: str) -> list[str]:
    """The last parts of their names."""
    return _SUBMODULES.get(package, "").split()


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
        return _member(cls, cls._path, name)


def _member(owner: object, path: str, name: str) -> _AbsentName:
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
        return _member(self, self.__name__, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        _refuse(self.__name__)
