"""Tensors that processes share, and `spawn`."""

import os

import pytest

import rushlight as torch
from rushlight import multiprocessing


def write(index, layer, view, private):
    layer.weight.data[index] = index + 1
    view[index] = 7
    private.fill_(1)


@pytest.mark.parametrize("method", ["spawn", "fork"])
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_processes_write_to_shared_tensors_alone(method):
    layer, private = torch.nn.Linear(1, 2).share_memory(), torch.zeros(1)
    multiprocessing.spawn(write, (layer, layer.bias.data[:], private), 2, start_method=method)
    assert (layer.weight.tolist(), layer.bias.tolist(), private.item()) == ([[1], [2]], [7, 7], 0)


def test_a_queue_passes_the_memory_on_and_it_is_freed():
    queue, tensor = multiprocessing.SimpleQueue(), torch.zeros(2, 3).share_memory_()
    queue.put(tensor.T[1])
    queue.get().fill_(1)
    assert tensor.tolist() == [[0, 1, 0]] * 2
    before = len(os.listdir("/proc/self/fd"))
    assert torch.ones(1).share_memory_().is_shared()
    assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        ([].pop, multiprocessing.ProcessRaisedException, "IndexError"),
        (os._exit, multiprocessing.ProcessExitedException, "process 1 .* exit code 1"),
    ],
)
def test_a_failure_reaches_the_caller(function, error, words):
    with pytest.raises(error, match=words):
        multiprocessing.spawn(function, nprocs=2)
