"""Saves memory by computing a part of a model again in the backward pass."""

import contextlib
import functools
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rushlight import _C, autograd
from rushlight._autocast import autocast
from rushlight._C import Tensor
from rushlight.autograd import graph

__all__ = [
    "CheckpointError",
    "CheckpointFunction",
    "checkpoint",
    "checkpoint_sequential",
    "detach_variable",
    "get_device_states",
    "noop_context_fn",
    "set_checkpoint_early_stop",
    "set_device_states",
]

_Context = contextlib.AbstractContextManager[Any]


class CheckpointError(RuntimeError):
    """The function did something else when it ran again."""


class _ThreadState(threading.local):
    early_stop: bool | None = None


_thread_state = _ThreadState()


@contextlib.contextmanager
def set_checkpoint_early_stop(enable: bool) -> Iterator[None]:
    """Overrides `early_stop` for the checkpoints that are made within a `with` block."""
    outer, _thread_state.early_stop = _thread_state.early_stop, enable
    try:
        yield
    finally:
        _thread_state.early_stop = outer


def noop_context_fn() -> tuple[_Context, _Context]:
    """The default `context_fn`."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def detach_variable(inputs: Sequence[Any]) -> tuple[Any, ...]:
    """Replaces each tensor by a new leaf, which requires a gradient if the tensor does."""
    return tuple(
        x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs
    )


def _devices_in(value: Any) -> set[_C.device]:
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, list | tuple):
        return set().union(*map(_devices_in, value))
    return {value.device} if isinstance(value, Tensor) and not value.is_meta else set()


def get_device_states(*args: Any) -> tuple[list[_C.device], list[Tensor]]:
    """The GPUs that the tensors among `args` are on, and the states of their generators."""
    devices = sorted((device for device in _devices_in(args) if device.type != "cpu"), key=str)
    return devices, [_C._default_generator(device).get_state() for device in devices]


def set_device_states(
    devices: Iterable[_C.device | int], states: Iterable[Tensor], *, device_type: str | None = None
) -> None:
    """Restores what `get_device_states` gave. `device_type` is that of a bare index."""
    for device, state in zip(devices, states, strict=True):
        is_index = device_type is not None and isinstance(device, int)
        place = _C.device(f"{device_type}:{device}" if is_index else device)
        _C._default_generator(place).set_state(state)


class _Circumstances:
    """What a function's result depends on beside its arguments: generators and autocast."""

    def __init__(self, arguments: Any, preserve_rng_state: bool) -> None:
        devices = {_C.device("cpu"), *_devices_in(arguments)} if preserve_rng_state else ()
        self._generators = [*map(_C._default_generator, devices)]
        self._states = [generator.get_state() for generator in self._generators]
        self._default_device = _C.get_default_device()
        self._autocasts = [
            autocast(kind, _C.get_autocast_dtype(kind))
            for kind in ("cpu", "cuda", "vulkan")
            if _C.is_autocast_enabled(kind)
        ]

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for generator, state in zip(self._generators, self._states, strict=True):
                stack.callback(generator.set_state, generator.get_state())
                generator.set_state(state)
            for context in self._autocasts:
                stack.enter_context(context)
            with self._default_device, autograd.enable_grad():
                yield


class CheckpointFunction(autograd.Function):
    """The reentrant checkpoint: one node, which runs the function and its backward pass."""

    @staticmethod
    def forward(
        ctx: Any, function: Callable[..., Any], preserve_rng_state: bool, *args: Any
    ) -> Any:
        ctx.function, ctx.circumstances = function, _Circumstances(args, preserve_rng_state)
        ctx.others = [None if isinstance(x, Tensor) else x for x in args]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in args))
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        pairs = zip(ctx.others, ctx.saved_tensors, strict=True)
        inputs = detach_variable([other if x is None else x for other, x in pairs])
        with ctx.circumstances.restored():
            result = ctx.function(*inputs)
        outputs = result if isinstance(result, tuple) else (result,)
        recorded = [i for i, x in enumerate(outputs) if isinstance(x, Tensor) and x.requires_grad]
        if not recorded:
            raise RuntimeError("checkpoint: no output requires a gradient; expected one that does")
        autograd.backward([outputs[i] for i in recorded], [gradients[i] for i in recorded])
        return None, None, *(x.grad if isinstance(x, Tensor) else None for x in inputs)


class _Placeholder:
    """Stands in the graph for a saved tensor. Once recomputed, that lives as long as its node."""

    def __init__(self, region: "_Region") -> None:
        self._region = region
        self.restore: graph._Restore | None = None

    def __call__(self) -> tuple[Tensor, bool]:
        if self.restore is None:
            self._region.recompute()
        assert self.restore is not None
        return self.restore()


class _Enough(BaseException):
    """Ends a recomputation, past the function's own `except Exception`."""


