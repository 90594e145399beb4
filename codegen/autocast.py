"""Reads autocast.toml, and writes the lines by which a call follows it.

That file has the tables ``cpu`` and ``gpu``. Each lists operators under the rule for their float16,
bfloat16 and float32 tensors on such a device:

lower     They get autocast's dtype.
float32   They get float32. An operator with an optional ``dtype`` is given that instead of copies.
widest    They get float32 if their dtypes differ.
refused   The call is an error.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from codegen.cpp_api import Function
from codegen.schema import AUTOCAST_FILE, Operator
from codegen.signature import SchemaError

_DEVICES = ("cpu", "gpu")
_RULES = ("lower", "float32", "widest", "refused")


def with_autocast(operators: list[Operator], tables: Mapping[str, object]) -> list[Operator]:
    """The operators, with their rules."""
    known = {op.qualified_name for op in operators if op.original is None and not op.mutates}
    rules: dict[tuple[str, str], str] = {}
    for device, table in tables.items():
        if device not in _DEVICES or not isinstance(table, dict) or table.keys() - _RULES:
            raise SchemaError(
                f"{AUTOCAST_FILE}: {device}: expected a table named one of {', '.join(_DEVICES)}, "
                f"with keys among {', '.join(_RULES)}"
            )
        for rule, name in ((rule, name) for rule, names in table.items() for name in names):
            if name not in known:
                raise SchemaError(f"{AUTOCAST_FILE}: {name}: expected an operator, and no alias")
            if rules.setdefault((device, name), rule) != rule:
                raise SchemaError(f"{AUTOCAST_FILE}: {name}: it has two rules in {device}")

    def rules_of(op: Operator) -> tuple[str, ...]:
        found = tuple(rules.get((device, op.qualified_name), "none") for device in _DEVICES)
        return found if set(found) != {"none"} else ()

    return [replace(op, autocast=rules_of(op)) for op in operators]


def before_call(function: Function) -> Iterator[str]:
    """Calls the function again with other arguments, unless they settle the result's dtype."""
    op = function.operator
    tensors = [p.name for p in op.parameters if p.may_hold_tensors]
    names_dtype = any(p.type.name == "ScalarType" for p in op.parameters)
    if not op.autocast or not tensors or names_dtype or function.form != "functional":
        return
    rules = ", ".join(f"autocast::Rule::{rule.capitalize()}" for rule in op.autocast)
    lists = ", ".join(f"tensors_in({name})" for name in tensors)
    dtypes = [p.name for p in op.parameters if p.type.name == "ScalarType?"]
    changed = dtypes if dtypes and set(op.autocast) <= {"float32", "none"} else tensors
    arguments = ", ".join(f"cast({p.name})" if p.name in changed else p.name for p in op.parameters)
    yield "if (autocast::applies()) [[unlikely]] {"
    yield f'  autocast::Casts cast("{op.qualified_name}", {rules}, {{{lists}}});'
    yield f"  return rushlight::{function.scoped_name}({arguments});"
    yield "}"
