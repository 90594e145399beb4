"""Runs a call that is written as a line of Python, and judges what it leaves behind.

A line is `call(lambda a, b: torch.add(a, b), T((2, 3)), T((3,), "int8"), mode="backward")`.
"""

import contextlib
import copy
import functools
import math
import operator
import pickle
import re
import traceback
from dataclasses import dataclass

import numpy as np

import rushlight as torch
import rushlight.nn.functional as F

# A tensor of more elements is expanded from one, so it costs no memory.
MOST_STORED = 2**16
SPARSE_LAYOUTS = ("coo", "uncoalesced", "hybrid", "csr", "csc")
GPUS = ("cuda", "vulkan")
_POOL = 509
_FILLS = {
    "normal": lambda random: random.normal(size=_POOL) * 2,
    "unit": lambda random: random.uniform(0.05, 0.95, _POOL),
    "definite": lambda random: random.uniform(0.05, 0.95, _POOL),  # Where `_definite` cannot serve.
    "rising": lambda random: np.arange(MOST_STORED),
    "special": lambda random: random.choice(
        [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 1e-40, 3e38, -3e38, 1e308], _POOL
    ),
}
# Our messages begin with a name, or go on to say what is wanted.
_EXPLAINED = re.compile(r"^[\w.]+(\(\))?: |; ")
# What C++'s library and a GPU's driver or compiler say.
_FOREIGN = re.compile(
    r"std::|::_M_|::at\b|bad (optional|variant)|bad_function_call|the device was lost|validation"
    r"|\w failed(:| with status)|refused a (kernel|shader)"
)


class Finding(BaseException):
    """A call has done what none may do."""


@functools.lru_cache(maxsize=4096)
def _values(fill, dtype, count, device):
    """`fill` names a distribution, or is a bound on random integers, or lists values to repeat."""
    random = np.random.default_rng(count)
    if fill == "bytes":
        size = count * getattr(torch, dtype).itemsize
        return _values(256, "uint8", size, device).view(getattr(torch, dtype))
    if isinstance(fill, tuple):
        pool = np.array(fill)
    else:
        pool = random.integers(0, fill, _POOL) if isinstance(fill, int) else _FILLS[fill](random)
    values = torch.from_numpy(np.resize(pool, count)).to(getattr(torch, dtype))
    if values.is_complex() and fill in ("normal", "special"):
        values.imag.copy_(values.real.flip(0))
    return values.to(device)


def _definite(shape, dtype, device):
    """The elements of positive definite matrices, or as near as the shape allows."""
    values = np.full(shape, 0.25)
    if len(shape) >= 2:
        values += np.eye(*shape[-2:]) * np.arange(1, shape[-1] + 1)
    return torch.from_numpy(values.ravel()).to(getattr(torch, dtype)).to(device)


@functools.cache
def _other_than(device):
    others = (name for name in GPUS if name != device and device in GPUS)
    return next((name for name in others if getattr(torch, name).is_available()), "meta")


def _strides(shape, layout):
    if layout == "expanded" or math.prod(shape) > MOST_STORED:
        return [0] * len(shape)
    if layout == "overlapping":
        return [1] * len(shape)
    order = list(range(len(shape)))
    if layout == "transposed":
        order.reverse()
    elif layout == "channels_last" and len(shape) > 2:
        order.append(order.pop(1))
    strides, step = [0] * len(shape), 2 if layout == "stepped" else 1
    for dim in reversed(order):
        strides[dim] = step if shape[dim] > 1 or layout != "far" else 2**62
        step *= 1 if layout == "broadcast" and dim == 0 else max(shape[dim], 1)
    if layout == "broadcast" and shape:
        strides[0] = 0
    return strides


@functools.lru_cache(maxsize=4096)
def _elements(shape, dtype, fill, layout, device):
    """A tensor's strides and offset, and the memory that they reach."""
    strides, offset = _strides(shape, layout), int(layout in ("stepped", "far"))
    count = offset + 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
    count = 0 if 0 in shape else count
    if fill == "definite" and count == math.prod(shape) > 0:
        return strides, offset, _definite(shape, dtype, device)
    return strides, offset, _values(fill, dtype, count, device)


