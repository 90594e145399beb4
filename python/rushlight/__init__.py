"""PyTorch's tensors on the CPU, CUDA and Vulkan: `import rushlight as torch`."""

import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from rushlight import _protocols as _protocols
from rushlight import autograd as autograd
from rushlight import compiler as compiler
from rushlight import fft as fft
from rushlight import linalg as linalg
from rushlight import random as random
from rushlight import return_types as return_types
from rushlight import signal as signal
from rushlight import sparse as sparse
from rushlight import special as special
from rushlight import storage as storage
from rushlight import utils as utils
from rushlight._autocast import *
from rushlight._C import DisableTorchFunction as DisableTorchFunction
from rushlight._C import DisableTorchFunctionSubclass as DisableTorchFunctionSubclass
from rushlight._C import OutOfMemoryError as OutOfMemoryError
from rushlight._C import Size as Size
from rushlight._C import Tensor as Tensor
from rushlight._C import __version__ as __version__
from rushlight._C import as_tensor as as_tensor
from rushlight._C import broadcast_shapes as broadcast_shapes
from rushlight._C import can_cast as can_cast
from rushlight._C import channels_last as channels_last
from rushlight._C import channels_last_3d as channels_last_3d
from rushlight._C import contiguous_format as contiguous_format
from rushlight._C import device as device
from rushlight._C import dtype as dtype
from rushlight._C import from_numpy as from_numpy
from rushlight._C import frombuffer as frombuffer
from rushlight._C import get_default_device as get_default_device
from rushlight._C import get_default_dtype as get_default_dtype
from rushlight._C import get_float32_matmul_precision as get_float32_matmul_precision
from rushlight._C import get_num_threads as get_num_threads
from rushlight._C import is_grad_enabled as is_grad_enabled
from rushlight._C import layout as layout
from rushlight._C import memory_format as memory_format
from rushlight._C import preserve_format as preserve_format
from rushlight._C import promote_types as promote_types
from rushlight._C import result_type as result_type
from rushlight._C import set_default_device as set_default_device
from rushlight._C import set_default_dtype as set_default_dtype
from rushlight._C import set_float32_matmul_precision as set_float32_matmul_precision
from rushlight._C import set_num_threads as set_num_threads
from rushlight._C import sparse_coo as sparse_coo
from rushlight._C import sparse_csc as sparse_csc
from rushlight._C import sparse_csr as sparse_csr
from rushlight._C import strided as strided
from rushlight._C import supports_dtype as supports_dtype
from rushlight._C import tensor as tensor
from rushlight._C.functions import *
from rushlight._contractions import einsum as einsum
from rushlight._contractions import tensordot as tensordot
from rushlight._creation import asarray as asarray
from rushlight._creation import from_file as from_file
from rushlight._devices import cpu as cpu
from rushlight._devices import cuda as cuda
from rushlight._devices import get_device_module as get_device_module
from rushlight._devices import is_vulkan_available as is_vulkan_available
from rushlight._devices import meta as meta
from rushlight._devices import vulkan as vulkan
from rushlight._dtypes import *
from rushlight._hints import *
from rushlight._in_place import *
from rushlight._legacy import *
from rushlight._limits import finfo as finfo
from rushlight._limits import iinfo as iinfo
from rushlight._low_rank import pca_lowrank as pca_lowrank
from rushlight._low_rank import svd_lowrank as svd_lowrank
from rushlight._lu import lu as lu
from rushlight._positions import nonzero as nonzero
from rushlight._predicates import *
from rushlight._predicates import _assert as _assert
from rushlight._settings import set_printoptions as set_printoptions
from rushlight._sparse_creation import *
from rushlight._streams import Event as Event
from rushlight._streams import Stream as Stream
from rushlight._summaries import *
from rushlight.autograd import enable_grad as enable_grad
from rushlight.autograd import inference_mode as inference_mode
from rushlight.autograd import no_grad as no_grad
from rushlight.autograd import set_grad_enabled as set_grad_enabled
from rushlight.autograd.grad_mode import is_inference_mode_enabled as is_inference_mode_enabled
from rushlight.compiler import compile as compile
from rushlight.random import Generator as Generator
from rushlight.random import default_generator as default_generator
from rushlight.random import get_rng_state as get_rng_state
from rushlight.random import initial_seed as initial_seed
from rushlight.random import manual_seed as manual_seed
from rushlight.random import seed as seed
from rushlight.random import set_rng_state as set_rng_state
from rushlight.storage import TypedStorage as TypedStorage
from rushlight.storage import UntypedStorage as UntypedStorage
from rushlight.storage import is_storage as is_storage
from rushlight.utils.dlpack import from_dlpack as from_dlpack
from rushlight.utils.dlpack import to_dlpack as to_dlpack

newaxis = None
legacy_contiguous_format = contiguous_format

if _typing.TYPE_CHECKING:
    from rushlight import _dynamo as _dynamo
    from rushlight import accelerator as accelerator
    from rushlight import amp as amp
    from rushlight import array_api as array_api
    from rushlight import backends as backends
    from rushlight import distributed as distributed
    from rushlight import hub as hub
    from rushlight import jit as jit
    from rushlight import multiprocessing as multiprocessing
    from rushlight import nn as nn
    from rushlight import optim as optim
    from rushlight import overrides as overrides
    from rushlight import profiler as profiler
    from rushlight import serialization as serialization
    from rushlight import testing as testing
    from rushlight import types as types
    from rushlight import version as version
    from rushlight.amp import GradScaler as GradScaler
    from rushlight.serialization import load as load
    from rushlight.serialization import save as save
else:
    _LAZY_SUBMODULES = (
        "amp",
        "_dynamo",
        "accelerator",
        "array_api",
        "backends",
        "distributed",
        "hub",
        "jit",
        "multiprocessing",
        "nn",
        "optim",
        "overrides",
        "profiler",
        "serialization",
        "testing",
        "types",
        "version",
    )

    def __getattr__(name: str) -> object:
        """Loads the submodules that few programs need at their first use."""
        if name.startswith("_foreach_"):
            from rushlight._foreach import FUNCTIONS

            globals().update(FUNCTIONS)
            if name in FUNCTIONS:
                return FUNCTIONS[name]
        if name in ("load", "save"):
            return getattr(__getattr__("serialization"), name)
        if name == "GradScaler":
            return getattr(__getattr__("amp"), name)
        if name not in _LAZY_SUBMODULES:
            raise AttributeError(f"module 'rushlight' has no attribute {name!r}")
        return __import__(f"rushlight.{name}", fromlist=["*"])
