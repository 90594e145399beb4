"""Batches of sequences that differ in length: padded, or packed for the recurrent layers."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from rushlight._C import Tensor, as_tensor, int64
from rushlight._C.functions import arange, cat

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class PackedSequence_(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


def _cast(name: str) -> Callable[["PackedSequence"], "PackedSequence"]:
    return lambda self: self._replace(data=getattr(self.data, name)())


class PackedSequence(PackedSequence_):
    """The rows of one time step after another, the longest sequence first in each.

    `batch_sizes`, on the CPU, counts each step's rows. `sorted_indices` lists the sequences from
    the longest to the shortest and `unsorted_indices` undoes that; None if they came in that order.
    """

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:  # From a tuple, as code that maps over tuples makes it.
            return cls(*data)
        if not batch_sizes.is_cpu:
            raise ValueError(f"batch_sizes is on {batch_sizes.device}; expected the CPU")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Converts `data` as `Tensor.to` does. The indices follow it to its device."""
        data = self.data.to(*args, **kwargs)
        indices = (None if x is None else x.to(data.device) for x in self[2:])
        return self if data is self.data else type(self)(data, self.batch_sizes, *indices)

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, *args: Any, **kwargs: Any) -> Self:
        return self.to(self.data.new_empty(0).cuda(*args, **kwargs).device)

    def vulkan(self, *args: Any, **kwargs: Any) -> Self:
        return self.to(self.data.new_empty(0).vulkan(*args, **kwargs).device)

    def pin_memory(self) -> Self:
        indices = (None if x is None else x.pin_memory() for x in self[2:])
        return type(self)(self.data.pin_memory(), self.batch_sizes, *indices)

    def is_pinned(self) -> bool:
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    double, float, half = _cast("double"), _cast("float"), _cast("half")
    long, int, short = _cast("long"), _cast("int"), _cast("short")
    char, byte = _cast("char"), _cast("byte")


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The permutation that undoes the given one."""
    if permutation is None:
        return None
    positions = arange(len(permutation), dtype=permutation.dtype, device=permutation.device)
    return positions.scatter(0, permutation, positions)


def _padded_rows(
    present: Tensor, order: Tensor | None, steps: int, batch_first: bool, like: Tensor
) -> Tensor:
    """Where each packed row lies in a padded batch. `present` says which sequences a step has."""
    step, sequence = present.nonzero().to(like.device).unbind(1)
    if order is not None:
        sequence = order[sequence]
    return sequence * steps + step if batch_first else step * present.size(1) + sequence


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Packs a padded batch. With `enforce_sorted` the lengths must not rise."""
    counts = as_tensor(lengths, dtype=int64, device="cpu")
    steps, batch = input.size(int(batch_first)), input.size(int(not batch_first))
    if counts.shape != (batch,) or not batch or counts.min() < 1 or counts.max() > steps:
        raise RuntimeError(
            f"pack_padded_sequence: lengths is {counts.tolist()}; expected one from 1 to {steps} "
            f"for each of the {batch} sequences, and at least one"
        )
    falling, order = counts.sort(descending=True, stable=True)
    if enforce_sorted and not falling.equal(counts):
        raise RuntimeError(
            f"pack_padded_sequence: lengths is {counts.tolist()}; expected them sorted in "
            "decreasing order, or enforce_sorted=False"
        )
    indices = None if enforce_sorted else order.to(input.device)
    present = arange(falling[0], device="cpu")[:, None] < falling
    rows = _padded_rows(present, indices, steps, batch_first, input)
    return PackedSequence(input.flatten(0, 1).index_select(0, rows), present.sum(1), indices)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch in its original order, and the lengths on the CPU."""
    data, batch_sizes, order, inverse = sequence
    if batch_sizes.is_floating_point() or batch_sizes.is_complex():
        raise TypeError(f"pad_packed_sequence: batch_sizes is {batch_sizes.dtype}; expected int64")
    steps, batch = len(batch_sizes) if total_length is None else total_length, int(batch_sizes[0])
    if steps < len(batch_sizes):
        raise ValueError(f"total_length is {steps}; expected at least {len(batch_sizes)}")
    present = arange(batch, device="cpu") < batch_sizes[:, None]
    padded = data.new_full((steps * batch, *data.shape[1:]), padding_value)
    padded.index_copy_(0, _padded_rows(present, order, steps, batch_first, data), data)
    lengths = present.sum(0) if inverse is None else present.sum(0)[inverse.cpu()]
    return padded.unflatten(0, (batch, steps) if batch_first else (steps, batch)), lengths


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stacks tensors that differ in their first dimension, and fills the rest."""
    pieces = [*sequences]
    if not pieces or padding_side not in ("left", "right"):
        raise RuntimeError(
            f"pad_sequence: got {len(pieces)} sequences and padding_side {padding_side!r}; "
            "expected at least one, and 'left' or 'right'"
        )
    first, steps = pieces[0], max(piece.size(0) for piece in pieces)
    padding = first.new_full((), padding_value).expand(steps, *first.shape[1:])
    side = 1 if padding_side == "right" else -1
    pairs = [(piece.to(first), padding[len(piece) :])[::side] for piece in pieces]
    padded = cat([*itertools.chain(*pairs)]).unflatten(0, (len(pieces), steps))
    return padded if batch_first else padded.transpose(0, 1).contiguous()


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """Undoes `pad_sequence`."""
    rows = padded_sequences.unbind(int(not batch_first))
    return [row[:length] for row, length in zip(rows, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Packs tensors that differ in their first dimension."""
    lengths = [piece.size(0) for piece in sequences]
    return pack_padded_sequence(pad_sequence(sequences, True), lengths, True, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undoes `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, True), batch_first=True)
