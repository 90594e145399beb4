"""What the tests share."""

import contextlib
import ctypes
import os
import re
import traceback
from pathlib import Path

import numpy as np
import pytest

import rushlight as torch
from processes import memory_in_use

ROOT = Path(__file__).parents[1]
BUILD = Path(os.environ.get("RUSHLIGHT_BUILD", ROOT / "build"))

IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")
limits_address_space = pytest.mark.skipif(
    IS_SANITIZED, reason="AddressSanitizer cannot run in a limited address space"
)

INTEGERS = ["uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64"]
BLAS_DTYPES = ["float32", "float64", "complex64", "complex128"]
NUMPY_DTYPES = ["bool", *INTEGERS, "float16", *BLAS_DTYPES]
ALL_DTYPES = [*NUMPY_DTYPES, "bfloat16"]
# These use no dtype but the one that they are given, as tests/gpu/test_modest_gpus.py checks.
FACTORIES = ["empty", "zeros", "ones", "rand", "randn", "eye", "arange"]
CONVERSIONS = ["tensor", "as_tensor", "asarray", "full", "to", "double", "cdouble"]


def devices():
    """The names of those to test on."""
    if named := os.environ.get("RUSHLIGHT_TEST_DEVICES"):
        return named.split(",")
    return ["cpu", *(name for name in ("cuda", "vulkan") if getattr(torch, name).is_available())]


def loaded_library():
    """The path of the shared library that this process has loaded."""
    return re.search(r"/\S*/librushlight\S*", Path("/proc/self/maps").read_text())[0]


def resident_bytes():
    return memory_in_use()[1]


def require(device, dtype):
    """The dtype of that name, or a skip if the device cannot hold it."""
    found = getattr(torch, str(dtype))
    if not torch.supports_dtype(device, found):
        pytest.skip(f"{device} has no float64")
    return found


def held(device, dtypes):
    """Those of these names whose dtypes the device can hold."""
    return [name for name in dtypes if torch.supports_dtype(device, getattr(torch, name))]


def asked_for_float64(error):
    """Whether a refusal of float64 answers the test's own request. One from any other call may mean
    that it uses float64 inside, so only `require` excuses that."""
    package = Path(torch.__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    called = [frame.name for frame in frames if Path(frame.filename).is_relative_to(package)]
    name = called[0] if called else str(error).partition(":")[0]
    return "has no float64" in str(error) and name in FACTORIES + CONVERSIONS


def to_device(array, device):
    """A copy of a NumPy array."""
    array = np.asarray(array)
    require(device, array.dtype)
    return torch.from_numpy(array.copy()).to(device)


def to_numpy(tensor):
    """A tensor's values; bfloat16 comes as float32."""
    host = tensor.cpu().resolve_conj().resolve_neg()
    return (host.to(torch.float32) if host.dtype == torch.bfloat16 else host).numpy()


def to_doubles(tensor):
    """Its values as float64 or complex128, also if it requires grad."""
    array = to_numpy(tensor.detach())
    return array.astype(np.result_type(array.dtype, np.float64))


@contextlib.contextmanager
def cpu_threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def peak_bytes(device, work):
    """How far the memory of live tensors rises during `work()`."""
    module = getattr(torch, device)
    before = module.memory_allocated()
    module.reset_peak_memory_stats()
    work()
    return module.max_memory_allocated() - before
