"""The public C++ declarations, and the C++ spelling of each form of an operator."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from codegen.schema import Operator
from codegen.signature import TYPES, Parameter

_DEFAULTS = {"None": "std::nullopt", "True": "true", "False": "false"}


@dataclass(frozen=True)
class Function:
    """One form of an operator, as a free function in C++."""

    operator: Operator
    form: str  # "functional", "inplace" or "out"
    name: str
    parameters: tuple[Parameter, ...]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The parameters that it writes and returns."""
        return {"functional": (), "inplace": ("self",), "out": self.operator.results}[self.form]

    @property
    def beside_self(self) -> tuple[Parameter, ...]:
        """The parameters of its method."""
        return tuple(parameter for parameter in self.parameters if parameter.name != "self")

    @property
    def returns(self) -> str:
        if self.operator.returns != "tensors":
            return "bool" if self.operator.returns == "bool" else "std::vector<Tensor>"
        count = len(self.operator.results)
        if count == 0:
            return "void"
        if count > 1:
            return f"std::tuple<{', '.join(['Tensor'] * count)}>"
        return "const Tensor&" if self.outputs else "Tensor"

    @property
    def scoped_name(self) -> str:
        """Its name from within the namespace rushlight."""
        namespace = self.operator.namespace
        return f"{namespace}::{self.name}" if namespace else self.name

    @property
    def doc(self) -> str:
        if self.form == "out":
            return f"`{self.operator.name}`, written to the leading arguments, which are resized."
        if self.name != self.operator.name:
            return f"`{self.operator.name}` in place."
        return self.operator.doc.replace("`input", "`self")


def tensor_parameter(name: str) -> Parameter:
    return Parameter(name, TYPES["Tensor"], default=None, keyword_only=False)


def functions_of(op: Operator) -> Iterator[Function]:
    """Methods and properties call these, so they exist even without the form "function"."""
    if not op.forms:
        return
    if not op.mutates:
        yield Function(op, "functional", op.name, op.parameters)
    if op.mutates or "inplace" in op.forms:
        parameters = (tensor_parameter("self"), *op.parameters[1:])
        yield Function(op, "inplace", op.name.rstrip("_") + "_", parameters)
    if "out" in op.forms:
        # The output gives the dtype and device that options would.
        inputs = (parameter for parameter in op.parameters if not parameter.is_options)
        yield Function(op, "out", f"{op.name}_out", (*map(tensor_parameter, op.results), *inputs))


def original_of(function: Function) -> Function:
    """What a form of an alias stands for; any other function stands for itself."""
    op = function.operator
    return next(f for f in functions_of(op.original or op) if f.form == function.form)


def methods_of(op: Operator) -> Iterator[Function]:
    if op.forms & {"method", "property"}:
        yield from (function for function in functions_of(op) if function.form != "out")


def cpp_literal(default: str) -> str:
    return _DEFAULTS.get(default) or default.translate(str.maketrans("[]'", '{}"'))


def declare(parameters: Iterable[Parameter], *, defaults: bool = False) -> str:
    declarations = []
    for parameter in reversed(tuple(parameters)):
        default = "{}" if parameter.is_options else parameter.default
        # C++ has no required keyword after an optional parameter.
        defaults = defaults and default is not None
        suffix = f" = {cpp_literal(default)}" if defaults and default else ""
        declarations.append(f"{parameter.type.cpp} {parameter.name}{suffix}")
    return ", ".join(reversed(declarations))


def names(parameters: Iterable[Parameter]) -> str:
    return ", ".join(parameter.name for parameter in parameters)


def functions_header(operators: list[Operator]) -> str:
    lines = ["#pragma once", "", '#include "rushlight/tensor.h"']
    for namespace in sorted({op.namespace for op in operators}):
        scope = f"rushlight::{namespace}" if namespace else "rushlight"
        lines += ["", f"namespace {scope} {{"]
        for op in (op for op in operators if op.namespace == namespace):
            for function in functions_of(op):
                parameters = declare(function.parameters, defaults=True)
                lines += [
                    "",
                    f"/// {function.doc}",
                    f"RUSHLIGHT_API {function.returns} {function.name}({parameters});",
                ]
        lines += ["", f"}}  // namespace {scope}"]
    return "\n".join(lines)


def method_declarations(operators: list[Operator]) -> str:
    lines = []
    for op in operators:
        for method in methods_of(op):
            parameters = declare(method.beside_self, defaults=True)
            lines += [f"/// {method.doc}", f"{method.returns} {method.name}({parameters}) const;"]
    return "\n".join(lines)


def argument_visitor_header() -> str:
    cases = "\n".join(
        f"    case ParameterType::{type_.tag}: return visit(call.argument<{type_.held}>(position));"
        for type_ in TYPES.values()
    )
    return f"""#pragma once

#include "core/call.h"
#include "rushlight/generator.h"

namespace rushlight {{

/// Calls `visit` with an argument in its own type.
template <class Visit>
auto visit_argument(const Call& call, std::size_t position, const Visit& visit) {{
  switch (call.info.parameters[position].type) {{
{cases}
  }}
  __builtin_unreachable();
}}

}}  // namespace rushlight"""


def parameter_type_header(namespace: str, tags: Iterable[str]) -> str:
    return f"""#pragma once

#include <cstdint>

namespace {namespace} {{

enum class ParameterType : std::uint8_t {{ {", ".join(tags)} }};

}}  // namespace {namespace}"""
