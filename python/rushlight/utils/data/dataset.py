"""Collections of samples, and ways to join and split them."""

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from rushlight._C import Generator, Tensor
from rushlight._C.functions import randperm
from rushlight.random import default_generator

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "StackDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

_T_co = TypeVar("_T_co", covariant=True)


class Dataset(Generic[_T_co]):
    """Samples by key. A subclass defines `__getitem__`, and usually `__len__`.

    If it has `__getitems__(keys)`, a `DataLoader` fetches each batch with one call of that.
    """

    def __getitem__(self, index: Any) -> _T_co:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __add__(self, other: Any) -> "Dataset[_T_co]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_T_co], Iterable[_T_co]):
    """A stream of samples. Each worker iterates over its own copy; see `get_worker_info`."""

    def __add__(self, other: Any) -> "Dataset[_T_co]":
        return ChainDataset([self, other])


def _samples_at(dataset: Any, keys: Sequence[Any]) -> Any:
    fetch_all = getattr(dataset, "__getitems__", None)
    return fetch_all(keys) if callable(fetch_all) else [dataset[key] for key in keys]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """A sample has one row of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        if len(set(lengths := [tensor.size(0) for tensor in tensors])) > 1:
            raise AssertionError(f"Size mismatch between tensors: they have {lengths} rows")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class StackDataset(Dataset[_T_co]):
    """A sample has one of each dataset: in a tuple, or in a dict if they come by keyword."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset: expected datasets either by position or by keyword")
        self.datasets = args or kwargs
        self._parts = args or tuple(kwargs.values())
        if len(set(lengths := [*map(len, self._parts)])) > 1:
            raise ValueError(f"Size mismatch between datasets: they have {lengths} samples")

    def _joined(self, samples: Iterable[Any]) -> Any:
        is_named = isinstance(self.datasets, dict)
        return dict(zip(self.datasets, samples, strict=True)) if is_named else tuple(samples)

    def __getitem__(self, index: Any) -> Any:
        return self._joined([part[index] for part in self._parts])

    def __getitems__(self, indices: Sequence[Any]) -> list[Any]:
        columns = [_samples_at(part, indices) for part in self._parts]
        return [*map(self._joined, zip(*columns, strict=True))]

    def __len__(self) -> int:
        return len(self._parts[0])


class ConcatDataset(Dataset[_T_co]):
    """The samples of one dataset after another."""

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return [*itertools.accumulate(map(len, sequence))]

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = [*datasets]
        if not self.datasets or any(isinstance(part, IterableDataset) for part in self.datasets):
            raise AssertionError("ConcatDataset: expected one dataset or more, and no iterable one")
        self.cumulative_sizes = self.cumsum(self.datasets)

    def __getitem__(self, idx: int) -> Any:
        if idx < -len(self):
            raise ValueError(f"index {idx} is out of range for {len(self)} samples")
        position = idx + len(self) if idx < 0 else idx
        part = bisect.bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """The samples of one stream after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def _streams(self) -> Iterator[Any]:
        for part in self.datasets:
            if not isinstance(part, IterableDataset):
                raise AssertionError(f"got {type(part).__name__}; expected an IterableDataset")
            yield part

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._streams())

    def __len__(self) -> int:
        return sum(map(len, self._streams()))


class Subset(Dataset[_T_co]):
    """The samples of a dataset at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[Any]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> Any:
        is_list = isinstance(idx, list)
        return self.dataset[[self.indices[i] for i in idx] if is_list else self.indices[idx]]

    def __getitems__(self, indices: Sequence[Any]) -> Any:
        # A subclass that changes the samples, as with a transform, must not be bypassed.
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[i] for i in indices]
        return _samples_at(self.dataset, [self.indices[i] for i in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _counts_for(shares: Sequence[float], total: int) -> list[int]:
    if not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"random_split: got {shares}; expected fractions between 0 and 1")
    counts = [math.floor(total * share) for share in shares]
    for extra in range(total - sum(counts)):
        counts[extra % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"random_split: part {counts.index(0)} is empty", stacklevel=3)
    return counts


def random_split(
    dataset: Any, lengths: Sequence[Any], generator: Generator | None = default_generator
) -> list[Subset[Any]]:
    """Disjoint random subsets, of the given lengths or of fractions that add up to 1."""
    total = len(dataset)
    if math.isclose(sum(lengths), 1):
        lengths = _counts_for(lengths, total)
    if sum(lengths) != total or min(lengths, default=0) < 0:
        raise ValueError(f"random_split: got {lengths}; expected lengths that add up to {total}")
    order = randperm(total, generator=generator, device=generator and generator.device).tolist()
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [Subset(dataset, order[start:end]) for start, end in bounds]
