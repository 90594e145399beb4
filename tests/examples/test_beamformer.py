import importlib
import re
import struct
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from scipy.io import wavfile
from scipy.signal.windows import chebwin

import rushlight as torch
from support import BUILD, ROOT, require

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


RATE = 16000


def recording(sensors=6, seconds=1):
    """A quiet voice at 20 degrees and a loud one at -45, 5 cm apart; also the first alone."""
    rng = np.random.default_rng(0)
    frequencies = np.fft.rfftfreq(seconds * RATE, 1 / RATE)

    def voice(degrees, amplitude):
        spectrum = np.fft.rfft(rng.normal(size=seconds * RATE)) * (abs(frequencies - 2000) < 1200)
        lead = np.arange(sensors) * 0.05 * np.sin(np.radians(degrees)) / 343
        return amplitude * np.fft.irfft(spectrum * np.exp(2j * np.pi * np.outer(lead, frequencies)))

    wanted = voice(20, 0.03)
    noise = 0.002 * rng.normal(size=wanted.shape)
    return (wanted + voice(-45, 0.3) + noise).T, wanted[0]


def write_extensible_24_bits(path, samples):
    """As recorders write many channels, and with a chunk of odd length to step over."""
    channels = samples.shape[1]
    data = np.ascontiguousarray(samples * 2**31, "<i4")[..., None].view("u1")[..., 1:].tobytes()
    header = struct.pack("<HHIIHH", 0xFFFE, channels, RATE, 3 * channels * RATE, 3 * channels, 24)
    header += struct.pack("<HHIH", 22, 24, 0, 1) + bytes.fromhex("000000001000800000aa00389b71")
    body = b"WAVEfmt (\0\0\0" + header + b"note\1\0\0\0x\0data" + struct.pack("<I", len(data))
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body) + len(data)) + body + data)


WRITERS = {
    "uint8": lambda path, x: wavfile.write(path, RATE, np.uint8(np.round(x * 128 + 128))),
    "int16": lambda path, x: wavfile.write(path, RATE, np.int16(x * 2**15)),
    "int24": write_extensible_24_bits,
    "float32": lambda path, x: wavfile.write(path, RATE, np.float32(x)),
    "float64": lambda path, x: wavfile.write(path, RATE, x),
}


@pytest.mark.parametrize("encoding", WRITERS)
def test_the_wanted_voice_is_recovered_from_a_recording(beamformer, tmp_path, encoding):
    samples, wanted = recording()
    WRITERS[encoding](tmp_path / "room.WAV", samples)
    options = "--angle 20 --distance 0.05 --frame 256 --loading 0.01 --device cpu"
    assert printed_decibels(beamformer("room.WAV", *options.split()))[0] > 18
    rate, heard = wavfile.read(tmp_path / "beamformed.wav")
    assert rate == RATE
    # At one sensor, the error is ten times the voice.
    assert np.linalg.norm(heard - wanted) < 0.3 * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda contents: b"not a sound", "expected a WAV file"),
        (lambda contents: contents[:30], "no format chunk"),
        (lambda contents: contents[:44], "is empty"),
        (lambda contents: contents[:500], "one frame"),
        (lambda contents: contents[:20] + b"\x55" + contents[21:], "encoding 85"),
        (lambda contents: contents[:22] + b"\0" + contents[23:], "damaged"),
    ],
)
def test_a_bad_recording_gives_one_line(beamformer, tmp_path, damage, message):
    path = tmp_path / "room.wav"
    WRITERS["int16"](path, recording()[0])
    path.write_bytes(damage(path.read_bytes()))
    result = beamformer("room.wav")
    assert result.returncode == 1
    assert re.fullmatch(f"beamformer: room.wav .*{message}.*\n", result.stderr)


def test_the_pattern_passes_the_source_and_has_nulls_at_the_others(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples/beamformer")
    example = importlib.import_module("beamformer")
    settings, degrees = example.Settings(), torch.tensor([0.0, 25, -40])
    patterns = example.beam_patterns(example.simulate(settings), degrees, settings)
    adaptive, tapered = (pattern[-1].numpy() for pattern in patterns.values())
    assert adaptive[0] == pytest.approx(0, abs=1e-3)
    assert max(adaptive[1:]) < -40
    waves = np.exp(1j * np.pi * np.outer(np.sin(np.radians(degrees.numpy())), np.arange(8)))
    response = waves @ chebwin(8, 30) / chebwin(8, 30).sum()
    assert tapered == pytest.approx(20 * np.log10(abs(response)), abs=0.01)

    example.pattern.draw(str(tmp_path / "pattern.svg"), degrees, patterns)
    assert "Dolph-Chebyshev" in (tmp_path / "pattern.svg").read_text()
