"""Slices of the suite again, on a Vulkan device with no optional feature and minimum limits.

`make test-modest` runs all of it so.
"""

import pytest

import rushlight as torch
from processes import python
from support import FACTORIES, ROOT

TESTS = ROOT / "tests"
LAYOUTS = [TESTS / "gpu/test_map_layouts.py", TESTS / "gpu/test_reduce_layouts.py"]
MODEST = "float64,int64,narrow_storage,subgroup_shuffle,minimum_limits"

pytestmark = pytest.mark.skipif(not torch.vulkan.is_available(), reason="no Vulkan device")


def run_python(mask, *arguments):
    variables = {"RUSHLIGHT_VULKAN_MASK": mask, "RUSHLIGHT_TEST_DEVICES": "vulkan"}
    return python(*arguments, **variables).stdout


def run_masked(mask, *arguments):
    report = run_python(mask, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *arguments)
    assert " passed" in report


def test_maps_and_sums_without_any_optional_feature():
    run_masked(
        f"{MODEST},max_groups=3",
        *LAYOUTS,
        "-k",
        "tail or casts_to_and_from or copy_between or beyond_the_end or any_byte",
    )


def test_scatters_without_any_optional_feature():
    scatters = TESTS / "ops/test_gather_scatter.py"
    run_masked(MODEST, scatters, "-k", "stays_whole or rounded_once")


def test_a_norm_whose_arguments_spill_without_any_optional_feature():
    run_masked(MODEST, TESTS / "nn/test_standardizing.py", "-k", "bfloat16")


def test_pinned_memory_that_the_driver_cannot_import():
    run_masked("host_import", TESTS / "gpu/test_pinned_memory.py", "-k", "their_place or conjugate")


def test_operators_that_prefer_float64_do_without():
    run_masked(MODEST, TESTS / "ops/test_summaries.py", "-k", "histc")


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
