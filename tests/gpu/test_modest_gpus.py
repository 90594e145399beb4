"""Slices of the suite again, on a Vulkan device whose optional features are switched off."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import rushlight as torch

TESTS = Path(__file__).parent.parent
LAYOUTS = [TESTS / "gpu/test_map_layouts.py", TESTS / "gpu/test_reduce_layouts.py"]
INTEGER_FEATURES = "int64,narrow_storage,subgroup_shuffle"

pytestmark = pytest.mark.skipif(not torch.vulkan.is_available(), reason="no Vulkan device")


def run_masked(mask, *arguments):
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *arguments],
        env=os.environ | {"RUSHLIGHT_VULKAN_MASK": mask, "RUSHLIGHT_TEST_DEVICES": "vulkan"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_maps_and_sums_without_any_optional_feature():
    run_masked(
        f"{INTEGER_FEATURES},float64",
        *LAYOUTS,
        "-k",
        "tail or casts_to_and_from or copy_between or beyond_the_end or any_byte",
    )


def test_scatters_without_any_optional_feature():
    scatters = TESTS / "ops/test_gather_scatter.py"
    run_masked(f"{INTEGER_FEATURES},float64", scatters, "-k", "stays_whole or rounded_once")


def test_a_norm_whose_arguments_spill_without_any_optional_feature():
    run_masked(f"{INTEGER_FEATURES},float64", TESTS / "nn/test_standardizing.py", "-k", "bfloat16")


def test_pinned_memory_that_the_driver_cannot_import():
    run_masked("host_import", TESTS / "gpu/test_pinned_memory.py", "-k", "their_place or conjugate")


@pytest.mark.sweep
def test_fourier_transforms_without_any_optional_feature():
    run_masked(f"{INTEGER_FEATURES},float64", TESTS / "fft", "-m", "not sweep")


@pytest.mark.sweep
def test_factorisations_and_sparse_products_without_any_optional_feature():
    files = (TESTS / "linalg/test_residuals.py", TESTS / "sparse/test_sparse_arithmetic.py")
    run_masked(f"{INTEGER_FEATURES},float64", *files, "-m", "not sweep")


@pytest.mark.sweep
def test_scans_softmax_and_random_numbers_without_any_optional_feature():
    files = (TESTS / f"ops/test_{name}.py" for name in ("scans", "softmax", "random"))
    run_masked(f"{INTEGER_FEATURES},float64", *files)


@pytest.mark.sweep
@pytest.mark.parametrize("mask", [INTEGER_FEATURES, f"{INTEGER_FEATURES},float64"])
def test_kernels_and_operators(mask):
    run_masked(mask, *LAYOUTS, TESTS / "math", TESTS / "ops", "-m", "not sweep")
