"""The definitions of the public functions, and declarations of the hand-written parts they call."""

from collections.abc import Iterable, Iterator

from codegen import autocast, cpp_autograd
from codegen.cpp_api import (
    Function,
    declare,
    functions_of,
    methods_of,
    names,
    original_of,
    tensor_parameter,
)
from codegen.cpp_maps import dtype_set, pascal_case
from codegen.schema import DTYPE_RULES, Operator


def parts_header(operators: list[Operator]) -> str:
    """What src/ops must define for one family."""
    lines = ["#pragma once", "", '#include "ops/spec.h"', "", "namespace rushlight::ops {", ""]
    if any(op.kind == "mapped" for op in operators):
        lines += ["struct MapRequest;", ""]
    for op in operators:
        lines += _parts(op)
    return "\n".join([*lines, "", "}  // namespace rushlight::ops"])


def _parts(op: Operator) -> Iterator[str]:
    parameters = declare(op.parameters)
    outputs = declare(map(tensor_parameter, op.results))
    if op.sparse in ("kernel", "composite") and not op.original:
        yield f"{_part_returns(op)} {op.identifier}_sparse({parameters});"
    if op.out_checked and not op.original:
        yield f"void {op.identifier}_check_out({outputs}, {parameters});"
    if op.kind == "structured":
        count = len(op.results)
        specs = "TensorSpec" if count == 1 else f"std::array<TensorSpec, {count}>"
        yield f"{specs} {op.identifier}_meta({parameters});"
        yield f"void {op.identifier}_kernel({outputs}, {parameters});"
    elif op.kind == "mapped":
        yield f"Tensor {op.identifier}_mapped(const MapRequest& request, {parameters});"
    elif op.checked and op.kind == "map":
        yield f"void {op.identifier}_check({parameters});"
    elif op.kind not in ("map", "alias"):
        yield f"{_part_returns(op)} {op.identifier}_{op.kind}({parameters});"


def _part_returns(op: Operator) -> str:
    return "void" if op.mutates else next(functions_of(op)).returns


def definitions(family: str, operators: list[Operator]) -> str:
    has_maps = any(op.kind == "map" for op in operators)
    maps_values = any(op.sparse == "values" for op in operators)
    copies_several = any(
        op.kind != "structured" and "out" in op.forms and len(op.results) > 1 for op in operators
    )
    lines = [
        '#include "autograd/derivative.h"',
        '#include "autograd/formulas.h"',
        f'#if __has_include("autograd/{family}_formulas.h")',
        f'#include "autograd/{family}_formulas.h"',
        "#endif",
        '#include "core/call.h"',
        *(['#include "core/full_precision.h"'] if any(op.no_tf32 for op in operators) else []),
        *(['#include "core/overlap.h"'] if any(op.out_on_input for op in operators) else []),
        *(['#include "dispatch/autocast.h"'] if any(op.autocast for op in operators) else []),
        '#include "dispatch/invoke.h"',
        *(['#include "generated/map_function.h"'] if has_maps else []),
        f'#include "generated/{family}_parts.h"',
        '#include "ops/checks.h"',
        '#include "ops/map.h"',
        '#include "ops/output.h"',
        *(['#include "ops/several_outputs.h"'] if copies_several else []),
        *(['#include "ops/sparse/values.h"'] if maps_values else []),
        '#include "rushlight/generated/functions.h"',
        "",
        "namespace rushlight {",
        "namespace autograd {",
        "",
        *(line for op in operators for line in cpp_autograd.derivative_table(op)),
        "}  // namespace autograd",
    ]
    for op in operators:
        if op.kind in ("map", "mapped") and op.forms:
            lines += ["", _map_description(op)]
        for function in functions_of(op):
            lines += ["", *(_alias_definition if op.original else _definition)(function)]
        for method in methods_of(op):
            lines += ["", *_method_definition(method)]
    return "\n".join([*lines, "", "}  // namespace rushlight"])


