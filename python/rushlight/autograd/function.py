"""Differentiable operations with a backward pass of the user's own."""

import functools
from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight.autograd.grad_mode import no_grad

_Tensors = tuple[Tensor | None, ...]


class FunctionCtx:
    """What `forward` leaves for `backward`. It takes any further attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._saved: _Tensors = ()
        self._dirty: _Tensors = ()
        self._non_differentiable: _Tensors = ()
        self._materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps tensors; the backward pass refuses to start if one has been changed in place."""
        self._saved = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self._saved

    saved_variables = saved_tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keeps nothing: there is no forward mode, so `jvp` is never called."""

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Names the inputs that `forward` changed in place, which it must also return."""
        self._dirty = inputs

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        self._non_differentiable = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros, and not None, for an output that was not used."""
        self._materialize_grads = value


class Function:
    """Subclass this, define its static methods, and call `apply`.

    Either `forward(ctx, *inputs)` fills the context itself, or `forward(*inputs)` does not and
    `setup_context(ctx, inputs, output)` does. `backward(ctx, *gradients)` returns a gradient for
    each input, None where there is none; `vjp` is another name for it.
    """

    @staticmethod
    def forward(*arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        raise NotImplementedError("this subclass of autograd.Function has no setup_context")

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError("a subclass of autograd.Function must define backward")

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "vjp" in vars(cls):
            if "backward" in vars(cls):
                raise RuntimeError(f"{cls.__name__} defines backward and vjp; expected only one")
            cls.backward = vars(cls)["vjp"]  # type: ignore[method-assign]

    @classmethod
    def apply(cls, *inputs: Any, **keywords: Any) -> Any:
        takes_context = cls.setup_context is Function.setup_context
        if keywords or not takes_context:
            inputs = _by_position(cls.forward, inputs, keywords, takes_context)
        ctx = FunctionCtx(tuple(isinstance(x, Tensor) and x.requires_grad for x in inputs))
        with no_grad():
            if takes_context:
                result = cls.forward(ctx, *inputs)
            else:
                result = cls.forward(*inputs)
                cls.setup_context(ctx, inputs, result)

        outputs = result if isinstance(result, tuple) else (result,)
        marks = ctx._saved, ctx._dirty, ctx._non_differentiable
        # The graph keeps the context, which therefore must not keep the tensors.
        ctx._saved = ctx._dirty = ctx._non_differentiable = ()
        recorded = _C._record_custom(
            f"{cls.__name__}Backward",
            functools.partial(_run_backward, cls, ctx),
            _tensors_among(inputs),
            _tensors_among(outputs),
            *marks,
            ctx._materialize_grads,
        )
        outputs = tuple(
            old if new is None else new for old, new in zip(outputs, recorded, strict=True)
        )
        return outputs if isinstance(result, tuple) else outputs[0]


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that is not made of recorded operations: differentiating it raises."""

    class NotTwice(Function):
        @staticmethod
        def forward(_: Any, ctx: FunctionCtx, count: int, *tensors: Any) -> Any:
            return fn(ctx, *tensors[:count])

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> Any:
            raise RuntimeError(f"{fn.__qualname__} is once_differentiable, and not twice")

    @functools.wraps(fn)
    def guarded(ctx: FunctionCtx, *gradients: Any) -> Any:
        return NotTwice.apply(ctx, len(gradients), *gradients, *ctx.saved_tensors)

    return guarded


def _by_position(
    forward: Callable[..., Any],
    inputs: tuple[Any, ...],
    keywords: dict[str, Any],
    takes_context: bool,
) -> tuple[Any, ...]:
    import inspect  # Here, since it takes longer to import than all of rushlight.

    bound = inspect.signature(forward).bind(*[None] * takes_context, *inputs, **keywords)
    bound.apply_defaults()
    if bound.kwargs:
        raise TypeError(
            f"apply: got the keywords {[*bound.kwargs]}; expected none that is keyword-only"
        )
    return bound.args[takes_context:]


def _tensors_among(values: tuple[Any, ...]) -> _Tensors:
    return tuple(value if isinstance(value, Tensor) else None for value in values)


def _run_backward(
    function: type[Function], ctx: FunctionCtx, gradients: _Tensors, saved: _Tensors
) -> Any:
    outer, ctx._saved = ctx._saved, saved
    try:
        result = function.backward(ctx, *gradients)
    finally:
        ctx._saved = outer
    return result if isinstance(result, tuple | list) else (result,)
