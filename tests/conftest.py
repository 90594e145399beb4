"""One suite for every device: a test that takes `device` runs on each one found.

RUSHLIGHT_TEST_DEVICES=cpu,vulkan names the devices instead, so that a missing one is a failure.
"""

import ctypes
import gc
import sys
import traceback

import pytest
from hypothesis import HealthCheck, settings

import rushlight as torch
from support import IS_SANITIZED, asked_for_float64, devices

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test that itself puts float64 on a device without it is skipped."""
    try:
        return (yield)
    except NotImplementedError as error:
        if asked_for_float64(error):
            pytest.skip("the device has no float64")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A message of Vulkan's validation layer fails a test, even if no wait raised it or the error
    was caught."""
    report = yield
    if report.when == "teardown" and "Vulkan validation:" in report.capstderr:
        report.outcome = "failed"
        report.longrepr = report.capstderr
    return report


@pytest.fixture(params=devices())
def device(request):
    """A device's name."""
    return request.param


@pytest.fixture(params=["float32", "float64"])
def real(request):
    """The name of each dtype that real arithmetic is done in."""
    return request.param


@pytest.fixture(autouse=True)
def _seeded():
    """What a test draws depends neither on the run nor on the tests before it."""
    torch.manual_seed(0)


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """Hides the suite's own objects from the collector, which would visit them all in each run."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=IS_SANITIZED)
def _no_leaks():
    """LeakSanitizer's check, made while the interpreter still holds all that it needs."""
    yield
    # Only Python's own stacks, which the sanitizer does not scan, would point to these.
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    _in_use = [
        (frame, frame.f_locals, *frame.f_locals.values()) for stack in stacks for frame, _ in stack
    ]
    assert ctypes.CDLL(None)["__lsan_do_recoverable_leak_check"]() == 0
