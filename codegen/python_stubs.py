"""The type stubs of the extension's generated parts."""

import re
from collections.abc import Iterator

from codegen.python_api import Callable, callables_of, result_tuple_name
from codegen.schema import Operator

# A signature may be within an earlier one, as it is in C++, and then needs no stub of its own.
_PREAMBLE = """\
# mypy: disable-error-code="overload-cannot-match"

import builtins
from collections.abc import Sequence
from typing import overload

from rushlight._C import Generator, Tensor, return_types
from rushlight._C.aliases import Device, DType, Int, Layout, MemoryFormat, Number, Real
"""


def stubs(operators: list[Operator]) -> Iterator[tuple[str, str]]:
    """Each file's name within rushlight/_C, and its text."""
    callables = callables_of(operators)
    functions = [callable_ for callable_ in callables if callable_.access == "Function"]
    for module in sorted({function.module for function in functions}):
        lines = [line for f in functions if f.module == module for line in _definitions(f)]
        yield f"{module}.pyi", "\n".join([_PREAMBLE, *lines])

    members = [line for c in callables if c.access != "Function" for line in _definitions(c)]
    body = [f"    {line}" for line in members]
    yield "methods.pyi", "\n".join([_PREAMBLE, "class TensorOperators:", *body])
    yield "return_types.pyi", "\n".join(_result_tuples(operators))


def _definitions(callable_: Callable) -> Iterator[str]:
    variants = [
        (["self"] * overload.is_member + overload.signature(spread=spread), overload.returns)
        for overload in callable_.overloads
        for spread in ((False, True) if overload.is_variadic else (False,))
    ]
    description = " ".join(callable_.description.splitlines())
    for parameters, returns in variants:
        if callable_.access == "Property":
            yield "@property"
        if len(variants) > 1:
            yield "@overload"
        # Tensor has a method named bool.
        signature = re.sub(r"\bbool\b", "builtins.bool", f"({', '.join(parameters)}) -> {returns}")
        yield f"def {callable_.name}{signature}:"
        yield f'    """{description}"""'


def _result_tuples(operators: list[Operator]) -> Iterator[str]:
    yield from ("from typing import NamedTuple", "", "from rushlight._C import Tensor")
    tuples = {name: op.results for op in operators if (name := result_tuple_name(op))}
    for name, fields in tuples.items():
        yield from ("", f"class {name}(NamedTuple):")
        yield from (f"    {field}: Tensor" for field in fields)
