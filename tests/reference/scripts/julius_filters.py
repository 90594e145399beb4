"""julius: outputs and gradients, which its own tests do not compare."""

import julius
import torch
from record import normal, report

device = "cuda" if torch.cuda.is_available() else "cpu"
kernel = normal(3, 2, 300).to(device)
filters = {
    "resample": lambda x: julius.resample_frac(x, 441, 160),
    "lowpass": lambda x: julius.lowpass_filters(x, [0.05, 0.2], fft=False),
    "bandpass": lambda x: julius.bandpass_filter(x, 0.01, 0.1),
    "bands": lambda x: julius.split_bands(x, 16000, n_bands=4),
    "fft_conv1d": lambda x: julius.fft_conv1d(x, kernel, stride=3, padding=5),
}
for name, apply in filters.items():
    x = normal(2, 2, 3001).to(device).requires_grad_()
    y = apply(x)
    y.square().sum().backward()
    report(**{name: y, f"{name} gradient": x.grad})
