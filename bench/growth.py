"""How time and memory grow at ten times the size, on the CPU: python -m bench.growth

A time is the least CPU time of three runs on one thread, each in a process of its own. All cases
should grow about in proportion, so the command fails if one grows 40 times or more.
"""

import argparse
import gc
import io
import itertools
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F

# Quadratic work grows 100 times. Leaving a cache can cost linear work a factor of three.
MOST_GROWTH = 40


@dataclass(frozen=True)
class Case:
    axis: str
    size: int
    # Makes the input for a size, outside the time.
    make: Callable[[int], Any]
    work: Callable[[Any], object]


def leaf(*shape: int) -> torch.Tensor:
    return torch.rand(shape, requires_grad=True)


def leaves(count: int) -> list[torch.Tensor]:
    return [leaf(3) for _ in range(count)]


def layers(count: int) -> nn.Sequential:
    return nn.Sequential(*(nn.Linear(2, 2) for _ in range(count)))


def backward(function: Callable[[Any], Any]) -> Callable[[Any], None]:
    return lambda x: function(x).sum().backward()


def compiled(function: Callable[[torch.Tensor, int], object]) -> Callable[[int], None]:
    def run(count: int) -> None:
        fast = torch.compile(lambda x: function(x, count), fullgraph=True)
        for _ in range(2):
            fast(torch.ones(64, 64))

    return run


def chain(x: torch.Tensor, count: int) -> torch.Tensor:
    for _ in range(count):
        x = x - x.sum(-1, keepdim=True)
    return x


def gradient_of_each_step(count: int) -> None:
    x = leaf(3)
    for _ in range(count):
        torch.autograd.grad((following := x * 2).sum(), x)
        x = following


def copied_by_rows(x: torch.Tensor) -> torch.Tensor:
    y = torch.zeros(x.shape)
    for i in range(len(x)):
        y[i] = x[i]
    return y


def fragment_memory(count: int) -> None:
    blocks = [torch.empty(3000 + i % 777) for i in range(count)]
    del blocks[::2]
    blocks += [torch.empty(2100 + i % 555) for i in range(count)]


def save_and_load(state: dict[str, torch.Tensor]) -> None:
    torch.save(state, file := io.BytesIO())
    file.seek(0)
    torch.load(file)


def close_values_and_outliers(count: int) -> torch.Tensor:
    values = 1 + torch.arange(count, 0, -1, dtype=torch.float64) * 2**-52
    values[:2] = torch.tensor([-1e308, 1e308], dtype=torch.float64)
    return values


def prime_length(least: int) -> torch.Tensor:
    primes = (n for n in itertools.count(least) if all(n % d for d in range(2, int(n**0.5) + 1)))
    return torch.rand(next(primes))


def one_place(count: int) -> torch.Tensor:
    return torch.sparse_coo_tensor(torch.zeros(2, count).long(), torch.rand(count), (count, count))


def first(x: torch.Tensor) -> torch.Tensor:
    return torch.zeros(len(x), dtype=torch.int64)


CASES = {
    "map and sum": Case("elements", 10**6, leaf, backward(torch.sin)),
    "cumprod": Case("elements", 10**5, leaf, backward(lambda x: x.cumprod(0))),
    "tall svd": Case("rows", 10**5, lambda n: leaf(n, 2), backward(torch.linalg.svdvals)),
    "inv": Case("batch", 10**4, lambda n: leaf(n, 4, 4), backward(torch.linalg.inv)),
    "flip and sum": Case(
        "rank",
        6,
        lambda n: torch.rand([1] * (n - 4) + [2] * 4),
        lambda x: [x.flip([*range(x.dim())]).sum([*range(0, x.dim(), 2)]) for _ in range(1000)],
    ),
    "cat": Case("tensors", 2000, leaves, backward(torch.cat)),
    "backward(inputs)": Case(
        "tensors", 2000, leaves, lambda xs: torch.cat(xs).sum().backward(inputs=xs)
    ),
    "deep graph": Case("nodes", 2000, int, lambda n: chain(leaf(3), n).sum().backward()),
    "grad of each step": Case("nodes", 1000, int, gradient_of_each_step),
    "reading rows": Case("rows", 500, lambda n: leaf(n, 300), backward(sum)),
    "writing rows": Case("rows", 500, lambda n: leaf(n, 300), backward(copied_by_rows)),
    "deep trace": Case("steps", 200, int, compiled(chain)),
    "wide trace": Case("steps", 200, int, compiled(lambda x, n: sum([x * i for i in range(n)]))),
    "many results": Case("steps", 200, int, compiled(lambda x, n: [x + i for i in range(n)])),
    "live temporaries": Case(
        "steps", 1000, int, compiled(lambda x, n: torch.cat([x[0].roll(i) for i in range(n)]))
    ),
    "allocator": Case("live blocks", 3000, int, fragment_memory),
    "save and load": Case("entries", 200, lambda n: layers(n).state_dict(), save_and_load),
    "load_state_dict": Case("modules", 200, layers, lambda m: m.load_state_dict(m.state_dict())),
    "ModuleList[i]": Case(
        "modules", 500, lambda n: nn.ModuleList(layers(n)), lambda m: [m[i] for i in range(len(m))]
    ),
    "optimiser": Case(
        "groups", 500, leaves, lambda xs: torch.optim.SGD([{"params": x} for x in xs])
    ),
    "sort": Case("close values", 10**5, close_values_and_outliers, torch.sort),
    "topk": Case("rising values", 10**5, torch.arange, lambda x: x.topk(len(x) // 50)),
    "unique": Case("equal values", 10**5, torch.ones, lambda x: x.unique(return_inverse=True)),
    "scatter": Case(
        "equal indices", 10**5, leaf, backward(lambda x: x.scatter_reduce(0, first(x), x, "amax"))
    ),
    "coalesce": Case("equal indices", 10**5, one_place, lambda x: x.coalesce()),
    "fft": Case("prime length", 30000, prime_length, torch.fft.fft),
    "pool": Case(
        "window", 10**5, lambda n: leaf(1, n), backward(lambda x: F.avg_pool1d(x, x.numel() // 10))
    ),
    "convolution": Case(
        "window", 30000, lambda n: leaf(1, 1, n), backward(lambda x: F.conv1d(x, x))
    ),
}


def cost_of(name: str, size: int) -> tuple[float, float]:
    """Seconds, and the MiB by which the peak of the process rises."""
    torch.set_num_threads(1)
    gc.disable()
    case = CASES[name]
    given = case.make(size)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.thread_time()
    case.work(given)
    seconds = time.thread_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def cost_in_a_child(name: str, size: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(cost_of, name, size).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    too_steep = []
    print("case               n counts              n      ms  at 10 n  ratio   MiB  at 10 n")
    for name in parser.parse_args().cases:
        case = CASES[name]
        (short, little), (long, much) = (
            min(cost_in_a_child(name, factor * case.size) for _ in range(3)) for factor in (1, 10)
        )
        print(
            f"{name:<19}{case.axis:<15}{case.size:>8}{short * 1e3:>8.1f}{long * 1e3:>9.1f}"
            f"{long / short:>7.1f}{little:>6.0f}{much:>9.0f}",
            flush=True,
        )
        # Less than a few MiB is lost among the pages that any first call touches.
        if max(long / short, much / max(little, 4)) >= MOST_GROWTH:
            too_steep.append(name)
    sys.exit(f"Grew too fast: {', '.join(too_steep)}" if too_steep else 0)


if __name__ == "__main__":
    main()
