"""Shapes that never repeat keep the allocator and the kernels bounded.

The other caches have fixed capacities: see plan_cache_test.cpp and test_compile_tensors.py.
"""

from pathlib import Path

import pytest
from families import FAMILIES

from processes import finish, run, start

MIB = 1 << 20


def test_reserved_memory_stays_near_the_peak_of_use(device):
    script = """
        import collections, random

        module, choose = getattr(torch, device), random.Random(0)
        streams = [module.Stream() for _ in range(3)]
        alive = collections.deque(maxlen=4)
        growing = range(1, 32 << 20, 100_003)
        scattered = [int((32 << 20) ** choose.random()) for _ in range(2000)]
        for size in [*growing, *scattered]:
            with module.stream(choose.choice(streams)):
                alive.append(torch.empty(size, dtype=torch.uint8, device=device))
        print(module.max_memory_allocated(), module.max_memory_reserved())
    """
    used, reserved = map(int, run(script, device).split())
    # The requests add up to 9 GiB. As much as the peak may lie idle, and 64 MiB more.
    assert 120 * MIB < used <= reserved < 3 * used + 64 * MIB


@pytest.mark.sweep
@pytest.mark.parametrize("family", [family.__name__ for family in FAMILIES])
def test_new_kernels_become_rare(device, family, tmp_path):
    if device == "cpu":
        pytest.skip("the CPU compiles no kernels")
    script = f"""
        import pathlib, random, sys

        sys.path.append({str(Path(__file__).parent)!r})
        import families

        choose = random.Random(0)
        for _ in range(4):
            families.run_rounds(families.{family}, device, choose, 100)
            getattr(torch, device).synchronize()
            print(len([*pathlib.Path({str(tmp_path)!r}).rglob("*.kernel")]))
    """
    process = start(script, device, RUSHLIGHT_CACHE_DIR=tmp_path)
    counts = [*map(int, finish(process, timeout=1800).split())]
    print("kernels of", family, "after each 100 shapes:", counts)
    # If a key held a size, the last hundred would add over half as many as the first.
    assert counts[3] - counts[2] < counts[0] / 3
