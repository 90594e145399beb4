"""A slice of the suite again, on a Vulkan device with no optional feature and minimum limits.

`make test-modest` runs all of it so.
"""

import re
from pathlib import Path

import pytest

import rushlight as torch
from processes import python
from support import FACTORIES, ROOT

TESTS = ROOT / "tests"
MODEST = "float64,int64,narrow_storage,subgroup_shuffle,host_import,minimum_limits"
# Files, and words in the names of their tests.
SLICE = {
    "gpu/test_map_layouts.py": "tail or casts_to_and_from or copy_between or any_byte",
    "gpu/test_reduce_layouts.py": "beyond_the_end",
    "gpu/test_pinned_memory.py": "their_place or conjugate",
    "nn/test_standardizing.py": "bfloat16",
    "nn/test_module_tools.py": "test_distributions",
    "ops/test_gather_scatter.py": "stays_whole or rounded_once",
    "ops/test_summaries.py": "histc",
}

pytestmark = pytest.mark.skipif(not torch.vulkan.is_available(), reason="no Vulkan device")


def run_python(mask, *arguments):
    variables = {"RUSHLIGHT_VULKAN_MASK": mask, "RUSHLIGHT_TEST_DEVICES": "vulkan"}
    return python(*arguments, **variables).stdout


def test_a_slice_of_the_suite_with_split_launches():
    wanted = " or ".join(f"({Path(file).name} and ({words}))" for file, words in SLICE.items())
    files = [TESTS / file for file in SLICE]
    pytest_options = ["-m", "pytest", "-v", "-x", "-p", "no:cacheprovider", "-k", wanted]
    report = run_python(f"{MODEST},max_groups=3", *pytest_options, *files)
    assert [file for file in SLICE if not re.search(f"{file}::.* PASSED", report)] == []


def test_float64_is_refused_only_when_it_is_asked_for():
    script = f"""if True:
        import pytest, rushlight as torch
        torch.set_default_device("vulkan")
        calls = [(name, [3]) for name in {FACTORIES}] + [("full", [(3,), 0.1])]
        calls += [(name, [[0.1]]) for name in ("tensor", "as_tensor", "asarray")]
        for name, arguments in calls:
            assert getattr(torch, name)(*arguments, dtype=torch.float32).is_vulkan
            with pytest.raises(NotImplementedError, match="has no float64.*use float32"):
                getattr(torch, name)(*arguments, dtype=torch.float64)
        wide = torch.tensor([0.5j], dtype=torch.complex128, device="cpu")
        assert wide.to("vulkan", torch.complex64).to("cpu", wide.dtype).equal(wide)
        with pytest.raises(NotImplementedError, match="has no float64.*use complex64"):
            wide.to("vulkan")
    """
    run_python(MODEST, "-c", script)


def test_memory_beyond_the_limits_is_refused_and_the_device_goes_on():
    script = """if True:
        import pytest, rushlight as torch
        def block(size):
            return torch.empty(size, dtype=torch.uint8, device="vulkan")
        with pytest.raises(torch.OutOfMemoryError, match="in one buffer.*at most 33554432"):
            block(2**25 + 1)
        assert block(2**25)[-2:].fill_(7).tolist() == [7, 7]
        held = []
        with pytest.raises(torch.OutOfMemoryError):
            for _ in range(32):
                held.append(block(2**24))
        assert len(held) > 20
        del held[:2]
        assert block(2**25)[-2:].fill_(9).tolist() == [9, 9]
    """
    run_python("max_allocations=32,max_buffer_bytes=33554432", "-c", script)
