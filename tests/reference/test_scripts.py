"""Programs written for PyTorch, and others' packages from PyPI, under `python -m rushlight`."""

import functools
import importlib.util
import itertools
import json
import os
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest

import processes
from support import devices, require

SCRIPTS = Path(__file__).with_name("scripts")
PACKAGES = ["efficientnet-pytorch==0.7.1", "einops==0.8.2", "julius==0.2.8", "pytorch-crf==0.7.2"]


def python(*words, path=None, **options):
    paths = os.pathsep.join(str(each) for each in (path, os.getenv("PYTHONPATH")) if each)
    return processes.python(*words, timeout=None, PYTHONPATH=paths, **options).stdout


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The packages without PyTorch, and julius's tests, which only its source archive has.

    RUSHLIGHT_TEST_PACKAGES names such a folder, for a machine that cannot reach PyPI.
    """
    if prepared := os.getenv("RUSHLIGHT_TEST_PACKAGES"):
        return Path(prepared)
    folder = tmp_path_factory.mktemp("site")
    python("-m", "pip", "install", "--no-deps", "--target", folder, *PACKAGES)
    python("-m", "pip", "download", "--no-deps", "--no-binary=julius", "-d", folder, PACKAGES[2])
    with tarfile.open(next(folder.glob("julius-*.tar.gz"))) as archive:
        for member in archive.getmembers():
            if "/tests/test_" in member.name:
                target = folder / "julius_tests" / Path(member.name).name
                target.parent.mkdir(exist_ok=True)
                target.write_bytes(archive.extractfile(member).read())
    return folder


def reports(*launcher, script, site=None, **variables):
    printed = python(*launcher, SCRIPTS / f"{script}.py", path=site, **variables)
    return [(name, np.array(values)) for name, values in map(json.loads, printed.splitlines())]


@functools.cache
def pytorchs_reports(script, site):
    return reports(script=script, site=site, CUDA_VISIBLE_DEVICES="")


def compare(script, device, tolerance, site=None):
    actual = reports("-m", "rushlight", "--device", device, script=script, site=site)
    expected = pytorchs_reports(script, site)
    assert [name for name, _ in actual] == [name for name, _ in expected] != []
    for position, ((name, ours), (_, theirs)) in enumerate(zip(actual, expected, strict=True)):
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        assert error < tolerance, (position, name)
    return actual


@pytest.mark.parametrize("script", ["classifier", "lstm", "transformer"])
def test_training_follows_pytorchs_losses(script, device):
    losses = [value[0] for name, value in compare(script, device, 1e-3) if name == "loss"]
    assert min(losses) < 0.75 * losses[0]


# Lavapipe takes half a minute to compile EfficientNet's kernels.
MARKS = {("efficientnet", "vulkan"): pytest.mark.sweep}


@pytest.mark.parametrize(
    ("script", "device"),
    [
        pytest.param(*pair, marks=MARKS.get(pair, ()))
        for pair in itertools.product(["crf", "efficientnet", "julius_filters"], devices())
    ],
)
def test_a_package_gives_pytorchs_outputs_and_gradients(script, device, site):
    if script == "efficientnet":
        require(device, "float64")
    compare(script, device, 1e-4, site)


def test_every_public_submodule_of_pytorch_can_be_imported():
    root = Path(importlib.util.find_spec("torch").origin).parent
    names = [
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        for path in root.rglob("*.py")
        if all(
            (root / folder / "__init__.py").exists() for folder in path.relative_to(root).parents
        )
    ]
    public = [name for name in names if "._" not in name]
    assert len(public) > 500
    python("-m", "rushlight", "-c", f"import {', '.join(public)}")


def passed(site, *selection, **variables):
    launched_pytest = ["-m", "rushlight", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    printed = python(*launched_pytest, *selection, path=site, folder=site, **variables)
    return int(re.search(r"(\d+) passed", printed)[1])


def test_einops_passes_its_own_tests(site):
    assert passed(site, "einops/tests", EINOPS_TEST_BACKENDS="torch") >= 50


def test_julius_passes_its_own_tests(site):
    assert passed(site, "julius_tests") >= 30
