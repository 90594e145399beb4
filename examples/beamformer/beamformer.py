"""Compares a minimum-variance beamformer with a Dolph-Chebyshev taper on every device.

The sensors stand evenly spaced in a line. Snapshots are [bins, sensors, time], complex.
"""

import argparse
import math
import sys
import time
from dataclasses import dataclass

import rushlight as torch
from rushlight import Tensor


@dataclass(frozen=True)
class Settings:
    angle: float = 0  # The direction to listen in, in degrees from broadside.
    spacing: tuple[float, float] = (0.25, 0.5)  # In wavelengths, at the first and the last bin.
    loading: float = 1e-3  # Added to each covariance's diagonal, as a share of its mean.
    sidelobes: float = 30  # How far the taper's side lobes lie below its main lobe, in decibels.


def power(signal: Tensor) -> Tensor:
    magnitude = signal.abs()
    return magnitude * magnitude


def steering(snapshots: Tensor, angle: float, settings: Settings) -> Tensor:
    """What each sensor sees of a unit wave from `angle`: [bins, sensors, 1]."""
    bins, sensors, _ = snapshots.shape
    real, device = snapshots.real.dtype, snapshots.device
    spacing = torch.linspace(*settings.spacing, bins, dtype=real, device=device)
    position = spacing[:, None, None] * torch.arange(sensors, dtype=real, device=device)[:, None]
    return torch.exp(position * (2j * math.pi * math.sin(math.radians(angle))))


def minimum_variance_weights(snapshots: Tensor, wanted: Tensor, loading: float) -> Tensor:
    """Capon's weights: the least output power that leaves the wanted wave unchanged."""
    _, sensors, steps = snapshots.shape
    # At unit power one loading suits every bin. The tiny term keeps a silent bin finite.
    scaled = snapshots / torch.sqrt(power(snapshots).mean((1, 2), keepdim=True) + 1e-36)
    identity = torch.eye(sensors, dtype=snapshots.dtype, device=snapshots.device)
    covariance = torch.baddbmm(identity, scaled, scaled.mH, beta=loading, alpha=1 / steps)
    direction = torch.linalg.solve(covariance, wanted)
    return direction / (wanted.mH @ direction)


def chebyshev_taper(snapshots: Tensor, sidelobes: float) -> Tensor:
    """Dolph's taper, [sensors, 1], of sum 1: the inverse transform of a Chebyshev polynomial."""
    sensors = snapshots.shape[1]
    real, device = snapshots.real.dtype, snapshots.device
    order = sensors - 1
    ratio = torch.full((), 10 ** (sidelobes / 20), dtype=real, device=device)
    peak = torch.cosh(torch.acosh(ratio) / order)
    index = torch.arange(sensors, dtype=real, device=device)
    half_phase = index * (math.pi / sensors)
    # With complex numbers, cosh(n acosh x) is the polynomial on both sides of |x| = 1.
    x = (peak * torch.cos(half_phase)).to(snapshots.dtype)
    pattern = torch.cosh(order * torch.acosh(x)).real
    taper = torch.cos((2 * index - order)[:, None] * half_phase) @ pattern
    return (taper / taper.sum())[:, None]


