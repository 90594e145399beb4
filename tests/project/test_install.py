import math
import re

import pytest

from manual.snippets import snippets
from processes import output_of
from support import BUILD, ROOT

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
find_package(rushlight REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE rushlight::rushlight)
"""


def output_of_program(source, folder):
    """Builds it as a project of its own against the installed library, and runs it."""
    (folder / "main.cpp").write_text(source)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    prefix = folder / "prefix"
    output_of(["cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified"])
    output_of(["cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}"])
    output_of(["cmake", "--build", folder / "build"])
    return output_of([folder / "build/consumer"])


def test_the_readme_program_builds_against_the_installed_library(tmp_path):
    (program,) = (snippet for snippet in snippets("cpp") if snippet.page == "README.md")
    assert output_of_program(program.text, tmp_path).splitlines() == program.output != []


def test_a_users_elementwise_function_builds_against_the_installed_library(tmp_path):
    lines = output_of_program(
        (ROOT / "examples/elementwise.cpp").read_text(), tmp_path
    ).splitlines()
    assert lines[0].startswith("cpu: ")
    for line in lines:
        temperature, power, peak = map(float, re.findall(r"\d+\.\d+", line))
        assert power == pytest.approx((math.pi * temperature) ** 4 / 15, abs=1e-3)
        assert peak == pytest.approx(2.821439 * temperature, abs=2e-3)  # Wien's law.
