"""Drivers, the kernel cache, threads, forks and exits, each seen from a fresh process."""

import os
import re

import pytest

import rushlight as torch
from backlog import on_gpus
from processes import finish, run, start

COMPUTE = "assert (torch.arange(5.0, device=device) * 2).sum().item() == 20"


def error_on_first_use(device, **variables):
    script = """
        assert not getattr(torch, device).is_available()
        try:
            torch.ones(3, device=device)
        except RuntimeError as error:
            print(error)
        assert torch.ones(3).sum().item() == 3
    """
    return run(script, device, **variables)


@pytest.fixture
def vulkan(device):
    if device != "vulkan":
        pytest.skip("only Vulkan has layers and optional features")
    return device


def test_missing_vulkan_driver_says_what_to_install(tmp_path):
    nowhere = tmp_path / "none.json"
    message = error_on_first_use("vulkan", VK_DRIVER_FILES=nowhere, VK_ICD_FILENAMES=nowhere)
    assert "mesa-vulkan-drivers" in message


@pytest.mark.parametrize(
    ("kind", "files", "advice"),
    [
        ("vulkan", ["libvulkan.so.1", "libvulkan.so"], ["install libvulkan1"]),
        ("cuda", ["libcuda.so.1"], ["install version 525", "built without CUDA"]),
    ],
)
def test_unloadable_library_says_what_to_install(tmp_path, kind, files, advice):
    for name in files:
        (tmp_path / name).touch()
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    message = error_on_first_use(kind, LD_LIBRARY_PATH=search)
    assert any(words in message for words in advice)


def test_no_driver_is_loaded_before_its_first_use():
    loaded = run(f"{COMPUTE}\nprint(open('/proc/self/maps').read())")
    assert not [name for name in ("libcuda", "libnvrtc", "libvulkan") if name in loaded]


def test_missing_validation_layer_is_an_error(vulkan, tmp_path):
    message = error_on_first_use(vulkan, RUSHLIGHT_VULKAN_VALIDATE=1, VK_LAYER_PATH=tmp_path)
    assert "vulkan-validationlayers" in message


def test_features_can_be_masked_by_name(vulkan):
    script = f"assert not torch.supports_dtype(device, torch.float64)\n{COMPUTE}"
    run(script, vulkan, RUSHLIGHT_VULKAN_MASK="int64,narrow_storage,float64,subgroup_shuffle")
    assert "'float46'" in error_on_first_use(vulkan, RUSHLIGHT_VULKAN_MASK="int64,float46")
    assert "at least 128" in error_on_first_use(vulkan, RUSHLIGHT_VULKAN_MASK="max_group_size=64")


@on_gpus
def test_processes_share_the_cache_and_repair_it(device, tmp_path):
    def stored():
        return {file: (file.stat().st_ino, file.read_bytes()) for file in tmp_path.glob("*/*")}

    for process in [start(COMPUTE, device, RUSHLIGHT_CACHE_DIR=tmp_path) for _ in range(8)]:
        finish(process)
    first = stored()
    assert first
    assert not [file for file in first if file.name.startswith("draft")]

    damaged, (_, content) = first.popitem()
    damaged.write_bytes(content[:-40] + bytes(8 * [0xA5]) + content[-32:])
    run(COMPUTE, device, RUSHLIGHT_CACHE_DIR=tmp_path)
    second = stored()
    assert second.pop(damaged)[1] == content
    assert second == first


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"XDG_CACHE_HOME": "{}/xdg", "HOME": "{}"}, "xdg/rushlight"),
        ({"HOME": "{}"}, ".cache/rushlight"),
        ({"HOME": "{}", "RUSHLIGHT_CACHE_MB": "0"}, None),
        ({"HOME": "{}", "RUSHLIGHT_CACHE_DIR": "{}/file/below"}, None),
        ({"HOME": "{}/nonexistent"}, None),
        ({}, None),
    ],
    ids=["xdg", "home", "off", "unwritable", "missing home", "no home"],
)
@on_gpus
def test_where_the_cache_goes(device, tmp_path, variables, folder):
    (tmp_path / "file").touch()
    unset = dict.fromkeys(["RUSHLIGHT_CACHE_DIR", "RUSHLIGHT_CACHE_MB", "XDG_CACHE_HOME", "HOME"])
    given = {name: value.format(tmp_path) for name, value in variables.items()}
    # NVIDIA's driver would create a missing home for a cache of its own.
    run(COMPUTE, device, CUDA_CACHE_DISABLE="1", **unset | given)
    folders = {file.parent for file in tmp_path.rglob("*.kernel")}
    assert folders == ({tmp_path / folder / "kernels"} if folder else set())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@on_gpus
