"""Builds and runs the outside projects in this folder."""

import math
import os
from pathlib import Path

from processes import output_of
from support import ROOT

HERE = Path(__file__).parent
# The rows of solve.cpp's matrix add up to 4.
SOLVED = f"{3 * math.sinh(1 / 4):.4f}\n"
FITTED = "y = 1.97 x + 1.06\n"


def run(*command, cwd=None, **variables):
    """The output of a command that is told of no build of rushlight by the environment."""
    environment = os.environ | {"PYTHONPATH": "", "LD_LIBRARY_PATH": ""} | variables
    return output_of(command, cwd=cwd, env=environment)


def build(source, folder, *settings):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *settings)
    run("cmake", "--build", folder)
    return folder


def build_library(name, *settings):
    """It is kept beside the usual build, whose cached objects then serve."""
    return build(ROOT, ROOT / name, "-DRUSHLIGHT_WERROR=ON", "-DRUSHLIGHT_EXAMPLES=OFF", *settings)


def program_of(project, prefix, folder):
    return build(HERE / project, folder / project, f"-DCMAKE_PREFIX_PATH={prefix}") / "program"


def programs_by_pkg_config(prefix, folder):
    (description,) = Path(prefix).rglob("rushlight.pc")
    run("make", "-f", HERE / "pkg_config/Makefile", cwd=folder, PKG_CONFIG_PATH=description.parent)
    return folder / "solve", folder / "line_fit"
