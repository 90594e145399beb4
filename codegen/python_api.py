"""What Python sees of the schema: which callables there are, and their signatures."""

import keyword
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from codegen.cpp_api import Function, functions_of, tensor_parameter
from codegen.schema import Operator
from codegen.signature import TYPES, Parameter


@dataclass(frozen=True)
class PythonParameter:
    name: str
    tag: str
    annotation: str
    default: str | None
    keyword_only: bool
    variadic: bool = False

    def __str__(self) -> str:
        default = "" if self.default is None else f" = {self.default}"
        name = f"{self.name}_" if keyword.iskeyword(self.name) else self.name
        return f"{name}: {self.annotation}{default}"


_OPTIONS = tuple(
    PythonParameter(name, tag, annotation, default, keyword_only=True)
    for name, tag, annotation, default in (
        ("dtype", "OptionsDType", "DType | None", "None"),
        ("layout", "OptionsLayout", "Layout | None", "None"),
        ("device", "OptionsDevice", "Device | None", "None"),
        ("requires_grad", "RequiresGrad", "bool", "False"),
        ("pin_memory", "PinMemory", "bool", "False"),
    )
)

# The schema's types, the keywords that make up its TensorOptions, and `out`.
PYTHON_TAGS = (
    *(type_.tag for type_ in TYPES.values() if type_.name != "TensorOptions"),
    *(option.tag for option in _OPTIONS),
    "Out",
)


def _converted(parameter: Parameter) -> Iterator[PythonParameter]:
    if parameter.is_options:
        yield from _OPTIONS
        return
    name = "input" if parameter.name == "self" else parameter.name
    type_, default = parameter.type, parameter.default
    yield PythonParameter(
        name, type_.tag, type_.annotation, default, parameter.keyword_only, parameter.variadic
    )


def parameters_of(op: Operator) -> list[PythonParameter]:
    """Those of the function. The other forms have all but `out`, which comes last."""
    parameters = [converted for p in op.parameters for converted in _converted(p)]
    if "out" in op.forms:
        kind = "Tensor" if len(op.results) == 1 else "Sequence[Tensor]"
        parameters.append(PythonParameter("out", "Out", f"{kind} | None", "None", True))
    return parameters


def result_tuple_name(op: Operator) -> str | None:
    named = op.original or op
    return named.qualified_name.replace(".", "_").lstrip("_") if len(op.results) > 1 else None


@dataclass(frozen=True)
class Overload:
    function: Function
    out_function: Function | None
    is_member: bool

    @property
    def operator(self) -> Operator:
        return self.function.operator

    @property
    def parameters(self) -> list[PythonParameter]:
        """A member's first is self."""
        return [p for p in parameters_of(self.operator) if p.tag != "Out" or self.out_function]

    @property
    def is_variadic(self) -> bool:
        """Whether a caller may write `zeros(2, 3)` for `zeros((2, 3))`."""
        positional = [p for p in self.parameters[self.is_member :] if not p.keyword_only]
        is_sole_list = [p.tag for p in positional] in (["IntList"], ["OptionalIntList"])
        return is_sole_list or any(p.variadic for p in positional)

    @property
    def returns(self) -> str:
        if self.operator.returns != "tensors":
            return "bool" if self.operator.returns == "bool" else "tuple[Tensor, ...]"
        if not self.operator.results:
            return "None"
        name = result_tuple_name(self.operator)
        return f"return_types.{name}" if name else "Tensor"

    def signature(self, *, spread: bool = False) -> list[str]:
        """The items between the parentheses, self aside."""
        parameters = self.parameters[self.is_member :]
        positional = [str(p) for p in parameters if not p.keyword_only]
        keywords = [str(p) for p in parameters if p.keyword_only]
        if spread:
            last = parameters[len(positional) - 1]
            element = "Tensor" if last.variadic else "Int"
            return [*positional[:-1], f"*{last.name}: {element}", *keywords]
        return [*positional, "*", *keywords] if keywords else positional


@dataclass(frozen=True)
class Callable:
    """All that goes by one name in one module of rushlight._C, or on Tensor."""

    module: str
    name: str
    access: str  # An Access of python/src/signature.h.
    overloads: tuple[Overload, ...]

    @property
    def qualified_name(self) -> str:
        namespace = self.overloads[0].operator.namespace
        return f"{namespace}.{self.name}" if namespace else self.name

    @property
    def description(self) -> str:
        text = "\n".join(dict.fromkeys(overload.operator.doc for overload in self.overloads))
        if self.name != self.overloads[0].operator.python_name:
            text = f"`{self.overloads[0].operator.name}` in place. {text}"
        return text if self.access == "Function" else text.replace("`input", "`self")

    @property
    def doc(self) -> str:
        if self.access == "Property":
            return self.description
        signatures = (
            f"{self.name}({', '.join(overload.signature())}) -> {overload.returns}"
            for overload in self.overloads
        )
        return "\n".join([*signatures, "", self.description])


def _overloads_of(op: Operator) -> Iterator[tuple[str, Overload]]:
    functions = {function.form: function for function in functions_of(op)}
    if "inplace" in functions:
        if "method" in op.forms or "function" not in op.forms:
            yield "InPlaceMethod", Overload(functions["inplace"], None, is_member=True)
        if op.is_function_in_place:
            yield "Function", Overload(functions["inplace"], None, is_member=False)
    if op.mutates:
        return
    if "function" in op.forms:
        yield "Function", Overload(functions["functional"], functions.get("out"), is_member=False)
    for access in ("Method", "Property"):
        if access.lower() in op.forms:
            yield access, Overload(functions["functional"], None, is_member=True)


def with_self_first(operators: Iterable[Operator]) -> Iterator[Operator]:
    """Python passes a method its tensor first, so a function that takes it later is split."""
    for op in operators:
        if "method" not in op.forms or op.parameters[0].name == "self":
            yield op
            continue
        parameters = (tensor_parameter("self"), *next(functions_of(op)).beside_self)
        yield replace(op, forms=op.forms - {"method"})
        yield replace(
            op, overload=f"{op.overload}method", forms=frozenset({"method"}), parameters=parameters
        )


def callables_of(operators: list[Operator]) -> list[Callable]:
    groups: dict[tuple[str, str, str], list[Overload]] = {}
    for op in operators:
        for access, overload in _overloads_of(op):
            name = overload.function.name.replace(op.name, op.python_name, 1)
            module = (op.python_module or "functions") if access == "Function" else ""
            groups.setdefault((module, name, access), []).append(overload)
    return [Callable(*key, tuple(overloads)) for key, overloads in groups.items()]
