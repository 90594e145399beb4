"""Draws how strongly beamformers pass a wave from each direction."""

from rushlight import Tensor

FLOOR_DECIBELS = -70


def draw(path: str, degrees: Tensor, patterns: dict[str, Tensor]) -> None:
    """Each pattern is [bins, directions], in decibels."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise RuntimeError("a plot needs matplotlib: pip install matplotlib") from None

    figure = Figure(figsize=(12, 4), layout="constrained")
    cut, *maps = figure.subplots(1, 1 + len(patterns), sharex=True)
    for axes, (name, pattern) in zip(maps, patterns.items(), strict=True):
        middle = len(pattern) // 2
        cut.plot(degrees.tolist(), pattern[middle].tolist(), label=name)
        cut.set(title=f"Bin {middle}", ylabel="Gain in dB", ylim=(FLOOR_DECIBELS, 10))
        image = axes.imshow(
            pattern.clamp(min=FLOOR_DECIBELS).tolist(),
            aspect="auto",
            origin="lower",
            extent=(float(degrees[0]), float(degrees[-1]), 0, len(pattern)),
            vmin=FLOOR_DECIBELS,
            vmax=10,
        )
        axes.set(title=name, ylabel="Frequency bin")
    cut.legend()
    figure.colorbar(image, ax=maps, label="Gain in dB")
    figure.supxlabel("Degrees from broadside")
    figure.savefig(path)
