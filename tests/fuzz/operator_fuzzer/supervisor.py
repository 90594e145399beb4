"""Forks workers, reports the calls that kill them, and forks others to go on."""

import ctypes
import mmap
import os
import re
import signal
import sys
import tempfile
import time
import traceback

from operator_fuzzer.harness import Finding
from operator_fuzzer.worker import CALLS_IN_ROUND, Progress, Worker, schedule_for

# AddressSanitizer ends the process where `new` would throw, and warns where `malloc` fails.
_REFUSED_MEMORY = re.compile(
    r"AddressSanitizer: (allocation-size-too-big|out-of-memory)"
    r"|\A(.*AddressSanitizer failed to allocate.*\n)+something was printed"
)
# UndefinedBehaviorSanitizer begins with a place in the source, which many targets may reach.
_PLACE = re.compile(r"\S+:\d+")
_MOST_LISTED = 100


def _shared(kind):
    return kind.from_buffer(mmap.mmap(-1, ctypes.sizeof(kind)))


class Lane:
    """One worker after another. It takes every `options.workers`-th round."""

    def __init__(self, first, targets):
        self.progress = _shared(Progress)
        self.progress.number = first
        self.made = _shared(ctypes.c_int64 * len(targets))
        self.returned = _shared(ctypes.c_int64 * len(targets))
        self.skipped = set()  # The calls that have ended a worker.
        self.output = None


class Campaign:
    """The calls from `options.first` on, on one device."""

    def __init__(self, options, targets, device, count):
        self._options, self._targets, self._device = options, targets, device
        self._schedule = schedule_for(targets, options.seed)
        self._end = options.first + count
        self._deadline = time.monotonic() + options.seconds
        start = options.first - options.first % CALLS_IN_ROUND
        self._lanes = [Lane(start + n * CALLS_IN_ROUND, targets) for n in range(options.workers)]
        self.findings = self.cut_short = 0
        self._shown = set()

    def run(self):
        running = {self._fork(lane): lane for lane in self._lanes}
        while running:
            process, status = os.wait()
            lane = running.pop(process)
            with lane.output as output:
                output.seek(0)
                printed = output.read().decode(errors="replace")
            if status != 0:
                self._judge(lane, os.waitstatus_to_exitcode(status), printed)
                running[self._fork(lane)] = lane

    def _fork(self, lane):
        lane.output = tempfile.TemporaryFile()  # noqa: SIM115
        sys.stdout.flush()
        if process := os.fork():
            return process
        status = 1
        try:
            os.dup2(lane.output.fileno(), 1)
            os.dup2(lane.output.fileno(), 2)
            self._work(lane)
            status = 0
        except Finding as finding:
            os.write(2, f"{finding}\n".encode())
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(status)

    def _work(self, lane):
        """Begins with the round in which the last worker ended, to learn what that had learned."""
        worker = Worker(self._options, self._device, lane.progress)
        counted_from = max(lane.skipped, default=self._options.first)
        start = lane.progress.number - lane.progress.number % CALLS_IN_ROUND
        for first in range(start, self._end, CALLS_IN_ROUND * self._options.workers):
            index = self._target_at(first)
            outcomes = worker.run_round(self._targets[index], first, lane.skipped)
            for number, outcome in zip(range(first, self._end), outcomes, strict=False):
                if outcome is not None and number >= counted_from:
                    lane.made[index] += 1
                    lane.returned[index] += isinstance(outcome, list)
                if time.monotonic() > self._deadline:
                    return
            outcomes.close()

    def _judge(self, lane, status, printed):
        progress = lane.progress
        if progress.number in lane.skipped:
            raise RuntimeError(f"the fuzzer has failed between two calls:\n{printed}")
        lane.skipped.add(progress.number)
        is_late = -status in (signal.SIGPROF, signal.SIGALRM)
        if (is_late and progress.is_vast and not printed) or _REFUSED_MEMORY.search(printed):
            self.cut_short += 1
            return
        self.findings += 1
        what = "too slow" if is_late else signal.strsignal(-status) if status < 0 else "failed"
        place = _PLACE.match(printed)
        words = re.sub(r"\d\w*", "", printed[:200])
        kind = place[0] if place else (self._target_at(progress.number), what, words)
        if kind in self._shown:
            return
        self._shown.add(kind)
        print(
            f"FINDING on {self._device}, seed {self._options.seed}, call {progress.number}: {what}"
        )
        print(progress.line.decode())
        print("".join(f"  {line[:200]}\n" for line in printed.splitlines()[:16]), flush=True)

    def _target_at(self, number):
        return self._schedule[number // CALLS_IN_ROUND % len(self._schedule)]

    def summary(self):
        made, returned = (
            [
                sum(counts)
                for counts in zip(*(getattr(lane, name) for lane in self._lanes), strict=True)
            ]
            for name in ("made", "returned")
        )
        never = [
            t.name for t, m, r in zip(self._targets, made, returned, strict=True) if m and not r
        ]
        return (
            f"{self._device}: {sum(made)} calls, of which {sum(returned)} returned; "
            f"{self.cut_short} huge requests cut short; {self.findings} findings\n"
            f"  {sum(map(bool, returned))} of the {sum(map(bool, made))} targets have returned"
            + (f"; not {', '.join(never)}" if 0 < len(never) <= _MOST_LISTED else "")
        )
