"""Affine layers, embeddings and distances."""

from rushlight._C import Tensor, _nn
from rushlight._C import functions as _native
from rushlight.autograd import no_grad

__all__ = [
    "bilinear",
    "cosine_similarity",
    "embedding",
    "embedding_bag",
    "linear",
    "one_hot",
    "pairwise_distance",
    "pdist",
]

linear = _nn.linear
one_hot = _nn.one_hot
bilinear = _native.bilinear
cosine_similarity = _native.cosine_similarity
pairwise_distance = _native.pairwise_distance
pdist = _native.pdist

_BAG_MODES = ("sum", "mean", "max")


def _padding_row(padding_idx: int, rows: int) -> int:
    if not -rows <= padding_idx < rows:
        raise AssertionError(f"padding_idx is {padding_idx}; expected one of the {rows} rows")
    return padding_idx % rows


def _renormalize(weight: Tensor, input: Tensor, max_norm: float, norm_type: float) -> None:
    with no_grad():
        _native.embedding_renorm_(weight, input, max_norm, norm_type)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. With `max_norm`, longer ones are first shortened in
    place. The row `padding_idx` gets no gradient."""
    padding = -1 if padding_idx is None else _padding_row(padding_idx, len(weight))
    if max_norm is not None:
        _renormalize(weight, input, max_norm, norm_type)
    return _native.embedding(weight, input, padding, scale_grad_by_freq, sparse)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or maximum of each bag's embeddings, apart from the padding. A bag is a row of
    a matrix `input`, or the part of a vector from one of `offsets` to the next."""
    if weight.dim() != 2:
        raise ValueError(f"embedding_bag: weight has shape {[*weight.shape]}; expected a matrix")
    if input.dim() != (2 if offsets is None else 1) or (offsets is not None and offsets.dim() != 1):
        raise ValueError(
            f"embedding_bag: input has shape {[*input.shape]}; "
            "expected a matrix without offsets, or a vector with a vector of them"
        )
    if mode not in _BAG_MODES:
        raise ValueError(f"embedding_bag: mode is {mode!r}; expected one of {_BAG_MODES}")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ValueError("embedding_bag: mode 'max' takes neither scale_grad_by_freq nor sparse")
    if per_sample_weights is not None and per_sample_weights.shape == input.shape:
        per_sample_weights = per_sample_weights.flatten()
    if offsets is None:
        bags, size = input.shape
        offsets = _native.arange(bags, device=input.device) * size
        input, include_last_offset = input.flatten(), False
    if max_norm is not None:
        _renormalize(weight, input, max_norm, norm_type)
    options = (sparse, per_sample_weights, include_last_offset, padding_idx)
    return _native.embedding_bag(
        weight, input, offsets, scale_grad_by_freq, _BAG_MODES.index(mode), *options
    )[0]