@dataclass(frozen=True)
class T:
    """Describes a tensor."""

    shape: tuple
    dtype: str = "float32"
    fill: object = "normal"
    layout: str = "plain"
    device: str = ""  # By default, that of the run. "other" is another GPU, or else meta.
    bad_index: object = None  # What a sparse tensor's last index becomes.
    written: bool = False  # Whether the call may change it.

    @property
    def is_vast(self):
        return math.prod(self.shape) > MOST_STORED

    def build(self, device):
        """The tensor, all the memory behind it, and what that memory holds at first."""
        device = _other_than(device) if self.device == "other" else self.device or device
        if self.layout in SPARSE_LAYOUTS:
            tensor = self._sparse(device)
            return tensor, tensor._values(), tensor._values().clone()
        strides, offset, original = _elements(
            self.shape, self.dtype, self.fill, self.layout, device
        )
        memory = original.clone()
        tensor = memory.as_strided(self.shape, strides, offset).detach()
        if self.layout == "conj":
            tensor = tensor.conj()
        elif self.layout == "neg" and self.dtype in ("float32", "float64"):
            tensor = torch.complex(tensor, tensor).conj().imag
        return tensor, memory, original

    def _sparse(self, device):
        sparse_dims = len(self.shape) - (self.layout == "hybrid")
        count = 0 if 0 in self.shape else 6
        places = [[entry % max(n, 1) for entry in range(count)] for n in self.shape[:sparse_dims]]
        indices = torch.tensor(places, dtype=torch.int64, device=device).reshape(sparse_dims, count)
        values = T((count, *self.shape[sparse_dims:]), self.dtype, self.fill)
        tensor = torch.sparse_coo_tensor(indices, values.build(device)[0], self.shape)
        if self.layout in ("csr", "csc"):
            tensor = getattr(tensor, f"to_sparse_{self.layout}")()
        elif self.layout != "uncoalesced":
            tensor = tensor.coalesce()
        if self.bad_index is not None:
            part, value, is_counted = self.bad_index
            spoiled = _index_parts(tensor)[part]
            (spoiled if is_counted else spoiled.data)[..., -1] = value
        return tensor


def _index_parts(tensor):
    if tensor.layout == torch.sparse_csr:
        return tensor.crow_indices(), tensor.col_indices()
    if tensor.layout == torch.sparse_csc:
        return tensor.ccol_indices(), tensor.row_indices()
    return (tensor._indices(),) * 2


def _tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, tuple | list):
        return [tensor for item in value[:64] for tensor in _tensors_in(item)]
    return []


def _check_result(tensor):
    if tensor.layout != torch.strided or tensor.numel() == 0:
        return
    try:
        tensor.detach().as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    except RuntimeError as error:
        raise Finding(f"a result is malformed: {error}") from None


def _bytes(tensor):
    return tensor.reshape(-1).view(torch.uint8)


def _check_unchanged(spec, tensor, memory, original):
    if tensor.shape != spec.shape:
        raise Finding("the shape of an input has changed")
    if memory.is_meta or memory.numel() == 0:
        return
    # NaN differs from itself, but its bytes do not.
    if not torch.equal(memory, original) and not torch.equal(_bytes(memory), _bytes(original)):
        raise Finding("the elements of an input have changed")


def _differentiate(results, inputs, order):
    for remaining in reversed(range(order)):
        results = [result for result in _tensors_in(results) if result.requires_grad]
        if not results or any(r.numel() > MOST_STORED and not r.is_meta for r in results):
            return
        gradients = [result.new_ones(()).expand(result.shape) for result in results]
        results = torch.autograd.grad(
            results, inputs, gradients, create_graph=remaining > 0, allow_unused=True
        )
        for gradient in _tensors_in(results):
            _check_result(gradient)


# What may happen to a tensor between the two passes, unseen by its version counter.
TAMPERINGS = {
    "shrunk": lambda tensor: tensor.new_zeros([min(n, 1) for n in tensor.shape]),
    "emptied": lambda tensor: tensor.new_zeros(0),
    "narrowed": lambda tensor: tensor.to(torch.bool),
    "expanded": lambda tensor: tensor.new_ones(()).expand(tensor.shape),
    "reordered": lambda tensor: tensor.transpose(0, -1).contiguous().transpose(0, -1),
    "moved": lambda tensor: tensor.to("meta" if tensor.is_cpu else "cpu"),
    "sparse": lambda tensor: tensor.to_sparse(),
    "large": lambda tensor: tensor.fill_(2**31 - 1),
    "negative": lambda tensor: tensor.fill_(-(2**31)),
}
_ORDERS = {"backward": 1, "twice": 2, "thrice": 3, "data": 1, "hooks": 1}


