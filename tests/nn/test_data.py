"""Datasets, samplers, collation, and loading with and without workers."""

import collections
import multiprocessing
import os
import random
import select
import signal
import time

import numpy as np
import pytest

import rushlight as torch
from processes import start
from rushlight.utils import data
from rushlight.utils.data import DataLoader

# Lavapipe's threads are alive when workers are forked, and the workers use no GPU.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

Point = collections.namedtuple("Point", "x y")


class Computed(data.Dataset):
    def __init__(self, length, function):
        self.length, self.function = length, function

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Stream(data.IterableDataset):
    """Worker n has n + 2 samples."""

    def __iter__(self):
        number = info.id if (info := data.get_worker_info()) else 0
        return iter(range(10 * number, 11 * number + 2))


def listed(loader):
    return [batch.tolist() for batch in loader]


def test_datasets_join_and_split():
    joined = data.TensorDataset(torch.arange(2)) + data.StackDataset(range(2, 5))
    assert [int(sample[0]) for sample in joined] == [0, 1, 2, 3, 4]
    assert data.Subset(joined, [-1])[0] == (4,)
    assert [*Stream() + Stream()] == [0, 1, 0, 1]
    parts = data.random_split(range(10), [0.35, 0.35, 0.3])
    assert [*map(len, parts)] == [4, 3, 3]
    assert sorted(x for part in parts for x in part) == [*range(10)]
    assert next(iter(DataLoader(data.StackDataset(a="xy"), 2))) == {"a": ["x", "y"]}


def test_samplers():
    twice = [*data.RandomSampler(range(20), num_samples=45)]
    assert sorted(twice[:20]) == sorted(twice[20:40]) == [*range(20)] != twice[:20] != twice[20:40]
    assert set(data.RandomSampler(range(3), True, 5000)) == {0, 1, 2}
    assert sorted(data.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]
    assert sorted(data.WeightedRandomSampler([1, 0, 9], 2, replacement=False)) == [0, 2]
    assert [*data.BatchSampler(range(5), 2, drop_last=True)] == [[0, 1], [2, 3]]
    shares = [[*data.DistributedSampler(range(5), 2, rank, shuffle=False)] for rank in (0, 1)]
    assert shares == [[0, 2, 4], [1, 3, 0]]


def test_collation_keeps_the_structure():
    sample = {"a": (1, 2.0, True), "p": Point(np.ones(2, "f4"), np.int8(1)), "s": "text"}
    batch = data.default_collate([sample, sample])
    assert [x.dtype for x in batch["a"]] == [torch.int64, torch.float64, torch.bool]
    assert (batch["p"].x.shape, batch["p"].y.dtype, batch["s"]) == (
        (2, 2),
        torch.int8,
        ["text"] * 2,
    )
    assert type(data.default_convert(sample)["p"].x) is torch.Tensor
    for bad, error in (
        ([None], TypeError),
        ([np.array(["a"])], TypeError),
        ([[1], []], RuntimeError),
    ):
        with pytest.raises(error):
            data.default_collate(bad)


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": -1},
        {"batch_size": 0},
        {"shuffle": True, "sampler": [0]},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_size": None, "drop_last": True},
        {"persistent_workers": True},
    ],
)
def test_options_that_conflict(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DataLoader(range(3), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 3},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
        {"num_workers": 2, "prefetch_factor": 500},
    ],
)
def test_workers_change_no_batch(options):
    def epoch(**options):
        torch.manual_seed(0)
        return listed(DataLoader(range(1001), 3, shuffle=True, **options)), torch.rand(1).item()

    assert epoch(**options) == epoch()
    assert multiprocessing.active_children() == []


def test_all_kinds_of_tensor_cross_and_hold_no_descriptor():
    plain = torch.randn(300, 200)
    sample = [plain.T, plain.bfloat16()[::2], plain.cfloat().conj(), plain[:0], plain.to_sparse()]
    descriptors = len(os.listdir("/proc/self/fd"))
    batches = [*DataLoader([sample] * 6, None, num_workers=1)]
    torch.testing.assert_close(batches[-1], sample, rtol=0, atol=0)
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_streams_take_turns_until_each_ends():
    assert listed(DataLoader(Stream(), 2, num_workers=3)) == [
        [0, 1],
        [10, 11],
        [20, 21],
        [12],
        [22, 23],
    ]
    assert listed(DataLoader(Stream(), 3, drop_last=True, num_workers=2)) == [[10, 11, 12]]
    assert [*DataLoader(Stream(), None)] == [0, 1]


def test_each_worker_and_epoch_has_other_random_numbers():
    noise = Computed(2, lambda _: torch.tensor([random.random(), np.random.rand(), torch.rand(())]))
    loader = DataLoader(noise, num_workers=2)
    assert len(torch.cat([*loader, *loader]).unique()) == 12


def test_persistent_workers_forget_an_abandoned_epoch():
    samples = Computed(9, lambda index: (index, os.getpid()))
    loader = DataLoader(samples, None, num_workers=2, persistent_workers=True)
    _, first_process = next(iter(loader))
    indices, processes = zip(*loader, strict=True)
    assert (indices, processes[0]) == (tuple(range(9)), first_process)
    del loader
    assert multiprocessing.active_children() == []


def test_out_of_order_a_waiting_worker_holds_nobody_up():
    gate = multiprocessing.Event()
    samples = Computed(4, lambda index: index if index or gate.wait() else None)
    batches = iter(DataLoader(samples, None, num_workers=2, in_order=False))
    assert [next(batches), next(batches)] == [1, 3]
    gate.set()
    assert [*batches] == [0, 2]


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "(?s)worker process 1.*Traceback"),
        (lambda: b"\xff".decode(), RuntimeError, "Caught UnicodeDecodeError"),
        (lambda: (x for x in ()), TypeError, "pickle"),
        (lambda: os._exit(3), RuntimeError, "status 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), RuntimeError, "killed by signal"),
        (lambda: time.sleep(1000), RuntimeError, "timed out"),
    ],
)
def test_a_workers_fault_reaches_the_caller(fault, error, words):
    samples = Computed(4, lambda index: fault() if index == 1 else index)
    with pytest.raises(error, match=words):
        list(DataLoader(samples, None, num_workers=2, timeout=0.5 * (words == "timed out")))


def test_an_error_in_the_first_function_of_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        next(iter(DataLoader(range(3), num_workers=1, worker_init_fn=lambda number: 1 / number)))


def test_workers_end_with_a_parent_that_is_killed():
    script = """
        import os
        next(batches := iter(torch.utils.data.DataLoader(range(99), num_workers=2)))
        os.kill(os.getpid(), 9)
    """
    with start(script) as parent:
        # The pipe closes when the last process that inherited it has ended.
        assert select.select([parent.stdout], [], [], 60)[0]
        assert parent.wait() == -signal.SIGKILL
