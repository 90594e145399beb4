"""Reads and checks the operator schema: one TOML table for each operator.

The table's name is the operator's, with its namespace if it has one: ``["linalg.solve"]``. A name
that ends in an underscore changes its first argument and returns it. Overloads are an array of
tables, tried in order. The keys:

signature   See signature.py. ``self`` is ``input`` in Python's functions.
kind        "map", "structured", "view", "composite" or "primitive"; docs/architecture.md says what
            each needs in C++.
doc         One sentence or two.
forms       Any of "function", "method", "property", "inplace" and "out". A map has all but
            "property" by default; other kinds are a function and a method. A map with no form is a
            kernel for other operators to use.
dtypes      The dtypes accepted: a name in DTYPE_RULES. It applies to a map's promoted inputs, and
            to the first argument of a structured operator.
result      A map's result dtype: "same" as its promoted inputs (the default), "real" or "bool".
grad        The derivative; see gradients.py. A composite has that of its parts unless it gives one.
overload    A name for each overload but the first.
python      false for an operator that PyTorch offers only in C++.
"""

import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen.gradients import Formula, parse_formulas
from codegen.signature import Parameter, SchemaError, parse_signature

_INTEGERS = ("UInt8", "Int8", "Int16", "Int32", "Int64", "UInt16", "UInt32", "UInt64")
_FLOATING = ("Float16", "BFloat16", "Float32", "Float64")
_COMPLEX = ("ComplexFloat", "ComplexDouble")


@dataclass(frozen=True)
class DTypeRule:
    accepted: tuple[str, ...]
    int_to_float: bool = False  # Bools and integers become the default dtype first.


DTYPE_RULES = {
    "all": DTypeRule(("Bool", *_INTEGERS, *_FLOATING, *_COMPLEX)),
    "numeric": DTypeRule((*_INTEGERS, *_FLOATING, *_COMPLEX)),
    "real": DTypeRule(("Bool", *_INTEGERS, *_FLOATING)),
    "inexact": DTypeRule((*_FLOATING, *_COMPLEX)),
    "int_to_float": DTypeRule((*_FLOATING, *_COMPLEX), int_to_float=True),
    "blas": DTypeRule(("Float32", "Float64", *_COMPLEX)),
}

_KINDS = ("map", "structured", "view", "composite", "primitive")
_FORMS = ("function", "method", "property", "inplace", "out")
_RESULTS = ("same", "real", "bool")
_KEYS = ("signature", "kind", "doc", "forms", "dtypes", "result", "grad", "overload", "python")


@dataclass(frozen=True)
class Operator:
    family: str  # The schema file's stem.
    namespace: str  # Empty at the top level.
    name: str
    overload: str
    parameters: tuple[Parameter, ...]
    results: tuple[str, ...]
    kind: str
    forms: frozenset[str]
    dtypes: str | None
    result: str
    formulas: tuple[Formula, ...] | None  # None without the key grad.
    doc: str
    in_python: bool

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def identifier(self) -> str:
        """Unique over the schema, and valid in C++."""
        parts = (self.namespace, self.name.rstrip("_"), self.overload)
        return "_".join(filter(None, parts)) + ("_inplace" if self.mutates else "")

    @property
    def mutates(self) -> bool:
        return self.name.endswith("_")


def load_schema(folder: Path) -> list[Operator]:
    """Every operator, in the order of the files' names and then of their entries."""
    operators: dict[str, Operator] = {}
    for path in sorted(folder.glob("*.toml")):
        for name, entry in _entries(path):
            try:
                operator = _parse_entry(path.stem, name, entry)
                if earlier := operators.get(operator.identifier):
                    raise SchemaError(
                        f"already defined in {earlier.family}.toml; an overload needs a name"
                    )
            except SchemaError as error:
                raise SchemaError(f"{path}: {name}: {error}") from None
            operators[operator.identifier] = operator
    return list(operators.values())


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise SchemaError(f"{path}: {error}") from None
    for name, value in tables.items():
        for entry in value if isinstance(value, list) else [value]:
            yield name, entry


