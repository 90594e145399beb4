"""The stubs describe the package that is really there."""

import ast
import importlib
from pathlib import Path

import pytest
from mypy import api

import rushlight as torch

STUBS = Path(torch.__file__).parent / "_C"
MACHINERY = [
    "__slotnames__",
    "__dict__",
    "__module__",
    "__delitem__",
    "__dictoffset__",
    "__weaklistoffset__",
]

PROGRAM = """
from typing import assert_type

import rushlight as torch

x = torch.zeros(2, 3, dtype=torch.float, device="cpu")
assert_type((2 * x.view(3, -1).mT @ torch.ones((3, 1)))[0, ..., None].sinh_(), torch.Tensor)
assert_type(torch.linalg.solve_ex(x, x, left=False).info, torch.Tensor)
assert_type(x.to(torch.int8).sum(dim=(0, 1), keepdim=True).shape[1:], torch.Size)
assert_type(x.size(0) + torch.vulkan.memory_allocated(x.device), int)
assert_type(x.dtype, torch.dtype)

# Strict mode fails on an unused "ignore", so each of these must be an error.
torch.sinh([1.0])  # type: ignore[arg-type]
x.sinh(out=x)  # type: ignore[call-arg]
torch.zeros(2.5)  # type: ignore[call-overload]
torch.no_such_operator(x)  # type: ignore[attr-defined]
"""


def test_mypy_accepts_good_calls_and_refuses_bad_ones(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "rushlight").symlink_to(STUBS.parent)
    options = ["--strict", "--config-file=", f"--cache-dir={tmp_path / 'cache'}"]
    report, errors, status = api.run([*options, str(tmp_path / "program.py")])
    assert status == 0, report + errors


def declared(stub, class_name=None):
    body = ast.parse((STUBS / f"{stub}.pyi").read_text()).body
    if class_name:
        body = next(node.body for node in body if getattr(node, "name", None) == class_name)
    names = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return names | {node.target.id for node in body if isinstance(node, ast.AnnAssign)}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stubs_name_every_member_of_tensor():
    stubbed = declared("__init__", "Tensor") | declared("methods", "TensorOperators")
    assert stubbed <= set(dir(torch.Tensor))
    assert set(dir(torch.Tensor)) - stubbed <= {*dir(object), *MACHINERY}


@pytest.mark.parametrize(
    "name", ["functions", "fft", "linalg", "sparse", "special", "windows", "_nn", "return_types"]
)
def test_the_stubs_name_every_operator(name):
    assert public(declared(name)) == public(dir(importlib.import_module(f"rushlight._C.{name}")))


def test_the_stubs_name_the_rest_of_the_extension():
    generated = {stub.stem for stub in STUBS.glob("*.pyi")}
    assert public(declared("__init__")) == public(dir(torch._C)) - generated
