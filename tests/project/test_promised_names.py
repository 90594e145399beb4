"""A program that works with one release must work with every later one.

A line of `promised` may be edited only where its old calls still mean the same, as when a Python
function gains an optional parameter at its end.
"""

import ctypes

import pytest
from promised_names import describe_python, offered, promised

from c_header import prototypes
from support import loaded_library


def test_no_python_name_is_removed_or_changed():
    assert [
        line for line in promised("python") if line not in describe_python(line.split("(")[0])
    ] == []


def test_no_c_declaration_is_removed_or_changed():
    assert set(promised("c")) - offered("c") == set()


def test_the_library_has_every_c_function():
    library = ctypes.CDLL(loaded_library())
    assert [name for name in prototypes() if not hasattr(library, name)] == []


@pytest.mark.parametrize("language", ["c", "python"])
def test_new_names_are_listed(language):
    assert offered(language) - set(promised(language)) == set(), "add them with `make promise`"
