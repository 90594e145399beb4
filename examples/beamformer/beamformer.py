"""Compares a minimum-variance beamformer with a Dolph-Chebyshev taper on every device.

The sensors stand evenly spaced in a line. Snapshots are [bins, sensors, time], complex.
"""

import argparse
import math
import sys
import time
from dataclasses import dataclass, replace

import pattern
import rushlight as torch
import wav
from rushlight import Tensor

SPEED_OF_SOUND = 343  # In metres a second, in air at 20 degrees Celsius.


@dataclass(frozen=True)
class Settings:
    angle: float = 0  # The direction to listen in, in degrees from broadside to the last sensor.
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
    response = torch.cosh(order * torch.acosh(x)).real
    taper = torch.cos((2 * index - order)[:, None] * half_phase) @ response
    return (taper / taper.sum())[:, None]


def weights(snapshots: Tensor, settings: Settings) -> dict[str, Tensor]:
    """Those of each beamformer: [bins, sensors, 1]."""
    wanted = steering(snapshots, settings.angle, settings)
    return {
        "minimum variance": minimum_variance_weights(snapshots, wanted, settings.loading),
        "Dolph-Chebyshev": wanted * chebyshev_taper(snapshots, settings.sidelobes),
    }


def beamform(snapshots: Tensor, settings: Settings) -> list[Tensor]:
    """The minimum-variance and the tapered output, each [bins, time]."""
    return [(each.mH @ snapshots).squeeze(1) for each in weights(snapshots, settings).values()]


def beam_patterns(snapshots: Tensor, degrees: Tensor, settings: Settings) -> dict[str, Tensor]:
    """Each beamformer's gain for a wave from each direction: [bins, directions], in decibels."""
    waves = torch.cat([steering(snapshots, angle, settings) for angle in degrees.tolist()], -1)
    return {
        name: 10 * power(each.mH @ waves).squeeze(1).log10()
        for name, each in weights(snapshots, settings).items()
    }


def analyse(samples: Tensor, frame: int) -> Tensor:
    """The snapshots of [sensors, time] samples, in frames that overlap by three quarters."""
    window = torch.hann_window(frame, device=samples.device)
    return torch.stft(samples, frame, window=window, return_complex=True).transpose(0, 1)


def synthesise(output: Tensor, frame: int, length: int) -> Tensor:
    """The samples that [bins, time] of such frames stand for."""
    window = torch.hann_window(frame, device=output.device)
    return torch.istft(output, frame, window=window, length=length)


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


def is_wav(path: str | None) -> bool:
    return (path or "").lower().endswith(".wav")


def check_finite(path: str, values: Tensor) -> None:
    if not values.isfinite().all():
        raise ValueError(f"{path} holds NaN or infinity; expected finite numbers")


def read_sound(path: str, frame: int) -> wav.Sound:
    sound = wav.read(path)
    if len(sound.samples) < 2 or sound.samples.shape[1] < frame:
        raise ValueError(
            f"{path} holds {list(sound.samples.shape)} channels x samples; "
            "expected at least 2 channels and one frame"
        )
    check_finite(path, sound.samples)
    return sound


def read_snapshots(path: str) -> Tensor:
    snapshots = torch.load(path)
    if not isinstance(snapshots, Tensor):
        raise ValueError(f"{path} holds a {type(snapshots).__name__}; expected one array")
    shape = list(snapshots.shape)
    if not snapshots.is_complex() or len(shape) != 3 or 0 in shape or shape[1] < 2:
        raise ValueError(
            f"{path} holds {snapshots.dtype} of shape {shape}; "
            "expected complex bins x sensors x time, with at least 2 sensors"
        )
    check_finite(path, snapshots)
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


def compare(snapshots: Tensor, settings: Settings, arguments: argparse.Namespace) -> Tensor:
    """Prints the table, draws any plot, and returns the first device's minimum-variance output."""
    name = arguments.input or "Simulated scene"
    print(f"{name}: {list(snapshots.shape)} bins x sensors x time\n")
    print("Interference suppressed:")
    print(f"{'device':<10} {'minimum variance':>16} {'Dolph-Chebyshev':>15} {'time':>12}")

    outputs = []
    for device in [arguments.device] if arguments.device else available_devices():
        if arguments.device or torch.supports_dtype(device, snapshots.dtype):
            outputs.append(report(snapshots.to(device), settings))
        else:
            print(f"{device:<10} has no float64")
    if arguments.plot:
        degrees = torch.linspace(-90, 90, 361)
        pattern.draw(arguments.plot, degrees, beam_patterns(snapshots, degrees, settings))
    return outputs[0]


def run_on_sound(settings: Settings, arguments: argparse.Namespace, destination: str) -> None:
    samples, rate = read_sound(arguments.input, arguments.frame)
    # The bins run from zero to half the rate.
    settings = replace(settings, spacing=(0, arguments.distance * rate / 2 / SPEED_OF_SOUND))
    output = compare(analyse(samples, arguments.frame), settings, arguments)
    if is_wav(destination):
        heard = synthesise(output, arguments.frame, samples.shape[1])
        wav.write(destination, wav.Sound(heard[None], rate))
    else:
        torch.save(output, destination)


def run(arguments: argparse.Namespace) -> None:
    settings = Settings(
        arguments.angle, tuple(arguments.spacing), arguments.loading, arguments.sidelobes
    )
    if settings.loading < 0 or settings.sidelobes <= 0:
        raise ValueError("expected a loading of at least 0 and side lobes above 0 dB")
    if arguments.frame < 4 or arguments.frame % 4:
        raise ValueError(f"--frame is '{arguments.frame}'; expected a positive multiple of 4")
    path = arguments.input
    destination = arguments.output or ("beamformed.wav" if is_wav(path) else "beamformed.npy")
    if is_wav(path):
        run_on_sound(settings, arguments, destination)
    elif is_wav(destination):
        raise ValueError("the output is a .wav file; expected one as the input too")
    else:
        snapshots = read_snapshots(path) if path else simulate(settings)
        torch.save(compare(snapshots, settings, arguments), destination)
    print(f"\nSaved the minimum-variance output to {destination}")


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add(
        "input",
        nargs="?",
        help="a .wav file with a channel for each sensor, or a .npy file of snapshots; "
        "simulated if left out",
    )
    add("--output", help="where the minimum-variance output goes, if not to beamformed.wav or .npy")
    add("--plot", metavar="IMAGE", help="draw the beam patterns into this .png, .svg or .pdf file")
    add("--device", help="use only this device")
    add("--angle", type=number, default=Settings.angle, help="degrees from broadside to listen at")
    add("--distance", type=number, default=0.04, help="for a .wav file: metres between sensors")
    add("--frame", type=int, default=512, help="for a .wav file: the samples in each transform")
    add(
        "--spacing",
        type=number,
        nargs=2,
        default=Settings.spacing,
        metavar=("FIRST", "LAST"),
        help="otherwise: that distance in wavelengths at the first and last bin",
    )
    add("--loading", type=number, default=Settings.loading, help="diagonal loading")
    add("--sidelobes", type=number, default=Settings.sidelobes, help="the taper's, in dB")
    try:
        run(parser.parse_args())
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"beamformer: {error}")


if __name__ == "__main__":
    main()
