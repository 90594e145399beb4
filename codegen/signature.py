"""Parses signatures such as ``(Tensor self, int dim=0, *, bool keepdim=False) -> Tensor``.

TYPES lists the types of parameters. The result is ``Tensor``, ``(Tensor a, Tensor b)``,
``Tensor[]``, ``bool``, or ``()`` for an operator that only writes to lists of tensors. Python may
give the elements of ``Tensor[] *name`` as separate arguments.
"""

import re
from dataclasses import dataclass


class SchemaError(Exception):
    """A mistake in the schema."""


@dataclass(frozen=True)
class Type:
    """A parameter type, and all that the generators need to know about it."""

    name: str
    cpp: str
    tag: str  # Its ParameterType in C++.
    annotation: str  # In Python; the aliases are in rushlight/_C/aliases.pyi.
    reader: str | None = None  # The member of autograd::Backward that reads a saved value.
    default_pattern: str | None = None

    @property
    def held(self) -> str:
        """The C++ type of the object that a parameter is, or refers to."""
        return self.cpp.removeprefix("const ").removesuffix("&")

    def optional(self, cpp: str | None = None) -> "Type":
        return Type(
            f"{self.name}?",
            cpp or f"std::optional<{self.cpp}>",
            f"Optional{self.tag}",
            f"{self.annotation} | None",
            self.reader and f"optional_{self.reader}",
            f"None|{self.default_pattern}" if self.default_pattern else "None",
        )


_NUMBER = r"-?\d+(\.\d+)?(e-?\d+)?"
_INTEGER = r"-?\d+"
_INTEGERS = rf"{_INTEGER}|\[({_INTEGER}(,{_INTEGER})*)?\]"

_TENSOR = Type("Tensor", "const Tensor&", "Tensor", "Tensor", "tensor")
_OPERAND = Type("Operand", "const Operand&", "Operand", "Tensor | Number", "tensor")
_SCALAR = Type("Scalar", "const Scalar&", "Scalar", "Tensor | Number", "scalar", _NUMBER)
_BOOL = Type("bool", "bool", "Bool", "bool", "flag", "True|False")
_INT = Type("int", "std::int64_t", "Int", "Int", "integer", _INTEGER)
_FLOAT = Type("float", "double", "Float", "Real", "real", _NUMBER)
_STR = Type("str", "std::string_view", "String", "str", "text", r"'\w*'")
_INT_LIST = Type("int[]", "IntArrayRef", "IntList", "Int | Sequence[Int]", "list", _INTEGERS)
_DTYPE = Type("ScalarType", "ScalarType", "DType", "DType")

TYPES = {
    type_.name: type_
    for type_ in (
        *(_TENSOR, _OPERAND, _SCALAR, _BOOL, _INT, _FLOAT, _STR, _INT_LIST, _DTYPE),
        *(plain.optional() for plain in (_BOOL, _INT, _FLOAT, _STR, _DTYPE)),
        _TENSOR.optional("OptionalRef<Tensor>"),
        _OPERAND.optional("const std::optional<Operand>&"),
        _SCALAR.optional("const std::optional<Scalar>&"),
        _INT_LIST.optional("OptionalIntArrayRef"),
        Type("float[]", "ArrayRef<double>", "FloatList", "Sequence[Real]").optional(),
        Type("Device", "Device", "Device", "Device").optional(),
        Type("MemoryFormat", "MemoryFormat", "MemoryFormat", "MemoryFormat").optional(),
        Type("Layout", "Layout", "Layout", "Layout").optional(),
        Type("Generator", "", "Generator", "Generator").optional("OptionalRef<Generator>"),
        Type("Tensor[]", "TensorList", "Tensors", "Sequence[Tensor]", "tensors"),
        Type("TensorOptions", "const TensorOptions&", "Options", ""),
    )
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    default: str | None  # As Python spells it.
    keyword_only: bool
    variadic: bool = False  # Python may give a list's elements as separate arguments.

    @property
    def may_be_tensor(self) -> bool:
        return self.type.name in ("Tensor", "Operand")

    @property
    def may_hold_tensors(self) -> bool:
        return self.type.name.rstrip("?[]") in ("Tensor", "Operand")

    @property
    def is_tensor_list(self) -> bool:
        return self.type.name == "Tensor[]"

    @property
    def is_options(self) -> bool:
        return self.type.name == "TensorOptions"


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    returns: str  # "tensors", "list" or "bool"
    results: tuple[str, ...]  # The names of the tensors; a sole one is "out".


def parse_signature(text: str) -> Signature:
    match = re.fullmatch(r"\((.*?)\) -> (.+)", text)
    if match is None:
        raise SchemaError(f"signature is {text!r}; expected '(parameters) -> results'")
    signature = Signature(_parse_parameters(match[1]), *_parse_results(match[2]))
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
        optional = parameter.default is not None or parameter.is_options or keyword_only
        if not optional and any(earlier.default is not None for earlier in parameters):
            raise SchemaError(f"{parameter.name} has no default but follows a parameter with one")
        parameters.append(parameter)
    return tuple(parameters)


def _parse_parameter(text: str, keyword_only: bool) -> Parameter:
    match = re.fullmatch(r"(\S+) (\*?)([A-Za-z]\w*)(?:=(\S+))?", text)
    if match is None:
        raise SchemaError(f"parameter is {text!r}; expected 'Type name' or 'Type name=default'")
    type_name, star, name, default = match.groups()
    if type_name not in TYPES:
        raise SchemaError(f"{name} has type {type_name!r}; expected one of {', '.join(TYPES)}")
    pattern = TYPES[type_name].default_pattern
    if default is not None and (pattern is None or not re.fullmatch(pattern, default)):
        raise SchemaError(f"{name} has the default {default}, which does not suit {type_name}")
    if star and type_name != "Tensor[]":
        raise SchemaError(f"{name} has a star, which suits only Tensor[]")
    return Parameter(name, TYPES[type_name], default, keyword_only, variadic=bool(star))


def _parse_results(text: str) -> tuple[str, tuple[str, ...]]:
    if text in ("Tensor", "()"):
        return "tensors", ("out",) if text == "Tensor" else ()
    if text in ("Tensor[]", "bool"):
        return "bool" if text == "bool" else "list", ("result",)
    if re.fullmatch(r"\(Tensor \w+(, Tensor \w+)+\)", text):
        return "tensors", tuple(re.findall(r"Tensor (\w+)", text))
    raise SchemaError(
        f"result is {text!r}; expected Tensor, (Tensor a, Tensor b), Tensor[], bool or ()"
    )
