import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("RUSHLIGHT_BUILD", ROOT / "build"))

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
find_package(rushlight REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE rushlight::rushlight)
"""


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def readme_example(language):
    """The README's first snippet in that language, and the output that its comments promise."""
    source = re.search(f"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    return source, "".join(re.findall(r"(?:#|//) (tensor\(.*\n)", source))


def test_the_readme_program_builds_against_the_installed_library(tmp_path):
    source, output = readme_example("cpp")
    (tmp_path / "main.cpp").write_text(source)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    prefix = tmp_path / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "Unspecified")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/consumer") == output != ""


def test_the_readme_script_runs(capsys):
    source, output = readme_example("python")
    exec(source, {})
    assert capsys.readouterr().out == output != ""
