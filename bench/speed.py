"""Times each row beside PyTorch and prints a Markdown table: python -m bench.speed DEVICE...

Vulkan is held against PyTorch's CUDA on the same GPU.
"""

import argparse
import re
import sys

from bench import compile_rows, core_rows, model_rows, nn_rows, science_rows
from bench.row import Row
from bench.sides import (
    DEVICES,
    Limits,
    Side,
    bytes_in,
    describe,
    measure_limits,
    race,
    relative_error,
    sides_on,
)
from bench.timing import print_line, print_titles, show_ratio, show_seconds

GROUPS = {
    "core": core_rows.ROWS,
    "linalg": science_rows.LINALG,
    "factorisations": science_rows.FACTORISATIONS,
    "fft": science_rows.TRANSFORMS,
    "sparse": science_rows.SPARSE,
    "nn": nn_rows.ROWS,
    "models": model_rows.ROWS,
    "compile": compile_rows.ROWS,
}


def measure(row: Row, size: int, sides: list[Side], limits: Limits) -> list[str]:
    arrays = row.inputs(size)
    contenders = [side.prepare(row.work, arrays) for side in sides]
    *results, expected = (contender.work() for contender in contenders)
    for side, result in zip(sides, results, strict=False):
        error = relative_error(row.compared(result), row.compared(expected))
        if not error < row.tolerance:
            raise RuntimeError(f"the results differ by {error:.2g} on {side.device}")

    *ours, theirs = race(sides, contenders)
    moved = row.held_bytes + bytes_in(expected) + sum(array.nbytes for array in arrays)
    arithmetic = row.flops(size) if row.flops else 0
    floor = max(arithmetic / limits.flops_per_second, moved / limits.bytes_per_second)
    cells = [show_seconds(theirs)]
    for side, seconds in zip(sides, ours, strict=False):
        target = row.targets[DEVICES.index(side.device)]
        cells += [show_seconds(seconds), show_ratio(theirs / seconds, target)]
        cells.append(f"{floor / seconds:.0%}")
    peaks = (side.peak_bytes(each.work) for side, each in zip(sides, contenders, strict=True))
    return [*cells, " / ".join(f"{peak / 1e6:.1f}" for peak in peaks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", choices=DEVICES)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--rows", default="", help="only rows whose name matches this pattern")
    arguments = parser.parse_args()
    sides = sides_on(*arguments.devices)
    limits = measure_limits(sides)

    print(f"{describe(sides)}. Limits: {limits}.\n")
    own = (title for name in arguments.devices for title in (name, "Ratio (target)", "Of limit"))
    print_titles(["Work", "Size", "PyTorch", *own, "Peak MB"])
    failed = False
    rows = (row for group in arguments.groups for row in GROUPS[group])
    for row in (row for row in rows if re.search(arguments.rows, row.name)):
        for size in row.cpu_sizes if "cpu" in arguments.devices else row.gpu_sizes:
            try:
                print_line([row.name, f"{size:,}", *measure(row, size, sides, limits)])
            except RuntimeError as error:
                print_line([row.name, f"{size:,}", f"failed: {error}"])
                failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
