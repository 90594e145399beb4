"""The soak's rounds work, and its rule tells leaks from caches that fill."""

from pathlib import Path

import pytest
from workloads import WORKLOADS

from processes import run
from soak import ALLOWANCES, PERIODS, Soak, growing
from support import IS_SANITIZED


@pytest.mark.filterwarnings("ignore::rushlight.compiler.CompileWarning")
def test_every_workload_passes_beside_the_others(device):
    soak = Soak([device], WORKLOADS)
    soak.run_period(0)
    assert soak.rounds[device] >= len(WORKLOADS)


def test_a_wrong_result_ends_the_soak():
    with pytest.raises(ZeroDivisionError, match="with the seed"):
        Soak(["cpu"], [lambda device, random: 1 / 0]).run(1000)


@pytest.mark.skipif(IS_SANITIZED, reason="AddressSanitizer's heap has no statistics")
def test_planted_leaks_are_found(device):
    script = f"""
        import os, sys, threading

        sys.path.append({str(Path(__file__).parent)!r})
        import soak

        kept, module = [], getattr(torch, device)

        def leak(device, random):
            event = module.Event(enable_timing=True)
            event.record()
            kept.extend([torch.empty(3 << 20, dtype=torch.uint8, device=device), event])
            kept.extend([b"x" * (3 << 20), os.dup(0), [[] for _ in range(200)]])
            threading.Thread(target=threading.Event().wait, daemon=True).start()

        soak.WARM_PERIODS, soak.PERIODS = 1, 6
        history = soak.Soak([device], [leak]).run(0)
        print(*sorted({{what for what, _ in soak.growing(history)}}), sep="\\n")
    """
    # The allocator takes segments of 16 MiB, so its growth shows only in a longer run.
    hidden = {"reserved bytes", *(["handles"] if device == "cpu" else [])}
    assert set(run(script, device).splitlines()) >= ALLOWANCES.keys() - hidden


@pytest.mark.parametrize("what", ALLOWANCES)
def test_steady_growth_fails_and_a_late_step_within_the_allowance_passes(what):
    usual, total = ALLOWANCES[what]
    key, periods = (what, "cpu"), range(PERIODS + 1)
    assert growing([{key: (usual + 1) * period} for period in periods]) == [key]
    assert growing([{key: (total + 1) * (period > 5)} for period in periods]) == [key]
    assert growing([{key: total * (period > 5)} for period in periods]) == []
