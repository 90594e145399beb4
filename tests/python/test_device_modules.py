"""The modules `cpu`, `cuda`, `vulkan` and `meta`."""

import gc
import importlib

import pytest

import rushlight as torch


@pytest.fixture
def module(device):
    return importlib.import_module(f"rushlight.{device}")


def test_a_device_describes_itself(device, module):
    assert module is getattr(torch, device)
    assert (module.is_available(), module.current_device()) == (True, 0)
    assert module.get_device_properties().total_memory > 2**28
    names = {module.get_device_name(which) for which in (None, 0, device, torch.device(device, 0))}
    assert names == {module.get_device_properties().name} != {""}


def test_a_device_that_is_not_there_is_refused(module):
    with pytest.raises(ValueError, match="got meta"):
        module.synchronize("meta")
    with pytest.raises(RuntimeError, match="expected an index below"):
        module.set_device(module.device_count())


def test_memory_statistics_follow_a_tensor(device, module):
    gc.collect()
    module.reset_peak_memory_stats()
    before, size = module.memory_allocated(), 2**24
    x = torch.empty(size, dtype=torch.uint8, device=device)
    assert module.memory_reserved() >= module.memory_allocated() >= before + size
    del x
    module.synchronize()
    module.empty_cache()
    assert module.memory_allocated() == before <= module.max_memory_allocated() - size
    assert module.memory_reserved() <= module.max_memory_reserved() - size
    assert module.memory_stats()["allocated_bytes.all.current"] == before


def test_plans_can_be_cleared_while_their_work_is_queued(device, module):
    impulse = torch.eye(1, 1009, device=device)
    spectra = []
    for _ in range(2):
        spectra.append(torch.fft.fft(impulse))
        handles = module.memory_stats()["handles.current"]
        module.clear_plans()
        # Only cuFFT's plans are handles.
        assert device != "cuda" or module.memory_stats()["handles.current"] < handles
    assert (torch.cat(spectra) - 1).abs().max().item() < 1e-5


def test_a_tensor_knows_its_device(device):
    x = getattr(torch.ones(1), device)()
    flags = {name: getattr(x, f"is_{name}") for name in ("cpu", "cuda", "vulkan", "meta")}
    assert [name for name, flag in flags.items() if flag] == [device]
    assert (x.device.type, x.get_device()) == (device, -1 if device == "cpu" else 0)


def test_meta_is_always_there_and_holds_nothing():
    x = torch.empty(2**40, device="meta")
    assert (x.is_meta, torch.meta.is_available(), torch.meta.memory_allocated()) == (True, True, 0)
