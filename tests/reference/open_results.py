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


def _phases(vectors):
    """A number for each column that turns with its sign or phase."""
    return vectors.sum(-2, keepdim=True)


def _gram(vectors):
    return vectors.detach().mH @ vectors.detach()


def _settled_svd(u, values, vh):
    """Vectors beyond those of the singular values need only be orthonormal."""
    k = values.shape[-1]
    phases = _phases(u[..., :k])
    return values, u[..., :k] * phases.conj(), vh[..., :k, :] * phases.mT, _gram(u), _gram(vh.mH)


def _in_order(values):
    """Along a slanted line, on which conjugates differ too."""
    return (values.real + 0.37 * values.imag).detach().argsort(-1)


def _settled_eig(values, vectors):
    order = _in_order(values)
    vectors = vectors.gather(-1, order.unsqueeze(-2).expand(vectors.shape))
    return values.gather(-1, order), vectors * _phases(vectors).conj()


_SETTLED = {
    "linalg.svd": lambda result: _settled_svd(*result),
    "svd": lambda result: _settled_svd(result[0], result[1], result[2].mH),
    "linalg.eigh": lambda result: (result[0], result[1] * _phases(result[1]).conj()),
    "linalg.eig": lambda result: _settled_eig(*result),
    "linalg.eigvals": lambda values: values.gather(-1, _in_order(values)),
}


def has_open_vectors(name):
    return name in _SETTLED


def settled(name, result):
    """What does not depend on the sign, phase or order of vectors, in either library's tensors."""
    return _SETTLED[name](result) if name in _SETTLED else result
