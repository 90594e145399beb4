"""Starting and ending the interpreter, and sharing it between threads."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight as torch
from processes import python

NO_GPUS = {"CUDA_VISIBLE_DEVICES": "", "VK_DRIVER_FILES": "none", "VK_ICD_FILENAMES": "none"}


def run_python(*arguments, **environment):
    """The output of a fresh interpreter, which must end cleanly."""
    done = python(*arguments, **environment)
    assert "Traceback" not in done.stderr
    return done.stdout


def test_work_on_the_cpu_loads_neither_numpy_nor_a_driver():
    script = """
import sys, rushlight as torch
(torch.tensor([1, True, 2.0]) + 1).tolist()
print("numpy" in sys.modules, open("/proc/self/maps").read())
"""
    output = run_python("-c", script)
    assert output.startswith("False")
    assert "librushlight" in output
    assert not [name for name in ("libvulkan", "libcuda", "libnvrtc") if name in output]


def test_info_says_that_a_device_works(device):
    lines = run_python("-m", "rushlight.info").splitlines()
    assert "works" in next(line for line in lines if line.startswith(device))


def test_info_says_why_a_device_is_missing():
    _, cpu, *gpus = run_python("-m", "rushlight.info", **NO_GPUS).splitlines()
    assert "works" in cpu
    assert [line.split()[:2] for line in gpus] == [
        ["cuda", "unavailable:"],
        ["vulkan", "unavailable:"],
    ]
    assert all(len(line.split()) > 3 for line in gpus)


def test_a_missing_device_holds_no_memory_and_cannot_be_used():
    script = """
import rushlight as torch
for module, move in ((torch.cuda, torch.ones(1).cuda), (torch.vulkan, torch.ones(1).vulkan)):
    module.empty_cache()
    print(module.device_count(), module.memory_allocated())
    for use in (module.current_device, module.synchronize, module.get_device_name, move):
        try:
            use()
        except RuntimeError as error:
            print("not available" in str(error))
"""
    assert run_python("-c", script, **NO_GPUS).split() == ["0", "0", *["True"] * 4] * 2


def test_objects_that_live_until_the_exit_are_freed_safely(device):
    script = f"""
import numpy as np, rushlight as torch

class Late:
    def __del__(self, ones=torch.ones, print=print):
        base = ones(100_000)
        view = base[1:]
        del base
        print(view._base.numel())

late = Late()
kept = [torch.from_numpy(np.ones(3))[1:], torch.from_dlpack(np.ones(3)), torch.ones(3).numpy()]
kept += [np.from_dlpack(kept[0]), kept[0].__dlpack__(), torch.ones(3, device="{device}")[0], kept]
"""
    assert run_python("-c", script) == "100000\n"


def test_a_daemon_thread_may_be_in_an_operator_at_the_exit():
    script = """
import threading, rushlight as torch

def work():
    x = torch.ones(50_000)
    while True:
        x.contiguous().sinh().sum()
        started.set()

started = threading.Event()
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
started.wait()
print("done")
"""
    assert run_python("-c", script) == "done\n"


def lets_other_threads_run(call, attempts):
    """With no timed switches, another thread gets to run only if `call` gives up the lock."""
    asked, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (asked.wait(), ran.set()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        asked.set()
        for _ in range(attempts):
            call()
            if ran.is_set():
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize(
    "source",
    [
        "large + large",
        "-large",
        "large @ large",
        "large.__imul__(1)",
        "large.__setitem__(..., 1)",
        "large.sinh()",
        "large.sum()",
        "large.double()",
        "torch.randn(500, 500)",
        "torch.tensor(large)",
    ],
)
def test_real_work_lets_other_threads_run(source):
    call = eval(f"lambda: {source}", {"torch": torch, "large": torch.ones(500, 500)})
    assert lets_other_threads_run(call, attempts=100_000)


def test_views_and_small_calls_keep_the_lock():
    small, large = torch.ones(3), torch.ones(500, 500)

    def brief_calls():
        return small + small, small.sinh(), small.reshape(1, 3), large[1:].T.permute(1, 0)

    assert not lets_other_threads_run(brief_calls, attempts=5000)


def test_threads_share_a_tensor_and_its_object():
    array = np.ones((100, 100))
    shared = torch.from_numpy(array)
    references = sys.getrefcount(shared), sys.getrefcount(array)

    def work(row):
        for _ in range(200):
            assert shared.reshape(-1)._base is shared.contiguous() is shared
            assert (shared @ torch.from_numpy(array)[row]).sum().item() == 10_000

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    assert (sys.getrefcount(shared), sys.getrefcount(array)) == references
