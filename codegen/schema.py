"""Reads and checks the operator schema: one TOML table for each operator.

The table's name is the operator's, with its namespace if it has one: ``["linalg.solve"]``. A name
that ends in an underscore changes its first argument and returns it. Overloads are an array of
tables, tried in order. A name that begins with an underscore is for the library's own use.
The keys:

signature   See signature.py. ``self`` is ``input`` in Python's functions.
kind        "map", "mapped", "structured", "view", "composite" or "primitive";
            docs/adding-an-operator.md says what each needs in C++. What is said of maps here holds
            for "mapped" too.
doc         One sentence or two.
forms       Any of "function", "method", "property", "inplace" and "out". A map has all but
            "property" by default; other kinds are a function and a method. A map with no form is a
            kernel for other operators to use. A composite or primitive gets "inplace" and "out" by
            copying its result.
dtypes      The dtypes accepted: a name in DTYPE_RULES. It applies to a map's promoted inputs, and
            to the first argument of a structured operator.
result      A map's result dtype: "same" as its promoted inputs (the default), "real", "complex"
            or "bool".
narrow      true for a map that needs no lanes wider than its integers. The CPU then has loops of
            8 and 16 bits for it; src/cpu/simd/vector.h says what those lanes can do.
costly      true for a map whose function is long and loops. A GPU kernel then holds one copy of it
            instead of eight, which compiles that much sooner.
grad        The derivative; see gradients.py. A composite has that of its parts unless it gives one.
overload    A name for each overload but the first.
aliases     Other names for all of its overloads, such as "arccos" or "special.expit".
checked     true for a map whose arguments ``<name>_check`` sees first.
out_checked true if ``<name>_check_out`` sees the outputs and arguments of the out form first.
out_on_input
            true for a structured operator without an in-place form whose out may be one of its
            tensor arguments. Its kernel then reads a copy.
sparse      How it serves a call with a sparse argument, which it refuses without this key. With
            "kernel", ``<name>_sparse`` does the work and ``grad`` applies. With "composite", that
            function calls other operators and has their derivative. With "values", it takes
            zero to zero and is applied to the stored values. With "same", the usual code serves.
            In-place and out forms copy the function's result.
host        true for an operator that computes on the host, whatever the device of its arguments.
fixed_shapes
            true for a composite or primitive that looks at values, but whose results' shapes do not
            depend on them. A compiled function then calls it as a whole instead of running eagerly.
no_tf32     true if the matrix products in it and in its ``grad`` keep all their digits, whatever
            ``set_float32_matmul_precision`` allows.
python      false for an operator that PyTorch offers only in C++.
python_name Its name in Python, if that is a keyword of C++ or if the package wraps it.
python_module
            "_nn" for a function that is at the top level in C++, and in Python only in
            ``nn.functional``, which takes it from ``rushlight._C._nn``.
c_name      For an operator of PyTorch's whose name begins with an underscore: the name under
            which the C interface has it.
"""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codegen.gradients import Formula, parse_formulas
from codegen.signature import Parameter, SchemaError, parse_signature

AUTOCAST_FILE = "autocast.toml"  # The one file that defines no operators; see autocast.py.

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
    "real_numeric": DTypeRule((*_INTEGERS, *_FLOATING)),
    "integral": DTypeRule(("Bool", *_INTEGERS)),
    "integer": DTypeRule(_INTEGERS),
    "floating": DTypeRule(_FLOATING),
    "half": DTypeRule(("Float16", "BFloat16")),
    "real_to_float": DTypeRule(_FLOATING, int_to_float=True),
    "inexact": DTypeRule((*_FLOATING, *_COMPLEX)),
    "int_to_float": DTypeRule((*_FLOATING, *_COMPLEX), int_to_float=True),
    "blas": DTypeRule(("Float32", "Float64", *_COMPLEX)),
}

_ELEMENTWISE = ("map", "mapped")
_KINDS = (*_ELEMENTWISE, "structured", "view", "composite", "primitive")
_FORMS = ("function", "method", "property", "inplace", "out")
_SPARSE_ROUTES = ("kernel", "composite", "values", "same")
_HOST_NOTE = "It computes on the host, whatever the device of its arguments."
_RESULTS = ("same", "real", "complex", "bool")
_KEYS = (
    *("signature", "kind", "doc", "forms", "dtypes", "result", "grad", "overload"),
    *("aliases", "checked", "out_checked", "out_on_input", "narrow", "costly"),
    *("sparse", "host", "fixed_shapes", "no_tf32", "python", "python_name", "python_module"),
    "c_name",
)


