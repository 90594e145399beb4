"""Queued work that lasts long enough for whatever does not wait for it to come first."""

import pytest

import rushlight as torch
from support import devices

on_gpus = pytest.mark.parametrize(
    "device",
    [name for name in devices() if name != "cpu"]
    or [pytest.param(None, marks=pytest.mark.skip(reason="no GPU"))],
)

STEPS = 40

# The first round compiles kernels and takes memory, which gives the queues time to drain.
ROUNDS = range(3)


def module_of(device):
    return torch.get_device_module(device)


def backlog(device):
    """Eight elements that count up to STEPS, slowly, in the current stream."""
    is_emulated = "llvmpipe" in module_of(device).get_device_name()
    x = torch.zeros(2**15 if is_emulated else 2**26, device=device)
    for _ in range(STEPS):
        x += 1
    return x[-8:]
