"""A softmax that spends little on rare classes (Grave, Joulin, Cissé, Grangier and Jégou, 2017)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rushlight import _C, cat
from rushlight._C import Tensor
from rushlight.nn import functional as F
from rushlight.nn.modules.container import ModuleList, Sequential
from rushlight.nn.modules.linear import Linear
from rushlight.nn.modules.module import Module
from rushlight.types import Device

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """The `head` scores the classes below the first cutoff and one cluster for each further range.
    Each member of `tail` scores a cluster's classes, from `div_value` times fewer features."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        super().__init__()
        bounds = [0, *cutoffs, n_classes]
        if len(bounds) == 2 or any(a >= b or a != int(a) for a, b in pairwise(bounds)):
            raise ValueError(
                f"cutoffs is {cutoffs}; expected rising integers from 1 to {n_classes - 1}"
            )
        self.in_features, self.n_classes, self.cutoffs = in_features, n_classes, bounds[1:]
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = bounds[1], len(bounds) - 2
        self.head_size = self.shortlist_size + self.n_clusters

        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (first, end) in enumerate(pairwise(self.cutoffs), 1):
            hidden = int(in_features // div_value**depth)
            sizes = pairwise((in_features, hidden, end - first))
            self.tail.append(Sequential(*(Linear(a, b, False, device, dtype) for a, b in sizes)))

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """The log-probability of each target, and minus their mean."""
        if target_.dim() > 1 or input_.dim() == 0 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"input has shape {[*input_.shape]} and target {[*target_.shape]}; "
                "expected a vector and a label, or a batch of each"
            )
        rows, labels = input_.reshape(-1, input_.shape[-1]), target_.reshape(-1)
        if ((labels < 0) | (labels >= self.n_classes)).any():
            raise RuntimeError(f"a target is out of range; expected 0 to {self.n_classes - 1}")

        in_head, parts = labels.clone(), []
        for cluster, (first, end) in enumerate(pairwise(self.cutoffs)):
            members = ((labels >= first) & (labels < end)).nonzero().flatten()
            if len(members):
                in_head[members] = self.shortlist_size + cluster
                scores = self.tail[cluster](rows[members])
                within = F.cross_entropy(scores, labels[members] - first, reduction="none")
                parts.append((members, within))
        losses = F.cross_entropy(self.head(rows), in_head, reduction="none")
        for members, within in parts:
            losses = losses.index_add(0, members, within)
        return _ASMoutput(-losses.view(target_.shape), losses.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        head = self.head(input).log_softmax(-1)
        shortlist, *clusters = head.split([self.shortlist_size] + [1] * self.n_clusters, -1)
        tails = (
            tail(input).log_softmax(-1) + cluster
            for tail, cluster in zip(self.tail, clusters, strict=True)
        )
        return cat([shortlist, *tails], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class of each row. Only rows that favour a cluster need the tail."""
        best: Tensor = self.head(input).argmax(-1)
        favours_cluster = best >= self.shortlist_size
        best[favours_cluster] = self.log_prob(input[favours_cluster]).argmax(-1)
        return best