def _parse_entry(family: str, qualified_name: str, entry: Any) -> Operator:
    match = re.fullmatch(r"(?:([a-z]+)\.)?([A-Za-z]\w*)", qualified_name)
    if match is None or not isinstance(entry, dict):
        raise SchemaError('expected a table named like sinh or "linalg.solve"')
    for key in entry:
        _one_of("a key", key, _KEYS)
    namespace, name = match[1] or "", match[2]
    signature = parse_signature(_text(entry, "signature"))
    kind = _one_of("kind", _text(entry, "kind"), _KINDS)
    if "result" in entry and kind != "map":
        raise SchemaError("only a map has a result rule")
    forms = entry.get("forms", _default_forms(kind, name))
    if not isinstance(forms, list):
        raise SchemaError(f"forms is {forms!r}; expected a list")
    operator = Operator(
        family=family,
        namespace=namespace,
        name=name,
        overload=_text(entry, "overload") if "overload" in entry else "",
        parameters=signature.parameters,
        results=signature.results,
        kind=kind,
        forms=frozenset(_one_of("a form", form, _FORMS) for form in forms),
        dtypes=_one_of("dtypes", entry["dtypes"], DTYPE_RULES) if "dtypes" in entry else None,
        result=_one_of("result", entry.get("result", "same"), _RESULTS),
        formulas=parse_formulas(entry["grad"], signature) if "grad" in entry else None,
        doc=_text(entry, "doc"),
        in_python=_flag(entry, "python"),
    )
    for is_broken, reason in _rules(operator):
        if is_broken:
            raise SchemaError(reason)
    return operator


def _default_forms(kind: str, name: str) -> list[str]:
    if kind == "map":
        return ["function", "method", "inplace", "out"]
    return ["method"] if name.endswith("_") else ["function", "method"]


def _rules(op: Operator) -> Iterator[tuple[bool, str]]:
    """Pairs of whether a rule that spans several keys is broken, and what it asks."""
    first = op.parameters[0] if op.parameters else None
    has_self = first is not None and first.name == "self" and first.may_be_tensor
    on_tensor = op.mutates or bool(op.forms & {"method", "property", "inplace"})
    computes = op.kind in ("map", "structured")
    single = len(op.results) == 1
    yield on_tensor and not has_self, "a method's first parameter must be a tensor named self"
    yield on_tensor and bool(op.namespace), "an operator in a namespace cannot be a method"
    yield "property" in op.forms and len(op.parameters) != 1, "a property takes only self"
    yield (
        "inplace" in op.forms and not (computes and single),
        "only a map or a structured operator with one result has an in-place form",
    )
    yield "out" in op.forms and (op.kind == "view" or op.mutates), "it cannot have an out form"
    yield (
        op.mutates and op.kind not in ("primitive", "composite"),
        "a name that ends in an underscore needs the kind primitive or composite",
    )
    yield not op.forms and op.kind != "map", "it has no form"
    yield op.dtypes is not None and not computes, "only maps and structured operators have dtypes"
    yield op.kind == "view" and not (has_self and single), "a view takes self and gives one tensor"
    takes_tensor = bool(op.forms) and any(p.may_be_tensor for p in op.parameters)
    yield (
        takes_tensor and op.kind != "composite" and op.formulas is None,
        "it needs a derivative, or grad = false",
    )
    if op.kind == "map":
        yield op.dtypes is None, "a map needs dtypes"
        yield not single or first is None, "a map takes at least one input and gives one tensor"
        yield (
            any(not p.may_be_tensor and p.type.name != "Scalar" for p in op.parameters),
            "a map's parameters are of type Tensor, Operand or Scalar",
        )
    elif op.dtypes is not None:
        yield first is None or first.type.name != "Tensor", "dtypes needs a tensor to apply to"
        yield DTYPE_RULES[op.dtypes].int_to_float, "only a map promotes integers"


def _text(entry: dict[str, Any], key: str) -> str:
    value = entry.get(key)
    if not isinstance(value, str) or not value:
        raise SchemaError(f"{key} is {'missing' if value is None else repr(value)}; expected text")
    return value


def _flag(entry: dict[str, Any], key: str) -> bool:
    value = entry.get(key, True)
    if not isinstance(value, bool):
        raise SchemaError(f"{key} is {value!r}; expected true or false")
    return value


def _one_of(what: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SchemaError(f"{what} is {value!r}; expected one of {', '.join(choices)}")
    return value
