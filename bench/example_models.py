"""The models of examples/models, as either library runs their source."""

import builtins
import functools
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

FOLDER = Path(__file__).parents[1] / "examples" / "models"


@functools.cache
def example(name: str, library: ModuleType) -> Any:
    """The module of that name, with its imports of rushlight answered by `library`."""

    def redirected(module: str, *rest: Any) -> ModuleType:
        return __import__(module.replace("rushlight", library.__name__), *rest)

    path = FOLDER / f"{name}.py"
    module = ModuleType(f"{name}_on_{library.__name__}")
    sys.modules[module.__name__] = module
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": redirected}
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module