class _Region:
    """A call whose graph is recorded as usual, but without its tensors."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        circumstances: _Circumstances,
        context: _Context,
        early_stop: bool,
    ) -> None:
        self._function, self._circumstances = function, circumstances
        self._context, self._early_stop = context, early_stop
        self._others = [None if isinstance(x, Tensor) else x for x in args]
        # An enclosing checkpoint drops these too.
        self._inputs = {
            position: (graph._keep(x.detach()), x.requires_grad)
            for position, x in enumerate(args)
            if isinstance(x, Tensor)
        }
        self._saved: list[tuple[weakref.ref[_Placeholder], object]] = []

    def drop(self, tensor: Tensor) -> graph._Restore:
        placeholder = _Placeholder(self)
        self._saved.append((weakref.ref(placeholder), graph._form_of(tensor)))
        return placeholder

    def _arguments(self) -> list[Any]:
        args = self._others.copy()
        for position, (restore, requires_grad) in self._inputs.items():
            values, is_intact = restore()
            if not is_intact:
                raise CheckpointError(
                    f"checkpoint: argument {position} is needed to run the function again, and "
                    "has been modified by an inplace operation"
                )
            args[position] = values.detach().requires_grad_(requires_grad)
        return args

    def recompute(self) -> None:
        count = 0

        def keep(tensor: Tensor) -> graph._Restore:
            nonlocal count
            restore = graph._keep_as_it_is(tensor)
            if count < len(self._saved):
                reference, form = self._saved[count]
                if graph._form_of(tensor) != form:
                    raise CheckpointError(
                        f"checkpoint: saved tensor {count} is {graph._form_of(tensor)} when the "
                        f"function runs again; expected {form}"
                    )
                if (placeholder := reference()) is not None:
                    placeholder.restore = restore
            count += 1
            if self._early_stop and count == len(self._saved):
                raise _Enough
            return restore

        args = self._arguments()
        with self._circumstances.restored(), self._context, graph._Keeping(keep):  # noqa: SIM117
            with contextlib.suppress(_Enough):
                self._function(*args)
        if count < len(self._saved):
            raise CheckpointError(
                f"checkpoint: the function saved {count} tensors when it ran again; "
                f"expected {len(self._saved)}"
            )


def checkpoint(
    function: Callable[..., Any] | None = None,
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[_Context, _Context]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    respect_saved_tensors_hooks: bool | None = None,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping only the arguments for the backward pass.

    With `use_reentrant=False`, any arguments, results and kinds of backward pass work. The function
    then runs again only as far as needed if `early_stop`, and `context_fn` gives a context manager
    for each of the two runs. `determinism_check`, `debug` and `respect_saved_tensors_hooks` are
    hints. Without a function, the result is a decorator.
    """
    if function is None:
        options: dict[str, Any] = {
            "use_reentrant": bool(use_reentrant),
            "preserve_rng_state": preserve_rng_state,
        }
        return lambda decorated: functools.wraps(decorated)(
            lambda *args, **kwargs: checkpoint(
                decorated, *args, context_fn=context_fn, early_stop=early_stop, **options, **kwargs
            )
        )
    if use_reentrant is None or use_reentrant:
        if kwargs or context_fn is not noop_context_fn:
            raise ValueError("checkpoint: keywords and context_fn need use_reentrant=False")
        if not any(isinstance(x, Tensor) and x.requires_grad for x in args):
            message = "checkpoint: no argument requires a gradient, so the result has none"
            warnings.warn(f"{message}; use_reentrant=False does not need one", stacklevel=2)
        return CheckpointFunction.apply(function, preserve_rng_state, *args)

    first_context, second_context = context_fn()
    call = functools.partial(function, **kwargs)
    if not _C.is_grad_enabled():
        return call(*args)
    if _thread_state.early_stop is not None:
        early_stop = _thread_state.early_stop
    circumstances = _Circumstances((args, kwargs), preserve_rng_state)
    region = _Region(call, args, circumstances, second_context, early_stop)
    with first_context, graph._Keeping(region.drop):
        return call(*args)


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    **kwargs: Any,
) -> Any:
    """Calls the functions in turn, in `segments` stretches, all but the last as a `checkpoint`."""
    if unknown := kwargs.keys() - {"preserve_rng_state"}:
        raise ValueError(f"checkpoint_sequential: got the unexpected keywords {sorted(unknown)}")
    steps = [*functions]
    if not 1 <= segments <= len(steps):
        raise ValueError(
            f"checkpoint_sequential: segments is {segments}; expected 1 to {len(steps)}"
        )
    length = len(steps) // segments

    def run(stretch: list[Callable[[Any], Any]], value: Any) -> Any:
        for step in stretch:
            value = step(value)
        return value

    last = length * (segments - 1)
    for start in range(0, last, length):
        stretch = functools.partial(run, steps[start : start + length])
        input = checkpoint(stretch, input, use_reentrant=use_reentrant, **kwargs)
    return run(steps[last:], input)
