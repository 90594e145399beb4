"""The tables of python/src/signature.h, and the one-line function that calls each form."""

import json
from collections.abc import Iterable, Iterator

from codegen.cpp_api import Function, cpp_literal, functions_of, original_of
from codegen.python_api import (
    Callable,
    Overload,
    PythonParameter,
    callables_of,
    parameters_of,
    result_tuple_name,
)
from codegen.schema import Operator
from codegen.signature import Parameter


def index(families: Iterable[str]) -> str:
    functions = [f"{family}_bindings" for family in families]
    declarations = "\n".join(f"std::span<const Binding> {name}();" for name in functions)
    return f"""#include "operators.h"

namespace rushlight::python {{

{declarations}

std::vector<std::span<const Binding>> operator_bindings() {{
  return {{{", ".join(f"{name}()" for name in functions)}}};
}}

}}  // namespace rushlight::python"""


def source(family: str, operators: list[Operator]) -> str:
    callables = callables_of(operators)
    most_parameters = max(len(parameters_of(op)) for op in operators)
    most_results = max(len(op.results) for op in operators)
    lines = [
        '#include "operators.h"',
        '#include "rushlight/generated/functions.h"',
        "",
        "namespace rushlight::python {",
        "namespace {",
        "",
        f"static_assert(kMaxParameters >= {most_parameters} && kMaxResults >= {most_results});",
    ]
    for op in (op for op in operators if op.original is None):
        lines += ["", *_operator_tables(op), *map(_thunk, functions_of(op))]
    for callable_ in callables:
        lines += ["", *_callable_tables(callable_)]
    lines += ["", "constexpr Binding kBindings[] = {"]
    for callable_ in callables:
        name = _table_name(callable_)
        lines.append(f'    {{"{callable_.module}", &{name}, entry_point<{name}>}},')
    lines += [
        "};",
        "",
        "}  // namespace",
        "",
        f"std::span<const Binding> {family}_bindings() {{ return kBindings; }}",
        "",
        "}  // namespace rushlight::python",
    ]
    return "\n".join(lines)


def _operator_tables(op: Operator) -> Iterator[str]:
    declared = {p.name: p for p in op.parameters if p.default is not None}
    fallbacks = {name: cpp_literal(p.default or "") for name, p in declared.items()}
    for name, value in fallbacks.items():
        if declared[name].type.name.startswith("int[]") and value not in ("{}", "std::nullopt"):
            array = f"{op.identifier}_{name}_default"
            yield f"constexpr std::int64_t {array}[] = {{{value.strip('{}')}}};"
            fallbacks[name] = f"IntArrayRef({array})"
    yield f"constexpr Parameter {op.identifier}_parameters[] = {{"
    for parameter in parameters_of(op):
        yield f"    {_parameter_row(parameter, fallbacks.get(parameter.name))},"
    yield "};"
    if tuple_name := result_tuple_name(op):
        fields = ", ".join(map(json.dumps, op.results))
        yield f"constexpr const char* {op.identifier}_fields[] = {{{fields}}};"
        yield (
            f"constinit ResultTuple {op.identifier}_tuple = "
            f'{{"rushlight.return_types.{tuple_name}", {op.identifier}_fields}};'
        )


def _parameter_row(parameter: PythonParameter, fallback: str | None) -> str:
    is_required = parameter.default is None and not parameter.variadic
    fields = [json.dumps(parameter.name), f"ParameterType::{parameter.tag}"]
    fields.append(str(is_required).lower())
    if fallback is not None or parameter.variadic:
        value = "" if fallback in (None, "std::nullopt", "{}") else fallback
        fields.append(f"decltype(Argument::{parameter.tag})({value})")
    return f"{{{', '.join(fields)}}}"


def _thunk_name(function: Function) -> str:
    return f"run_{original_of(function).operator.identifier}_{function.form}"


def _thunk(function: Function) -> str:
    op = function.operator
    positions = {parameter.name: index for index, parameter in enumerate(parameters_of(op))}
    declared = {parameter.name: parameter for parameter in op.parameters}

    def argument(parameter: Parameter) -> str:
        if parameter.name in op.results:
            return f"*call.outputs[{op.results.index(parameter.name)}]"
        if parameter.is_options:
            return "call.options"
        tag = declared[parameter.name].type.tag
        position = positions["input" if parameter.name == "self" else parameter.name]
        value = f"call.arguments[{position}].{tag}"
        if tag == "Tensor":
            return f"*{value}"
        # An in-place form takes as a tensor what the function takes as an operand.
        return f"{value}.tensor()" if parameter.type.tag == "Tensor" else value

    body = f"rushlight::{function.scoped_name}({', '.join(map(argument, function.parameters))})"
    if op.forms == {"method"}:
        rest = ", ".join(map(argument, function.beside_self))
        body = f"({argument(function.parameters[0])}).{function.name}({rest})"
    returns_self = function.form == "inplace" and op.is_function_in_place
    if op.returns != "tensors":
        body = f"call.{'truth' if op.returns == 'bool' else 'list'} = {body}"
    elif op.results and (not function.outputs or returns_self):
        results = ", ".join(f"call.results[{index}]" for index in range(len(op.results)))
        body = f"std::tie({results}) = {body}" if len(op.results) > 1 else f"{results} = {body}"
    return f"void {_thunk_name(function)}(Call& call) {{ {body}; }}"


def _table_name(callable_: Callable) -> str:
    return f"{callable_.access.lower()}_{callable_.module.lstrip('_')}_{callable_.name}_table"


def _callable_tables(callable_: Callable) -> Iterator[str]:
    name = _table_name(callable_)
    yield f"constexpr Overload overloads_of_{name}[] = {{"
    yield from (f"    {_overload_row(overload)}," for overload in callable_.overloads)
    yield "};"
    yield (
        f'constexpr Callable {name} = {{"{callable_.qualified_name}", Access::{callable_.access}, '
        f"overloads_of_{name}, {json.dumps(callable_.doc)}}};"
    )


def _overload_row(overload: Overload) -> str:
    op, parameters = overload.operator.original or overload.operator, overload.parameters
    fields = (
        f"{{{op.identifier}_parameters, {len(parameters)}}}",
        str(sum(not parameter.keyword_only for parameter in parameters)),
        str(overload.is_variadic).lower(),
        str(op.kind == "view").lower(),
        f"Returns::{op.returns.capitalize()}",
        _thunk_name(overload.function),
        _thunk_name(overload.out_function) if overload.out_function else "nullptr",
        f"&{op.identifier}_tuple" if result_tuple_name(op) else "nullptr",
    )
    return f"{{{', '.join(fields)}}}"
