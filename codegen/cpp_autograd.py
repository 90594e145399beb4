"""The tables of src/autograd/derivative.h, and the lines by which a call uses them."""

import re
from collections.abc import Iterable, Iterator

from codegen.cpp_api import Function
from codegen.cpp_maps import pascal_case
from codegen.gradients import Formula
from codegen.schema import Operator

_LAYOUT_READERS = ("shape", "layout", "layouts")
_UNSAVED_READERS = ("gradient", "gradient_if_any", "gradient_so_far", "gradients", "wants")


def _formulas(op: Operator) -> tuple[Formula, ...]:
    """Written in place, even an operator without a derivative cuts self off from its past."""
    if op.formulas is None or op.kind == "alias":
        return ()
    overwrites = op.mutates or "inplace" in op.forms
    if overwrites and not any(0 in formula.gives for formula in op.formulas):
        return (Formula((0,), None, ()), *op.formulas)
    return op.formulas


def _mask(positions: Iterable[int]) -> str:
    return bin(sum(1 << position for position in set(positions)))


def _table_name(op: Operator) -> str:
    return f"k{pascal_case(op.identifier)}Derivative"


def derivative_table(op: Operator) -> Iterator[str]:
    if not (formulas := _formulas(op)):
        return
    rows = f"k{pascal_case(op.identifier)}Formulas"
    yield f"constexpr Formula {rows}[] = {{"
    for formula in formulas:
        yield from _formula_row(op, formula)
    yield "};"
    name = pascal_case(f"{op.namespace}_{op.name}")
    yield f'constexpr Derivative {_table_name(op)} = {{"{name}Backward0", {rows}}};'
    yield ""


def _formula_row(op: Operator, formula: Formula) -> Iterator[str]:
    saved = [use for use in formula.uses if use.reader not in _UNSAVED_READERS]
    values = _mask(use.position for use in saved if use.reader not in _LAYOUT_READERS)
    layouts = _mask(use.position for use in saved if use.reader in _LAYOUT_READERS)
    masks = f"{_mask(formula.gives)}, {values}, {layouts}"
    if formula.expression is None:
        yield f"    {{{masks}, nullptr}},"
        return
    yield f"    {{{masks}, [](const Backward& backward) {{"
    if op.no_tf32:
        yield "       const FullPrecision full_precision;"
    # Reading an overwritten tensor throws, so a formula with alternatives reads only as it goes.
    has_alternatives = any(use.reader == "tensor_if_intact" for use in formula.uses)
    expression = formula.expression
    for use in formula.uses:
        value = f"backward.{use.reader}({'' if use.reader == 'gradients' else use.position})"
        if has_alternatives and use.reader == "tensor":
            expression = re.sub(rf"(?<![\w.:]){use.name}\b(?!\()", value, expression)
        else:
            yield f"       const auto& {use.name} = {value};"
    if op.parameters[formula.gives[0]].is_tensor_list:
        yield f"       backward.set_gradients_of({formula.gives[0]}, {expression});"
    else:
        targets = ", ".join(f"backward.gradient_of({position})" for position in formula.gives)
        target = targets if len(formula.gives) == 1 else f"std::tie({targets})"
        yield f"       {target} = {expression};"
    yield "     }},"


def any_needs_grad(names: Iterable[str]) -> str:
    return " || ".join(f"autograd::needs_grad({name})" for name in names)


def is_recorded(function: Function) -> bool:
    if function.form == "functional":
        return bool(function.operator.formulas)
    return function.form == "inplace" and bool(_formulas(function.operator))


def before_work(function: Function) -> Iterator[str]:
    op = function.operator
    formulas = _formulas(op) if is_recorded(function) else op.formulas or ()
    inputs = [op.parameters[position].name for formula in formulas for position in formula.gives]
    if is_recorded(function):
        table = f"autograd::{_table_name(op)}"
        yield f"autograd::Recording recording(call.get(), {table}, {any_needs_grad(inputs)});"
    elif function.form == "out":
        yield f"autograd::check_out_needs_no_grad({any_needs_grad([*function.outputs, *inputs])});"
    if not is_recorded(function) and op.formulas == () and op.kind != "map":
        yield "const autograd::Unrecorded unrecorded;"
