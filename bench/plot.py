"""Draws the times that bench.scaling saved: python -m bench.plot TIMES.json CHART.svg"""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

# Each curve's legend, colour and line.
STYLES = {
    "cpu": ("rushlight", "#0072b2", "-"),
    "cuda": ("rushlight, CUDA", "#0072b2", "-"),
    "vulkan": ("rushlight, Vulkan", "#009e73", "-"),
    "PyTorch": ("PyTorch", "#d55e00", "-"),
    "limit": ("hardware limit", "#777777", "--"),
}


def use_plain_svg() -> None:
    """Text stays text, and the same times give the same file."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rushlight", "font.size": 9})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    record = json.loads(arguments.times.read_text())

    use_plain_svg()
    figure, grid = plt.subplots(2, 4, figsize=(11, 6), sharex=True, layout="constrained")
    for axes, (name, curves) in zip(grid.flat, record["seconds"].items(), strict=False):
        for key, seconds in curves.items():
            label, colour, line = STYLES[key]
            axes.loglog(record["orders"], seconds, line, color=colour, label=label)
        ticks = [2, 4, 8, 16, 32, 64, 128]
        axes.set_xticks(ticks, map(str, ticks))
        axes.minorticks_off()
        axes.grid(color="#e5e5e5")
        axes.set_title(name)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(record["machine"])
    for axes in grid[-1]:
        axes.set_xlabel("Order n")
    figure.supylabel("Seconds per float32 matrix")
    figure.savefig(arguments.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
