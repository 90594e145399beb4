"""The losses. `size_average` and `reduce` are the deprecated way to give a `reduction`."""

import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from rushlight import bfloat16, float16, float32, int64, is_autocast_enabled, promote_types, tensor
from rushlight._C import Tensor, _nn
from rushlight._C import functions as _native
from rushlight.nn._reduction import chosen, get_enum, number_of

if TYPE_CHECKING:
    from rushlight.nn.modules.linear_cross_entropy_options import LinearCrossEntropyOptions

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "ctc_loss",
    "gaussian_nll_loss",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "linear_cross_entropy",
    "mse_loss",
    "multilabel_soft_margin_loss",
    "nll_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
    "soft_margin_loss",
]

# From this many weights on, a GPU multiplies half types much faster than float32.
_LARGE_PROJECTION = 1 << 20

_Lengths: TypeAlias = Tensor | Sequence[int] | int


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
    number = number_of(size_average, reduce, reduction)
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
    number = number_of(size_average, reduce, reduction)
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
    number = number_of(size_average, reduce, reduction)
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
    number = number_of(size_average, reduce, reduction)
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
    return _nn.l1_loss(input, target, number_of(size_average, reduce, reduction), weight=weight)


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
    return _nn.mse_loss(input, target, number_of(size_average, reduce, reduction), weight=weight)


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
    return _nn.smooth_l1_loss(input, target, number_of(size_average, reduce, reduction), beta)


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
    number = number_of(size_average, reduce, reduction)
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
    return _nn.soft_margin_loss(input, target, number_of(size_average, reduce, reduction))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean of `binary_cross_entropy_with_logits` over the classes."""
    number = number_of(size_average, reduce, reduction)
    return _nn.multilabel_soft_margin_loss(input, target, weight, number)
