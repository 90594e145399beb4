"""Measures size, build and start-up costs beside PyTorch: python -m bench.footprint BUILD_FOLDER"""

import argparse
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.timing import show_seconds

ROOT = Path(__file__).parents[1]
Command = list[str | Path]


def run(command: Command, **environment: str) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def seconds_to_run(command: Command, **environment: str) -> float:
    start = time.perf_counter()
    run(command, **environment)
    return time.perf_counter() - start


def printed_seconds(command: Command) -> float:
    return float(run(command))


def compare(
    name: str,
    target: int,
    rounds: int,
    measure: Callable[[Command], float],
    commands: list[Command],
) -> None:
    times = [[measure(command) for command in commands] for _ in range(rounds)]
    ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    ratio = f"{theirs / ours:.1f}" + ("" if theirs / ours >= target else " (short)")
    print(f"| {name} | {show_seconds(ours)} | {show_seconds(theirs)} | {ratio} | {target} |")


def compile_commands(build: Path, scratch: Path) -> list[Command]:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit("bench.footprint: PyTorch is not installed")
    torch = Path(spec.origin).parent

    def command(name: str, includes: list[Path], libraries: list[Path], *flags: str) -> Command:
        return [
            *("c++", "-std=c++20", "-O2", ROOT / "bench/small_add.cpp", "-o", scratch / name),
            *(f"-I{folder}" for folder in includes),
            *(flag for folder in libraries for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")),
            *flags,
        ]

    return [
        command(
            "ours", [ROOT / "include", build / "generated/include"], [build / "src"], "-lrushlight"
        ),
        command(
            "theirs",
            [
                torch / "include",
                torch / "include/torch/csrc/api/include",
                Path(sys.prefix, "include"),
            ],
            [torch / "lib", Path(sys.prefix, "lib")],
            *("-DLIBTORCH", "-ltorch_cpu", "-lc10"),
        ),
    ]


def import_command(module: str) -> Command:
    code = f"from time import perf_counter as now; t = now(); import {module}; print(now() - t)"
    return [sys.executable, "-c", code]


def clean_build_seconds(scratch: Path) -> float:
    options = [
        "-DRUSHLIGHT_PYTHON=ON",
        "-DRUSHLIGHT_EXAMPLES=OFF",
        f"-DPython_EXECUTABLE={sys.executable}",
    ]
    configuring = seconds_to_run(["cmake", "-S", ROOT, "-B", scratch, "-GNinja", *options])
    return configuring + seconds_to_run(["cmake", "--build", scratch, "-j2"], CCACHE_DISABLE="1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--no-build", action="store_true", help="leave out the clean build")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    print("| Cost | rushlight | PyTorch | Ratio | Target |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        run(["strip", build / "src/librushlight.so", "-o", scratch / "stripped"])
        megabytes = (scratch / "stripped").stat().st_size / 1e6
        print(f"| Stripped library | {megabytes:.1f} MB | | | 25 MB |")
        compare(
            "Compile a small C++ program", 10, 3, seconds_to_run, compile_commands(build, scratch)
        )
        compare(
            "`a + b` on 3 elements from C++",
            6,
            5,
            printed_seconds,
            [[scratch / "ours"], [scratch / "theirs"]],
        )
        compare(
            "`import`",
            20,
            7,
            printed_seconds,
            [import_command("rushlight"), import_command("torch")],
        )
        if not arguments.no_build:
            seconds = clean_build_seconds(scratch / "build")
            print(f"| Clean build of library and extension, 2 jobs | {seconds:.0f} s | | | 600 s |")


if __name__ == "__main__":
    main()
