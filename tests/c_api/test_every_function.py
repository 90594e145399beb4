"""All of the C interface's functions, called as another language would."""

import ctypes
import subprocess

import numpy as np
import pytest

from c_header import prototypes
from codegen.schema import load_schema
from support import BUILD, ROOT, loaded_library


class Scalar(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_int32),
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("imag", ctypes.c_double),
    )


VALUE_ERROR = 6
ZEROS = {"double": ctypes.c_double(), "RushlightScalar": Scalar()}


@pytest.fixture(scope="module")
def library():
    loaded = ctypes.CDLL(loaded_library())
    loaded.rushlight_last_error.restype = ctypes.c_char_p
    return loaded


def test_every_operator_is_there(library):
    for op in load_schema(ROOT / "ops"):
        if op.forms and not op.name.startswith("_"):
            parts = filter(None, ("rushlight", op.namespace, op.name.rstrip("_"), op.overload))
            assert hasattr(library, "_".join(parts) + "_" * op.mutates)


def test_every_function_refuses_null_pointers_by_name(library):
    refused = 0
    for name, (result, *types) in prototypes().items():
        if result == "RushlightStatus" and any("*" in type_ for type_ in types):
            status = getattr(library, name)(*(ZEROS.get(t, ctypes.c_int64()) for t in types))
            message = library.rushlight_last_error().decode()
            assert status != 0, name
            assert message
            refused += status == VALUE_ERROR and message.startswith(f"{name}: ")
    assert refused > 1400


def test_the_example_fits_its_line(device):
    output = subprocess.check_output([BUILD / "examples/line_fit", device], text=True)
    x = np.arange(5)
    slope, intercept = np.polyfit(x, [1.1, 2.9, 5.2, 6.8, 9.0], 1)
    change = np.polyfit(x, x == 4, 1)[0]
    assert output == (
        f"y = {slope:.2f} x + {intercept:.2f}\n"
        f"raising the last point by 1 raises the slope by {change:.2f}\n"
    )
