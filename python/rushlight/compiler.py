"""`compile`, and what steers it."""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

from rushlight import _C

if TYPE_CHECKING:
    from rushlight._compile.function import CompileStats as CompileStats

_Function = TypeVar("_Function")

_MODES = ("default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
_STANCES = (
    *("default", "force_eager", "fail_on_recompile"),
    *("eager_then_compile", "aot_eager_then_compile"),
)


class CompileWarning(UserWarning):
    """A compiled function runs eagerly. The message says why, and where."""


def _is_module(value: object) -> bool:
    nn = sys.modules.get("rushlight.nn")
    return nn is not None and isinstance(value, nn.Module)


def _wrapped(target: Any, wrapper: Callable[[Any], Any]) -> Any:
    if not _is_module(target):
        return wrapper(target)
    from rushlight._compile.module import OptimizedModule

    return OptimizedModule(target, wrapper)


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: object = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
    isolate_recompiles: bool = False,
    dynamic_shapes: object = None,
) -> Any:
    """A function or module that traces its first call, and replays the trace with fused steps.

    Without `model` it is a decorator. What cannot be replayed runs eagerly with one
    `CompileWarning`, or with `fullgraph` raises `RuntimeError`. With `disable` it returns `model`.
    The other options are for PyTorch's compiler, and change nothing.
    """
    if mode is not None and mode not in _MODES:
        raise RuntimeError(f"compile: mode is {mode!r}; expected one of {_MODES}")
    if mode is not None and options is not None:
        raise RuntimeError("compile: got both mode and options; expected at most one")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: got {type(model).__name__}; expected a function or a Module")
    if disable:
        return model
    from rushlight._compile.function import Compiled

    return _wrapped(model, functools.partial(Compiled, fullgraph=fullgraph))


def stats(fn: object) -> "CompileStats":
    """How the calls of a compiled function, method or module have gone."""
    from rushlight._compile.function import CompileStats

    if _is_module(fn):
        module: Any = fn
        fn = module._compiled_call_impl or module.forward
    return CompileStats(*_C._compile_stats(getattr(fn, "__func__", fn)))


def reset() -> None:
    """Forgets all traces, and that any function has run eagerly."""
    from rushlight._compile.function import everything

    for compiled in list(everything):
        compiled.forget()


def is_compiling() -> bool:
    """Whether the calling thread is being traced."""
    return _C._is_tracing()


def _never_traced(function: Callable[..., Any]) -> Callable[..., Any]:
    name = getattr(function, "__qualname__", type(function).__name__)

    @functools.wraps(function, updated=() if _is_module(function) else ("__dict__",))
    def call(*args: Any, **kwargs: Any) -> Any:
        _C._stop_tracing(f"calls {name}, which is under compiler.disable")
        return function(*args, **kwargs)

    return call


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Makes a function, a module or a class's instances really run in each call.

    A compiled function that calls one therefore runs eagerly. Without `fn` it is a decorator.
    """
    if fn is None:
        return disable
    if isinstance(fn, type):
        kind: Any = fn
        if any("__call__" in vars(base) for base in fn.__mro__):
            kind.__call__ = _never_traced(kind.__call__)
        return fn
    return _wrapped(fn, _never_traced)


class _Stance:
    name = "default"

    @classmethod
    def change(cls, name: str) -> str:
        """Returns the one before."""
        before, cls.name = cls.name, name
        _C._force_eager(name == "force_eager")
        return before


class set_stance:
    """Says how all compiled functions behave: at once, or within a block or a decorated function.

    Under "force_eager" they only run, and under "fail_on_recompile" they raise instead of tracing.
    """

    def __init__(
        self,
        stance: str = "default",
        *,
        skip_guard_eval_unsafe: bool = False,
        force_backend: object = None,
    ) -> None:
        if stance not in _STANCES:
            raise RuntimeError(f"set_stance: got {stance!r}; expected one of {_STANCES}")
        self._stance, self._before = stance, _Stance.change(stance)

    def __enter__(self) -> None:
        _Stance.change(self._stance)

    def __exit__(self, *exception: object) -> None:
        _Stance.change(self._before)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self.__exit__()

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with set_stance(self._stance):
                return function(*args, **kwargs)

        return call


# Hints to PyTorch's compiler, which a trace does not need


@overload
def _unchanged(
    fn: None = None, *hints: Any, **options: Any
) -> Callable[[_Function], _Function]: ...
@overload
def _unchanged(fn: _Function, *hints: Any, **options: Any) -> _Function: ...
def _unchanged(fn: Any = None, *hints: Any, **options: Any) -> Any:
    """Returns the function or module as it is. Without one, it is a decorator that does."""
    return _unchanged if fn is None else fn


def _ignored(*hints: Any, **options: Any) -> None:
    """Does nothing."""


def _never() -> bool:
    """Always False."""
    return False


allow_in_graph = assume_constant_result = nested_compile_region = nonstrict_trace = _unchanged
cudagraph_mark_step_begin = _ignored
is_dynamo_compiling = is_compiling
is_exporting = _never

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "CompileStats":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from rushlight._compile.function import CompileStats

        return CompileStats
