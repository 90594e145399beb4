"""Times each row beside PyTorch and prints a Markdown table: python -m bench.speed DEVICE

Vulkan is held against PyTorch's CUDA on the same GPU.
"""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

# First, or the BLAS inside PyTorch would answer our calls too.
import rushlight

# isort: split
import torch

from bench.rows import ROWS, Array, Row, real
from bench.timing import Contender, Pace, median_seconds, show_seconds

DEVICES = ("cpu", "cuda", "vulkan")


@dataclass(frozen=True)
class Side:
    """A library on one of its devices."""

    library: ModuleType
    device: str

    @property
    def module(self) -> Any:
        return getattr(self.library, self.device)

    def prepare(self, work: Callable[..., Callable[[], Any]], arrays: list[Array]) -> Contender:
        tensors = [self.library.from_numpy(array).to(self.device).clone() for array in arrays]
        return Contender(work(self.library, *tensors), self.module.synchronize)

    def peak_bytes(self, work: Callable[[], object]) -> int:
        """The most that one call adds to the live tensors."""
        if self.library is torch and self.device == "cpu":
            with torch.profiler.profile(profile_memory=True) as profile:
                work()
            events = profile.profiler.kineto_results.events()
            changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
            return int(max(itertools.accumulate(change for _, change in changes)))
        self.module.reset_peak_memory_stats()
        before = self.module.memory_allocated()
        work()
        return int(self.module.max_memory_allocated() - before)


def sides_on(device: str) -> list[Side]:
    torch.set_float32_matmul_precision("highest")
    return [Side(rushlight, device), Side(torch, "cpu" if device == "cpu" else "cuda")]


@dataclass(frozen=True)
class Limits:
    """The best that either library reaches in a plain copy and a float32 product."""

    bytes_per_second: float
    flops_per_second: float


def race(sides: list[Side], contenders: list[Contender]) -> list[float]:
    return median_seconds(contenders, Pace(9, 0.03, 0.15 if sides[0].device == "cpu" else 0))


def measure_limits(sides: list[Side]) -> Limits:
    count, n = (10_000_000, 2048) if sides[0].device == "cpu" else (64_000_000, 4096)
    vector, matrix = real(count), real(n, n)
    copies = [side.prepare(lambda _, x, y: lambda: y.copy_(x), [vector] * 2) for side in sides]
    products = [side.prepare(lambda _, a: lambda: a @ a, [matrix]) for side in sides]
    return Limits(8 * count / min(race(sides, copies)), 2 * n**3 / min(race(sides, products)))


def measure(row: Row, size: int, sides: list[Side], limits: Limits) -> list[str]:
    arrays = row.inputs(size)
    contenders = [side.prepare(row.work, arrays) for side in sides]
    result, expected = (np.asarray(contender.work().cpu().numpy()) for contender in contenders)
    error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
    if not error < 1e-5:
        raise AssertionError(f"{row.name} at size {size}: the results differ by {error:.2g}")

    ours, theirs = race(sides, contenders)
    moved = result.nbytes + sum(array.nbytes for array in arrays)
    floor = (
        row.flops(size) / limits.flops_per_second if row.flops else moved / limits.bytes_per_second
    )
    target = row.targets[DEVICES.index(sides[0].device)]
    peaks = [side.peak_bytes(each.work) for side, each in zip(sides, contenders, strict=True)]
    return [
        row.name,
        f"{size:,}",
        show_seconds(ours),
        show_seconds(theirs),
        f"{theirs / ours:.2f}" + ("" if theirs / ours >= target else " (short)"),
        f"{target:g}",
        f"{floor / ours:.0%}",
        " / ".join(f"{peak / 1e6:.1f}" for peak in peaks),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=DEVICES)
    parser.add_argument("--rows", default="", help="only rows whose name contains this")
    arguments = parser.parse_args()
    on_cpu = arguments.device == "cpu"
    sides = sides_on(arguments.device)

    limits = measure_limits(sides)
    print(
        f"{sides[0].module.get_device_name()}, {rushlight.get_num_threads()} threads, "
        f"PyTorch {torch.__version__}. Limits: {limits.bytes_per_second / 1e9:,.0f} GB/s, "
        f"{limits.flops_per_second / 1e9:,.0f} GFLOP/s.\n"
    )
    print(
        "| Work | Size | rushlight | PyTorch | Ratio | Target | Of limit | Peak MB, ours / theirs |"
    )
    print("|---" * 8 + "|")
    for row in (row for row in ROWS if arguments.rows in row.name):
        for size in row.cpu_sizes if on_cpu else row.gpu_sizes:
            print("| " + " | ".join(measure(row, size, sides, limits)) + " |", flush=True)


if __name__ == "__main__":
    main()
