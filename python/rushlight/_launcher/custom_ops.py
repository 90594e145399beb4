"""`torch.library.custom_op`: a Python function as an operator, with a derivative of its own."""

import functools
import importlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._launcher.absent import AbsentModule
from rushlight._launcher.pytree import tree_flatten, tree_leaves
from rushlight.autograd import Function, no_grad

# The rest of `torch.library` can be imported, as the whole of a missing module can.
__getattr__ = AbsentModule("torch.library").__getattr__

_Function = Callable[..., Any]
_DeviceTypes = str | Iterable[str] | None


def _type_of(device: _C.device) -> str:
    """Its true type, where `device.type` may equal two."""
    return str(device).partition(":")[0]


def _holds_no_tensor(value: object) -> bool:
    """A list of sizes is one argument, and a list of tensors several."""
    return not any(isinstance(leaf, Tensor) for leaf in tree_leaves(value))


class CustomOpDef:
    """Calls the function that is registered for its arguments' device, and records none of it."""

    def __init__(self, name: str, function: _Function, device_types: _DeviceTypes) -> None:
        functools.update_wrapper(self, function)
        self._name, self._signature = name, inspect.signature(function)
        #: By type of device. None stands for all others.
        self._kernels: dict[str | None, _Function] = {}
        self._backward: _Function | None = None
        self._setup_context: _Function | None = None
        self.register_kernel(device_types, function)

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._name})>"

    @property
    def default(self) -> "CustomOpDef":
        """The name of its one overload in `torch.ops`."""
        return self

    def register_kernel(self, device_types: _DeviceTypes, fn: _Function | None = None, /) -> Any:
        """Has `fn` do the work on these types of device. Without `fn` it is a decorator."""
        if fn is None:
            return functools.partial(self.register_kernel, device_types)
        if device_types is None:
            self._kernels[None] = fn
        for kind in [device_types] if isinstance(device_types, str) else device_types or ():
            # "cuda" may stand for another device.
            self._kernels[_type_of(_C.device(kind)) if kind == "cuda" else kind] = fn
        return fn

    def register_fake(self, fn: _Function, /) -> Any:
        """Has `fn` give the results for tensors on `meta`."""
        return self.register_kernel("meta", fn)

    def register_autograd(
        self, backward: _Function, /, *, setup_context: _Function | None = None
    ) -> None:
        """The two are called as the methods of an `autograd.Function` are."""
        self._backward, self._setup_context = backward, setup_context

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if not _holds_no_tensor(bound.kwargs):
            raise NotImplementedError(f"{self._name}: a tensor is keyword-only; expected none")
        tensors = [leaf for leaf in tree_leaves(bound.args) if isinstance(leaf, Tensor)]
        kernel = self._kernel_for(tensors)
        if _C.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            return _Call(self, kernel, bound).record()
        with no_grad():
            return kernel(*bound.args, **bound.kwargs)

    def _kernel_for(self, tensors: list[Tensor]) -> _Function:
        kind = next((_type_of(x.device) for x in tensors if not x.is_cpu), "cpu")
        kernel = self._kernels.get(kind, self._kernels.get(None))
        if kernel is None:
            raise NotImplementedError(
                f"{self._name}: a tensor is on {kind}; expected one of {[*self._kernels]}"
            )
        return kernel


class _Call:
    """Takes lists of tensors apart for `Function`, which sees only those that stand alone."""

    def __init__(
        self, operator: CustomOpDef, kernel: _Function, bound: inspect.BoundArguments
    ) -> None:
        self._operator, self._kernel, self._keywords = operator, kernel, bound.kwargs
        self._leaves, self._inputs = tree_flatten(bound.args, _holds_no_tensor)

    def record(self) -> Any:
        # The graph keeps this object, which therefore must not keep the tensors.
        leaves, self._leaves = self._leaves, []
        results = _Recorded.apply(self, *leaves)
        return self._outputs.unflatten(results)

    def forward(self, ctx: Any, leaves: tuple[Any, ...]) -> tuple[Any, ...]:
        inputs = self._inputs.unflatten(leaves)
        ctx.needs_input_grad = self._inputs.unflatten(ctx.needs_input_grad[1:])
        output = self._kernel(*inputs, **self._keywords)
        if (setup := self._operator._setup_context) is not None:
            keywords = {"keyword_only_inputs": self._keywords} if self._keywords else {}
            setup(ctx=ctx, inputs=inputs, output=output, **keywords)
        results, self._outputs = tree_flatten(output)
        return tuple(results)

    def backward(self, ctx: Any, gradients: tuple[Any, ...]) -> list[Any]:
        if (backward := self._operator._backward) is None:
            raise RuntimeError(
                f"{self._operator._name} has no derivative; expected one from register_autograd"
            )
        given = self._outputs.unflatten(gradients)
        found = backward(ctx, *given) if isinstance(given, tuple) else backward(ctx, given)
        return self._inputs.flatten_up_to(found if isinstance(found, tuple) else (found,))


class _Recorded(Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *leaves: Any) -> Any:
        ctx._call = call
        return call.forward(ctx, leaves)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return None, *ctx._call.backward(ctx, gradients)


_defined: dict[str, CustomOpDef] = {}


def custom_op(
    name: str,
    fn: _Function | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: _DeviceTypes = None,
    **hints: Any,
) -> Any:
    """Defines "namespace::name", also in `torch.ops`. Without `fn` it is a decorator."""
    if fn is None:
        return functools.partial(
            custom_op, name, mutates_args=mutates_args, device_types=device_types
        )
    namespace, _, last = name.partition("::")
    if not (namespace.isidentifier() and last.isidentifier()):
        raise ValueError(f"custom_op: name is {name!r}; expected one like 'mine::twice'")
    operator = _defined[name] = CustomOpDef(name, fn, device_types)
    setattr(getattr(importlib.import_module("torch.ops"), namespace), last, operator)
    return operator


def _find(op: object) -> CustomOpDef | None:
    """None for an operator of a compiled extension, which can never be called."""
    found = _defined.get(op) if isinstance(op, str) else op
    return found if isinstance(found, CustomOpDef) else None


def register_fake(op: object, func: _Function | None = None, /, **hints: Any) -> Any:
    """`CustomOpDef.register_fake`, for an operator or its name."""
    if func is None:
        return functools.partial(register_fake, op)
    if operator := _find(op):
        operator.register_fake(func)
    return func


def register_autograd(
    op: object, backward: _Function, /, *, setup_context: _Function | None = None, **hints: Any
) -> None:
    """`CustomOpDef.register_autograd`, for an operator or its name."""
    if operator := _find(op):
        operator.register_autograd(backward, setup_context=setup_context)
