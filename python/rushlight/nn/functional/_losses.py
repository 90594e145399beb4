"""The losses. `size_average` and `reduce` are the deprecated way to give a `reduction`."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from rushlight import bfloat16, float16, float32, int64, is_autocast_enabled, promote_types, tensor
from rushlight._C import Tensor, _nn
from rushlight._C import functions as _native
from rushlight.nn._reduction import chosen, get_enum

if TYPE_CHECKING:
    from rushlight.nn.modules.linear_cross_entropy_options import LinearCrossEntropyOptions

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cosine_embedding_loss",
    "cross_entropy",
    "ctc_loss",
    "gaussian_nll_loss",
    "hinge_embedding_loss",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "linear_cross_entropy",
    "margin_ranking_loss",
    "mse_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "multilabel_soft_margin_loss",
    "nll_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
    "soft_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]

# From this many weights on, a GPU multiplies half types much faster than float32.
_LARGE_PROJECTION = 1 << 20

_Lengths: TypeAlias = Tensor | Sequence[int] | int


def _number(size_average: bool | None, reduce: bool | None, reduction: str) -> int:
    return get_enum(chosen(size_average, reduce, reduction))


def _as_lengths(lengths: _Lengths) -> Tensor:
    return lengths if isinstance(lengths, Tensor) else tensor(lengths, dtype=int64, device="cpu")


def _chunk_size(options: "LinearCrossEntropyOptions", input: Tensor, weight: Tensor) -> int | None:
    if options.batch_chunk_size or options.chunking_method is None or input.dim() != 2:
        return options.batch_chunk_size
    rows, features = input.shape
    chunks = math.ceil(weight.numel() / max(features, 1) ** 2)
    power_of_two = 1 << (math.ceil(rows / max(chunks, 1)) - 1).bit_length()
    return max(power_of_two // int(options.chunking_method.partition(":")[2] or 1), 1)


def _widens(options: "LinearCrossEntropyOptions", input: Tensor, weight: Tensor) -> bool:
    """Whether the scores of a half type are to be computed in float32."""
    if (
        input.dtype not in (float16, bfloat16)
        or input.dtype == options.acc_dtype
        or weight.dtype != input.dtype
    ):
        return False
    if options.acc_policy == "auto":
        return input.is_cpu or weight.numel() < _LARGE_PROJECTION
    return options.acc_policy == "accurate"


def _warn_of_broadcast(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        warnings.warn(
            f"the target size {[*target.shape]} differs from the input size {[*input.shape]}; "
            "broadcasting them is seldom what is meant",
            stacklevel=3,
        )


def _check_margin(margin: float) -> None:
    if margin <= 0:
        raise ValueError(f"margin is {margin}; expected one greater than 0")


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of the softmax over dimension 1, for labels or probabilities."""
    number = _number(size_average, reduce, reduction)
    return _nn.cross_entropy_loss(input, target, weight, number, ignore_index, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each label, with the classes in dimension 1."""
    number = _number(size_average, reduce, reduction)
    return _nn.nll_loss(input, target, weight, number, ignore_index)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: "LinearCrossEntropyOptions | None" = None,
) -> Tensor:
    """`cross_entropy` of `linear`. With `options`, only a chunk of the scores exists at a time."""
    dtype = None
    if not input.is_meta and is_autocast_enabled(input.device.type):
        dtype = promote_types(input.dtype, float32)
    elif options is not None and _widens(options, input, linear_weight):
        dtype = promote_types(input.dtype, target.dtype)
        input, linear_weight = input.float(), linear_weight.float()
        linear_bias, weight = (None if x is None else x.float() for x in (linear_bias, weight))
    return _nn.linear_cross_entropy(
        input,
        linear_weight,
        target,
        linear_bias=linear_bias,
        weight=weight,
        reduction=get_enum(reduction),
        ignore_index=ignore_index,
        label_smoothing=label_smoothing,
        batch_chunk_size=None if options is None else _chunk_size(options, input, linear_weight),
        dtype=dtype,
    )


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: _Lengths,
    target_lengths: _Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification, for `log_probs` of [steps, batch, classes]."""
    lengths = (_as_lengths(input_lengths), _as_lengths(target_lengths))
    return _native.ctc_loss(log_probs, targets, *lengths, blank, get_enum(reduction), zero_infinity)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of probabilities."""
    number = _number(size_average, reduce, reduction)
    return _nn.binary_cross_entropy(input, target, weight, number)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The cross-entropy of `sigmoid(input)`."""
    number = _number(size_average, reduce, reduction)
    return _native.binary_cross_entropy_with_logits(input, target, weight, pos_weight, number)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute error."""
    _warn_of_broadcast(input, target)
    return _nn.l1_loss(input, target, _number(size_average, reduce, reduction), weight=weight)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared error."""
    _warn_of_broadcast(input, target)
    return _nn.mse_loss(input, target, _number(size_average, reduce, reduction), weight=weight)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute error, rounded off within `beta` of zero."""
    _warn_of_broadcast(input, target)
    return _nn.smooth_l1_loss(input, target, _number(size_average, reduce, reduction), beta)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and its tangent beyond."""
    _warn_of_broadcast(input, target)
    return _nn.huber_loss(input, target, get_enum(reduction), delta, weight=weight)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The divergence of `target` from `exp(input)`, which the reduction "batchmean" gives."""
    reduction = chosen(size_average, reduce, reduction)
    if reduction == "mean":
        warnings.warn("kl_div: 'mean' averages over the classes too; see 'batchmean'", stacklevel=2)
    if reduction != "batchmean":
        return _native.kl_div(input, target, get_enum(reduction), log_target=log_target)
    total = _native.kl_div(input, target, get_enum("sum"), log_target=log_target)
    return total / len(input) if input.dim() else total


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of the counts `target`, for rates or their logarithms."""
    number = _number(size_average, reduce, reduction)
    return _native.poisson_nll_loss(input, target, log_input, full, eps, number)


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of `target`, for the means `input`."""
    if isinstance(var, int | float):
        var = input.new_full((1,) * input.dim(), var)
    return _nn.gaussian_nll_loss(input, target, var, full, eps, get_enum(reduction))


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The logistic loss of targets that are 1 or -1."""
    return _nn.soft_margin_loss(input, target, _number(size_average, reduce, reduction))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean of `binary_cross_entropy_with_logits` over the classes."""
    number = _number(size_average, reduce, reduction)
    return _nn.multilabel_soft_margin_loss(input, target, weight, number)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of pairs, of which the first should be greater where `target` is 1."""
    number = _number(size_average, reduce, reduction)
    return _native.margin_ranking_loss(input1, input2, target, margin, number)


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The loss of distances between things that are alike (`target` 1) or not (-1)."""
    number = _number(size_average, reduce, reduction)
    return _native.hinge_embedding_loss(input, target, margin, number)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The loss of angles between vectors that are alike (`target` 1) or not (-1)."""
    number = _number(size_average, reduce, reduction)
    return _native.cosine_embedding_loss(input1, input2, target, margin, number)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of each label against all other classes."""
    number = _number(size_average, reduce, reduction)
    return _nn.multi_margin_loss(input, target, p, margin, weight, number)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of the labels before each row's first -1 against all other classes."""
    return _nn.multilabel_margin_loss(input, target, _number(size_average, reduce, reduction))


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of `positive` lying a margin nearer to `anchor` than `negative` does."""
    _check_margin(margin)
    number = _number(size_average, reduce, reduction)
    return _native.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, number)


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_loss` with any distance."""
    from rushlight.nn.modules.distance import PairwiseDistance  # It imports this package.

    # Left to the operator, the distances of half types are not rounded.
    if distance_function is None:
        distance_function = PairwiseDistance()
    if type(distance_function) is PairwiseDistance and not distance_function.keepdim:
        options = (margin, distance_function.norm, distance_function.eps, swap)
        return triplet_margin_loss(anchor, positive, negative, *options, reduction=reduction)
    _check_margin(margin)
    if not anchor.dim() == positive.dim() == negative.dim():
        shapes = [[*each.shape] for each in (anchor, positive, negative)]
        raise RuntimeError(f"the triplets have shapes {shapes}; expected as many dimensions in all")
    near, far = distance_function(anchor, positive), distance_function(anchor, negative)
    if swap:
        far = far.minimum(distance_function(positive, negative))
    first_is_greater = far.new_ones((1,) * far.dim())
    return _native.margin_ranking_loss(far, near, first_is_greater, margin, get_enum(reduction))
