"""The C interface's function for each form of each operator."""

from collections.abc import Iterable, Iterator

from codegen.cpp_api import Function, functions_of
from codegen.schema import Operator
from codegen.signature import Parameter

# Each type's spelling in C, and the member of c_api::Argument that converts it.
_TYPES = {
    "Tensor": ("RushlightTensor*", "tensor"),
    "Tensor?": ("RushlightTensor*", "optional_tensor"),
    "Tensor[]": ("RushlightTensor* const*", "tensors"),
    "Operand": ("RushlightTensor*", "operand"),
    "Operand?": ("RushlightTensor*", "optional_operand"),
    "Scalar": ("RushlightScalar", "scalar"),
    "Scalar?": ("const RushlightScalar*", "optional_scalar"),
    "bool": ("bool", None),
    "bool?": ("const bool*", "optional_value"),
    "int": ("int64_t", None),
    "int?": ("const int64_t*", "optional_value"),
    "int[]": ("const int64_t*", "array"),
    "int[]?": ("const int64_t*", "optional_array"),
    "float": ("double", None),
    "float?": ("const double*", "optional_value"),
    "float[]?": ("const double*", "optional_array"),
    "str": ("const char*", "text"),
    "str?": ("const char*", "optional_text"),
    "Device?": ("const char*", "optional_device"),
    "ScalarType": ("RushlightDType", "dtype"),
    "ScalarType?": ("RushlightDType", "optional_dtype"),
    "Layout?": ("RushlightLayout", "optional_layout"),
    "MemoryFormat?": ("RushlightMemoryFormat", "optional_memory_format"),
    "Generator?": ("RushlightGenerator*", "optional_generator"),
    "TensorOptions": ("const RushlightOptions*", "options"),
}
_RESULT_TYPES = {"tensors": "RushlightTensor**", "list": "RushlightTensorList**", "bool": "bool*"}
_SUFFIXES = {"functional": "", "inplace": "_", "out": "_out"}


def _name(function: Function) -> str:
    return f"rushlight_{function.operator.c_name}{_SUFFIXES[function.form]}"


def _new_results(function: Function) -> tuple[str, ...]:
    """In-place and out forms write to handles that the caller has already."""
    return function.operator.results if function.form == "functional" else ()


def _c_names(parameter: Parameter) -> list[str]:
    is_array = "[]" in parameter.type.name
    return [parameter.name, f"{parameter.name}_count"] if is_array else [parameter.name]


def _prototype(function: Function) -> str:
    result_type = _RESULT_TYPES[function.operator.returns]
    declarations = [f"{result_type} {name}" for name in _new_results(function)]
    for parameter in function.parameters:
        name, *count = _c_names(parameter)
        declarations += [
            f"{_TYPES[parameter.type.name][0]} {name}",
            *(f"size_t {c}" for c in count),
        ]
    return f"RushlightStatus {_name(function)}({', '.join(declarations)})"


def _comment(function: Function) -> Iterator[str]:
    yield f"/// {function.doc}"
    if function.form == "functional" or function.operator.mutates:
        if numbers := [p.name for p in function.parameters if p.type.name.startswith("Operand")]:
            yield f"/// May stand for a number: {', '.join(numbers)}."
        if defaults := [f"{p.name}={p.default}" for p in function.parameters if p.default]:
            yield f"/// Python's defaults: {', '.join(defaults)}."


def _functions(operators: Iterable[Operator]) -> Iterator[Function]:
    return (function for op in operators for function in functions_of(op))


def header(families: dict[str, list[Operator]]) -> str:
    lines = ["#pragma once", "", '#include "rushlight/c_types.h"', ""]
    lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif"]
    for members in families.values():
        for function in _functions(members):
            lines += ["", *_comment(function), f"RUSHLIGHT_API {_prototype(function)};"]
    return "\n".join([*lines, "", "#ifdef __cplusplus", "}", "#endif"])


def _converted(parameter: Parameter) -> str:
    converter = _TYPES[parameter.type.name][1]
    if converter is None:
        return parameter.name
    value = f'in["{parameter.name}"].{converter}({", ".join(_c_names(parameter))})'
    return f"rushlight::TensorList({value})" if parameter.is_tensor_list else value


def _definition(function: Function) -> str:
    holder = "bool&" if function.operator.returns == "bool" else "Result"
    results = _new_results(function)
    steps = [f'{holder} new_{name}(in["{name}"].target({name}));' for name in results]
    call = f"rushlight::{function.scoped_name}({', '.join(map(_converted, function.parameters))});"
    targets = ", ".join(f"new_{name}" for name in results)
    if len(results) > 1:
        targets = f"std::tie({targets})"
    steps.append(f"{targets} = {call}" if results else call)
    body = "".join(f"  {step}\n" for step in steps)
    # Not `guarded`, whose lambdas would double the time that these take to compile.
    return f"""{_prototype(function)} try {{
  const Arguments in(__func__);
{body}  return RUSHLIGHT_OK;
}} catch (...) {{
  return status_of_exception();
}}"""


def source(operators: list[Operator]) -> str:
    includes = ("c_api/arguments.h", "c_api/status.h", "rushlight/generated/c_operators.h")
    preamble = "".join(f'#include "{path}"\n' for path in includes)
    preamble += '#include "rushlight/generated/functions.h"\n\nusing namespace rushlight::c_api;'
    return "\n\n".join([preamble, *map(_definition, _functions(operators))])
