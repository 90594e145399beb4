"""Reverse-mode differentiation."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import stack, zeros_like
from rushlight._members import method
from rushlight.autograd import anomaly_mode, function, functional, grad_mode, graph
from rushlight.autograd._checks import GradcheckError, gradcheck, gradgradcheck
from rushlight.autograd._variable import Variable
from rushlight.autograd.anomaly_mode import detect_anomaly, set_detect_anomaly
from rushlight.autograd.function import Function
from rushlight.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "DeviceType",
    "Function",
    "GradcheckError",
    "Variable",
    "anomaly_mode",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "function",
    "functional",
    "grad",
    "grad_mode",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "no_grad",
    "profiler",
    "profiler_util",
    "set_detect_anomaly",
    "set_grad_enabled",
]

if TYPE_CHECKING:
    from rushlight.autograd import profiler, profiler_util
    from rushlight.autograd.profiler_util import DeviceType
else:

    def __getattr__(name: str) -> object:
        """Loads the profiler at its first use."""
        if name == "DeviceType":
            from rushlight.autograd.profiler_util import DeviceType

            return DeviceType
        if name not in ("profiler", "profiler_util"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return __import__(f"{__name__}.{name}", fromlist=["*"])


_Tensors = Tensor | Iterable[Tensor]
_Gradients = Tensor | Iterable[Tensor | None] | None


def backward(
    tensors: _Tensors,
    grad_tensors: _Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: _Gradients = None,
    inputs: _Tensors | None = None,
) -> None:
    """Adds the gradient of `tensors` to the `grad` of each leaf, or of `inputs` alone.

    `grad_tensors` has the gradient with respect to each of `tensors`, or None for a real one with
    one element. Saved tensors are freed unless `retain_graph`, which defaults to `create_graph`:
    whether the gradients can be differentiated in turn. `grad_variables` is the former name of
    `grad_tensors`.
    """
    if grad_variables is not None:
        if grad_tensors is not None:
            raise RuntimeError(
                "backward: got grad_tensors and grad_variables; expected at most one"
            )
        grad_tensors = grad_variables
    _C._backward(tensors, grad_tensors, retain_graph, create_graph, inputs)


def _rows_of(batches: _Gradients) -> list[tuple[Tensor, ...]]:
    given: list[Any] = [batches] if batches is None or isinstance(batches, Tensor) else [*batches]
    lengths = [batch.size(0) if isinstance(batch, Tensor) and batch.ndim else 0 for batch in given]
    if len(set(lengths)) != 1 or 0 in lengths:
        raise RuntimeError(
            f"autograd.grad: the batches in grad_outputs have the lengths {lengths}; "
            "is_grads_batched expects one positive length"
        )
    return [*zip(*given, strict=True)]


def _stacked(gradients: tuple[Any, ...]) -> Any:
    return None if gradients[0] is None else stack(gradients)


def grad(
    outputs: _Tensors,
    inputs: _Tensors,
    grad_outputs: _Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """Like `backward`, but it returns the gradients of `inputs` and changes no `grad`.

    An input that no output depends on is an error; its gradient is None with `allow_unused`, and
    zeros with `materialize_grads`. With `is_grads_batched`, there is a backward pass for each row
    of `grad_outputs`, and the results are stacked. As in PyTorch, `only_inputs` is ignored.
    """
    if materialize_grads and allow_unused is False:
        raise ValueError("autograd.grad: allow_unused is False; materialize_grads needs it True")
    inputs = (inputs,) if isinstance(inputs, Tensor) else tuple(inputs)
    unused_is_fine = bool(allow_unused) or materialize_grads
    if is_grads_batched:
        outputs = (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)
        rows = _rows_of(grad_outputs)
        keeps = [*[True] * (len(rows) - 1), retain_graph]
        passes = [
            grad(
                outputs,
                inputs,
                row,
                keep,
                create_graph,
                True,
                allow_unused,
                False,
                materialize_grads,
            )
            for row, keep in zip(rows, keeps, strict=True)
        ]
        return tuple(map(_stacked, zip(*passes, strict=True)))
    gradients = _C._grad(outputs, inputs, grad_outputs, retain_graph, create_graph, unused_is_fine)
    if not materialize_grads:
        return gradients
    return tuple(
        zeros_like(x, requires_grad=create_graph) if gradient is None else gradient
        for x, gradient in zip(inputs, gradients, strict=True)
    )


@method("register_post_accumulate_grad_hook")
def _register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> _C.RemovableHandle:
    """Calls `hook` with this leaf each time that `backward` has added to its `grad`."""
    import weakref  # Here, so that importing the package stays quick.

    if not self.is_leaf:
        raise RuntimeError(
            "register_post_accumulate_grad_hook: the tensor has a grad_fn; expected a leaf"
        )
    # The graph must not keep the tensor, which keeps the graph.
    reference = weakref.ref(self)

    def call(_: None) -> None:
        if (leaf := reference()) is not None:
            hook(leaf)

    return _C._add_hook_after_collection(self, call)
