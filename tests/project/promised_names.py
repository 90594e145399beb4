"""Describes the public interface in lines, as the files in `promised` keep it.

make promise    adds what is new to them, and never removes or changes a line
"""

import ast
import importlib
import inspect
import pkgutil
import re
from enum import Enum
from pathlib import Path

import rushlight
from c_header import declarations

FOLDER = Path(__file__).parent / "promised"
# Each version of Python gives classes other special methods of its own accord.
_FROM_PYTHON = re.compile(
    r"__(init|new|repr|reduce|replace|annotate\w*|(release_)?buffer)__|n_\w*fields"
)
# Names that a module's `__getattr__` gives, so that no listing shows them.
_LAZY = (
    *("GradScaler", "load", "save", "compiler.CompileStats"),
    *(
        f"{device}.amp.{name}"
        for device in ("cpu", "cuda", "vulkan")
        for name in ("GradScaler", "autocast", "custom_bwd", "custom_fwd")
    ),
)


def promised(language):
    return (FOLDER / f"{language}.txt").read_text().splitlines()


def _modules(package):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            yield from _modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def _home(value):
    """The name of the module that defines it, or its type; empty for plain data."""
    home = getattr(value, "__module__", None) or ""
    return value.__name__ if inspect.ismodule(value) else home


def _offered_by(module):
    """Without `__all__`, the names that it does not merely import for its own use."""
    if hasattr(module, "__all__"):
        return module.__all__
    is_package = hasattr(module, "__path__")

    def is_offered(name):
        value = getattr(module, name)
        home = _home(value)
        if name.startswith("_") or not (home or isinstance(value, int | float | str | None)):
            return False
        if is_package:
            return not home or home.startswith("rushlight")
        return home in ("", module.__name__) or name in getattr(_twin(module), "__dict__", ())

    return filter(is_offered, dir(module))


def _twin(module):
    """The part of the extension whose functions it offers."""
    return getattr(rushlight._C, module.__name__.rpartition(".")[2], None)


def _members(owner):
    """A class's own public names, with those that it inherits from private classes."""
    for base in owner.__mro__:
        is_private = base.__name__.startswith("_") and _home(base).startswith("rushlight")
        if base is owner or is_private:
            for name, value in vars(base).items():
                is_special = name.endswith("__") and callable(value) and not issubclass(owner, Enum)
                if (is_special or name[0] != "_") and not _FROM_PYTHON.fullmatch(name):
                    yield name


def python_paths():
    """Every public name, from the package down. A class has its members under its shortest."""
    paths = {
        f"{module.__name__}.{name}".removeprefix("rushlight."): getattr(module, name)
        for module in list(_modules(rushlight))
        for name in _offered_by(module)
    }
    paths |= {path: pkgutil.resolve_name(f"rushlight.{path}") for path in _LAZY}
    listed = set()
    for path in sorted(paths, key=lambda path: (path.count("."), path)):
        yield path
        value = paths[path]
        owner = value if inspect.isclass(value) else type(value)
        # Objects such as `cuda` stand for modules; dtypes and the like only have their class's.
        is_module = owner is not value and not hasattr(rushlight, owner.__name__)
        is_listed = id(value) in listed or inspect.isroutine(value)
        if _home(owner).startswith("rushlight") and (owner is value or is_module) and not is_listed:
            listed.add(id(value))
            names = _members(owner)
            yield from (f"{path}.{name}" for name in names if owner is value or name[0] != "_")


def _without_types(parameters):
    arguments = ast.parse(f"def f({parameters}): pass").body[0].args
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return ast.unparse(arguments)


def _signatures(value):
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        # The extension's functions begin their documentation with a line for each overload.
        text = (value.__init__ if inspect.isclass(value) else value).__doc__ or ""
        listed = re.findall(r"^\w+\((.*)\) -> ", text.partition("\n\n")[0], re.MULTILINE)
        return map(_without_types, listed)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(inspect.Signature(bare))[1:-1]
    return [re.sub(r"<[^>]*>", "...", text)]


def describe_python(path):
    """Its lines: the name, or one for each way to call it. It has none if it does not exist."""
    try:
        value = pkgutil.resolve_name(f"rushlight.{path}")
    except (AttributeError, ImportError):
        return []
    # Python itself decides how these are called.
    is_special = path.endswith("__") or (inspect.isclass(value) and issubclass(value, Enum | tuple))
    signatures = _signatures(value) if callable(value) and not is_special else ()
    return [f"{path}({signature})" for signature in signatures] or [path]


def offered(language):
    if language == "c":
        return set(declarations())
    return {line for path in python_paths() for line in describe_python(path)}


if __name__ == "__main__":
    for language in ("c", "python"):
        lines = sorted({*promised(language), *offered(language)})
        (FOLDER / f"{language}.txt").write_text("".join(f"{line}\n" for line in lines))
