"""Batches from a dataset, made in this process or by workers."""

import itertools
import multiprocessing
from collections.abc import Callable, Iterable
from typing import Any, Generic, Self, TypeVar

from rushlight import accelerator
from rushlight._C import Generator
from rushlight.utils.data._utils.collate import default_collate as default_collate
from rushlight.utils.data._utils.collate import default_convert as default_convert
from rushlight.utils.data._utils.fetch import Source
from rushlight.utils.data._utils.pin_memory import pin_memory
from rushlight.utils.data._utils.pool import Pool
from rushlight.utils.data._utils.worker import get_worker_info as get_worker_info
from rushlight.utils.data.dataset import Dataset as Dataset
from rushlight.utils.data.dataset import IterableDataset as IterableDataset
from rushlight.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    _count_batches,
    _draw_seed,
)

_T_co = TypeVar("_T_co", covariant=True)

# The others were derived from these when the loader was made.
_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class _InfiniteConstantSampler(Sampler[None]):
    """A stream has no keys."""

    def __iter__(self) -> "itertools.repeat[None]":
        return itertools.repeat(None)


def _refuse(*rules: tuple[Any, str]) -> None:
    for is_broken, reason in rules:
        if is_broken:
            raise ValueError(f"DataLoader: {reason}")


class DataLoader(Generic[_T_co]):
    """An iterable of batches.

    `sampler` gives the keys, by default in order or with `shuffle` at random; `batch_sampler` gives
    a list of them for each batch. With `batch_size=None` samples come one by one. `collate_fn`
    joins samples. `num_workers` processes each stay `prefetch_factor` batches ahead, and `timeout`
    bounds the wait for one, in seconds. With `pin_memory`, and if there is a GPU, batches come in
    pinned memory.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        has_order = shuffle or sampler is not None
        for_workers = prefetch_factor is not None or persistent_workers or multiprocessing_context
        _refuse(
            (num_workers < 0, f"num_workers is {num_workers}; expected 0 or more"),
            (timeout < 0, f"timeout is {timeout}; expected 0 or more"),
            (
                for_workers and num_workers == 0,
                "prefetch_factor, persistent_workers and multiprocessing_context need workers",
            ),
            (
                prefetch_factor is not None and prefetch_factor < 1,
                f"prefetch_factor is {prefetch_factor}; expected 1 or more",
            ),
            (
                is_stream and (has_order or batch_sampler is not None),
                "an IterableDataset takes no shuffle, sampler or batch_sampler",
            ),
            (shuffle and sampler is not None, "sampler and shuffle are mutually exclusive"),
            (
                batch_sampler is not None and (batch_size != 1 or has_order or drop_last),
                "batch_sampler is mutually exclusive with batch_size, shuffle, sampler, drop_last",
            ),
            (batch_size is None and drop_last, "drop_last needs a batch_size"),
        )
        if is_stream:
            sampler = _InfiniteConstantSampler()
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)

        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size, self.drop_last, self.collate_fn = batch_size, drop_last, collate_fn
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.multiprocessing_context, self.generator = multiprocessing_context, generator
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._iterator: _BaseDataLoaderIter | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_iterator" in vars(self):
            raise ValueError(f"DataLoader: {name} cannot be set once the loader is made")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _get_iterator(self) -> "_BaseDataLoaderIter":
        kind = _MultiProcessingDataLoaderIter if self.num_workers else _SingleProcessDataLoaderIter
        return kind(self)

    def __iter__(self) -> "_BaseDataLoaderIter":
        if not self.persistent_workers:
            return self._get_iterator()
        if self._iterator is None or not self._iterator._restart():
            self._iterator = self._get_iterator()
        return self._iterator

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return _count_batches(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]
        return len(self._index_sampler)


class _BaseDataLoaderIter:
    """One epoch of a loader."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._pin_memory = loader.pin_memory and accelerator.is_available()
        self._index_sampler = loader._index_sampler
        self._keys = iter(self._index_sampler)
        # Drawn without workers too, so that their number does not change what is drawn next.
        self._base_seed = _draw_seed(loader.generator)
        is_batched = loader.batch_sampler is not None
        self._source = Source(
            loader.dataset, loader.collate_fn, is_batched, loader.batch_size, loader.drop_last
        )

    def _restart(self) -> bool:
        """Starts another epoch, if this iterator can."""
        return False

    def __iter__(self) -> Self:
        return self

    def _next_data(self) -> Any:
        raise NotImplementedError

    def __next__(self) -> Any:
        batch = self._next_data()
        return pin_memory(batch) if self._pin_memory else batch

    def __len__(self) -> int:
        return len(self._index_sampler)


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._fetch = self._source.start()

    def _next_data(self) -> Any:
        return self._fetch(next(self._keys))


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._timeout, self._in_order = loader.timeout, loader.in_order
        self._is_persistent, self._depth = loader.persistent_workers, loader.prefetch_factor or 2
        self._pool = Pool(
            self._source,
            loader.num_workers,
            self._base_seed,
            loader.worker_init_fn,
            loader.multiprocessing_context,
        )
        self._pool.start_epoch(self._keys, self._depth)

    def _restart(self) -> bool:
        if self._pool.close.alive:
            self._pool.start_epoch(iter(self._index_sampler), self._depth)
        return self._pool.close.alive

    def _shutdown_workers(self) -> None:
        self._pool.close()

    def _next_data(self) -> Any:
        try:
            return self._pool.next_batch(self._timeout, self._in_order)
        except StopIteration:
            if not self._is_persistent:
                self._shutdown_workers()
            raise