def _alias_definition(function: Function) -> Iterator[str]:
    yield f"{function.returns} {function.scoped_name}({declare(function.parameters)}) {{"
    yield f"  return rushlight::{original_of(function).scoped_name}({names(function.parameters)});"
    yield "}"


def _method_definition(method: Function) -> Iterator[str]:
    arguments = ", ".join("*this" if p.name == "self" else p.name for p in method.parameters)
    yield f"{method.returns} Tensor::{method.name}({declare(method.beside_self)}) const {{"
    yield f"  return rushlight::{method.name}({arguments});"
    yield "}"


def _addresses(variables: Iterable[str]) -> str:
    return "{" + ", ".join(f"&{variable}" for variable in variables) + "}"


def _map_description(op: Operator) -> str:
    assert op.dtypes is not None
    name = pascal_case(op.identifier)
    function = f"MapFunction::{name}" if op.kind == "map" else "kCopyFunction"
    return f"""constexpr ops::MapOperator k{name}Map = {{
    .function = {function},
    .dtypes = {dtype_set(op.dtypes)},
    .int_to_float = {str(DTYPE_RULES[op.dtypes].int_to_float).lower()},
    .result = ops::MapResult::{op.result.capitalize()}}};"""


def _invoker(function: Function) -> str:
    op = function.operator
    if op.kind == "view" or op.returns == "bool" or (op.kind == "map" and not op.checked):
        return "nullptr"
    arguments = ", ".join(
        f"boxed.argument<{parameter.type.held}>({position})"
        for position, parameter in enumerate(function.parameters)
    )
    call = f"rushlight::{function.scoped_name}({arguments})"
    if function.outputs or function.returns == "void":
        return f"[](const Call& boxed, std::vector<Tensor>&) {{ {call}; }}"
    return f"[](const Call& boxed, std::vector<Tensor>& given) {{ append_results(given, {call}); }}"


def _has_fixed_shapes(op: Operator) -> bool:
    gives_nothing = op.returns == "tensors" and not op.results
    has_meta = op.kind in ("map", "mapped", "structured")
    return has_meta or op.mutates or gives_nothing or op.fixed_shapes


def _definition(function: Function) -> Iterator[str]:
    op = function.operator
    infos = ", ".join(f'{{"{p.name}", ParameterType::{p.type.tag}}}' for p in function.parameters)
    name = function.scoped_name.replace("::", ".") if function.form != "out" else op.qualified_name
    yield f"{function.returns} {function.scoped_name}({declare(function.parameters)}) {{"
    yield from (f"  {line}" for line in autocast.before_call(function))
    yield f"  static constexpr ParameterInfo kParameters[] = {{{infos}}};"
    yield (
        f'  static constexpr OperatorInfo kInfo = {{"{name}", "{op.overload}", '
        f"CallForm::{function.form.capitalize()}, kParameters, {_invoker(function)}, "
        f"{str(_has_fixed_shapes(op)).lower()}}};"
    )
    yield f"  const void* const arguments[] = {_addresses(p.name for p in function.parameters)};"
    yield "  CallScope call(kInfo, arguments);"
    if op.no_tf32:
        yield "  const FullPrecision full_precision;"
    if function.form == "out" and any(p.is_options for p in op.parameters):
        yield f"  const TensorOptions options = {op.results[0]}.options();"
    if function.form in ("out", "inplace") and any(
        p.type.name == "ScalarType?" for p in op.parameters
    ):
        # As in PyTorch, a reduction or scan then accumulates in the dtype of what it writes.
        written = op.results[0] if function.form == "out" else "self"
        yield f"  if (!dtype) dtype = {written}.dtype();"
    if function.form == "out" and op.out_checked:
        yield f"  ops::{op.identifier}_check_out({', '.join(op.results)}, {names(op.parameters)});"
    yield from (f"  {line}" for line in _steps(function))
    yield "}"


