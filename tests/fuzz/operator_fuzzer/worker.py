"""Makes calls in rounds, under limits on time and memory.

A round belongs to one target. It draws plausible calls until one returns, and then mutates calls
that have returned. All its choices follow from the seed and its number.
"""

import contextlib
import ctypes
import functools
import gc
import math
import os
import random
import resource
import signal
import time
import warnings

import rushlight as torch
from operator_fuzzer import harness
from operator_fuzzer.mutations import Mutator
from operator_fuzzer.plausible import plausible_call
from processes import memory_in_use

CALLS_IN_ROUND = 32
MEMORY_CAP = 256 << 20
# A call on a vast tensor may rightly take for ever. It has this long to get through its checks.
_VAST_SECONDS = 0.05
# A GPU's kernels must be compiled, so it gets this many times as long.
_GPU_PATIENCE = 12
_LARGEST_PARENT = 4096


class Progress(ctypes.Structure):
    """What a worker is doing, in memory that its supervisor shares."""

    _fields_ = (
        ("number", ctypes.c_int64),
        ("is_vast", ctypes.c_bool),
        ("line", ctypes.c_char * 16384),
    )


def schedule_for(targets, seed):
    """The positions of the targets, in the order that rounds repeat."""
    schedule = [position for position, target in enumerate(targets) for _ in range(target.weight)]
    random.Random(seed).shuffle(schedule)
    return schedule


@contextlib.contextmanager
def memory_cap():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (memory_in_use()[0] + MEMORY_CAP, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def _is_out_of_memory(outcome):
    return isinstance(outcome, MemoryError | torch.OutOfMemoryError)


class Worker:
    def __init__(self, options, device, progress):
        self._options = options
        self._device = device
        self._progress = progress
        warnings.simplefilter("ignore")
        torch.set_num_threads(1)
        gc.freeze()
        self._makes_objects = False

    def run_round(self, target, first, skipped=()):
        """Gives each call's outcome, or None for one that was not made."""
        chance = random.Random(f"{self._options.seed} {first}")
        torch.manual_seed(first)
        self._makes_objects = target.makes_objects
        parents = []
        with contextlib.nullcontext() if self._device in harness.GPUS else memory_cap():
            for number in range(first, first + CALLS_IN_ROUND):
                if not parents or chance.random() < 0.08:
                    call, draw = plausible_call(target, chance)
                    call = Mutator(draw).vary(call)
                else:
                    call, draw = chance.choice(parents)
                    mutator = Mutator(draw, is_free=self._device == "meta")
                    for _ in range(chance.choice((1, 1, 1, 2))):
                        call = mutator.mutate(call)
                outcome = None if number in skipped else self._attempt(call, number)
                if isinstance(outcome, list) and self._is_cheap([*call.tensors, *outcome]):
                    parents.append((call, draw))
                yield outcome

    def _is_cheap(self, tensors):
        return self._device == "meta" or all(math.prod(t.shape) <= _LARGEST_PARENT for t in tensors)

    def _attempt(self, call, number):
        (function, tensors), progress = call.spell(), self._progress
        progress.number, progress.line = number, call.line(function, tensors).encode()[:16383]
        progress.is_vast = any(t.is_vast and (t.device or self._device) != "meta" for t in tensors)
        run = functools.partial(
            harness.run_parts, function, tensors, mode=call.mode, tampering=call.tampering
        )
        make = self._on_gpu if self._device in harness.GPUS else self._on_host
        if not self._options.verbose:
            return make(run)
        os.write(self._options.console, b"%d: %s\n" % (number, progress.line))
        outcome = make(run)
        os.write(self._options.console, f"  {harness.describe(outcome)}\n".encode())
        return outcome

    def _on_host(self, run):
        seconds = _VAST_SECONDS if self._progress.is_vast else self._options.limit
        return self._limited(run, self._device, seconds)

    def _on_gpu(self, run):
        """Only what the CPU does quickly and in little memory reaches a GPU, which has no caps."""
        if self._progress.is_vast:
            return None
        started = time.process_time()
        with memory_cap():
            rehearsal = self._limited(run, "cpu", self._options.limit)
        if _is_out_of_memory(rehearsal) or time.process_time() - started > 0.1:
            return None
        # Waiting for a GPU may take no time on the CPU.
        signal.setitimer(signal.ITIMER_REAL, self._options.limit * _GPU_PATIENCE)
        outcome = self._limited(run, self._device, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        return outcome

    def _limited(self, run, device, seconds):
        signal.setitimer(signal.ITIMER_PROF, seconds)
        outcome = run(device)
        signal.setitimer(signal.ITIMER_PROF, 0)
        # Sanitizers, LAPACK and Vulkan's validation may complain and go on.
        if os.lseek(2, 0, os.SEEK_CUR) > 0:
            raise harness.Finding("something was printed")
        if isinstance(outcome, MemoryError) and not (self._progress.is_vast or self._makes_objects):
            raise harness.Finding("memory ran out, and the error names no operator")
        return outcome
