"""Python's `multiprocessing`, and `spawn`. After `share_memory_`, a tensor is passed uncopied."""

import multiprocessing as _standard
import signal
import sys
import traceback
from collections.abc import Callable
from multiprocessing import *  # noqa: F403
from multiprocessing.connection import Connection, wait
from typing import Any

_STRATEGIES = frozenset({"file_descriptor", "file_system"})
_strategy = "file_descriptor"


def __getattr__(name: str) -> Any:
    """The submodules, such as `connection`."""
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_standard, name)


def get_all_sharing_strategies() -> set[str]:
    """What `set_sharing_strategy` takes."""
    return set(_STRATEGIES)


def set_sharing_strategy(new_strategy: str) -> None:
    """A hint: memory is always shared through a descriptor."""
    global _strategy
    if new_strategy not in _STRATEGIES:
        raise ValueError(f"the strategy is {new_strategy!r}; expected one of {sorted(_STRATEGIES)}")
    _strategy = new_strategy


def get_sharing_strategy() -> str:
    """What `set_sharing_strategy` asked for."""
    return _strategy


class ProcessRaisedException(Exception):
    """A spawned function raised an exception. The message has its traceback."""


class ProcessExitedException(Exception):
    """A spawned process was killed, or ended with a status other than 0."""


def _run(fn: Callable[..., Any], index: int, args: tuple[Any, ...], errors: Connection) -> None:
    try:
        fn(index, *args)
    except Exception:
        # The end alone, so that it fits the pipe, which is read only after the exit.
        errors.send(traceback.format_exc()[-8000:])
        sys.exit(1)


class ProcessContext:
    """The processes of one `spawn`."""

    def __init__(self, processes: list[Any], errors: list[Connection]) -> None:
        self.processes, self._errors = processes, errors

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None) -> bool:
        """Waits for one more to end, and says whether all have. If one fails, it ends the rest."""
        running = [process for process in self.processes if process.is_alive()]
        if running and not any(process.exitcode for process in self.processes):
            ended = wait([process.sentinel for process in running], timeout)
            for process in running:
                process.join(None if process.sentinel in ended else 0)
        for index, process in enumerate(self.processes):
            if process.exitcode:
                raise self._failure(index, process.exitcode)
        return all(process.exitcode == 0 for process in self.processes)

    def _failure(self, index: int, code: int) -> Exception:
        for process in self.processes:
            process.kill()
            process.join()
        try:
            if self._errors[index].poll():
                return ProcessRaisedException(f"process {index}: {self._errors[index].recv()}")
        except EOFError:
            pass
        cause = f"signal: {signal.strsignal(-code)}" if code < 0 else f"exit code {code}"
        return ProcessExitedException(f"process {index} terminated with {cause}")


def spawn(
    fn: Callable[..., Any],
    args: tuple[Any, ...] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Runs `fn(index, *args)` in `nprocs` processes. Without `join`, it returns their context."""
    context: Any = _standard.get_context(start_method)
    started = ProcessContext([], [])
    for index in range(nprocs):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_run, args=(fn, index, args, theirs), daemon=daemon)
        with theirs:
            process.start()
        started.processes.append(process)
        started._errors.append(ours)
    while join and not started.join():
        pass
    return None if join else started


start_processes = spawn
