"""What Python sees of the schema: which callables there are, and their signatures."""

from collections.abc import Iterator
from dataclasses import dataclass

from codegen.cpp_api import Function, functions_of
from codegen.schema import Operator
from codegen.signature import Parameter

# For each ParameterType of python/src/signature.h; the aliases are in rushlight/_C/aliases.pyi.
_ANNOTATIONS = {
    "Tensor": "Tensor",
    "Operand": "Tensor | Number",
    "Scalar": "Tensor | Number",
    "Bool": "bool",
    "Int": "Int",
    "OptionalInt": "Int | None",
    "IntList": "Int | Sequence[Int]",
    "OptionalIntList": "Int | Sequence[Int] | None",
    "DType": "DType",
    "OptionalDType": "DType | None",
    "OptionalDevice": "Device | None",
    "OptionsDType": "DType | None",
    "OptionsLayout": "Layout | None",
    "OptionsDevice": "Device | None",
    "RequiresGrad": "bool",
    "PinMemory": "bool",
}


@dataclass(frozen=True)
class PythonParameter:
    name: str
    tag: str
    annotation: str
    default: str | None
    keyword_only: bool

    def __str__(self) -> str:
        default = "" if self.default is None else f" = {self.default}"
        return f"{self.name}: {self.annotation}{default}"


_OPTIONS = tuple(
    PythonParameter(name, tag, _ANNOTATIONS[tag], default, keyword_only=True)
    for name, tag, default in (
        ("dtype", "OptionsDType", "None"),
        ("layout", "OptionsLayout", "None"),
        ("device", "OptionsDevice", "None"),
        ("requires_grad", "RequiresGrad", "False"),
        ("pin_memory", "PinMemory", "False"),
    )
)


def _converted(parameter: Parameter) -> Iterator[PythonParameter]:
    if parameter.is_options:
        yield from _OPTIONS
        return
    name = "input" if parameter.name == "self" else parameter.name
    tag = parameter.type.tag
    yield PythonParameter(name, tag, _ANNOTATIONS[tag], parameter.default, parameter.keyword_only)


def parameters_of(op: Operator) -> list[PythonParameter]:
    """Those of the function. The other forms have all but `out`, which comes last."""
    parameters = [converted for p in op.parameters for converted in _converted(p)]
    if "out" in op.forms:
        kind = "Tensor" if len(op.results) == 1 else "Sequence[Tensor]"
        parameters.append(PythonParameter("out", "Out", f"{kind} | None", "None", True))
    return parameters


def result_tuple_name(op: Operator) -> str | None:
    return op.qualified_name.replace(".", "_") if len(op.results) > 1 else None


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
        return [p.tag for p in positional] in (["IntList"], ["OptionalIntList"])

    @property
    def returns(self) -> str:
        name = result_tuple_name(self.operator)
        return f"return_types.{name}" if name else "Tensor"

    def signature(self, *, spread: bool = False) -> list[str]:
        """The items between the parentheses, self aside."""
        parameters = self.parameters[self.is_member :]
        positional = [str(p) for p in parameters if not p.keyword_only]
        keywords = [str(p) for p in parameters if p.keyword_only]
        if spread:
            return [f"*{parameters[0].name}: Int", *keywords]
        return [*positional, "*", *keywords] if keywords else positional


@dataclass(frozen=True)
class Callable:
    """All that goes by one name in one namespace, or on Tensor."""

    namespace: str
    name: str
    access: str  # An Access of python/src/signature.h.
    overloads: tuple[Overload, ...]

    @property
    def qualified_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def description(self) -> str:
        text = "\n".join(overload.operator.doc for overload in self.overloads)
        if self.name != self.overloads[0].operator.name:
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
        yield "InPlaceMethod", Overload(functions["inplace"], None, is_member=True)
    if op.mutates:
        return
    if "function" in op.forms:
        yield "Function", Overload(functions["functional"], functions.get("out"), is_member=False)
    for access in ("Method", "Property"):
        if access.lower() in op.forms:
            yield access, Overload(functions["functional"], None, is_member=True)


def callables_of(operators: list[Operator]) -> list[Callable]:
    groups: dict[tuple[str, str, str], list[Overload]] = {}
    for op in operators:
        for access, overload in _overloads_of(op):
            groups.setdefault((op.namespace, overload.function.name, access), []).append(overload)
    return [Callable(*key, tuple(overloads)) for key, overloads in groups.items()]
