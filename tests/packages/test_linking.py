"""Every way to link the library. `make test-packages` runs those that need another build of it."""

import functools

import pytest
from outside import (
    FITTED,
    HERE,
    SOLVED,
    build,
    build_library,
    program_of,
    programs_by_pkg_config,
    run,
)

from support import BUILD, ROOT

STATIC = "-DBUILD_SHARED_LIBS=OFF"
BUILDS = {
    "shared": lambda: BUILD,
    "static": lambda: build_library("build-static", STATIC),
    "static-cpu": lambda: build_library(
        "build-static-cpu", STATIC, "-DRUSHLIGHT_CUDA=OFF", "-DRUSHLIGHT_VULKAN=OFF"
    ),
}
every_kind = pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=() if kind == "shared" else pytest.mark.packages) for kind in BUILDS],
)
MOST_BYTES = 5_000_000


@pytest.fixture(scope="module")
def prefix_of(tmp_path_factory):
    @functools.cache
    def install_and_move(kind):
        folder = tmp_path_factory.mktemp(kind)
        run("cmake", "--install", BUILDS[kind](), "--prefix", folder / "first")
        return (folder / "first").rename(folder / "moved")

    return install_and_move


@every_kind
def test_find_package(kind, prefix_of, tmp_path):
    program = program_of("find_package", prefix_of(kind), tmp_path)
    assert run(program) == SOLVED
    assert ("librushlight" in run("readelf", "--dynamic", program)) == (kind == "shared")


@every_kind
def test_a_project_in_plain_c(kind, prefix_of, tmp_path):
    assert run(program_of("plain_c", prefix_of(kind), tmp_path)).startswith(FITTED)


@every_kind
def test_pkg_config(kind, prefix_of, tmp_path):
    solve, line_fit = programs_by_pkg_config(prefix_of(kind), tmp_path)
    assert run(solve) == SOLVED
    assert run(line_fit).startswith(FITTED)


@pytest.mark.packages
@pytest.mark.parametrize("shared", ["ON", "OFF"])
def test_add_subdirectory(shared):
    settings = (f"-DBUILD_SHARED_LIBS={shared}", "-DRUSHLIGHT_WERROR=ON")
    folder = build(HERE / "add_subdirectory", ROOT / "build-outside", *settings)
    assert run(folder / "program") == SOLVED


@pytest.mark.packages
def test_the_static_library_has_every_device(prefix_of, tmp_path, device):
    assert run(program_of("find_package", prefix_of("static"), tmp_path), device) == SOLVED


@pytest.mark.packages
def test_the_static_library_leaves_vulkans_names_to_the_loader(prefix_of, tmp_path):
    assert run(program_of("own_vulkan", prefix_of("static"), tmp_path)) == "1 3\n"


@pytest.mark.packages
def test_a_static_program_for_the_cpu_is_small(prefix_of, tmp_path):
    program = program_of("find_package", prefix_of("static-cpu"), tmp_path)
    run("strip", program)
    assert program.stat().st_size < MOST_BYTES
    assert run(program, RUSHLIGHT_CPU="baseline") == SOLVED
    assert "built without CUDA" in run(program, "cuda")
    assert "built without Vulkan" in run(program, "vulkan")


@pytest.mark.packages
def test_one_message_names_all_missing_packages(tmp_path):
    hidden = (f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "LAPACK", "glslang"))
    wanted = r"(?s)apt install libfmt-dev libopenblas-dev glslang-dev.*RUSHLIGHT_VULKAN=OFF"
    with pytest.raises(AssertionError, match=wanted):
        run("cmake", "-S", ROOT, "-B", tmp_path, *hidden)
