"""Carries PyTorch's operators and arguments over to rushlight, and results back."""

import operator
import types

import torch

import rushlight


def counterpart(constant):
    """Our dtype, layout or memory format of the same name."""
    return getattr(rushlight, str(constant).removeprefix("torch."))


def map_leaves(function, value):
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_leaves(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def leaves(value):
    found = []
    map_leaves(found.append, value)
    return found


def _sparse_like(library, tensor, carry):
    """The sparse tensor of one library in the other, to which `carry` takes its parts."""
    layout = getattr(library, str(tensor.layout).removeprefix("torch."))
    tensor, shape = tensor.detach(), tuple(tensor.shape)
    if tensor.is_sparse:
        parts = map(carry, (tensor._indices(), tensor._values()))
        return library.sparse_coo_tensor(
            *parts, shape, is_coalesced=tensor.is_coalesced(), check_invariants=True
        )
    if tensor.is_sparse_csr:
        parts = map(carry, (tensor.crow_indices(), tensor.col_indices(), tensor.values()))
    else:
        parts = map(carry, (tensor.ccol_indices(), tensor.row_indices(), tensor.values()))
    return library.sparse_compressed_tensor(*parts, shape, layout=layout, check_invariants=True)


class Mirror:
    """Copies whole storages, so that strides, offsets and overlaps stay as they are."""

    def __init__(self, device):
        self._device = device
        self._storages = {}
        self._tensors = {}

    def __call__(self, value):
        return map_leaves(self._leaf, value)

    def _leaf(self, value):
        if isinstance(value, torch.Tensor):
            if id(value) not in self._tensors:
                self._tensors[id(value)] = self._tensor(value)
            return self._tensors[id(value)]
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return counterpart(value)
        if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
            return self._device if str(value) == "cpu" else str(value)
        if isinstance(value, torch.nn.PairwiseDistance):
            return rushlight.nn.PairwiseDistance(value.norm, value.eps, value.keepdim)
        return value

    def _tensor(self, tensor):
        if tensor.layout != torch.strided:
            ours = _sparse_like(rushlight, tensor, self._tensor)
            return ours.requires_grad_(tensor.requires_grad)
        if tensor.is_meta:
            return rushlight.empty(tensor.shape, dtype=counterpart(tensor.dtype), device="meta")
        storage = tensor.untyped_storage()
        key = (storage._cdata, tensor.dtype)
        if key not in self._storages:
            whole = torch.empty(0, dtype=tensor.dtype).set_(storage)
            self._storages[key] = rushlight.from_dlpack(whole).to(self._device, copy=True)
        ours = self._storages[key].as_strided(
            tensor.shape, tensor.stride(), tensor.storage_offset()
        )
        ours = (ours.conj() if tensor.is_conj() else ours).detach()
        return ours.requires_grad_(tensor.requires_grad)


def to_torch(value):
    """A result of ours, with PyTorch's tensors on the CPU in it."""

    def leaf(item):
        if not isinstance(item, rushlight.Tensor):
            return item
        if item.layout != rushlight.strided:
            return _sparse_like(torch, item, leaf)
        return torch.from_dlpack(item.detach().cpu().resolve_conj().resolve_neg().clone())

    return map_leaves(leaf, value)


def function_of(entry):
    """What an entry of op_db calls, in rushlight."""
    if getattr(entry.op, "__name__", "") == "<lambda>":
        names = {"torch": rushlight, "wrapper_set_seed": lambda call, *a, **k: call(*a, **k)}
        return types.FunctionType(entry.op.__code__, names, None, entry.op.__defaults__)
    is_method = entry.op is getattr(torch.Tensor, entry.name, None)
    return operator.attrgetter(entry.name)(rushlight.Tensor if is_method else rushlight)
