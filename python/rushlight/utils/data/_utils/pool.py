"""The worker processes of a `DataLoader`, as their parent sees them."""

import collections
import contextlib
import itertools
import math
import multiprocessing
import os
import pickle
import signal
import time
import weakref
from collections.abc import Callable, Collection, Iterator
from multiprocessing.connection import wait
from typing import Any

from rushlight.utils.data._utils import transport
from rushlight.utils.data._utils.fetch import Source
from rushlight.utils.data._utils.worker import PATIENCE_SECONDS, Failure, Signal, WorkerInfo, serve

# How long a worker has to finish its batch and leave.
_GRACE_SECONDS = 5


class _Worker:
    def __init__(self, context: Any, *arguments: Any) -> None:
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, *arguments), daemon=True)
        with theirs:
            self.process.start()
        #: How many of its next answers belong to an epoch that was abandoned.
        self.stale = 0
        #: Stays set if Ctrl-C ends a wait, after which nobody wants to wait for its batch.
        self.is_overdue = False

    def tell(self, message: Any) -> None:
        # A worker's death is reported where its answer is awaited.
        with contextlib.suppress(ConnectionError):
            self.connection.send_bytes(pickle.dumps(message))

    def obituary(self) -> RuntimeError:
        self.process.join(_GRACE_SECONDS)
        code = self.process.exitcode or 0
        cause = f"killed by signal: {signal.strsignal(-code)}" if code < 0 else f"status {code}"
        return RuntimeError(
            f"DataLoader worker (pid {self.process.pid}) exited unexpectedly ({cause}); "
            "num_workers=0 may show why"
        )


def _dismiss(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # A forked child has a copy of the pool.
        return
    for worker in workers:
        worker.tell(Signal.STOP)
    deadline = time.monotonic() + _GRACE_SECONDS
    for worker in workers:
        worker.process.join(0 if worker.is_overdue else max(deadline - time.monotonic(), 0))
        worker.process.kill()
        worker.process.join()
        worker.connection.close()


class Pool:
    """Asks the workers in turn. Each answers in order, so the batches need no sorting."""

    def __init__(
        self,
        source: Source,
        count: int,
        seed: int,
        initialize: Callable[[int], None] | None,
        context: Any,
    ) -> None:
        self._workers: list[_Worker] = []
        #: The worker of each request that has not been answered, oldest first.
        self._awaited: collections.deque[_Worker] = collections.deque()
        self._error: RuntimeError | None = None
        self.close = weakref.finalize(self, _dismiss, self._workers, os.getpid())
        for number in range(count):
            info = WorkerInfo(number, count, seed + number, source.dataset)
            self._workers.append(_Worker(context or multiprocessing, source, info, initialize))

    def start_epoch(self, keys: Iterator[Any], depth: int) -> None:
        """Keeps `depth` requests with each worker."""
        while self._awaited:
            self._awaited.pop().stale += 1
        self._keys = keys
        for worker in self._workers:
            worker.tell(Signal.NEW_EPOCH)
        for worker in self._workers * depth:
            self._request(worker)

    def _request(self, worker: _Worker) -> None:
        for keys in itertools.islice(self._keys, 1):
            worker.tell(keys)
            self._awaited.append(worker)

    def next_batch(self, timeout: float, in_order: bool) -> Any:
        if self._error is not None:
            raise self._error
        deadline = time.monotonic() + timeout if timeout else math.inf
        while self._awaited:
            worker = self._await_answer([self._awaited[0]] if in_order else self._awaited, deadline)
            try:
                batch = self._take_answer(worker)
            except KeyboardInterrupt:
                # The answer may be half read, or its successor not asked for.
                self._abort(RuntimeError("DataLoader was interrupted while it read a batch"))
                raise
            if isinstance(batch, Failure):
                raise batch.error()
            if batch is not Signal.EXHAUSTED:
                return batch
        raise StopIteration

    def _take_answer(self, worker: _Worker) -> Any:
        """`Signal.EXHAUSTED` stands for any that brings no batch."""
        try:
            file = transport.receive(worker.connection)
        except (EOFError, ConnectionError):
            raise self._abort(worker.obituary()) from None
        with file:
            if worker.stale:
                worker.stale -= 1
                return Signal.EXHAUSTED
            self._awaited.remove(worker)
            try:
                batch = transport.read(file)
            except Exception:
                self._request(worker)
                raise
        if batch is not Signal.EXHAUSTED:
            self._request(worker)
        return batch

    def _await_answer(self, candidates: Collection[_Worker], deadline: float) -> _Worker:
        connections = {worker.connection for worker in candidates}
        while True:
            self._set_overdue(True)
            ready = wait(connections, min(PATIENCE_SECONDS, deadline - time.monotonic()))
            self._set_overdue(False)
            if ready:
                return next(worker for worker in candidates if worker.connection in ready)
            for worker in self._workers:
                if not worker.process.is_alive():
                    raise self._abort(worker.obituary())
            if time.monotonic() >= deadline:
                raise self._abort(RuntimeError("DataLoader timed out while it waited for a batch"))

    def _set_overdue(self, is_overdue: bool) -> None:
        for worker in self._workers:
            worker.is_overdue = is_overdue

    def _abort(self, error: RuntimeError) -> RuntimeError:
        for worker in self._workers:
            worker.process.kill()
        self.close()
        self._error = RuntimeError(*error.args)
        return error
