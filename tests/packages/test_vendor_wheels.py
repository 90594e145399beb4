"""NVIDIA's wheels are found wherever Python would import them. NCCL needs no GPU to be opened."""

import re
import sys

import pytest
from outside import run

import rushlight as torch

pytestmark = pytest.mark.skipif(
    "built without" in torch._C._unavailable_reason(torch.device("cuda")),
    reason="the build has no CUDA",
)

OPEN_NCCL = """
import ctypes, sys
try:
    ctypes.CDLL("libnccl.so.2")
    print("the system's")
except OSError:
    sys.path[:] = sys.argv[1:]
    import rushlight as torch
    torch.distributed.is_nccl_available()
    print(open("/proc/self/maps").read())
"""


@pytest.mark.parametrize("place", ["path", "VIRTUAL_ENV", "CONDA_PREFIX"])
def test_a_wheel_comes_before_the_toolkit(place, tmp_path):
    packages = tmp_path / "lib/python3.11/site-packages"
    library = packages / "nvidia/nccl/lib/libnccl.so.2"
    library.parent.mkdir(parents=True)
    run("cc", "-shared", "-x", "c", "/dev/null", "-o", library)

    # The cache would lead to an installed toolkit, and nothing else would be tried.
    loader = re.search(r"interpreter: (\S+)\]", run("readelf", "-l", sys.executable, LC_ALL="C"))[1]
    command = [loader, "--inhibit-cache", sys.executable, "-c", OPEN_NCCL]
    path = [folder for folder in sys.path if not folder.endswith("-packages")]
    variables = {"VIRTUAL_ENV": "", "CONDA_PREFIX": ""}
    if place == "path":
        path.append(packages)
    else:
        variables[place] = tmp_path
    loaded = run(*command, *path, **variables)
    if loaded == "the system's\n":
        pytest.skip("NCCL is in one of the system's own folders")
    assert str(library) in loaded
