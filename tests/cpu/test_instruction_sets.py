"""The choice of instruction set. To run a whole suite on a lesser set, set RUSHLIGHT_CPU."""

import platform
import shutil
from pathlib import Path

import pytest

from processes import python

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has several sets")

# A map, conversions, a reduction, a scan, rows, random numbers and small matrices in lanes.
PROGRAM = """
import math
import rushlight as torch

x = torch.arange(64.0).reshape(8, 8)
assert math.isclose(torch.sinh(x.T / 8)[1, 2].item(), math.sinh(17 / 8), rel_tol=1e-6)
assert x.to(torch.float16).to(torch.int64).tolist() == x.tolist()
assert x.sum().item() == 2016
assert x.cumsum(1)[7].tolist() == [56, 113, 171, 230, 290, 351, 413, 476]
assert math.isclose(x.view(-1).softmax(0)[63].item(), 1 - 1 / math.e, rel_tol=1e-6)
assert abs(torch.randn(1000).sum().item()) < 300
eyes = torch.eye(8).expand(20, 8, 8)
assert torch.linalg.solve(eyes, eyes @ x)[19].tolist() == x.tolist()
print(torch.cpu.get_device_properties().details)
"""


def run(limit, *emulator):
    return python("-c", PROGRAM, under=emulator, check=False, RUSHLIGHT_CPU=limit)


@pytest.mark.parametrize(
    ("limit", "feature"), [("baseline", "sse4_2"), ("avx2", "avx2"), ("avx512", "avx512vl")]
)
def test_the_environment_caps_the_set(limit, feature):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor lacks {feature}")
    finished = run(limit)
    assert finished.stdout.split() == [limit], finished.stderr


def test_an_unknown_set_is_an_error():
    assert "RUSHLIGHT_CPU is 'mmx'; expected baseline, avx2 or avx512" in run("mmx").stderr


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="qemu-x86_64 is not installed")
def test_a_processor_without_avx_gets_the_baseline():
    finished = run("avx512", "qemu-x86_64", "-cpu", "Nehalem")
    assert finished.stdout.split() == ["baseline"], finished.stderr


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="qemu-x86_64 is not installed")
def test_openblas_uses_avx2_on_a_processor_that_it_does_not_know():
    program = """
import ctypes
import rushlight as torch

assert (torch.ones(70, 70) @ torch.ones(70, 70)).sum().item() == 70**3
name = ctypes.CDLL(torch._C.__file__).openblas_get_corename
name.restype = ctypes.c_char_p
print(name().decode())
"""
    finished = python(
        "-c", program, under=["qemu-x86_64", "-cpu", "Haswell,model=254"], check=False
    )
    if "undefined symbol: openblas_get_corename" in finished.stderr:
        pytest.skip("the BLAS is not OpenBLAS")
    assert finished.stdout.split() == ["Haswell"], finished.stderr
