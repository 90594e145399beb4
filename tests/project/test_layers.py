"""The rules of docs/architecture.md about what may include what."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

MAY_USE = {
    "include": set(),
    "src/core": {"core"},
    "src/math": {"core", "math"},
    "src/cpu": {"core", "math", "cpu"},
    "src/gpu": {"core", "math", "gpu"},
    "src/ops": {"core", "math", "ops"},
    "src/io": {"core", "ops", "io"},
    "src/autograd": {"core", "autograd"},
    "src/compile": {"core", "autograd", "compile"},
    "src/profiler": {"core", "profiler"},
    "src/nn": {"core", "nn"},
    "src/distributed": {"core", "cpu", "gpu", "ops", "autograd", "distributed"},
    "src/dispatch": {"core", "cpu", "gpu", "ops", "autograd", "dispatch"},
    "src/c_api": {"core", "c_api"},
    "python": set(),
    "examples": set(),
}
LAYERS = {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}


def includes(folder):
    found = [
        (str(path.relative_to(ROOT)), header)
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp")
        for header in re.findall(r'^#\s*include [<"](.+?)[>"]', path.read_text(), re.MULTILINE)
    ]
    assert found
    return found


def test_every_layer_has_a_rule():
    assert {f"src/{layer}" for layer in LAYERS} <= MAY_USE.keys()


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_uses_only_those_beneath_it(folder):
    barred = LAYERS - MAY_USE[folder]
    assert [pair for pair in includes(folder) if pair[1].split("/")[0] in barred] == []


def test_public_headers_need_only_the_standard_library():
    foreign = re.compile(r"(?!rushlight/|std[a-z]+\.h).*[./]")
    assert [pair for pair in includes("include") if foreign.match(pair[1])] == []
