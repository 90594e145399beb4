"""A script that imports libraries in a given order, and has each work after all are loaded."""

import subprocess
import sys

SCRIPT = """
import importlib, sys
from concurrent.futures import ThreadPoolExecutor

def work(name):
    # Each has a BLAS and threads of its own, and on CUDA its own use of NVIDIA's libraries.
    library = importlib.import_module(name)
    place = {} if name == "numpy" else {"device": device}
    n = 300
    a = library.ones((n, n), **place) + n * library.eye(n, **place)
    assert abs((a @ a).sum().item() / (4 * n**3) - 1) < 1e-4
    assert abs(library.linalg.solve(a, a.sum(1)) - 1).max().item() < 1e-4
    assert abs(library.linalg.eigvalsh(a)[-1].item() / (2 * n) - 1) < 1e-4
    assert abs(library.fft.fft(a)[0, 0].item() / (2 * n) - 1) < 1e-4
    return a

device, *names = sys.argv[1:]
for name in names:
    work(name)
with ThreadPoolExecutor(len(names)) as pool:
    kept = dict(zip(names, pool.map(work, names)))
shared = [sys.modules["rushlight"].from_dlpack(array) for array in kept.values()]
assert [each[0, 0].item() for each in shared] == [301] * len(names)
"""


def run_side_by_side(device, names):
    subprocess.run([sys.executable, "-c", SCRIPT, device, *names], check=True, timeout=300)
