"""What `make dist` left in dist/, and the repository, each installed in an empty environment."""

import re
import sys
import zipfile
from pathlib import Path

import pytest
from outside import FITTED, SOLVED, program_of, programs_by_pkg_config, run

from support import ROOT

pytestmark = pytest.mark.packages

# What manylinux lets a wheel take from the system.
SYSTEM_LIBRARIES = r"ld-linux.*|lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so.*"


def newest(pattern):
    return max((ROOT / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


def python_with(requirement, folder, interpreter=sys.executable):
    run(interpreter, "-m", "venv", folder)
    # With these a build's paths and compilers are those for which objects have been cached.
    install = (folder / "bin/pip", "install", "--config-settings=build-dir=build", requirement)
    run(*install, TMPDIR=folder, CC="cc", CXX="c++")
    return folder / "bin/python"


def assert_runs_the_beamformer(python, device, folder):
    script = ROOT / "examples/beamformer/beamformer.py"
    output = run(python, script, "--device", device, cwd=folder)
    reference = run(
        sys.executable, script, "--device", device, cwd=folder, PYTHONPATH=":".join(sys.path)
    )
    assert decibels(output) == pytest.approx(decibels(reference), abs=0.11)


def decibels(output):
    found = [float(number) for number in re.findall(r"(-?\d+\.\d+) dB", output)]
    assert found, output
    return found


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_with(newest("*.whl"), tmp_path_factory.mktemp("wheel"))


def test_the_wheel_runs_the_beamformer(python, device, tmp_path):
    assert_runs_the_beamformer(python, device, tmp_path)


def test_pip_builds_the_sdist(tmp_path):
    assert_runs_the_beamformer(python_with(newest("*.tar.gz"), tmp_path / "venv"), "cpu", tmp_path)


def test_pip_builds_the_repository_for_the_systems_python(tmp_path):
    python = python_with(f"git+{ROOT.as_uri()}", tmp_path / "venv", "/usr/bin/python3")
    assert_runs_the_beamformer(python, "cpu", tmp_path)


def test_the_wheel_brings_its_own_blas_and_superlu(python):
    script = """
import rushlight as torch
matrix = torch.eye(300, dtype=torch.float64) + 1
ones = torch.ones(300, dtype=torch.float64)
for x in (torch.linalg.solve(matrix, ones), torch.sparse.spsolve(matrix.to_sparse_csr(), ones)):
    assert torch.allclose(x, ones / 301)
assert torch.allclose(torch.linalg.eigvalsh(matrix)[-1], ones[0] * 301)
print(open("/proc/self/maps").read())
"""
    loaded = {
        Path(path)
        for path in re.findall(r"/\S+/(?:lib|ld-)[^/\s]+\.so\S*", run(python, "-c", script))
    }
    bundled = {path for path in loaded if path.is_relative_to(python.parents[1])}
    assert {"libsuperlu", "libopenblas_rushlight"} <= {path.name.split(".")[0] for path in bundled}
    foreign = [path for path in loaded - bundled if not re.fullmatch(SYSTEM_LIBRARIES, path.name)]
    assert [path for path in foreign if not path.name.startswith(("libpython", "libexpat"))] == []


def test_the_wheels_blas_passes_the_tests_that_use_it(python):
    (packages,) = python.parents[1].glob("lib/python3*/site-packages")
    settings = {"PYTHONPATH": packages, "RUSHLIGHT_TEST_DEVICES": "cpu"}
    found = run(sys.executable, "-c", "import rushlight; print(rushlight.__file__)", **settings)
    assert Path(found).is_relative_to(packages)
    tests = ("linalg", "cpu/test_blas_overreads.py", "sparse/test_spsolve.py")
    run(sys.executable, "-m", "pytest", "-q", *tests, cwd=ROOT / "tests", **settings)


def test_outside_projects_link_the_wheels_library(python, tmp_path):
    script = "import rushlight as torch; print(torch.utils.cmake_prefix_path)"
    prefix = run(python, "-c", script).strip()
    assert run(program_of("find_package", prefix, tmp_path)) == SOLVED
    solve, line_fit = programs_by_pkg_config(prefix, tmp_path)
    assert run(solve) == SOLVED
    assert run(line_fit).startswith(FITTED)


def test_the_wheel_is_typed(python, tmp_path):
    (tmp_path / "use.py").write_text("import rushlight as torch\nreveal_type(torch.ones(2).sinh())")
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", python)
    assert 'Revealed type is "rushlight._C.Tensor"' in run(*mypy, "use.py", cwd=tmp_path)


def test_each_bundled_library_has_its_licence():
    names = zipfile.ZipFile(newest("*.whl")).namelist()
    libraries = set(re.findall(r"/lib([a-z]+)[^/\n]*\.so", "\n".join(names))) - {"rushlight"}
    licences = " ".join(name for name in names if "/licenses/bundled/" in name)
    assert "superlu" in libraries
    assert [library for library in libraries if library not in licences] == []
