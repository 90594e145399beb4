"""Time per matrix in a batch, by order, beside PyTorch: python -m bench.scaling DEVICE...

It prints PyTorch's time over ours, and can save the times for bench.plot.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.row import Array, positive_definite, systems
from bench.science_rows import Work, calling, general, invertible
from bench.sides import (
    DEVICES,
    Limits,
    Side,
    bytes_in,
    describe,
    measure_limits,
    relative_error,
    sides_on,
)
from bench.timing import Contender, Pace, median_seconds, seconds_per_call

# On both sides of each order at which a route is likely to change.
ORDERS = [2, 3, 4, 6, 8, 9, 12, 16, 17, 24, 32, 33, 48, 64, 65, 96, 128]
# A batch repeats this many different matrices, or fewer of the largest.
DISTINCT = 256
# A batch stops growing once a call takes this long: PyTorch loops over some, for minutes.
LONG_ENOUGH_SECONDS = 0.01


@dataclass(frozen=True)
class Operation:
    inputs: Callable[[int, int], list[Array]]
    work: Work
    flops_per_cube: float
    compared: Callable[[Any], Any] = lambda result: result
    most_on_gpu: int = 100_000


def near_identity(count: int, n: int) -> list[Array]:
    """Their determinants are in range."""
    return [invertible(count, n)[0] / (3 * n**0.5)]


OPERATIONS = {
    "matmul": Operation(lambda count, n: general(count, n) * 2, calling("matmul"), 2),
    "solve": Operation(systems, calling("linalg.solve"), 2 / 3),
    "inv": Operation(invertible, calling("linalg.inv"), 2),
    "det": Operation(near_identity, calling("linalg.det"), 2 / 3),
    "cholesky": Operation(positive_definite, calling("linalg.cholesky"), 1 / 3),
    "qr": Operation(general, calling("linalg.qr"), 8 / 3, lambda result: result[1].abs()),
    # PyTorch's eigh fails on larger batches.
    "eigh": Operation(
        positive_definite, calling("linalg.eigh"), 9, lambda result: result[0], 20_000
    ),
    "svd": Operation(general, calling("linalg.svd"), 21, lambda result: result[1]),
}


def grown_batch(side: Side, work: Work, arrays: list[Array], most: int) -> tuple[int, Contender]:
    def repeated(library: Any, *tensors: Any) -> Callable[[], Any]:
        copies = -(-count // len(tensors[0]))
        return work(library, *(tensor.repeat(copies, 1, 1)[:count] for tensor in tensors))

    count = 32
    while True:
        contender = side.prepare(repeated, arrays)
        if count == most or (seconds := seconds_per_call(contender)) > LONG_ENOUGH_SECONDS:
            return count, contender
        count = min(most, int(count * max(2, LONG_ENOUGH_SECONDS / seconds)))


def measure(operation: Operation, n: int, sides: list[Side], limits: Limits) -> list[float]:
    """The seconds per matrix of each side, and then of the hardware."""
    on_cpu = sides[0].device == "cpu"
    most = (
        min(10_000, (1 << 22) // n**2) if on_cpu else min(operation.most_on_gpu, (1 << 25) // n**2)
    )
    arrays = operation.inputs(DISTINCT if n <= 32 else 32, n)
    batches = [grown_batch(side, operation.work, arrays, most) for side in sides]
    *results, expected = (contender.work() for _, contender in batches)
    for result in results:
        error = relative_error(*(operation.compared(each)[:32] for each in (result, expected)))
        if not error < 1e-3:
            raise RuntimeError(f"the results differ by {error:.2g} at order {n}")

    pace = Pace(5, 0.01, 0.05) if on_cpu else Pace(3, 0.004, 0)
    seconds = median_seconds([contender for _, contender in batches], pace)
    moved = bytes_in(expected) / batches[-1][0] + sum(array[0].nbytes for array in arrays)
    floor = max(
        moved / limits.bytes_per_second, operation.flops_per_cube * n**3 / limits.flops_per_second
    )
    return [*(time / count for time, (count, _) in zip(seconds, batches, strict=True)), floor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", choices=DEVICES)
    parser.add_argument("--ops", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument("--orders", nargs="+", type=int, default=ORDERS)
    parser.add_argument("--save", type=Path, help="a JSON file for the times")
    arguments = parser.parse_args()
    sides = sides_on(*arguments.devices)
    limits = measure_limits(sides)

    print(f"{describe(sides)}. Limits: {limits}.\n")
    print(f"{'n':<16}" + "".join(f"{n:>7}" for n in arguments.orders))
    curves = {}
    for name in arguments.ops:
        try:
            times = [measure(OPERATIONS[name], n, sides, limits) for n in arguments.orders]
        except RuntimeError as error:
            print(f"{name} failed: {error}")
            continue
        labels = [*arguments.devices, "PyTorch", "limit"]
        curves[name] = dict(zip(labels, zip(*times, strict=True), strict=True))
        for position, device in enumerate(arguments.devices):
            ratios = (each[-2] / each[position] for each in times)
            cells = "".join(f" {ratio:>6.{2 if ratio < 100 else 0}f}" for ratio in ratios)
            print(f"{name:<9}{device:<7}{cells}", flush=True)
    if arguments.save:
        record = {"machine": describe(sides), "orders": arguments.orders, "seconds": curves}
        arguments.save.write_text(json.dumps(record))
    sys.exit(len(curves) < len(arguments.ops))


if __name__ == "__main__":
    main()