def _steps(function: Function) -> Iterator[str]:
    op = function.operator
    checked = (p.name for p in function.parameters if p.may_hold_tensors or p.is_options)
    any_sparse = " || ".join(f"has_sparse({name})" for name in checked)
    is_copied = bool(function.outputs) and not op.mutates
    is_sparse_recorded = op.sparse == "kernel" and not is_copied
    sparse_route = [
        f"if ({any_sparse}) [[unlikely]] {{",
        *(f"  {line}" for line in _sparse_body(function)),
        *(f"  {line}" for line in _ending(function, is_recorded=is_sparse_recorded)),
        "}",
    ]
    if any_sparse and op.sparse is None:
        yield f"if ({any_sparse}) refuse_sparse(call.get());"
    if op.sparse not in (None, "same") and not is_sparse_recorded:
        yield from sparse_route
    yield from cpp_autograd.before_work(function)
    if is_sparse_recorded:
        yield from sparse_route
    bodies = {"map": _map_body, "mapped": _mapped_body, "structured": _structured_body}
    yield from bodies.get(op.kind, _direct_body)(function)
    yield from _ending(function, is_recorded=True)


def _ending(function: Function, *, is_recorded: bool) -> Iterator[str]:
    op = function.operator
    results = function.outputs or op.results
    addresses = {"list": "result", "bool": "{}"}.get(op.returns, _addresses(results))
    finish = f"{'finish_list' if op.returns == 'list' else 'finish'}({addresses})"
    if is_recorded and cpp_autograd.is_recorded(function):
        yield f"recording.{finish};"
    if any(parameter.is_options for parameter in function.parameters):
        yield f"if (options.requires_grad()) {op.results[0]}.requires_grad_();"
    yield f"call.{finish};"
    several = f" {{{', '.join(results)}}}" if results else ""
    yield f"return {results[0]};" if len(results) == 1 else f"return{several};"


def _sparse_body(function: Function) -> Iterator[str]:
    op = function.operator
    functional = f"rushlight::{next(functions_of(op)).scoped_name}"
    if function.form == "out":
        yield f"autograd::check_out_needs_no_grad({cpp_autograd.any_needs_grad(op.results)});"
    if function.outputs and not op.mutates:
        yield from _called_body(function, functional)
    elif op.sparse == "values":
        call = f"{functional}({names(op.parameters).replace('self', 'stored', 1)})"
        yield f"Tensor out = ops::map_values(self, [&](const Tensor& stored) {{ return {call}; }});"
    else:
        yield from _called_body(function, f"ops::{op.identifier}_sparse")


def _map_body(function: Function) -> Iterator[str]:
    op = function.operator
    tags = ("" if p.may_be_tensor else ", ops::kParameter" for p in op.parameters)
    inputs = ", ".join(
        f'ops::MapInput("{_shown(p.name)}", {p.name}{tag})'
        for p, tag in zip(op.parameters, tags, strict=True)
    )
    arguments = f"k{pascal_case(op.identifier)}Map, {{{inputs}}}"
    if op.checked:
        yield f"ops::{op.identifier}_check({names(op.parameters)});"
    if function.form == "functional":
        yield f"Tensor out = ops::map({arguments});"
    else:
        yield f"ops::map_into({function.outputs[0]}, kInfo.form, {arguments});"


def _mapped_body(function: Function) -> Iterator[str]:
    op = function.operator
    output = f"&{function.outputs[0]}" if function.outputs else "nullptr"
    request = f"{{k{pascal_case(op.identifier)}Map, kInfo.form, {output}}}"
    call = f"ops::{op.identifier}_mapped({request}, {names(op.parameters)});"
    yield call if function.outputs else f"Tensor out = {call}"