def test_root_leaves_no_cache_in_another_users_home(device, tmp_path):
    os.chown(tmp_path, 12345, -1)
    unset = dict.fromkeys(["RUSHLIGHT_CACHE_DIR", "RUSHLIGHT_CACHE_MB", "XDG_CACHE_HOME"])
    run(COMPUTE, device, HOME=tmp_path, **unset)
    assert not list(tmp_path.rglob("rushlight"))


def test_first_use_from_many_threads(device, tmp_path):
    script = """
        import threading
        from concurrent.futures import ThreadPoolExecutor

        together = threading.Barrier(12)

        def work(index):
            together.wait()
            dtype = [torch.float32, torch.int32, torch.complex64][index % 3]
            return (torch.full((100,), index, dtype=dtype, device=device) + 1).sum().item()

        with ThreadPoolExecutor(12) as pool:
            assert list(pool.map(work, range(12))) == list(range(100, 1300, 100))
    """
    run(script, device, RUSHLIGHT_CACHE_DIR=tmp_path)


@pytest.mark.parametrize("from_daemon", [False, True])
def test_exit_with_work_queued(device, from_daemon):
    script = f"""
        import threading

        queued = threading.Event()

        def work(rounds):
            x = torch.ones(100_000, device=device)
            for count in range(rounds):
                x = x.cos()
                if count == 50:
                    queued.set()
            return x.sinh()

        if {from_daemon}:
            threading.Thread(target=work, args=[10**9], daemon=True).start()
            queued.wait()
        else:
            kept = work(50)
    """
    run(script, device)


@pytest.mark.parametrize(
    "launch",
    ["work()", "threading.Thread(target=work, daemon=True).start(); time.sleep(0.15)"],
    ids=["main", "daemon"],
)
def test_exit_while_the_driver_first_compiles(vulkan, tmp_path, launch):
    # With the start-up kernels in Mesa's cache, its compiler first runs for the user's kernel.
    variables = {"MESA_SHADER_CACHE_DIR": tmp_path, "MESA_SHADER_CACHE_DISABLE": None}
    run("torch.empty(1, device=device)\nimport time\ntime.sleep(0.5)", vulkan, **variables)
    script = f"""
        import threading, time

        x = torch.empty(100_000, device=device)
        work = lambda: x.neg().abs().sqrt().exp().log().cos().sin().sinh().cosh().acosh()
        {launch}
    """
    run(script, vulkan, **variables)


@on_gpus
def test_a_forked_child_gets_an_error_and_the_parent_goes_on(device):
    script = """
        import os, sys

        x = torch.ones(1000, device=device) + 1
        if os.fork() == 0:
            for use in (lambda: x + 1, x.cpu, getattr(torch, device).synchronize):
                try:
                    use()
                except RuntimeError as error:
                    print(error)
            del x, use
            getattr(torch, device).empty_cache()
            sys.exit(torch.ones(3).sum().item() != 3)
        assert os.wait()[1] == 0
        assert (x * torch.ones(5000, 1, device=device)).sum().item() == 10_000_000
    """
    assert run(script, device).count("'spawn'") == 3


@on_gpus
def test_a_child_forked_after_a_mere_query_exits_cleanly(device):
    script = f"""
        import os, sys

        assert getattr(torch, device).is_available()
        if os.fork() == 0:
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        {COMPUTE}
    """
    run(script, device)


@on_gpus
def test_a_tensor_larger_than_the_device_is_refused(device):
    module = getattr(torch, device)
    allocated = module.memory_allocated()
    with pytest.raises(torch.OutOfMemoryError, match="out of memory"):
        torch.empty(
            2 * module.get_device_properties().total_memory, dtype=torch.uint8, device=device
        )
    assert module.memory_allocated() == allocated
    assert torch.ones(1000, device=device).sum().item() == 1000


def test_recovery_after_memory_runs_out(device):
    total = getattr(torch, device).get_device_properties().total_memory
    if device != "cpu" and total > 4 << 30:
        pytest.skip("a GPU has no quota, and filling this one would starve other programs")
    script = f"""
        import resource
        from processes import memory_in_use

        {COMPUTE}
        if device == "cpu":
            in_use, _ = memory_in_use()
            resource.setrlimit(resource.RLIMIT_AS, [in_use + (2 << 30)] * 2)
        held = []
        try:
            for _ in range(100):
                held.append(torch.empty(100 << 20, dtype=torch.uint8, device=device))
        except torch.OutOfMemoryError as error:
            print(error)
        # No freed block is this large, so they all have to go back first.
        size = len(held) * 90 << 20
        held.clear()
        large = torch.empty(size, dtype=torch.uint8, device=device)
        assert large[-1000:].fill_(2).sum().item() == 2000
    """
    sizes = rf"out of memory on {device}.*wanted {100 << 20} bytes while tensors hold \d{{9,}} of"
    assert re.search(sizes, run(script, device))
