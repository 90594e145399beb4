"""The default device, the seed, the count of threads, the print options and the hints."""

import pytest

import rushlight as torch
from support import cpu_threads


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


def test_hints_are_remembered_and_checked():
    try:
        torch.set_deterministic_debug_mode("warn")
        assert torch.are_deterministic_algorithms_enabled()
        assert torch.is_deterministic_algorithms_warn_only_enabled()
        torch.use_deterministic_algorithms(True)
        torch.set_float32_matmul_precision("high")
        assert torch.get_deterministic_debug_mode() == 2
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.use_deterministic_algorithms(False)
        torch.set_float32_matmul_precision("highest")
    assert not torch.set_flush_denormal(True)
    with pytest.raises(ValueError, match="got 'low'"):
        torch.set_float32_matmul_precision("low")
    with pytest.raises(RuntimeError, match="got 3"):
        torch.set_deterministic_debug_mode(3)
