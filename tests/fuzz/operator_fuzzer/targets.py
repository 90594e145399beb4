"""All that the fuzzer calls: the schema's operators, Python's functions, and the scenarios."""

import functools
import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import rushlight as torch
from codegen.python_api import callables_of, with_self_first
from codegen.schema import load_schema
from operator_fuzzer.calls import Form, Parameter
from operator_fuzzer.recipes import RECIPES
from operator_fuzzer.scenarios import SCENARIOS

_SCHEMA = Path(__file__).parents[3] / "ops"
_OPTIONS = tuple(
    Parameter(name, kind, has_default=True, is_keyword=True)
    for name, kind in (
        ("dtype", "ScalarType"),
        ("layout", "Layout"),
        ("device", "Device"),
        ("requires_grad", "bool"),
    )
)
_OBJECTS = re.compile(r"tolist|Size\(|np\.")
_OUT = Parameter("out", "out", is_keyword=True, is_written=True)
# The first that an annotation mentions decides.
_ANNOTATIONS = {
    "Generator": "Generator",
    "dtype": "ScalarType",
    "Tensor": "Tensor",
    "Sequence": "int[]",
    "bool": "bool",
    "float": "float",
    "str": "str",
    "": "int",
}


@dataclass(frozen=True)
class Target:
    name: str
    forms: tuple
    recipes: tuple
    results: int = 1
    is_elementwise: bool = False
    makes_objects: bool = False  # Whether Python may run out of memory for what is asked for.

    @property
    def weight(self):
        """Its share of the rounds. Element-wise operators have nearly all their code in common."""
        return 1 if self.is_elementwise else min(1 + len(self.forms[0].parameters), 8)

    @property
    def rank(self):
        """The digit in a name such as conv3d."""
        found = re.search(r"([123])d", self.name)
        return int(found[1]) if found else 2


def _as_tuple(recipes):
    return recipes if isinstance(recipes, tuple) else (recipes,)


def _recipes_for(name, overload=""):
    for candidate in (name, name.removeprefix("F.")):
        for pattern, recipes in RECIPES.items():
            if re.fullmatch(pattern, candidate) or re.fullmatch(pattern, f"{candidate}/{overload}"):
                return _as_tuple(recipes)
    return ("",)


def _schema_parameters(operator, writes_first):
    for position, parameter in enumerate(operator.parameters):
        if parameter.is_options:
            yield from _OPTIONS
            continue
        yield Parameter(
            "input" if parameter.name == "self" else parameter.name,
            parameter.type.name.rstrip("?"),
            is_optional=parameter.type.name.endswith("?"),
            has_default=parameter.default is not None,
            is_keyword=parameter.keyword_only,
            is_written=(writes_first and position == 0) or parameter.name == "out",
        )


def _schema_forms(callable_, overload):
    writes_first = overload.function.form == "inplace"
    parameters = tuple(_schema_parameters(overload.operator, writes_first))
    if callable_.access == "Property":
        yield Form(f"{{0}}.{callable_.name}", parameters)
    elif overload.is_member:
        yield Form(f".{callable_.name}", parameters)
    else:
        callee = f"torch._C.{callable_.module}.{callable_.name}"
        built_in = getattr(getattr(torch._C, callable_.module), callable_.name)
        for short in (f"torch.{callable_.qualified_name}", f"F.{callable_.name}"):
            module = torch.nn.functional if short.startswith("F.") else torch
            names = short.split(".")[1:]
            if (
                functools.reduce(lambda at, name: getattr(at, name, None), names, module)
                is built_in
            ):
                callee = short
        yield Form(callee, parameters)
        if overload.out_function:
            yield Form(callee, (*parameters, _OUT))


def _schema_targets():
    offered = (op for op in load_schema(_SCHEMA) if op.in_python and op.forms and not op.original)
    forms = {}
    for callable_ in callables_of(list(with_self_first(offered))):
        for overload in callable_.overloads:
            op = overload.operator
            forms.setdefault(op, []).extend(_schema_forms(callable_, overload))
    for op, found in forms.items():
        name = f"{op.qualified_name}/{op.overload}".rstrip("/")
        recipes = _recipes_for(op.qualified_name, op.overload)
        yield Target(name, tuple(found), recipes, len(op.results), op.kind in ("map", "mapped"))


def _python_parameters(function):
    signature = inspect.signature(function).parameters
    writes_first = function.__name__.endswith("_") or "inplace" in signature
    for position, (name, parameter) in enumerate(signature.items()):
        annotation = str(parameter.annotation)
        yield Parameter(
            name,
            next(kind for word, kind in _ANNOTATIONS.items() if word in annotation),
            is_optional="None" in annotation,
            has_default=parameter.default is not parameter.empty,
            is_keyword=parameter.kind == parameter.KEYWORD_ONLY,
            is_written=(writes_first and position == 0) or name == "out",
        )


def _python_targets(prefix, path, module, pattern):
    for name, function in sorted(vars(module).items()):
        is_ours = inspect.isfunction(function) and function.__module__.startswith(module.__name__)
        if is_ours and re.fullmatch(pattern, name):
            form = Form(f"{path}.{name}", tuple(_python_parameters(function)))
            yield Target(f"{prefix}.{name}", (form,), _recipes_for(f"{prefix}.{name}"))


def _scenario_targets():
    for text, recipes in SCENARIOS.items():
        holes = sorted(set(re.findall(r"\{(\d)\}", text)))
        form = Form(text, tuple(Parameter(hole, "hole") for hole in holes))
        yield Target(text, (form,), _as_tuple(recipes), makes_objects=bool(_OBJECTS.search(text)))


@functools.cache
def all_targets():
    return (
        *_schema_targets(),
        *_python_targets("F", "F", torch.nn.functional, r"[a-z]\w*"),
        *_python_targets("init", "torch.nn.init", torch.nn.init, r"[a-z]\w*_"),
        *_scenario_targets(),
    )
