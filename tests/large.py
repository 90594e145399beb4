"""What the tests of tensors beyond 32 bits share."""

import contextlib
import os

import pytest

import rushlight as torch

BEYOND = 2**31 + 12_345


def require_memory(device, gibibytes):
    if device == "cpu":
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    else:
        module = getattr(torch, torch.device(device).type)
        total = module.get_device_properties(device).total_memory
        # What earlier tests left in the cache is not free for the same GPU's other devices.
        module.empty_cache()
    if total < gibibytes * 2**30:
        pytest.skip(f"{device} has under {gibibytes} GiB")


@contextlib.contextmanager
def needing_huge_buffers(device):
    try:
        yield
    except torch.OutOfMemoryError as error:
        if "in one buffer" not in str(error):
            raise
        pytest.skip(f"{device} has no buffers of over 4 GiB")