def _structured_body(function: Function) -> Iterator[str]:
    op = function.operator
    arguments = names(op.parameters)
    if op.dtypes is not None:
        first = op.parameters[0].name
        yield f'ops::check_dtype("{_shown(first)}", {first}.dtype(), {dtype_set(op.dtypes)});'
    specs = [f"{result}_spec" for result in op.results]
    binding = specs[0] if len(specs) == 1 else f"[{', '.join(specs)}]"
    yield f"const auto {binding} = ops::{op.identifier}_meta({arguments});"

    if function.form == "functional":
        targets = list(op.results)
        for result, spec in zip(op.results, specs, strict=True):
            yield f"Tensor {result} = ops::allocate({spec});"
    else:
        targets = [f"{output}_output.target()" for output in function.outputs]
        yield from _claim_outputs(function, specs)
        if op.out_on_input:
            arguments = ", ".join(
                _apart_from(targets, p.name) if p.may_hold_tensors else p.name
                for p in op.parameters
            )

    has_work = " || ".join(f"ops::needs_kernel({target})" for target in targets)
    yield f"if ({has_work}) ops::{op.identifier}_kernel({', '.join(targets)}, {arguments});"
    for output in function.outputs:
        yield f"{output}_output.commit();"


def _apart_from(targets: list[str], name: str) -> str:
    is_shared = " || ".join(f"shares_storage({name}, {target})" for target in targets)
    return f"{is_shared} ? {name}.clone() : {name}"


def _neighbour(op: Operator, name: str) -> str:
    # An operator with an in-place form can read self while it overwrites it.
    is_copied = op.out_on_input and any(p.name == name for p in op.parameters)
    may_be_output = is_copied or (name == "self" and "inplace" in op.forms)
    return f'{{"{_shown(name)}", tensors_in({name}), {str(may_be_output).lower()}}}'


def _claim_outputs(function: Function, specs: list[str]) -> Iterator[str]:
    op = function.operator
    inputs = [p.name for p in op.parameters if p.may_hold_tensors]

    for output, spec in zip(function.outputs, specs, strict=True):
        others = [other for other in function.outputs if other != output]
        neighbours = ", ".join(_neighbour(op, name) for name in inputs + others)
        yield f"const ops::Output {output}_output({output}, kInfo.form, {spec}, {{{neighbours}}});"


def _direct_body(function: Function) -> Iterator[str]:
    """Views, composites and primitives are one hand-written function."""
    op = function.operator
    if op.kind == "primitive" and function.form == "out":
        for output in function.outputs:
            for name in (p.name for p in op.parameters if p.may_hold_tensors):
                yield f'ops::check_overlap({{"out", {output}}}, {_neighbour(op, name)});'
    yield from _called_body(function, f"ops::{op.identifier}_{op.kind}")


def _called_body(function: Function, callee: str) -> Iterator[str]:
    """Any form, from a function that returns its results."""
    op = function.operator
    call = f"{callee}({names(op.parameters)})"
    if op.mutates or not op.results:
        yield f"{call};"
        return
    if function.form == "inplace":
        yield from _copying_inplace_body(function, callee)
        return
    values = [f"{result}_value" for result in op.results] if function.outputs else op.results
    binding = f"auto {values[0]}" if len(values) == 1 else f"auto [{', '.join(values)}]"
    yield f"{binding} = {call};"
    if function.outputs:
        yield f"autograd::check_out_needs_no_grad({cpp_autograd.any_needs_grad(values)});"
    if len(function.outputs) == 1:
        yield f"ops::write_result({function.outputs[0]}, {values[0]});"
    elif function.outputs:
        yield f"ops::write_results({{{', '.join(function.outputs)}}}, {{{', '.join(values)}}});"


def _copying_inplace_body(function: Function, callee: str) -> Iterator[str]:
    op = function.operator
    needs_grad = cpp_autograd.any_needs_grad(p.name for p in op.parameters if p.may_hold_tensors)
    arguments = ", ".join(["before", *(p.name for p in op.parameters[1:])])
    yield f"const Tensor before = autograd::spared_from_write(self, {needs_grad});"
    yield f"ops::write_in_place(self, {callee}({arguments}));"


def _shown(name: str) -> str:
    """A parameter's name in error messages."""
    return "input" if name == "self" else name
