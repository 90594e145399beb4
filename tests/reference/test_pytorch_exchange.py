"""Exchanging memory with PyTorch, which must be installed: `pytest tests/reference`."""

import contextlib

import pytest
import torch as pytorch

import rushlight as torch
from support import ALL_DTYPES

needs_cuda = pytest.mark.skipif(
    not (torch.cuda.is_available() and pytorch.cuda.is_available()), reason="no CUDA device"
)
on_shareable_devices = pytest.mark.parametrize(
    "place", ["cpu", pytest.param("cuda", marks=needs_cuda)]
)

# Enough work that a consumer which does not wait reads the memory too early.
SIZE, STEPS = 2**26, 50


@on_shareable_devices
@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_memory_is_shared_both_ways(place, dtype):
    theirs = pytorch.arange(12).to(getattr(pytorch, dtype)).to(place).view(3, 4)[1:, ::2].T
    ours = torch.from_dlpack(theirs)
    back = pytorch.from_dlpack(ours)
    assert (repr(ours.dtype), ours.tolist()) == (repr(theirs.dtype), theirs.tolist())
    assert (back.dtype, back.device, back.stride()) == (theirs.dtype, theirs.device, (2, 4))
    assert back.data_ptr() == ours.data_ptr() == theirs.data_ptr()


@on_shareable_devices
def test_a_lazy_conjugate_is_never_lost(place):
    with pytest.raises(BufferError):
        torch.from_dlpack(pytorch.tensor([1j], device=place).conj())
    with pytest.raises(BufferError):
        pytorch.from_dlpack(torch.tensor([1j], device=place).conj())


def counted(library, start):
    place = {} if library.__name__ == "cupy" else {"device": "cuda"}
    x = library.full((SIZE,), start, dtype=library.float32, **place)
    for _ in range(STEPS):
        x += 1
    return x


def side_stream_of(library):
    if library.__name__ == "cupy":
        return library.cuda.Stream(non_blocking=True)
    return library.cuda.stream(library.cuda.Stream())


def libraries(names):
    return [pytest.importorskip(name) for name in names]


in_both_directions = pytest.mark.parametrize(
    "names",
    [pair[::step] for pair in [("rushlight", "torch"), ("rushlight", "cupy")] for step in (1, -1)],
    ids="-".join,
)


@needs_cuda
@in_both_directions
@pytest.mark.parametrize("in_side_stream", [(), (0,), (1,), (0, 1)], ids=str)
def test_a_consumer_sees_the_work_queued_before(names, in_side_stream):
    producer, consumer = both = libraries(names)
    with contextlib.ExitStack() as streams:
        for index in in_side_stream:
            streams.enter_context(side_stream_of(both[index]))
        # The first round compiles kernels, which would give the queue time to drain.
        for start in range(3):
            shared = consumer.from_dlpack(counted(producer, start))
            assert (shared[-8:] * 1).tolist() == [start + STEPS] * 8


@needs_cuda
@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("side", ["theirs", "ours"])
def test_exported_memory_outlasts_the_work_of_its_consumer(name, side):
    (consumer,) = libraries([name])
    with side_stream_of(consumer if side == "theirs" else torch):
        for start in range(3):
            shared = consumer.from_dlpack(torch.ones(8, device="cuda"))
            result = counted(consumer, start)[-8:] + shared
            del shared
            assert torch.zeros(8, device="cuda").tolist() == [0] * 8
            assert result.tolist() == [start + STEPS + 1] * 8


@needs_cuda
def test_the_array_interface_follows_the_current_stream():
    (cupy,) = libraries(["cupy"])
    with side_stream_of(torch), side_stream_of(cupy):
        for start in range(3):
            assert cupy.asarray(counted(torch, start))[-8:].tolist() == [start + STEPS] * 8


@needs_cuda
def test_two_libraries_can_work_in_one_stream():
    theirs, ours = pytorch.cuda.Stream(), torch.cuda.Stream()
    assert torch.cuda.ExternalStream(ours.cuda_stream) == ours
    assert torch.cuda.ExternalStream(0) == torch.cuda.default_stream()
    for handle in (theirs.cuda_stream, ours.cuda_stream):
        with torch.cuda.ExternalStream(handle), pytorch.cuda.ExternalStream(handle):
            assert torch.cuda.current_stream().cuda_stream == handle
            for start in range(3):
                unordered = pytorch.from_dlpack(counted(torch, start).__dlpack__(stream=-1))
                assert unordered[-8:].tolist() == [start + STEPS] * 8
