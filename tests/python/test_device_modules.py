"""The modules `cpu`, `cuda`, `vulkan` and `meta`, and the settings."""

import gc
import importlib

import pytest

import rushlight as torch
from support import cpu_threads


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


def test_the_default_device_is_set_for_good_or_for_a_block(device):
    torch.set_default_device(device)
    try:
        with pytest.raises(KeyError), torch.device("meta"):
            raise KeyError
        with torch.device("meta"):
            assert torch.ones(1).is_meta
        assert torch.ones(1).device == torch.get_default_device()
        assert torch.get_default_device().type == device
    finally:
        torch.set_default_device(None)
    assert torch.ones(1).is_cpu


def test_a_seed_is_any_64_bit_integer():
    for seed, stored in ((7, 7), (-1, 2**64 - 1), (2**64 - 1, 2**64 - 1), (torch.tensor(3), 3)):
        torch.manual_seed(seed)
        assert torch.initial_seed() == stored
    with pytest.raises(ValueError, match="manual_seed"):
        torch.manual_seed(2**64)


def test_the_thread_count_can_be_set():
    count = torch.get_num_threads() + 1
    with cpu_threads(count):
        assert torch.get_num_threads() == count


def test_print_options_change_singly_or_by_profile():
    x = torch.tensor([0.123456])
    try:
        torch.set_printoptions(precision=1, sci_mode=True)
        assert repr(x) == "tensor([1.2e-01])"
        torch.set_printoptions(linewidth=100)
        assert repr(x) == "tensor([0.1])"
        torch.set_printoptions(profile="full")
        assert "..." not in repr(torch.zeros(2000))
        torch.set_printoptions(profile="short")
        assert repr(x) == "tensor([0.12])"
    finally:
        torch.set_printoptions(profile="default")
    assert repr(x) == "tensor([0.1235])"


def test_files_are_named_by_strings_or_paths(tmp_path):
    torch.save(torch.arange(2), tmp_path / "é.npy")
    assert torch.load(str(tmp_path / "é.npy")).tolist() == [0, 1]
    with pytest.raises(ValueError, match="null"):
        torch.load("a\0b")
