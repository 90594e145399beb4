"""Solves, some singular, from threads that come and go, leave memory and handle counts flat."""

import ctypes
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight as torch
from support import IS_SANITIZED, resident_bytes, to_device, to_numpy

THREADS = 4
SOLVES_PER_THREAD = 25


def make_systems(device, n):
    """A regular matrix, a singular one, and the right side whose solution is all ones."""
    regular = np.random.default_rng(n).standard_normal((2, n, n)).astype(np.float32)
    regular += 2 * n * np.eye(n, dtype=np.float32)
    singular = regular.copy()
    singular[1, :, n // 2] = 0
    return [to_device(array, device) for array in (regular, singular, regular.sum(2)[..., None])]


def solve_and_check(regular, singular, right_side):
    with pytest.raises(torch.linalg.LinAlgError):
        torch.linalg.solve(singular, right_side)
    assert np.abs(to_numpy(torch.linalg.solve(regular, right_side)) - 1).max() < 1e-5


def live_one_thread(usual, last):
    regular, _, right_side = usual
    solve_and_check(*usual)
    for _ in range(SOLVES_PER_THREAD - 4):
        torch.linalg.solve(regular, right_side)
    solve_and_check(*last)


def snapshot(device):
    module = getattr(torch, device)
    gc.collect()
    module.synchronize()
    # What malloc keeps for later depends on how threads happened to overlap.
    ctypes.CDLL(None).malloc_trim(0)
    return {
        **module.memory_stats(),
        "resident": resident_bytes(),
        "files": len(os.listdir("/proc/self/fd")),
    }


@pytest.mark.parametrize("solves", [2_500, pytest.param(100_000, marks=pytest.mark.sweep)])
def test_solves_from_passing_threads_leak_nothing(device, solves):
    small, large = make_systems(device, 6), make_systems(device, 140)

    def solve(count):
        for generation in range(count // (THREADS * SOLVES_PER_THREAD)):
            # Large systems take a workspace, and on CUDA a vendor's handle.
            last = large if generation % 10 == 0 else small
            with ThreadPoolExecutor(THREADS) as pool:
                list(pool.map(live_one_thread, [small] * THREADS, [last] * THREADS))

    solve(1_000)
    before = snapshot(device)
    solve(solves)
    growth = {name: value - before[name] for name, value in snapshot(device).items()}

    assert growth["allocated_bytes.all.current"] == 0
    assert growth["handles.current"] == 0
    assert growth["files"] == 0
    # Threads may first overlap at their worst after the warm-up, and so need one more segment.
    assert growth["reserved_bytes.all.current"] <= 2 << 20
    # AddressSanitizer holds freed memory back, and looks for leaks itself.
    assert IS_SANITIZED or growth["resident"] < 4 << 20
