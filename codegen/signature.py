"""Parses signatures such as ``(Tensor self, int dim=0, *, bool keepdim=False) -> Tensor``."""

import re
from dataclasses import dataclass


class SchemaError(Exception):
    """A mistake in the schema."""


@dataclass(frozen=True)
class Type:
    """A parameter type, and all that the generators need to know about it."""

    name: str
    cpp: str
    tag: str  # Its ParameterType in src/core/call.h.
    default_pattern: str | None = None


_NUMBER = r"-?\d+(\.\d+)?(e-?\d+)?"

TYPES = {
    type_.name: type_
    for type_ in (
        Type("Tensor", "const Tensor&", "Tensor"),
        Type("Operand", "const Operand&", "Operand"),
        Type("Scalar", "const Scalar&", "Scalar", _NUMBER),
        Type("bool", "bool", "Bool", "True|False"),
        Type("int", "std::int64_t", "Int", r"-?\d+"),
        Type("int?", "std::optional<std::int64_t>", "OptionalInt", "None"),
        Type("int[]", "IntArrayRef", "IntList"),
        Type("int[]?", "OptionalIntArrayRef", "OptionalIntList", "None"),
        Type("ScalarType", "ScalarType", "DType"),
        Type("ScalarType?", "std::optional<ScalarType>", "OptionalDType", "None"),
        Type("Device?", "std::optional<Device>", "OptionalDevice", "None"),
        Type("TensorOptions", "const TensorOptions&", "Options"),
    )
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    default: str | None  # As Python spells it.
    keyword_only: bool

    @property
    def may_be_tensor(self) -> bool:
        return self.type.name in ("Tensor", "Operand")

    @property
    def is_options(self) -> bool:
        return self.type.name == "TensorOptions"


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    results: tuple[str, ...]  # Every result is a tensor; a sole one is named "out".


def parse_signature(text: str) -> Signature:
    match = re.fullmatch(r"\((.*?)\) -> (.+)", text)
    if match is None:
        raise SchemaError(f"signature is {text!r}; expected '(parameters) -> results'")
    signature = Signature(_parse_parameters(match[1]), _parse_results(match[2]))
    names = [parameter.name for parameter in signature.parameters] + list(signature.results)
    for name in names:
        if names.count(name) > 1:
            raise SchemaError(f"the name {name!r} is used twice in the signature")
    return signature


def _parse_parameters(text: str) -> tuple[Parameter, ...]:
    parameters: list[Parameter] = []
    keyword_only = False
    for item in text.split(", ") if text else ():
        if item == "*" and not keyword_only:
            keyword_only = True
            continue
        parameter = _parse_parameter(item, keyword_only)
        optional = parameter.default is not None or parameter.is_options
        if not optional and any(earlier.default is not None for earlier in parameters):
            raise SchemaError(f"{parameter.name} has no default but follows a parameter with one")
        parameters.append(parameter)
    return tuple(parameters)


def _parse_parameter(text: str, keyword_only: bool) -> Parameter:
    match = re.fullmatch(r"(\S+) ([A-Za-z]\w*)(?:=(\S+))?", text)
    if match is None:
        raise SchemaError(f"parameter is {text!r}; expected 'Type name' or 'Type name=default'")
    type_name, name, default = match.groups()
    if type_name not in TYPES:
        raise SchemaError(f"{name} has type {type_name!r}; expected one of {', '.join(TYPES)}")
    pattern = TYPES[type_name].default_pattern
    if default is not None and (pattern is None or not re.fullmatch(pattern, default)):
        raise SchemaError(f"{name} has the default {default}, which does not suit {type_name}")
    return Parameter(name, TYPES[type_name], default, keyword_only)


def _parse_results(text: str) -> tuple[str, ...]:
    if text == "Tensor":
        return ("out",)
    if re.fullmatch(r"\(Tensor \w+(, Tensor \w+)+\)", text):
        return tuple(re.findall(r"Tensor (\w+)", text))
    raise SchemaError(f"result is {text!r}; expected 'Tensor' or '(Tensor first, Tensor second)'")
