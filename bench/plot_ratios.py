"""Draws the first tables of a page: python -m bench.plot_ratios docs/performance.md CHART.svg

Each work has its lowest ratio over the sizes, beside its target.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt

from bench.plot import use_plain_svg

# The sections to read, and the devices whose ratios stand in each row of their tables.
SECTIONS = {"CPU": ["CPU"], "CUDA and Vulkan": ["CUDA", "Vulkan"]}
RATIO = re.compile(r"\**([\d,.]+)\**(?: \(([\d.]+)\))?")
MET, MISSED, TARGET = "#0072b2", "#d55e00", "#333333"

#: A ratio, and its target if it has one.
Result = tuple[float, float | None]


def first_table(page: str, section: str) -> Iterator[list[tuple[str, str]]]:
    """Each row's cells, with their columns' titles."""
    table = re.search(rf"^## {section}\n.*?^(\|.*?)\n\n", page, re.MULTILINE | re.DOTALL)
    if table is None:
        raise SystemExit(f"the page has no section '{section}' with a table")
    titles, _, *rows = (line.strip("| ").split(" | ") for line in table[1].splitlines())
    for row in rows:
        yield list(zip(titles, row, strict=True))


def read(page: str) -> dict[str, dict[str, list[Result]]]:
    """By work and device. Orders of matrices that share a target count as sizes of one work."""
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for section, devices in SECTIONS.items():
        for row in first_table(page, section):
            work = re.sub(
                r"n = (\d+)", lambda order: f"n near {_nearest(int(order[1]))}", row[0][1]
            )
            ratios = (RATIO.fullmatch(cell) for title, cell in row if title.startswith("Ratio"))
            for device, ratio in zip(devices, ratios, strict=True):
                if ratio is not None:
                    target = float(ratio[2]) if ratio[2] else None
                    results[work][device].append((float(ratio[1].replace(",", "")), target))
    return results


def _nearest(order: int) -> int:
    return 8 * round(order / 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    results = read(arguments.page.read_text())
    devices = [device for names in SECTIONS.values() for device in names]

    use_plain_svg()
    size = (11, 1.2 + 0.22 * len(results))
    figure, grid = plt.subplots(1, len(devices), figsize=size, sharey=True, layout="constrained")
    for axes, device in zip(grid, devices, strict=True):
        for line, by_device in enumerate(results.values()):
            if device not in by_device:
                continue
            ratio, target = min(by_device[device], key=lambda result: result[0])
            colour = MISSED if target and ratio < target else MET
            axes.plot([1, ratio], [line, line], color=colour, linewidth=5, solid_capstyle="butt")
            axes.plot(target or [], [line] if target else [], "|", color=TARGET, markersize=9)
            label = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2f}"
            axes.text(min(1.15 * max(ratio, target or 1, 1), 130), line, label, va="center")
        axes.set(xscale="log", xlim=(0.5, 120), title=device)
        axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
        axes.minorticks_off()
        axes.axvline(1, color=TARGET, linewidth=0.6)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].set_yticks(range(len(results)), list(results))
    grid[0].set_ylim(len(results), -1)
    figure.supxlabel("PyTorch's time over ours, at the worst size. A tick is the target.", size=9)
    figure.savefig(arguments.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