@dataclass(frozen=True)
class Operator:
    family: str  # The schema file's stem.
    namespace: str  # Empty at the top level.
    name: str
    overload: str
    parameters: tuple[Parameter, ...]
    returns: str
    results: tuple[str, ...]
    kind: str
    forms: frozenset[str]
    dtypes: str | None
    result: str
    formulas: tuple[Formula, ...] | None  # None without the key grad.
    doc: str
    checked: bool
    out_checked: bool
    out_on_input: bool
    narrow: bool
    costly: bool
    sparse: str | None
    host: bool
    fixed_shapes: bool
    no_tf32: bool
    in_python: bool
    python_name: str
    python_module: str  # Its module in rushlight._C; empty at the top level.
    c_name: str  # Empty if the C interface lacks it.
    aliases: tuple[str, ...]
    original: "Operator | None" = None  # What an alias stands for.
    autocast: tuple[str, ...] = ()  # Its rules on the CPU and on a GPU, if it has any.

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def identifier(self) -> str:
        """Unique over the schema, and valid in C++."""
        parts = (self.namespace, self.name.strip("_"), self.overload)
        return "_".join(filter(None, parts)) + ("_inplace" if self.mutates else "")

    @property
    def mutates(self) -> bool:
        return self.name.endswith("_")

    @property
    def is_function_in_place(self) -> bool:
        """Whether Python has its in-place form as a function, as it does if there is no method."""
        return "function" in self.forms and (self.mutates or "method" not in self.forms)


def load_schema(folder: Path) -> list[Operator]:
    """Every operator, in the order of the files' names and then of their entries."""
    operators: dict[str, Operator] = {}
    families: dict[str, str] = {}
    for path in sorted(set(folder.glob("*.toml")) - {folder / AUTOCAST_FILE}):
        for name, entries in _entries(path):
            try:
                for operator in _with_aliases([_parse_entry(path.stem, name, e) for e in entries]):
                    family = families.setdefault(operator.qualified_name, path.stem)
                    if earlier := operators.get(operator.identifier):
                        raise SchemaError(
                            f"already defined in {earlier.family}.toml; an overload needs a name"
                        )
                    if family != path.stem:
                        raise SchemaError(f"its other overloads are in {family}.toml")
                    operators[operator.identifier] = operator
            except SchemaError as error:
                raise SchemaError(f"{path}: {name}: {error}") from None
    return list(operators.values())


def by_family(operators: Iterable[Operator]) -> dict[str, list[Operator]]:
    families: dict[str, list[Operator]] = {}
    for op in operators:
        families.setdefault(op.family, []).append(op)
    return families


def _with_aliases(overloads: list[Operator]) -> Iterator[Operator]:
    yield from overloads
    for alias in dict.fromkeys(alias for op in overloads for alias in op.aliases):
        namespace, name = _split_name(alias)
        for op in overloads:
            forms = op.forms & {"function", "out"} if namespace else op.forms
            if forms:
                yield replace(
                    op,
                    namespace=namespace,
                    name=name,
                    python_name=name,
                    python_module=namespace,
                    c_name=_default_c_name(namespace, name, op.overload),
                    kind="alias",
                    forms=forms,
                    doc=f"Another name for `{op.qualified_name}`.",
                    original=op,
                )


