"""Times every core operator beside PyTorch, small and large: python -m bench.sweep DEVICE

Each ratio is PyTorch's time over ours. Vulkan is held against PyTorch's CUDA on the same GPU.
"""

import argparse
import functools
import statistics
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.row import Array
from bench.sides import DEVICES, Side, sides_on
from bench.sweep_cases import CASES, FACTORIES, HEAVY
from bench.sweep_inputs import INPUTS
from bench.timing import Contender, Pace, median_seconds, show_seconds

SMALL_EDGE = 6
# About 10 million elements on the CPU, and 64 million on a GPU.
LARGE_EDGES = {"cpu": 3162, "cuda": 8000, "vulkan": 8000}
SAMPLED_ELEMENTS = 4096


class NotInPyTorchError(Exception):
    """PyTorch lacks the operator on this device."""


@functools.cache
def array(name: str, edge: int) -> Array:
    return INPUTS[name](edge)


@functools.cache
def tensor(side: Side, name: str, edge: int) -> Any:
    return side.library.from_numpy(array(name, edge)).to(side.device, copy=True)


def contender(side: Side, case: str, edge: int) -> Contender:
    source = CASES[case]
    code = compile(source, "<case>", "eval")
    names = {name: tensor(side, name, edge) for name in code.co_names if name in INPUTS}
    if case in FACTORIES:
        source = f"{source.removesuffix(')')}, device=device)"
    names |= {"torch": side.library, "n": edge, "device": side.library.device(side.device)}
    return Contender(eval(f"lambda: {source}", names), side.module.synchronize)


def samples_of(result: Any) -> Iterator[Array]:
    """Some elements of each result. Indices are left out, since ties may be broken either way."""
    if isinstance(result, tuple | list):
        for part in result[:1] if hasattr(result, "indices") else result:
            yield from samples_of(part)
    elif hasattr(result, "reshape"):
        some = result.reshape(-1)[:: result.numel() // SAMPLED_ELEMENTS + 1].cpu()
        yield np.asarray(some.tolist(), dtype=complex)
    else:
        yield np.asarray([result], dtype=complex)


def measure(name: str, sides: list[Side], edge: int, pace: Pace) -> list[float]:
    contenders = [contender(side, name, edge) for side in sides]
    try:
        expected = np.concatenate(list(samples_of(contenders[1].work())))
    except NotImplementedError as error:
        raise NotInPyTorchError from error
    result = np.concatenate(list(samples_of(contenders[0].work())))
    if not np.linalg.norm(result - expected) <= 1e-3 * np.linalg.norm(expected):
        raise AssertionError(f"{name} at edge {edge}: the results differ")
    return median_seconds(contenders, pace)


def summary(size: str, ratios: dict[str, float]) -> str:
    slow = [f"{name} {ratios[name]:.2f}" for name in sorted(ratios, key=ratios.__getitem__)]
    count = sum(ratio < 0.5 for ratio in ratios.values())
    return (
        f"{size}: geometric mean {statistics.geometric_mean(ratios.values()):.2f} over "
        f"{len(ratios)} operators, {count} under 0.5; lowest: {', '.join(slow[: count + 5])}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=DEVICES)
    parser.add_argument("--ops", default="", help="only these, as in add,sum")
    parser.add_argument("--edge", type=int, help="of the large matrices")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sides = sides_on(arguments.device)
    large = arguments.edge or LARGE_EDGES[arguments.device]
    settle = 0.01 if arguments.device == "cpu" else 0
    paces = {"Small": Pace(5, 0.002, 0), "Large": Pace(3, 0.004, settle)}

    ratios: dict[str, dict[str, float]] = {size: {} for size in paces}
    failures = []
    print("| Operator | Small: ours, PyTorch | Ratio | Large: ours, PyTorch | Ratio |")
    print("|---" * 5 + "|")
    for name in arguments.ops.split(",") if arguments.ops else sorted(CASES):
        edges = {"Small": SMALL_EDGE, "Large": large // 2 if name in HEAVY else large}
        cells = [name]
        try:
            for size, pace in paces.items():
                ours, theirs = measure(name, sides, edges[size], pace)
                ratios[size][name] = theirs / ours
                cells += [f"{show_seconds(ours)}, {show_seconds(theirs)}", f"{theirs / ours:.2f}"]
        except NotInPyTorchError:
            cells.append("not in PyTorch on this device")
        except Exception as error:
            failures.append(name)
            cells.append(f"failed: {error!r:.120}")
        print(f"| {' | '.join(cells)} |", flush=True)
    print("", *(summary(size, found) for size, found in ratios.items() if found), sep="\n")
    if failures:
        raise SystemExit(f"failed: {' '.join(failures)}")


if __name__ == "__main__":
    main()