def _run_with_gradients(function, tensors, mode, tampering, written):
    """Modes "data" and "hooks" are the two ways in which a tampering reaches saved tensors."""
    leaves = [t.requires_grad_() for t in tensors if t.is_floating_point() or t.is_complex()]
    # A leaf cannot be written.
    tensors = [t.clone() if w else t for t, w in zip(tensors, written, strict=True)]
    tamper = TAMPERINGS.get(tampering)

    def try_tampering(tensor):
        with contextlib.suppress(Exception):
            return tamper(tensor.data)
        return tensor

    hooks = torch.autograd.graph.saved_tensors_hooks(try_tampering, lambda tensor: tensor)
    with hooks if mode == "hooks" else contextlib.nullcontext():
        results = function(*tensors)
    for tensor in [*tensors, *_tensors_in(results)] if mode == "data" else ():
        with contextlib.suppress(Exception):
            if tensor.numel() <= MOST_STORED:
                tensor.data = tamper(tensor.data)
    _differentiate(results, leaves, _ORDERS[mode])
    return results


def _run_in_mode(function, tensors, mode, device):
    if mode == "autocast":
        with torch.autocast(device, torch.bfloat16):
            return function(*tensors)
    if mode == "compiled":
        function = torch.compile(function)
        function(*tensors)
    return function(*tensors)


def _call(device, function, *specs, mode="plain", tampering=None):
    inputs = [spec.build(device) for spec in specs]
    tensors = [tensor for tensor, _, _ in inputs]
    try:
        if mode in _ORDERS:
            written = [spec.written for spec in specs]
            results = _run_with_gradients(function, tensors, mode, tampering, written)
        else:
            results = _run_in_mode(function, tensors, mode, device)
    finally:
        try:
            _wait_for(device)
        finally:
            for spec, built in zip(specs, inputs, strict=True):
                if not spec.written and tampering is None:
                    _check_unchanged(spec, *built)
    results = _tensors_in(results)
    for result in results:
        _check_result(result)
    return results


def _wait_for(device):
    """Raises the errors that kernels have deferred."""
    if device in GPUS:
        getattr(torch, device).synchronize()


@functools.cache
def _names(device):
    modules = {"torch": torch, "F": F, "np": np, "copy": copy, "pickle": pickle, "op": operator}
    numbers = {"nan": math.nan, "inf": math.inf}
    return {
        **modules,
        **numbers,
        "T": T,
        "device": device,
        "call": functools.partial(_call, device),
    }


@functools.lru_cache(maxsize=256)
def _function(text, device):
    return eval(text, _names(device))


def _is_accident(error):
    """Whether the library met the error by chance, and so could not say what is wrong."""
    if isinstance(error, SystemError | SyntaxError | NameError):
        return True
    if _FOREIGN.search(str(error)):
        # A GPU that an argument names cannot start under the cap on memory.
        return "is not available" not in str(error)
    if not isinstance(error, ArithmeticError | LookupError) or _EXPLAINED.search(str(error)):
        return False
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__", "").startswith("rushlight")


def _judge(work):
    """The list of tensors that the work gave, or the exception that it raised."""
    try:
        return work()
    except Exception as error:
        if _is_accident(error):
            raise Finding(repr(error)) from None
        return error.with_traceback(None)


def run(line, device):
    return _judge(lambda: eval(line, _names(device)))


def run_parts(function, tensors, device, **modes):
    """As `run`, without the cost of compiling the whole line."""
    return _judge(lambda: _call(device, _function(function, device), *tensors, **modes))


def describe(outcome):
    if isinstance(outcome, list):
        return f"returns {', '.join(f'{t.dtype}{list(t.shape)}' for t in outcome)}".rstrip()
    return "is left out" if outcome is None else f"raises {outcome!r}"