def read_tables(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise SchemaError(f"{path}: {error}") from None


def _entries(path: Path) -> Iterator[tuple[str, list[Any]]]:
    for name, value in read_tables(path).items():
        yield name, value if isinstance(value, list) else [value]


def _split_name(qualified_name: str) -> tuple[str, str]:
    match = re.fullmatch(r"(?:([a-z]+)\.)?(_?[A-Za-z]\w*)", qualified_name)
    if match is None:
        raise SchemaError(f'a name is {qualified_name!r}; expected one like sinh or "linalg.solve"')
    return match[1] or "", match[2]


def _parse_entry(family: str, qualified_name: str, entry: Any) -> Operator:
    namespace, name = _split_name(qualified_name)
    if not isinstance(entry, dict):
        raise SchemaError("expected a table")
    for key in entry:
        _one_of("a key", key, _KEYS)
    signature = parse_signature(_text(entry, "signature"))
    kind = _one_of("kind", _text(entry, "kind"), _KINDS)
    if "result" in entry and kind not in _ELEMENTWISE:
        raise SchemaError("only a map has a result rule")
    forms = _texts(entry, "forms", _default_forms(kind, name))
    host = _flag(entry, "host", default=False)
    overload = _text(entry, "overload") if "overload" in entry else ""
    c_name = _default_c_name(namespace, name, overload) if forms else ""
    operator = Operator(
        family=family,
        namespace=namespace,
        name=name,
        overload=overload,
        parameters=signature.parameters,
        returns=signature.returns,
        results=signature.results,
        kind=kind,
        forms=frozenset(_one_of("a form", form, _FORMS) for form in forms),
        dtypes=_one_of("dtypes", entry["dtypes"], DTYPE_RULES) if "dtypes" in entry else None,
        result=_one_of("result", entry.get("result", "same"), _RESULTS),
        formulas=parse_formulas(entry["grad"], signature) if "grad" in entry else None,
        doc=_text(entry, "doc") + (f" {_HOST_NOTE}" if host else ""),
        checked=_flag(entry, "checked", default=False),
        out_checked=_flag(entry, "out_checked", default=False),
        out_on_input=_flag(entry, "out_on_input", default=False),
        narrow=_flag(entry, "narrow", default=False),
        costly=_flag(entry, "costly", default=False),
        sparse=_one_of("sparse", entry["sparse"], _SPARSE_ROUTES) if "sparse" in entry else None,
        host=host,
        fixed_shapes=_flag(entry, "fixed_shapes", default=False),
        no_tf32=_flag(entry, "no_tf32", default=False),
        in_python=_flag(entry, "python", default=True),
        python_name=_text(entry, "python_name") if "python_name" in entry else name,
        python_module=_one_of("python_module", entry["python_module"], ("_nn",))
        if "python_module" in entry
        else namespace,
        c_name=_text(entry, "c_name") if "c_name" in entry else c_name,
        aliases=tuple(_texts(entry, "aliases", [])),
    )
    for is_broken, reason in _rules(operator):
        if is_broken:
            raise SchemaError(reason)
    return operator


def _default_c_name(namespace: str, name: str, overload: str) -> str:
    parts = (namespace, name.rstrip("_"), overload)
    return "" if name.startswith("_") else "_".join(filter(None, parts))


def _default_forms(kind: str, name: str) -> list[str]:
    if kind in _ELEMENTWISE:
        return ["function", "method", "inplace", "out"]
    return ["method"] if name.endswith("_") else ["function", "method"]


def _rules(op: Operator) -> Iterator[tuple[bool, str]]:
    """Pairs of whether a rule that spans several keys is broken, and what it asks."""
    first = op.parameters[0] if op.parameters else None
    has_self = first is not None and first.name == "self" and first.may_be_tensor
    on_tensor = op.mutates or bool(op.forms & {"method", "property", "inplace"})
    # As in `where`, a method's self may come later in the function.
    has_later_self = any(p.name == "self" and p.may_be_tensor for p in op.parameters[1:])
    is_rearranged = has_later_self and not op.mutates and "inplace" not in op.forms
    computes = op.kind in (*_ELEMENTWISE, "structured")
    gives_tensors = op.returns == "tensors" and bool(op.results)
    single = gives_tensors and len(op.results) == 1
    yield (
        on_tensor and not (has_self or is_rearranged),
        "a method's first parameter must be a tensor named self",
    )
    yield on_tensor and bool(op.namespace), "an operator in a namespace cannot be a method"
    yield "property" in op.forms and len(op.parameters) != 1, "a property takes only self"
    yield (
        "inplace" in op.forms and (op.kind == "view" or not single),
        "only an operator that computes one tensor has an in-place form",
    )
    yield (
        "out" in op.forms and (op.kind == "view" or op.mutates or not gives_tensors),
        "it cannot have an out form",
    )
    yield computes and not gives_tensors, "maps and structured operators give tensors"
    yield op.checked and op.kind != "map", "only a map is checked apart"
    yield (op.out_checked or op.out_on_input) and "out" not in op.forms, "it has no out form"
    yield (
        op.out_on_input and op.kind != "structured",
        "out_on_input is for a structured operator",
    )
    yield op.costly and op.kind != "map", "only a map has a function, costly or not"
    yield op.narrow and op.kind != "map", "only a map has loops, narrow or not"
    yield (
        op.mutates and op.kind not in ("primitive", "composite"),
        "a name that ends in an underscore needs the kind primitive or composite",
    )
    yield (
        op.sparse == "same" and op.kind not in ("primitive", "composite"),
        "only a primitive or composite can serve sparse tensors with its usual code",
    )
    yield op.sparse == "values" and not (has_self and single), "it has no values to map"
    yield op.sparse == "kernel" and op.formulas is None, "a sparse kernel needs a derivative"
    yield not op.forms and op.kind != "map", "it has no form"
    yield op.dtypes is not None and not computes, "only maps and structured operators have dtypes"
    yield (
        op.kind == "view" and not (has_self and (single or op.returns == "list")),
        "a view takes self and gives one tensor or a list",
    )
    takes_tensor = bool(op.forms) and any(p.may_hold_tensors for p in op.parameters)
    yield (
        takes_tensor and op.kind != "composite" and op.formulas is None,
        "it needs a derivative, or grad = false",
    )
    if op.kind in _ELEMENTWISE:
        yield op.dtypes is None, "a map needs dtypes"
        yield not single or first is None, "a map takes at least one input and gives one tensor"
        yield (
            op.kind == "map"
            and any(not p.may_be_tensor and p.type.name != "Scalar" for p in op.parameters),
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


def _texts(entry: dict[str, Any], key: str, default: list[str]) -> list[str]:
    value = entry.get(key, default)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise SchemaError(f"{key} is {value!r}; expected a list of names")
    return value


def _flag(entry: dict[str, Any], key: str, *, default: bool) -> bool:
    value = entry.get(key, default)
    if not isinstance(value, bool):
        raise SchemaError(f"{key} is {value!r}; expected true or false")
    return value


def _one_of(what: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SchemaError(f"{what} is {value!r}; expected one of {', '.join(choices)}")
    return value