def beamform(snapshots: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """The minimum-variance and the tapered output, each [bins, time]."""
    wanted = steering(snapshots, settings.angle, settings)
    adaptive = minimum_variance_weights(snapshots, wanted, settings.loading)
    tapered = wanted * chebyshev_taper(snapshots, settings.sidelobes)
    return (adaptive.mH @ snapshots).squeeze(1), (tapered.mH @ snapshots).squeeze(1)


def suppression(snapshots: Tensor, output: Tensor) -> float:
    """How much weaker `output` is than one sensor's signal, in decibels.

    Since the wanted wave passes unchanged, all that is gone was interference and noise.
    """
    return 10 * math.log10(float(power(snapshots).mean() / power(output).mean()))


def simulate(settings: Settings) -> Tensor:
    """A weak source in the chosen direction, two that are 30 dB stronger, and sensor noise."""
    bins, sensors, steps = 257, 8, 400
    torch.manual_seed(0)
    snapshots = 0.3 * torch.randn(bins, sensors, steps, dtype=torch.complex64)
    for offset, amplitude in (0, 1), (25, 31.6), (-40, 31.6):
        wave = steering(snapshots, settings.angle + offset, settings)
        snapshots.baddbmm_(
            wave, torch.randn(bins, 1, steps, dtype=torch.complex64), alpha=amplitude
        )
    return snapshots


def read_snapshots(path: str) -> Tensor:
    snapshots = torch.load(path)
    shape = list(snapshots.shape)
    if not snapshots.is_complex() or len(shape) != 3 or 0 in shape or shape[1] < 2:
        raise ValueError(
            f"{path} holds {snapshots.dtype} of shape {shape}; "
            "expected complex bins x sensors x time, with at least 2 sensors"
        )
    # Only a number that is not finite gives anything but 0 when it is taken from itself.
    if (snapshots - snapshots).sum().item() != 0:
        raise ValueError(f"{path} holds NaN or infinity; expected finite snapshots")
    return snapshots


def available_devices() -> list[str]:
    counts = {"cuda": torch.cuda.device_count(), "vulkan": torch.vulkan.device_count()}
    return ["cpu", *(f"{kind}:{index}" for kind in counts for index in range(counts[kind]))]


def report(snapshots: Tensor, settings: Settings) -> Tensor:
    """Prints one row of the table and returns the minimum-variance output."""
    device = snapshots.device
    module = getattr(torch, device.type)
    beamform(snapshots, settings)  # The first run compiles a GPU's kernels.
    module.synchronize(device)
    start = time.perf_counter()
    adaptive, tapered = beamform(snapshots, settings)
    module.synchronize(device)
    milliseconds = 1e3 * (time.perf_counter() - start)
    print(
        f"{device!s:<10} {suppression(snapshots, adaptive):13.2f} dB "
        f"{suppression(snapshots, tapered):12.2f} dB {milliseconds:9.2f} ms  "
        f"{module.get_device_name(device)}"
    )
    return adaptive


def run(arguments: argparse.Namespace) -> None:
    settings = Settings(
        arguments.angle, tuple(arguments.spacing), arguments.loading, arguments.sidelobes
    )
    if settings.loading < 0 or settings.sidelobes <= 0:
        raise ValueError("expected a loading of at least 0 and side lobes above 0 dB")
    path = arguments.snapshots
    snapshots = read_snapshots(path) if path else simulate(settings)
    print(f"{path or 'Simulated scene'}: {list(snapshots.shape)} bins x sensors x time\n")
    print("Interference suppressed:")
    print(f"{'device':<10} {'minimum variance':>16} {'Dolph-Chebyshev':>15} {'time':>12}")

    outputs = []
    for device in [arguments.device] if arguments.device else available_devices():
        if arguments.device or torch.supports_dtype(device, snapshots.dtype):
            outputs.append(report(snapshots.to(device), settings))
        else:
            print(f"{device:<10} has no float64")
    torch.save(outputs[0], arguments.output)
    print(f"\nSaved the minimum-variance output to {arguments.output}")


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("snapshots", nargs="?", help="a .npy file of snapshots; simulated if left out")
    add("--output", default="beamformed.npy", help="where the minimum-variance output goes")
    add("--device", help="use only this device")
    add("--angle", type=number, default=Settings.angle, help="degrees from broadside to listen at")
    add(
        "--spacing",
        type=number,
        nargs=2,
        default=Settings.spacing,
        metavar=("FIRST", "LAST"),
        help="sensor spacing in wavelengths at the first and last bin",
    )
    add("--loading", type=number, default=Settings.loading, help="diagonal loading")
    add("--sidelobes", type=number, default=Settings.sidelobes, help="the taper's, in dB")
    try:
        run(parser.parse_args())
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"beamformer: {error}")


if __name__ == "__main__":
    main()
