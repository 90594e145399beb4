"""`stft` against its definition in NumPy, and `istft` as its inverse."""

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy

SIGNAL = np.random.default_rng(0).standard_normal((2, 90)).astype(np.float32)
WINDOW = np.hanning(13)[1:-1].astype(np.float32)
FRAMES = {"n_fft": 16, "hop_length": 3, "win_length": 11}


def spectrogram(signal, margins, mode="constant", transform=np.fft.rfft):
    padded = np.pad(signal, [(0, 0), margins], mode)
    frames = np.lib.stride_tricks.sliding_window_view(padded, 16, -1)[:, ::3]
    return transform(frames * np.pad(WINDOW, (2, 3))).swapaxes(1, 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, spectrogram(SIGNAL, (8, 8), "reflect")),
        ({"pad_mode": "constant"}, spectrogram(SIGNAL, (8, 8))),
        ({"pad_mode": "replicate"}, spectrogram(SIGNAL, (8, 8), "edge")),
        ({"pad_mode": "circular"}, spectrogram(SIGNAL, (8, 8), "wrap")),
        ({"center": False, "normalized": True}, spectrogram(SIGNAL, (0, 0)) / 4),
        ({"center": False, "align_to_window": True}, spectrogram(SIGNAL, (2, 3))),
        ({"onesided": False}, spectrogram(SIGNAL, (8, 8), "reflect", np.fft.fft)),
    ],
)
def test_values(device, options, expected):
    signal, window = to_device(SIGNAL, device), to_device(WINDOW, device)
    found = torch.stft(signal, **FRAMES, window=window, return_complex=True, **options)
    np.testing.assert_allclose(to_numpy(found), expected, atol=1e-5)
    parts = signal[1].stft(**FRAMES, window=window, return_complex=False, **options)
    np.testing.assert_allclose(to_numpy(parts) @ [1, 1j], expected[1], atol=1e-5)


@pytest.mark.parametrize("hop", [1, 3, 4])
def test_frames_without_a_window_are_read_where_they_lie(device, hop):
    found = torch.stft(to_device(SIGNAL[0], device), 8, hop, center=False, return_complex=True)
    frames = np.lib.stride_tricks.sliding_window_view(SIGNAL[0], 8)[::hop]
    np.testing.assert_allclose(to_numpy(found), np.fft.rfft(frames).T, atol=1e-5)


@pytest.mark.parametrize("n_fft", [15, 16])
@pytest.mark.parametrize("signal", [SIGNAL, SIGNAL[0], SIGNAL[0] + 1j * SIGNAL[1]])
def test_round_trip(device, signal, n_fft):
    options = FRAMES | {"n_fft": n_fft, "window": to_device(WINDOW, device), "normalized": True}
    spectra = torch.stft(to_device(signal, device), **options, return_complex=True)
    found = spectra.istft(**options, length=90, return_complex=np.iscomplexobj(signal))
    np.testing.assert_allclose(to_numpy(found), signal, atol=1e-5)


def test_a_longer_length_is_padded_with_zeros(device):
    spectra = torch.stft(to_device(SIGNAL[0, :16], device), 8, center=False, return_complex=True)
    found = torch.istft(spectra, 8, center=False, length=20)
    np.testing.assert_allclose(to_numpy(found), np.pad(SIGNAL[0, :16], (0, 4)), atol=1e-5)


def test_a_window_that_loses_samples_is_refused(device):
    spectra = torch.ones(5, 4, dtype=torch.complex64, device=device)
    with pytest.raises(RuntimeError, match="add up to 0"):
        torch.istft(spectra, 8, window=torch.arange(8.0, device=device), center=False)


def test_derivatives():
    signal, window = (torch.tensor(x, dtype=torch.float64) for x in (SIGNAL[0, :14], WINDOW[:5]))

    def filtered(signal, window):
        spectra = torch.stft(signal, 6, 2, 5, window, return_complex=True)
        return torch.istft(spectra * spectra, 6, 2, 5, window)

    inputs = (signal.requires_grad_(), window.requires_grad_())
    assert torch.autograd.gradcheck(filtered, inputs)
    assert torch.autograd.gradgradcheck(filtered, inputs)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.real.stft(4), RuntimeError, "return_complex is not given"),
        (lambda x: x.real.int().stft(4), NotImplementedError, "int32"),
        (lambda x: x[None].stft(4), RuntimeError, r"\[batch, time\]"),
        (lambda x: x.stft(3), RuntimeError, "hop_length is 0"),
        (lambda x: x.stft(4, win_length=5), RuntimeError, "win_length <= n_fft"),
        (lambda x: x.stft(4, window=torch.ones(3)), RuntimeError, "window has shape"),
        (lambda x: x.stft(12), RuntimeError, "at least 7 samples"),
        (lambda x: x.stft(8, center=False), RuntimeError, "enough samples"),
        (lambda x: x.stft(4, pad_mode="mirror"), NotImplementedError, "mirror"),
        (lambda x: x.stft(4, onesided=True), RuntimeError, "onesided"),
        (lambda x: x.stft(4, align_to_window=True), RuntimeError, "align_to_window"),
        (lambda x: x.real.istft(8), TypeError, "complex"),
        (lambda x: x.istft(12), RuntimeError, "7 frequencies"),
        (lambda x: x.istft(8, 5, 4), RuntimeError, "at most win_length"),
        (lambda x: x.istft(8, return_complex=True), RuntimeError, "two-sided"),
        (lambda x: x.istft(8, length=-1), RuntimeError, "length is -1"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(5, 6, dtype=torch.complex64))
