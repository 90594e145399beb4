"""What runs in a worker process. It answers each request for a batch, in order."""

import enum
import multiprocessing
import os
import pickle
import queue
import random
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from rushlight._C import set_num_threads
from rushlight.random import default_generator
from rushlight.utils.data._utils import transport
from rushlight.utils.data._utils.fetch import Source
from rushlight.utils.data.dataset import IterableDataset

#: How often a process that waits looks whether the other still lives.
PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's number, how many there are, its seed, and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_worker_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """None outside a worker process."""
    return _worker_info


class Signal(enum.Enum):
    """Messages other than keys and batches."""

    NEW_EPOCH = enum.auto()
    STOP = enum.auto()
    EXHAUSTED = enum.auto()


class Failure:
    """An exception on its way to the caller."""

    def __init__(self, error: BaseException, worker: int) -> None:
        self._message = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker}.\n"
            f"Original {''.join(traceback.format_exception(error))}"
        )
        self._kind = type(error)
        try:
            pickle.dumps(self._kind)
        except Exception:
            self._kind = RuntimeError

    def error(self) -> BaseException:
        """Of the original's class, if that takes a message."""
        try:
            return self._kind(self._message)
        except Exception:
            return RuntimeError(self._message)


def _listen(
    connection: Connection, requests: queue.SimpleQueue[bytes], stopped: threading.Event
) -> None:
    """On a thread, so that sending never blocks the parent. It ends a worker whose parent died."""
    parent, stop = os.getppid(), pickle.dumps(Signal.STOP)
    creator = multiprocessing.parent_process()
    try:
        # The first test misses a death before this line, and the second one behind later forks.
        while os.getppid() == parent and creator is not None and creator.is_alive():
            if connection.poll(PATIENCE_SECONDS):
                if (request := connection.recv_bytes()) == stop:
                    stopped.set()
                requests.put(request)
    except (EOFError, OSError):
        if stopped.is_set():
            return
    os._exit(1)


def _prepare(info: WorkerInfo, initialize: Callable[[int], None] | None) -> None:
    global _worker_info
    _worker_info = info
    set_num_threads(1)
    default_generator.manual_seed(info.seed)
    random.seed(info.seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(divmod(info.seed, 2**32))
    if initialize is not None:
        initialize(info.id)


def serve(
    connection: Connection,
    source: Source,
    info: WorkerInfo,
    initialize: Callable[[int], None] | None,
) -> None:
    # Ctrl-C reaches the whole group of processes, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    stopped = threading.Event()
    threading.Thread(target=_listen, args=(connection, requests, stopped), daemon=True).start()

    fetch, is_prepared = None, False
    while (request := requests.get()) and not stopped.is_set():
        try:
            if (keys := pickle.loads(request)) is Signal.NEW_EPOCH:
                fetch = None
                continue
            if not is_prepared:
                _prepare(info, initialize)
                is_prepared = True
            fetch = fetch or source.start()
            transport.send(connection, fetch(keys))
        except Exception as error:
            if stopped.is_set():
                return
            is_end = isinstance(error, StopIteration) and isinstance(
                source.dataset, IterableDataset
            )
            transport.send(connection, Signal.EXHAUSTED if is_end else Failure(error, info.id))
