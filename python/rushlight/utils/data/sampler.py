"""The orders in which to visit a dataset."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from rushlight._C import Generator, as_tensor, float64
from rushlight._C.functions import multinomial, randint, randperm

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_T_co = TypeVar("_T_co", covariant=True)


def _check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value <= 0:
        raise ValueError(f"{name} is {value!r}; expected a positive integer")


def _check_flag(name: str, value: Any, error: type[Exception] = ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{name} is {value!r}; expected a bool")


def _from(generator: Generator | None) -> dict[str, Any]:
    """The options of a draw that the default device does not affect."""
    return {"generator": generator, "device": "cpu" if generator is None else generator.device}


def _draw_seed(generator: Generator | None) -> int:
    return int(randint(2**63 - 1, (), **_from(generator)))


def _in_batches(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    rest = iter(items)
    while len(batch := [*itertools.islice(rest, size)]) >= (size if drop_last else 1):
        yield batch


def _count_batches(length: int, size: int, drop_last: bool) -> int:
    return length // size if drop_last else -(-length // size)


class Sampler(Generic[_T_co]):
    """An iterable of a dataset's keys. `data_source` is accepted for older code, and not used."""

    def __init__(self, data_source: Sized | None = None) -> None:
        pass

    def __iter__(self) -> Iterator[_T_co]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


class SequentialSampler(Sampler[int]):
    """All positions in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Random positions: independent ones with `replacement`, or one permutation after another."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _check_flag("replacement", replacement, TypeError)
        _check_count("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        length, wanted = len(self.data_source), self.num_samples
        if wanted and not length:
            raise ValueError(f"the dataset is empty; expected one to draw {wanted} samples from")
        # With a generator of its own, the order does not depend on what the training loop draws.
        options = _from(self.generator or Generator("cpu").manual_seed(_draw_seed(None)))
        while wanted > 0:
            if self.replacement:
                drawn = randint(length, (min(wanted, 4096),), **options)
            else:
                drawn = randperm(length, **options)[:wanted]
            wanted -= len(drawn)
            yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given keys in a random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for position in randperm(len(self.indices), **_from(self.generator)).tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Positions with chances in proportion to `weights`."""

    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("num_samples", num_samples)
        _check_flag("replacement", replacement)
        self.weights = as_tensor(weights, dtype=float64, device=_from(generator)["device"])
        if self.weights.ndim != 1:
            raise ValueError(f"weights has shape {[*self.weights.shape]}; expected a vector")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        count = self.num_samples
        drawn = multinomial(self.weights, count, self.replacement, generator=self.generator)
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's keys in lists of `batch_size`. The last is shorter, or dropped."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        _check_flag("drop_last", drop_last)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return _in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _count_batches(len(self.sampler), self.batch_size, self.drop_last)
