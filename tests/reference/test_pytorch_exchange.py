"""Exchanging memory with PyTorch, which must be installed: `pytest tests/reference`."""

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


def counted(library):
    x = library.zeros(SIZE, device="cuda")
    for _ in range(STEPS):
        x += 1
    return x


@needs_cuda
@pytest.mark.parametrize("side_stream", [False, True])
@pytest.mark.parametrize(("producer", "consumer"), [(torch, pytorch), (pytorch, torch)])
def test_a_consumer_sees_the_work_queued_before(producer, consumer, side_stream):
    with pytorch.cuda.stream(pytorch.cuda.Stream() if side_stream else None):
        # The first round compiles kernels, which would give the queue time to drain.
        for _ in range(2):
            assert (consumer.from_dlpack(counted(producer))[-8:] * 1).tolist() == [STEPS] * 8


def test_every_public_name_is_pytorchs_or_one_of_a_few_of_our_own():
    def extra(ours, theirs):
        return {name for name in dir(ours) if not (name.startswith("_") or hasattr(theirs, name))}

    assert extra(torch, pytorch) - {"info"} == {"meta", "supports_dtype", "vulkan"}
    assert extra(torch.Tensor, pytorch.Tensor) == {"to_device", "vulkan"}
    assert extra(torch.linalg, pytorch.linalg) == extra(torch.cuda, pytorch.cuda) == set()
