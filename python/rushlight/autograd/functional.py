"""Derivatives of whole functions, which take and return a tensor or a tuple of tensors.

With `create_graph` the results can be differentiated in turn. With `strict`, an output that does
not depend on an input is an error; otherwise that derivative is zero.
"""

from collections.abc import Callable, Sequence
from typing import Any

from rushlight._C import Tensor, _grad
from rushlight._C.functions import ones_like, zeros, zeros_like
from rushlight.autograd.grad_mode import enable_grad

_Tensors = Tensor | tuple[Tensor, ...]
_Function = Callable[..., _Tensors]
_STRATEGIES = ("forward-mode", "reverse-mode")


def _as_tuple(value: object, role: str) -> tuple[Tensor, ...]:
    items = value if isinstance(value, tuple) else (value,)
    for item in items:
        if not isinstance(item, Tensor):
            raise TypeError(
                f"{role} has a {type(item).__name__}; expected a Tensor or a tuple of them"
            )
    return items


def _shaped_like(model: object, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items[0]


class _Evaluation:
    """One recorded call of a function, on inputs of its own."""

    def __init__(self, func: _Function, inputs: _Tensors, create_graph: bool, strict: bool) -> None:
        self.create_graph, self.strict = create_graph, strict
        self.inputs = tuple(
            x.view(x.shape) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in _as_tuple(inputs, "inputs")
        )
        self.returned = func(*self.inputs)
        self.outputs = _as_tuple(self.returned, "the function's result")

    def result(self) -> Any:
        return _shaped_like(
            self.returned, [y if self.create_graph else y.detach() for y in self.outputs]
        )

    def pull_back(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        vectors: Sequence[Tensor],
        record: bool = False,
    ) -> list[Tensor]:
        live = [(y, v) for y, v in zip(outputs, vectors, strict=True) if y.requires_grad]
        roots, given = [y for y, _ in live], [v for _, v in live]
        found = _grad(roots, inputs, given, True, record or self.create_graph, True)
        if self.strict and (len(live) < len(outputs) or any(g is None for g in found)):
            raise RuntimeError(
                "an output is independent of an input; expected strict=False for that"
            )
        return [zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]


def _vectors(v: _Tensors | None, models: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if v is None:
        if len(models) != 1 or models[0].numel() != 1:
            raise RuntimeError("v is None; expected a vector, since there is more than one element")
        return (ones_like(models[0]),)
    vectors = _as_tuple(v, "v")
    given, wanted = ([list(x.shape) for x in tensors] for tensors in (vectors, models))
    if given != wanted:
        raise RuntimeError(f"v has shapes {given}; expected {wanted}")
    return vectors


def _gradient_function(
    func: _Function, inputs: _Tensors, strict: bool, values: list[Tensor]
) -> _Function:
    """The gradient of a scalar function, which leaves the function's value in `values`."""

    def gradient(*arguments: Tensor) -> Any:
        call = _Evaluation(func, arguments, True, strict)
        if not isinstance(call.returned, Tensor) or call.returned.numel() != 1:
            raise RuntimeError(
                "the function gave several numbers; expected a Tensor with one element"
            )
        values.append(call.returned)
        return _shaped_like(
            inputs, call.pull_back(call.outputs, call.inputs, _vectors(None, call.outputs))
        )

    return gradient


@enable_grad()
def vjp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and the product of `v` with its Jacobian."""
    call = _Evaluation(func, inputs, create_graph, strict)
    products = call.pull_back(call.outputs, call.inputs, _vectors(v, call.outputs))
    return call.result(), _shaped_like(inputs, products)


@enable_grad()
def jvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and the product of its Jacobian with `v`."""
    call = _Evaluation(func, inputs, create_graph, strict)
    # A vector-Jacobian product is linear in its vector, so its own derivative is the Jacobian.
    probes = [zeros_like(y, requires_grad=True) for y in call.outputs]
    pulled = call.pull_back(call.outputs, call.inputs, probes, record=True)
    products = call.pull_back(pulled, probes, _vectors(v, call.inputs))
    return call.result(), _shaped_like(call.returned, products)


@enable_grad()
def jacobian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """For each output and input, a tensor with the dimensions of the one and then of the other.

    `vectorize` and `strategy` change no result, and are ignored.
    """
    if strategy not in _STRATEGIES:
        raise AssertionError(f"the strategy is {strategy!r}; expected one of {_STRATEGIES}")
    call = _Evaluation(func, inputs, create_graph, strict)
    blocks = []
    for y in call.outputs:
        rows = [zeros(y.numel(), *x.shape, dtype=x.dtype, device=x.device) for x in call.inputs]
        for index in range(y.numel()):
            unit = zeros(y.numel(), dtype=y.dtype, device=y.device)
            unit[index] = 1
            gradients = call.pull_back([y], call.inputs, [unit.view(y.shape)])
            for matrix, gradient in zip(rows, gradients, strict=True):
                matrix[index] = gradient
        blocks.append(
            _shaped_like(inputs, [matrix.view(y.shape + matrix.shape[1:]) for matrix in rows])
        )
    return _shaped_like(call.returned, blocks)


def hessian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The Jacobian of a scalar function's gradient."""
    gradient = _gradient_function(func, inputs, strict, [])
    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)


def vhp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Tensor, Any]:
    """A scalar function's result, and the product of `v` with its Hessian."""
    values: list[Tensor] = []
    _, product = vjp(
        _gradient_function(func, inputs, strict, values), inputs, v, create_graph, strict
    )
    return values[0] if create_graph else values[0].detach(), product


def hvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Tensor, Any]:
    """A scalar function's result, and the product of its Hessian with `v`: `vhp`, by symmetry."""
    return vhp(func, inputs, v, create_graph, strict)
