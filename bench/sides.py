"""The libraries that are compared, and the hardware under them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

# First, or the BLAS inside PyTorch would answer our calls too.
import rushlight

# isort: split
import torch

from bench.row import Array, real
from bench.timing import Contender, Pace, median_seconds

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
            return int(max(itertools.accumulate((change for _, change in changes), initial=0)))
        self.module.reset_peak_memory_stats()
        before = self.module.memory_allocated()
        work()
        return int(self.module.max_memory_allocated() - before)


def sides_on(*devices: str) -> list[Side]:
    """Ours on each device, and last PyTorch's, whose CUDA stands against Vulkan too."""
    if "cpu" in devices and len(devices) > 1:
        raise SystemExit("expected either the CPU or GPUs")
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    return [
        *(Side(rushlight, device) for device in devices),
        Side(torch, "cpu" if "cpu" in devices else "cuda"),
    ]


@dataclass(frozen=True)
class Limits:
    """The faster library's plain copy, and PyTorch's float32 product, which uses no tensor core."""

    bytes_per_second: float
    flops_per_second: float

    def __str__(self) -> str:
        return (
            f"{self.bytes_per_second / 1e9:,.0f} GB/s, {self.flops_per_second / 1e9:,.0f} GFLOP/s"
        )


def race(sides: list[Side], contenders: list[Contender]) -> list[float]:
    return median_seconds(contenders, Pace(9, 0.03, 0.15 if sides[0].device == "cpu" else 0))


def measure_limits(sides: list[Side]) -> Limits:
    count, n = (10_000_000, 2048) if sides[0].device == "cpu" else (64_000_000, 4096)
    vector, matrix = real(count), real(n, n)
    copies = [side.prepare(lambda _, x, y: lambda: y.copy_(x), [vector] * 2) for side in sides]
    product = sides[-1].prepare(lambda _, a: lambda: a @ a, [matrix])
    return Limits(8 * count / min(race(sides, copies)), 2 * n**3 / race(sides, [product])[0])


def describe(sides: list[Side]) -> str:
    return (
        f"{sides[0].module.get_device_name()}, {rushlight.get_num_threads()} threads, "
        f"PyTorch {torch.__version__}"
    )


def relative_error(result: Any, expected: Any) -> float:
    """In norm, of a tensor of ours from PyTorch's."""
    difference = torch.from_numpy(result.cpu().numpy()).to(expected.device) - expected
    return float(difference.norm() / expected.norm())


def bytes_in(result: Any) -> int:
    return sum(map(bytes_in, result)) if isinstance(result, tuple) else int(result.nbytes)
