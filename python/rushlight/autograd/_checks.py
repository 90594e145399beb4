"""Compares recorded derivatives with finite differences."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rushlight._C import Tensor, _grad
from rushlight._C.functions import randn_like, view_as_real, zeros, zeros_like
from rushlight.autograd.grad_mode import enable_grad


class GradcheckError(RuntimeError):
    """A derivative that disagrees with finite differences."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _is_variable(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _inexact(values: Any) -> list[Tensor]:
    tensors = (value for value in _as_tuple(values) if isinstance(value, Tensor))
    return [tensor for tensor in tensors if tensor.is_floating_point() or tensor.is_complex()]


def _real_numbers(tensor: Tensor) -> Tensor:
    """A flat copy, with each complex element as two numbers."""
    copy = tensor.detach().clone()
    return (view_as_real(copy) if copy.is_complex() else copy).reshape(-1)


def _units(model: Tensor) -> Iterator[Tensor]:
    """For each of `_real_numbers(model)`, a tensor in which it is 1 and the others are 0."""
    for index in range(model.numel()):
        for value in (1, 1j) if model.is_complex() else (1,):
            unit = zeros(model.numel(), dtype=model.dtype, device=model.device)
            unit[index] = value
            yield unit.view(model.shape)


def _matrix(rows: list[Tensor]) -> Tensor:
    matrix = zeros(len(rows), rows[0].numel(), dtype=rows[0].dtype, device=rows[0].device)
    for index, row in enumerate(rows):
        matrix[index] = row
    return matrix


def _numerical_jacobians(
    evaluate: Callable[[], list[Tensor]], x: Tensor, eps: float
) -> list[Tensor]:
    """One for each output. `x` itself is changed for a moment, as `evaluate` may hold it."""
    original = x.detach().clone()

    def outputs_at(values: Tensor) -> list[Tensor]:
        x.data.copy_(values)
        try:
            return [_real_numbers(y) for y in evaluate()]
        finally:
            x.data.copy_(original)

    columns = []
    for unit in _units(x):
        pairs = zip(
            outputs_at(original + eps * unit), outputs_at(original - eps * unit), strict=True
        )
        columns.append([(above - below) / (2 * eps) for above, below in pairs])
    return [_matrix(list(of_output)).T for of_output in zip(*columns, strict=True)]


def _recorded_jacobian(y: Tensor, x: Tensor) -> Tensor:
    rows = []
    for unit in _units(y):
        gradient = _grad(y, x, unit, True, False, True)[0] if y.requires_grad else None
        rows.append(_real_numbers(zeros_like(x) if gradient is None else gradient))
    return _matrix(rows)


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Whether the gradients of `func(*inputs)` agree with central differences of step `eps`.

    The defaults suit float64. Whole Jacobians are compared, with or without `fast_mode`. That is
    the only check: PyTorch's further options are ignored, but those of forward mode are refused.
    """
    if check_forward_ad or check_batched_forward_grad or not check_backward_ad:
        raise NotImplementedError("gradcheck: there is no forward mode; expected check_backward_ad")
    inputs = _as_tuple(inputs)
    if not any(map(_is_variable, inputs)):
        raise ValueError("gradcheck: no input requires grad; expected at least one that does")
    outputs = _inexact(func(*inputs))
    # As in PyTorch, an output that was marked as not differentiable beside others is left out.
    all_constant = not any(y.requires_grad for y in outputs)
    for position, x in enumerate(inputs):
        if not _is_variable(x) or x.numel() == 0:
            continue
        jacobians = _numerical_jacobians(lambda: _inexact(func(*inputs)), x, eps)
        for index, (y, numerical) in enumerate(zip(outputs, jacobians, strict=True)):
            if y.numel() == 0 or not (y.requires_grad or all_constant):
                continue
            recorded = _recorded_jacobian(y, x).to(numerical.device)
            agrees = (recorded - numerical).abs() <= atol + rtol * numerical.abs()
            if agrees.sum().item() == agrees.numel():
                continue
            if not raise_exception:
                return False
            raise GradcheckError(
                f"Jacobian mismatch for output {index} with respect to input {position},\n"
                f"numerical: {numerical}\nanalytical: {recorded}"
            )
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    **options: Any,
) -> bool:
    """`gradcheck` for the gradients of `func`, given `grad_outputs` or random ones."""
    inputs = _as_tuple(inputs)

    def variables(values: Any) -> list[Tensor]:
        return [value for value in _as_tuple(values) if _is_variable(value)]

    if grad_outputs is None:
        grad_outputs = [randn_like(y, requires_grad=True) for y in variables(func(*inputs))]

    def gradients(*arguments: Any) -> tuple[Tensor, ...]:
        own, given = arguments[: len(inputs)], arguments[len(inputs) :]
        return _grad(variables(func(*own)), variables(own), given, True, True, True)

    return gradcheck(gradients, (*inputs, *_as_tuple(grad_outputs)), **options)
