"""The hinge losses, which are zero once things are a margin apart."""

from collections.abc import Callable

from rushlight._C import Tensor, _nn
from rushlight._C import functions as _native
from rushlight.nn._reduction import get_enum, number_of

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]


def _check_margin(margin: float) -> None:
    if margin <= 0:
        raise ValueError(f"margin is {margin}; expected one greater than 0")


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
    number = number_of(size_average, reduce, reduction)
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
    number = number_of(size_average, reduce, reduction)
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
    number = number_of(size_average, reduce, reduction)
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
    number = number_of(size_average, reduce, reduction)
    return _nn.multi_margin_loss(input, target, p, margin, weight, number)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of the labels before each row's first -1 against all other classes."""
    return _nn.multilabel_margin_loss(input, target, number_of(size_average, reduce, reduction))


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
    number = number_of(size_average, reduce, reduction)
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
