"""Times `compile` beside PyTorch's and prints a Markdown table: python -m bench.compiled DEVICE...

Each side has a fresh process with empty caches. PyTorch's times are the better of its modes'.
Vulkan is held against PyTorch's CUDA on the same GPU.
"""

import argparse
import importlib
import multiprocessing
import os
import re
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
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


def start(side: Side, row_number: int, size: int, cache: str) -> tuple[list[float], Array]:
    """The times of the first three calls, and the result of the next."""
    os.environ.update(dict.fromkeys(CACHES, cache))
    torch = importlib.import_module(side.library)
    row = ROWS[row_number]
    tensors = [torch.from_numpy(array).to(side.device) for array in row.inputs(size)]
    work = row.work(torch, *tensors, compiler=side.compile)
    contender = Contender(work, getattr(torch, side.device).synchronize)
    _prepared.append(contender)
    return [seconds_per_call(contender, warm_up=False) for _ in range(3)], work().cpu().numpy()


def time_a_round() -> float:
    return median_seconds(_prepared, Pace(1, 0.05, 0))[0]


def measure(row: Row, size: int, sides: list[Side], *, together: bool) -> list[list[float]]:
    """For each side, its seconds in the order of MEASURES."""
    with ExitStack() as stack:
        processes, starts = [], []
        for side in sides:
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            processes.append(stack.enter_context(process))
            starts.append(process.submit(start, side, ROWS.index(row), size, cache))
            if not together:
                starts[-1].result()
        firsts, results = zip(*(each.result() for each in starts), strict=True)
        rounds = [[each.submit(time_a_round).result() for each in processes] for _ in range(ROUNDS)]
    for side, result in zip(sides, results, strict=True):
        error = np.linalg.norm(result - results[-1]) / np.linalg.norm(results[-1])
        if not error < row.tolerance:
            raise RuntimeError(f"{row.name}: the result of {side} differs by {error:.2g}")
    steady = map(statistics.median, zip(*rounds, strict=True))
    return [[seconds, first[0], sum(first)] for seconds, first in zip(steady, firsts, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", choices=("cpu", "cuda", "vulkan"))
    parser.add_argument("--rows", default="", help="only rows whose name matches this pattern")
    parser.add_argument(
        "--together", action="store_true", help="make all sides' first calls at the same time"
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
    for row in (row for row in ROWS if re.search(arguments.rows, row.name)):
        size = (row.cpu_sizes if on_cpu else row.gpu_sizes)[0]
        by_side = measure(row, size, theirs + ours, together=arguments.together)
        for (name, target), *times in zip(MEASURES.items(), *by_side, strict=True):
            others = times[: len(theirs)]
            cells = [row.name, f"{size:,}", name, *map(show_seconds, others)]
            for seconds in times[len(theirs) :]:
                cells += [show_seconds(seconds), show_ratio(min(others) / seconds, target)]
            print_line(cells)


if __name__ == "__main__":
    main()
