"""Times `compile` beside PyTorch's and prints a Markdown table: python -m bench.compiled DEVICE...

Each side of each row has a fresh process with empty caches. A first call includes what the library
loads only then, such as its compiler, but not the disk: other processes have just read those files.
Ours has already started its compiler for GPT-2, to fill the parameters. No time includes an
import of the library, the device's start, or wrapping the function.

Ratios are to the better of PyTorch's modes. Vulkan is held against PyTorch's CUDA on the same GPU.
"""

import argparse
import importlib
import itertools
import multiprocessing
import os
import re
import statistics
import tempfile
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import compile_rows
from bench.row import Array, Row
from bench.timing import (
    Contender,
    Pace,
    median_seconds,
    print_line,
    print_titles,
    seconds_per_call,
    show_ratio,
    show_seconds,
)

ROWS = [compile_rows.CHAIN, compile_rows.LAYER_NORMS[0], compile_rows.DECODING]
MEASURES = {"steady": 0.95, "first call": 10, "first three calls": None}
ROUNDS = 5
LONG = 10_000
# Where the libraries and the drivers keep what they have compiled.
CACHES = (
    "RUSHLIGHT_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "__GL_SHADER_DISK_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
)


@dataclass(frozen=True)
class Side:
    library: str
    device: str
    mode: str = "default"

    def compile(self, torch: Any, function: Any, state: Sequence[Any] = ()) -> Any:
        if self.library == "torch":
            # Or it makes no CUDA graph of a function that writes to them.
            for tensor in state:
                importlib.import_module("torch._dynamo").mark_static_address(tensor)
        return torch.compile(function, mode=self.mode)


# In a side's process, what it is timing.
_prepared: list[Contender] = []


def enter(side: Side, cache: str) -> Any:
    os.environ.update(dict.fromkeys(CACHES, cache))
    warnings.filterwarnings("ignore", "TensorFloat32")
    return importlib.import_module(side.library)


def read_from_disk(side: Side, cache: str) -> None:
    torch = enter(side, cache)
    side.compile(torch, lambda x: x.cos() + 1)(torch.ones(8, device=side.device)).cpu()


def tensors_for(torch: Any, row: Row, size: int, device: str) -> list[Any]:
    """Long inputs repeat one part, since making all on the host would take longest of all."""
    part = size if size < LONG else size // 16
    tensors = []
    for array in row.inputs(part):
        source = torch.from_numpy(array)
        length = size if len(array) == part else len(array)
        tensors.append(torch.empty(length, *array.shape[1:], dtype=source.dtype, device=device))
        for piece in tensors[-1].split(len(array)):
            piece.copy_(source[: len(piece)])
    return tensors


def prepare(side: Side, cache: str, row_number: int, size: int) -> None:
    torch, row = enter(side, cache), ROWS[row_number]
    work = row.work(torch, *tensors_for(torch, row, size, side.device), compiler=side.compile)
    _prepared.append(Contender(work, getattr(torch, side.device).synchronize))


def time_first_calls() -> list[float]:
    return [seconds_per_call(_prepared[0], warm_up=False) for _ in range(3)]


def sample_the_result() -> Array:
    result = _prepared[0].work().flatten()
    sample: Array = result[:: len(result) // LONG | 1].cpu().numpy()
    return sample


def time_a_round() -> float:
    return median_seconds(_prepared, Pace(1, 0.02, 0))[0]


def start_all(
    stack: ExitStack, sizes: dict[Row, int], sides: list[Side]
) -> dict[Row, list[Executor]]:
    """For each row, a process for each side that is about to make its first call."""
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    tasks = []

    def start(task: Callable[..., None], side: Side, *rest: int) -> Executor:
        process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        stack.enter_context(process)
        tasks.append(process.submit(task, side, tempfile.mkdtemp(dir=folder), *rest))
        return process

    for side in sides:
        if side.mode == "default":
            start(read_from_disk, side)
    processes = {
        row: [start(prepare, side, ROWS.index(row), size) for side in sides]
        for row, size in sizes.items()
    }
    for task in tasks:
        task.result()
    return processes


def measure(row: Row, processes: list[Executor], firsts: list[list[float]]) -> list[list[float]]:
    """For each side, its seconds in the order of MEASURES."""
    expected, *results = (each.submit(sample_the_result).result() for each in processes)
    for result in results:
        error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
        if not error < row.tolerance:
            raise RuntimeError(f"{row.name}: the results differ by {error:.2g}")
    rounds = [[each.submit(time_a_round).result() for each in processes] for _ in range(ROUNDS)]
    steady = map(statistics.median, zip(*rounds, strict=True))
    return [[seconds, first[0], sum(first)] for seconds, first in zip(steady, firsts, strict=True)]


def print_row(row: Row, size: int, by_side: list[list[float]], modes: int) -> None:
    """PyTorch's sides come first, one for each mode."""
    for (name, target), *times in zip(MEASURES.items(), *by_side, strict=True):
        cells = [row.name, f"{size:,}", name, *map(show_seconds, times[:modes])]
        for seconds in times[modes:]:
            cells += [show_seconds(seconds), show_ratio(min(times[:modes]) / seconds, target)]
        print_line(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", choices=("cpu", "cuda", "vulkan"))
    parser.add_argument("--rows", default="", help="only rows whose name matches this pattern")
    parser.add_argument(
        "--together", action="store_true", help="make all first calls at the same time"
    )
    arguments = parser.parse_args()
    on_cpu = "cpu" in arguments.devices
    if on_cpu and len(arguments.devices) > 1:
        parser.error("expected either the CPU or GPUs")
    ours = [Side("rushlight", device) for device in arguments.devices]
    modes = ["default"] if on_cpu else ["default", "reduce-overhead"]
    theirs = [Side("torch", "cpu" if on_cpu else "cuda", mode) for mode in modes]

    own = (title for name in arguments.devices for title in (name, "Ratio (target)"))
    print_titles(["Work", "Size", "Time of", *(f"PyTorch, {mode}" for mode in modes), *own])
    rows = (row for row in ROWS if re.search(arguments.rows, row.name))
    sizes = {row: (row.cpu_sizes if on_cpu else row.gpu_sizes)[0] for row in rows}
    with ExitStack() as stack:
        processes = start_all(stack, sizes, theirs + ours)
        firsts = {}
        for process in itertools.chain(*processes.values()):
            firsts[process] = process.submit(time_first_calls)
            if not arguments.together:
                firsts[process].result()
        wait(firsts.values())
        for row, own_processes in processes.items():
            by_side = measure(row, own_processes, [firsts[each].result() for each in own_processes])
            print_row(row, sizes[row], by_side, len(modes))


if __name__ == "__main__":
    main()
