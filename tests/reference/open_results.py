"""Results that PyTorch leaves open, such as the index among ties, and what defines them."""

import torch

# The position of `dim` among each one's arguments after the input.
_DIM_POSITIONS = {"topk": 1, "kthvalue": 1, "median": 0, "nanmedian": 0, "mode": 0}


def pinned_keywords(name, kwargs):
    """Keywords with which PyTorch promises what rushlight always does."""
    if name in ("sort", "argsort"):
        return {"stable": True}
    return {"sorted": True} if name == "topk" and "sorted" in kwargs else {}


def pinned_arguments(name, args):
    return (*args[:4], True) if name == "topk" and len(args) == 5 else args


def has_open_indices(name, result):
    return name in _DIM_POSITIONS and isinstance(result, tuple)


def _dim_of(name, args, kwargs):
    position = 1 + _DIM_POSITIONS[name]
    return args[position] if position < len(args) else kwargs.get("dim", -1)


def selected(name, args, kwargs, indices):
    """The elements of the input that `indices` names."""
    source, dim = args[0], _dim_of(name, args, kwargs)
    if indices.dim() < source.dim():
        return source.gather(dim, indices.unsqueeze(dim)).squeeze(dim)
    return source.gather(dim, indices)


def assert_indices_select_values(name, args, kwargs, result):
    values, indices = result
    chosen = selected(name, args, kwargs, indices)
    torch.testing.assert_close(chosen, values, rtol=0, atol=0, equal_nan=True)
    if name == "topk" and indices.dim() > 0:
        dim = _dim_of(name, args, kwargs)
        assert (indices.sort(dim).values.diff(dim=dim) != 0).all(), "an index is repeated"
