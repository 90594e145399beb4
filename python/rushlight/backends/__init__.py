"""The flags of PyTorch's back ends. Only `cuda.matmul` changes a result; others are just kept."""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from rushlight import _devices
from rushlight.backends import cuda as cuda


class _Backend(ModuleType):
    """A library that PyTorch can use, with flags that scripts set and read."""

    def __init__(self, name: str, **flags: Any) -> None:
        super().__init__(f"{__name__}.{name}", _Backend.__doc__)
        vars(self).update(flags)
        sys.modules[self.__name__] = self

    def is_available(self) -> bool:
        """Whether code that is written for this library can run."""
        return False


class _Switchable(_Backend):
    @contextlib.contextmanager
    def flags(self, enabled: bool = False, **flags: Any) -> Iterator[None]:
        """Sets flags in a `with` block."""
        outer = vars(self).copy()
        vars(self).update(flags, enabled=enabled)
        try:
            yield
        finally:
            vars(self).update(outer)


class _Cudnn(_Switchable):
    def is_available(self) -> bool:
        """Whether there is a CUDA device."""
        return _devices.cuda.is_available()

    def version(self) -> None:
        """None: no result depends on it."""


class _Mps(_Backend):
    def is_built(self) -> bool:
        """False."""
        return False


fp32_precision = "ieee"
cudnn = _Cudnn(
    "cudnn",
    enabled=True,
    benchmark=False,
    benchmark_limit=10,
    deterministic=False,
    allow_tf32=False,
    conv=SimpleNamespace(fp32_precision="ieee"),
    rnn=SimpleNamespace(fp32_precision="ieee"),
)
mkldnn = _Switchable("mkldnn", enabled=False, deterministic=False)
mkl = _Backend("mkl")
mps = _Mps("mps")
nnpack = _Switchable("nnpack")
openmp = _Backend("openmp")
opt_einsum = _Switchable("opt_einsum", enabled=False, strategy=None)
