"""Reads one batch after another, in whichever process does the loading."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rushlight.utils.data.dataset import IterableDataset, _samples_at
from rushlight.utils.data.sampler import _in_batches


@dataclass
class Source:
    """All that a process needs to make batches. A stream makes its own, of `batch_size`."""

    dataset: Any
    collate: Callable[[Any], Any]
    is_batched: bool
    batch_size: int | None
    drop_last: bool

    def start(self) -> Callable[[Any], Any]:
        """A function from the keys of a batch to the batch. A stream ends with `StopIteration`."""
        if isinstance(self.dataset, IterableDataset):
            stream: Iterator[Any] = iter(self.dataset)
            if self.batch_size is not None:
                stream = _in_batches(stream, self.batch_size, self.drop_last)
            return lambda _: self.collate(next(stream))
        if self.is_batched:
            return lambda keys: self.collate(_samples_at(self.dataset, keys))
        return lambda key: self.collate(self.dataset[key])
