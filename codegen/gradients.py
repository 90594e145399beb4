"""Reads an entry's ``grad``: a C++ expression for the gradient of each differentiable parameter.

``grad = false`` says that no result is differentiable. ``grad."A, B" = "..."`` gives several
gradients as one tuple, and the expression "0" means that the result does not depend on the
parameter. A gradient may be broadcast, complex or wider than its parameter; that is undone for it.
An expression may use the operators, src/autograd/formulas.h, and these names, of which only those
that it mentions are saved:

grad                  The gradient of the first result; ``grad_<result>`` is that of any result.
grad_<result>_if_any  The same, but undefined instead of zeros if nothing depends on that result.
grads                 The gradients of a list of results.
<parameter>, <result> Its value. A sole result is ``out``. A number given for a tensor is 0-d.
<tensor>_if_intact    Its value as an optional, which is empty if it has been overwritten since. The
                      formula's other tensors then need be intact only on the branch it takes.
<tensor>_shape        Its sizes alone; ``<tensor>_layout`` has its strides and dtype too.
<list>_layouts        Those of a list of tensors, whose gradient is a ``std::vector<Tensor>``.
<tensor>_grad_so_far  The gradient that its other uses have given, or undefined. The formula must
                      add to that in place and give it, which spares a sparse update its zeros.
wants_<parameter>     Whether that gradient is needed.
"""

import re
from dataclasses import dataclass

from codegen.signature import TYPES, SchemaError, Signature

_LAYOUT_PARTS = {"Tensor": ("shape", "layout"), "Tensor[]": ("layouts",)}


@dataclass(frozen=True)
class Use:
    """A name in an expression, which stands for ``backward.<reader>(<position>)``."""

    name: str
    reader: str
    position: int


@dataclass(frozen=True)
class Formula:
    gives: tuple[int, ...]  # Positions of parameters.
    expression: str | None  # None for zero.
    uses: tuple[Use, ...]


def parse_formulas(grad: object, signature: Signature) -> tuple[Formula, ...]:
    if grad is False:
        return ()
    if not isinstance(grad, dict) or not all(isinstance(text, str) for text in grad.values()):
        raise SchemaError(f'grad is {grad!r}; expected false, or entries like grad.self = "..."')
    parameters = signature.parameters
    tensors = {p.name: index for index, p in enumerate(parameters) if p.may_hold_tensors}
    vocabulary = _vocabulary(signature)
    formulas = []
    for key, expression in grad.items():
        names = key.split(", ")
        for name in names:
            if name not in tensors:
                raise SchemaError(f"grad names {name!r}; expected one of {', '.join(tensors)}")
        # A word after a dot or two colons, or before a parenthesis, is a member or a function.
        words = dict.fromkeys(re.findall(r"(?<![\w.:])[A-Za-z]\w*\b(?!\()", expression))
        uses = tuple(vocabulary[word] for word in words if word in vocabulary)
        gives = tuple(tensors.pop(name) for name in names)
        formulas.append(Formula(gives, None if expression == "0" else expression, uses))
    # A list has an edge for each element, and takes all that the other parameters leave.
    given = sorted(position for formula in formulas for position in formula.gives)
    if any(parameters[position].is_tensor_list for position in given[:-1]):
        raise SchemaError("a list with a gradient must be the last parameter that has one")
    return tuple(formulas)


def _vocabulary(signature: Signature) -> dict[str, Use]:
    types = [(p.name, p.type) for p in signature.parameters]
    if signature.returns == "list":
        uses = [Use("grads", "gradients", 0)]
    else:
        uses = [Use("grad", "gradient", 0)]
        for i, name in enumerate(signature.results):
            uses.append(Use(f"grad_{name}", "gradient", i))
            uses.append(Use(f"grad_{name}_if_any", "gradient_if_any", i))
        types += [(name, TYPES["Tensor"]) for name in signature.results]
    for position, (name, type_) in enumerate(types):
        if type_.reader is not None:
            uses.append(Use(name, type_.reader, position))
        if type_.name == "Tensor":
            uses.append(Use(f"{name}_if_intact", "tensor_if_intact", position))
            uses.append(Use(f"{name}_grad_so_far", "gradient_so_far", position))
        parts = _LAYOUT_PARTS.get(type_.name, ())
        uses += [Use(f"{name}_{part}", part, position) for part in parts]
        uses.append(Use(f"wants_{name}", "wants", position))
    return {use.name: use for use in uses}
