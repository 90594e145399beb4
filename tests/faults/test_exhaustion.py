"""Memory and disks that really run out, as Python sees them."""

import contextlib
import errno
import io
import itertools
import json

import pytest

import rushlight as torch
from processes import run
from support import limits_address_space

WORKLOADS = {
    "solve": """
        a = torch.eye(300).flip(0) * 4 + 0.01
        assert (torch.linalg.solve(a, a) - torch.eye(300)).abs().max() < 1e-4
    """,
    "eigh": "assert abs(torch.linalg.eigh(torch.ones(200, 200)).eigenvalues[-1] - 200) < 0.01",
    "train": """
        model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(392, 90))
        before = model[3].bias.detach().clone()
        model(torch.ones(16, 3, 16, 16)).sum().backward()
        torch.optim.Adam(model.parameters(), lr=1).step()
        assert (before - model[3].bias - 1).abs().max() < 1e-4
    """,
    "save": """
        torch.save({"x": torch.ones(300_000)}, "file.pt")
        assert torch.load("file.pt")["x"].sum() == 300_000
    """,
}

# Each attempt has a child of its own, whose heap is full, and prints how it ended.
SQUEEZE = """
import ctypes, json, os, resource, signal, textwrap
from processes import memory_in_use
from rushlight import nn, optim, serialization

work = compile(textwrap.dedent(os.environ["WORK"]), "work", "exec")
os.chdir(os.environ["FOLDER"])
malloc = ctypes.CDLL(None).malloc
malloc.restype = ctypes.c_void_p
unlimited = resource.getrlimit(resource.RLIMIT_AS)

def attempt(room, is_warm):
    signal.alarm(60)
    if is_warm:
        exec(work, globals())
    used, _ = memory_in_use()
    wider = used + room, unlimited[1]
    resource.setrlimit(resource.RLIMIT_AS, (used, unlimited[1]))
    for size in (65536, 4096):
        while malloc(size):
            pass
    resource.setrlimit(resource.RLIMIT_AS, wider)
    try:
        exec(work, globals())
        outcome = "done"
    except (torch.OutOfMemoryError, MemoryError) as error:
        outcome = type(error).__name__
    resource.setrlimit(resource.RLIMIT_AS, unlimited)
    exec(work, globals())
    print(outcome, flush=True)

for kib, is_warm in json.loads(os.environ["ATTEMPTS"]):
    if os.fork() == 0:
        attempt(kib << 10, is_warm)
        os._exit(0)
    assert os.wait()[1] == 0, (kib, is_warm)
"""


def squeeze(name, folder, cold, warm, blas_threads=2):
    """`cold` and `warm` are the KiB left for the work's first run, and for its second."""
    attempts = [(kib, False) for kib in cold] + [(kib, True) for kib in warm]
    variables = {"WORK": WORKLOADS[name], "FOLDER": folder, "ATTEMPTS": json.dumps(attempts)}
    outcomes = run(SQUEEZE, **variables, OPENBLAS_NUM_THREADS=blas_threads)
    assert {"done", "OutOfMemoryError"} <= set(outcomes.split())
    assert not list(folder.glob("*.tmp"))


@limits_address_space
@pytest.mark.parametrize("name", ["solve", "train", "save"])
def test_a_lack_of_address_space_is_an_error_that_passes(tmp_path, name):
    cold = [200, 4400, 9000, 20_000, 150_000, 170_000, 1_000_000]
    squeeze(name, tmp_path, cold, warm=[200, 600, 4400])


@limits_address_space
def test_the_blas_starts_more_threads_only_where_there_is_room(tmp_path):
    squeeze("solve", tmp_path, cold=[9000, 170_000, 300_000], warm=[200, 9000], blas_threads=1)


@limits_address_space
def test_the_blas_shares_out_a_call_only_where_there_is_room(tmp_path):
    squeeze("eigh", tmp_path, cold=[2000], warm=[600, 4400])


@pytest.mark.sweep
@limits_address_space
@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.parametrize("part", range(6))
def test_any_lack_of_address_space(tmp_path, name, part):
    """In parts, since OpenBLAS's threads are very slow on a busy machine."""
    cold = [round(100 * 1.15**power) for power in range(66)]
    squeeze(name, tmp_path, cold[part::6], warm=range(100, 6000, 200)[part::6])


def test_the_error_has_pytorchs_names_and_gives_the_size(device):
    assert torch.cuda.OutOfMemoryError is torch.OutOfMemoryError
    assert issubclass(torch.OutOfMemoryError, RuntimeError)
    x = torch.ones(1, device=device)
    with pytest.raises(torch.cuda.OutOfMemoryError, match=rf"^add: out of memory.* {2**58} bytes"):
        x.expand(2**28, 1) + x.expand(2**28)
    assert (x + x).item() == 2


def test_a_first_step_that_failed_is_still_not_damped(device):
    param = torch.zeros(1, device=device, requires_grad=True)
    param.grad = torch.ones_like(param)
    optimizer = torch.optim.SGD([param], lr=1, momentum=0.5, dampening=0.75)
    optimizer.param_groups[0]["lr"] = torch.ones(2)
    with pytest.raises(ValueError, match="one real number"):
        optimizer.step()
    optimizer.param_groups[0]["lr"] = 1
    optimizer.step()
    assert param.item() == -1


class FailingFile(io.BytesIO):
    def __init__(self, failing, is_lasting):
        super().__init__()
        self.numbers, self.failing, self.is_lasting = itertools.count(), failing, is_lasting

    def write(self, data):
        number = next(self.numbers)
        if number == self.failing or (self.is_lasting and number > self.failing):
            raise OSError(errno.ENOSPC, "the disk is full")
        return super().write(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_lasting", [False, True])
def test_each_failed_write_of_a_checkpoint_is_reported(device, is_lasting):
    state = {"x": torch.arange(3.0, device=device), "y": torch.ones(2, device=device)}
    whole = FailingFile(-1, False)
    torch.save(state, whole)
    writes = next(whole.numbers)
    assert writes > 10
    for failing in range(writes):
        file = FailingFile(failing, is_lasting)
        with pytest.raises(OSError, match="the disk is full"):
            torch.save(state, file)
        # What was written may pass for a checkpoint only if it holds all the values.
        with contextlib.suppress(ValueError):
            loaded = torch.load(io.BytesIO(file.getvalue()))
            assert {key: x.tolist() for key, x in loaded.items()} == {"x": [0, 1, 2], "y": [1, 1]}
