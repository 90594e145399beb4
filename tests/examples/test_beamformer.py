import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from scipy.signal.windows import chebwin

from support import require

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("RUSHLIGHT_BUILD", ROOT / "build"))
COMMANDS = {
    "cpp": [BUILD / "examples/beamformer"],
    "python": [sys.executable, ROOT / "examples/beamformer/beamformer.py"],
}

pytestmark = pytest.mark.filterwarnings("ignore:This window is not suitable")


@pytest.fixture(params=COMMANDS)
def beamformer(request, tmp_path):
    def run(*arguments):
        command = [*COMMANDS[request.param], *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def steering(bins, sensors, degrees):
    position = np.outer(np.linspace(0.3, 0.45, bins), np.arange(sensors))
    return np.exp(2j * np.pi * position * np.sin(np.radians(degrees)))


def scene(bins, sensors, steps):
    rng = np.random.default_rng(sensors)

    def noise(*shape):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    snapshots = noise(bins, sensors, steps)
    for degrees, amplitude in (10, 1), (42, 10), (-30, 6):
        snapshots += amplitude * steering(bins, sensors, degrees)[..., None] * noise(bins, 1, steps)
    return snapshots


def reference(snapshots, degrees, loading, sidelobes):
    bins, sensors, steps = snapshots.shape
    taper = chebwin(sensors, sidelobes)
    adaptive, tapered = [], []
    for x, wanted in zip(snapshots.astype(complex), steering(bins, sensors, degrees), strict=True):
        covariance = x @ x.conj().T / steps
        covariance += loading * np.trace(covariance) / sensors * np.eye(sensors)
        direction = scipy.linalg.solve(covariance, wanted)
        adaptive.append((direction / np.vdot(wanted, direction)).conj() @ x)
        tapered.append((wanted * taper / taper.sum()).conj() @ x)
    return np.array(adaptive), np.array(tapered)


def printed_decibels(result):
    assert result.returncode == 0, result.stderr
    return [float(number) for number in re.findall(r"(\S+) dB", result.stdout)]


@pytest.mark.parametrize(
    ("dtype", "sensors", "tolerance"), [("complex64", 8, 2e-4), ("complex128", 13, 1e-12)]
)
def test_agrees_with_numpy_and_scipy(beamformer, tmp_path, device, dtype, sensors, tolerance):
    require(device, dtype)
    snapshots = np.asfortranarray(scene(9, sensors, 60).astype(dtype))
    np.save(tmp_path / "snapshots.npy", snapshots)
    options = "--angle 10 --spacing 0.3 0.45 --loading 0.01 --sidelobes 35 --output y.npy"
    printed = printed_decibels(beamformer("snapshots.npy", "--device", device, *options.split()))

    outputs = reference(snapshots, 10, 0.01, 35)
    saved = np.load(tmp_path / "y.npy")
    assert saved.dtype == dtype
    assert np.linalg.norm(saved - outputs[0]) < tolerance * np.linalg.norm(outputs[0])
    expected = [10 * np.log10(np.mean(abs(snapshots) ** 2) / np.mean(abs(y) ** 2)) for y in outputs]
    assert printed == pytest.approx(expected, abs=0.006)


def test_adapting_beats_the_taper_on_the_simulated_scene(beamformer, tmp_path, device):
    adaptive, tapered = printed_decibels(beamformer("--device", device))
    # The sensors see 2,000 times the wanted power, which is 33 dB.
    assert 32 < adaptive < 33.5
    assert tapered < adaptive - 10
    assert np.load(tmp_path / "beamformed.npy").shape == (257, 400)


def test_a_silent_bin_stays_silent(beamformer, tmp_path):
    snapshots = scene(3, 4, 20).astype("complex64")
    snapshots[0] = 0
    np.save(tmp_path / "snapshots.npy", snapshots)
    assert np.isfinite(printed_decibels(beamformer("snapshots.npy"))).all()
    assert not np.load(tmp_path / "beamformed.npy")[0].any()


@pytest.mark.parametrize(
    ("snapshots", "message"),
    [
        (np.ones((3, 4, 5)), "expected complex"),
        (np.ones((4, 5), complex), r"shape \[4, 5\]"),
        (np.ones((3, 1, 5), complex), "at least 2 sensors"),
        (np.full((3, 4, 5), np.inf, complex), "expected finite"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_gives_one_line(beamformer, tmp_path, snapshots, message):
    if snapshots is not None:
        np.save(tmp_path / "snapshots.npy", snapshots)
    result = beamformer("snapshots.npy")
    assert result.returncode == 1
    assert re.fullmatch(f"beamformer: .*{message}.*\n", result.stderr)
