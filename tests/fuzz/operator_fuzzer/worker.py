"""Makes calls in rounds, under limits on time and memory.

A round belongs to one target. It draws plausible calls until one returns, and then mutates calls
that have returned. All its choices follow from the seed and its number.
"""

import contextlib
import ctypes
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

CALLS_IN_ROUND = 32
MEMORY_CAP = 256 << 20
# A call on a vast tensor may rightly take for ever. It has this long to get through its checks.
_VAST_SECONDS = 0.05
_GPUS = ("cuda", "vulkan")
# A GPU's kernels must be compiled, and waiting for it may take no time on the CPU.
_GPU_SECONDS = 120
_LARGEST_PARENT = 4096


class Progress(ctypes.Structure):
    """What a worker is doing, in memory that its supervisor shares."""

    _fields_ = (
        ("number", ctypes.c_int64),
        ("is_vast", ctypes.c_bool),
        ("line", ctypes.c_char * 16384),
    )


def schedule_for(targets, seed):
    """The positions of the targets, in the order in which rounds go through them again and again."""
    schedule = [position for position, target in enumerate(targets) for _ in range(target.weight)]
    random.Random(seed).shuffle(schedule)
    return schedule


def _memory_in_use():
    """The bytes of address space, and those that are resident."""
    with open("/proc/self/statm") as file:
        return [int(pages) * resource.getpagesize() for pages in file.read().split()[:2]]


@contextlib.contextmanager
def memory_cap():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (_memory_in_use()[0] + MEMORY_CAP, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def _peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _is_out_of_memory(outcome):
    return isinstance(outcome, MemoryError | torch.OutOfMemoryError)


class Worker:
    def __init__(self, options, device, progress):
        self._options = options
        self._device = device
        self._progress = progress
        warnings.simplefilter("ignore")
        torch.set_num_threads(1)
        self._peak = _peak_memory()

    def run_round(self, target, first, skipped=()):
        """Gives each call's outcome, or None for one that was not made."""
        chance = random.Random(f"{self._options.seed} {first}")
        torch.manual_seed(first)
        parents = []
        with contextlib.nullcontext() if self._device in _GPUS else memory_cap():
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
                if isinstance(outcome, int) and self._is_cheap(call, outcome):
                    parents.append((call, draw))
                yield outcome

    def _is_cheap(self, call, largest_result):
        sizes = (largest_result, *(tensor.numel for tensor in call.tensors))
        return self._device == "meta" or max(sizes) <= _LARGEST_PARENT

    def _attempt(self, call, number):
        is_vast = any(t.is_vast and (t.device or self._device) != "meta" for t in call.tensors)
        return self.run_line(str(call), number, is_vast)

    def run_line(self, line, number, is_vast=False):
        progress = self._progress
        progress.number, progress.is_vast, progress.line = number, is_vast, line.encode()[:16383]
        if self._options.verbose:
            os.write(self._options.console, f"{number}: {line}\n".encode())
        if self._device not in _GPUS:
            return self._limited(line, self._device, _VAST_SECONDS * is_vast or self._options.limit)
        # Only what the CPU does quickly and in little memory may reach a GPU, which has no limits.
        if is_vast:
            return None
        started = time.process_time()
        with memory_cap():
            rehearsal = self._limited(line, "cpu", self._options.limit)
        if _is_out_of_memory(rehearsal) or time.process_time() - started > 0.1:
            return None
        signal.alarm(_GPU_SECONDS)
        return self._limited(line, self._device, _GPU_SECONDS)

    def _limited(self, line, device, seconds):
        signal.setitimer(signal.ITIMER_PROF, seconds)
        outcome = harness.run(line, device)
        signal.setitimer(signal.ITIMER_PROF, 0)
        # Sanitizers, LAPACK and Vulkan's validation may complain and go on.
        if os.lseek(2, 0, os.SEEK_CUR) > 0:
            raise harness.Finding("something was printed")
        if isinstance(outcome, MemoryError):
            before, self._peak = self._peak, _peak_memory()
            if self._peak - before > MEMORY_CAP // 2 and not self._progress.is_vast:
                raise harness.Finding("memory grew until none was left")
        return outcome
