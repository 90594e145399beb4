"""Runs mixed, checked work from threads that come and go, and fails if anything keeps growing."""

import argparse
import collections
import ctypes
import gc
import itertools
import os
import statistics
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from workloads import WORKLOADS

import rushlight as torch
from support import devices, resident_bytes

THREADS, ROUNDS_PER_THREAD = 8, 5
#: Caches fill in the first periods. The counts are taken after those, and after each of the others.
WARM_PERIODS, PERIODS = 4, 8
KIB, MIB = 1 << 10, 1 << 20

#: How far a count may grow in the median period, and in all of them together. A leak shows in most
#: periods, whereas a kernel or a pooled handle that is first needed late shows in one.
ALLOWANCES = {
    "tensor bytes": (0, 0),
    "files": (0, 0),
    "threads": (0, 0),
    "handles": (0, 32),
    "reserved bytes": (2 * MIB, 128 * MIB),
    "Python blocks": (100, 2000),
    "heap bytes": (256 * KIB, 32 * MIB),
    "resident bytes": (2 * MIB, 128 * MIB),
}

libc = ctypes.CDLL(None)
M_TRIM_THRESHOLD = -1


def heap_bytes():
    """What `malloc` has given out: the fields `hblkhd` and `uordblks` of `mallinfo2`."""

    class Statistics(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_size_t * 10),)

    libc.mallinfo2.restype = Statistics
    counts = libc.mallinfo2().counts
    return counts[4] + counts[7]


def settled_count(folder):
    """A joined thread stays listed for a moment, and a driver may still be writing its cache."""
    counts = []
    while len(counts) < 2 or counts[-1] != counts[-2]:
        time.sleep(0.02)
        counts.append(len(os.listdir(folder)))
    return counts[-1]


def take_counts(names):
    """For when no work is running.

    Traces and plans are dropped: their number is bounded, but their size is that of whichever
    shapes came last.
    """
    torch.compiler.reset()
    gc.collect()
    counts = {}
    for name in names:
        module = getattr(torch, name)
        module.clear_plans()
        module.synchronize()
        counts["tensor bytes", name] = module.memory_allocated()
        counts["reserved bytes", name] = module.memory_reserved()
        counts["handles", name] = module.memory_stats()["handles.current"]
    libc.malloc_trim(0)
    resident = resident_bytes()
    return counts | {
        ("files", "process"): settled_count("/proc/self/fd"),
        ("threads", "process"): settled_count("/proc/self/task"),
        ("Python blocks", "process"): sys.getallocatedblocks(),
        ("heap bytes", "process"): heap_bytes(),
        ("resident bytes", "process"): resident,
    }


def growing(history):
    """The counts that break their allowances in a list of results of `take_counts`."""

    def grows(key):
        steps = np.diff([counts[key] for counts in history])
        usual, total = ALLOWANCES[key[0]]
        return statistics.median(steps) > usual or steps.sum() > total

    return [key for key in history[0] if grows(key)]


class Soak:
    def __init__(self, names, workloads, rounds_per_thread=ROUNDS_PER_THREAD):
        self.names = names
        self.rounds_per_thread = rounds_per_thread
        self.jobs = list(itertools.product(workloads, names))
        self.rounds = collections.Counter()
        self._seeds = itertools.count()

    def run_period(self, seconds):
        """Each job runs at least once, however short the period."""
        last_seed, end = next(self._seeds) + len(self.jobs), time.monotonic() + seconds
        done, is_over = [], []

        def live():
            for _ in range(self.rounds_per_thread):
                seed = next(self._seeds)
                if seed > last_seed and (is_over or time.monotonic() > end):
                    is_over.append(True)
                    return
                workload, name = self.jobs[seed % len(self.jobs)]
                try:
                    workload(name, np.random.default_rng(seed))
                except BaseException as error:
                    is_over.append(True)
                    error.add_note(f"in {workload.__name__} on {name} with the seed {seed}")
                    raise
                done.append(name)

        def start_threads(_):
            while not is_over:
                with ThreadPoolExecutor(1) as short_lived:
                    short_lived.submit(live).result()

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(start_threads, range(THREADS)))
        self.rounds.update(done)

    def run(self, seconds, show=lambda counts: None):
        """Gives the counts after the last of the warm periods, and after each later one."""
        history = []
        with warnings.catch_warnings(action="ignore", category=torch.compiler.CompileWarning):
            for _ in range(WARM_PERIODS + PERIODS):
                self.run_period(seconds / (WARM_PERIODS + PERIODS))
                history.append(take_counts(sorted({"cpu", *self.names})))
                show(history[-1])
        return history[WARM_PERIODS - 1 :]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument(
        "--rounds-per-thread",
        type=int,
        default=ROUNDS_PER_THREAD,
        help="after how many a new thread takes over; NVIDIA's drivers keep some bytes for each",
    )
    arguments = parser.parse_args()
    soak = Soak(devices(), WORKLOADS, arguments.rounds_per_thread)
    # Left to itself, malloc raises this, and each arena then keeps megabytes that are not in use.
    libc.mallopt(M_TRIM_THRESHOLD, 128 * KIB)

    def show(counts):
        heap = counts["heap bytes", "process"] // MIB
        print(f"rounds: {dict(soak.rounds)}, heap: {heap} MiB", flush=True)

    history = soak.run(arguments.seconds, show)
    leaks = growing(history)
    print(f"{'':26}{'once warm':>14}{'at the end':>14}  growth in each period")
    for key in history[0]:
        values = [counts[key] for counts in history]
        print(f"{key[0]:16}{key[1]:10}{values[0]:14,}{values[-1]:14,} ", *np.diff(values))
    print("growing:", ", ".join(f"{what} of {owner}" for what, owner in leaks) or "nothing")
    return bool(leaks)


if __name__ == "__main__":
    sys.exit(main())
