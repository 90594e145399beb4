"""A program that works with one release must work with every later one.

A line of `promised` may be edited only where its old calls still mean the same, as when a Python
function gains an optional parameter at its end.
"""

import ctypes
import multiprocessing

import pytest
from promised_names import describe_python, offered, promised

from c_header import prototypes
from support import loaded_library


@pytest.fixture(scope="module")
def fresh():
    """An interpreter in which no class has been used, since an optimiser's then gains a `step`."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def test_no_python_name_is_removed_or_changed(fresh):
    lines = promised("python")
    current = fresh.map(describe_python, [line.split("(")[0] for line in lines])
    assert [line for line, forms in zip(lines, current, strict=True) if line not in forms] == []


def test_no_c_declaration_is_removed_or_changed():
    assert set(promised("c")) - offered("c") == set()


def test_the_library_has_every_c_function():
    library = ctypes.CDLL(loaded_library())
    assert [name for name in prototypes() if not hasattr(library, name)] == []


@pytest.mark.parametrize("language", ["c", "python"])
def test_new_names_are_listed(language, fresh):
    new = fresh.apply(offered, [language]) - set(promised(language))
    assert new == set(), "add them with `make promise`"
