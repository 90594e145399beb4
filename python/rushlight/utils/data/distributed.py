"""One process's share of a dataset."""

import itertools
from collections.abc import Iterator, Sized

from rushlight._C import Generator
from rushlight._C.functions import randperm
from rushlight.utils.data.sampler import Sampler, _count_batches, _from

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th position, from `rank` on, of an order that all processes share.

    The order is cut, with `drop_last`, or else repeated, so that all shares have one length.
    `num_replicas` and `rank` are by default those of the default process group.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            from rushlight import distributed

            num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
            rank = distributed.get_rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(
                f"got rank {rank} of {num_replicas} replicas; expected 0 <= rank < num_replicas"
            )
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = _count_batches(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Each epoch has another order."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        order = range(len(self.dataset))
        if self.shuffle:
            generator = Generator("cpu").manual_seed(self.seed + self.epoch)
            order = randperm(len(order), **_from(generator)).tolist()
        repeated = itertools.cycle(order)
        return itertools.islice(repeated, self.rank, self.total_size, self.num_replicas)

    def __len__(self) -> int:
        return self.num_samples
