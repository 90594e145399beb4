"""Helpers for training, and for working with other libraries."""

import os as _os
import typing as _typing

from rushlight.utils import dlpack as dlpack

# With this in CMAKE_PREFIX_PATH, `find_package(rushlight)` gives the installed package's library.
cmake_prefix_path: str = _os.path.dirname(_os.path.dirname(__file__))

if _typing.TYPE_CHECKING:
    from rushlight.utils import checkpoint as checkpoint
    from rushlight.utils import data as data
    from rushlight.utils import hooks as hooks
    from rushlight.utils import model_zoo as model_zoo
else:
    _LAZY_SUBMODULES = ("checkpoint", "data", "hooks", "model_zoo")

    def __getattr__(name: str) -> object:
        """Loads a submodule at its first use."""
        if name not in _LAZY_SUBMODULES:
            raise AttributeError(f"module 'rushlight.utils' has no attribute {name!r}")
        return __import__(f"rushlight.utils.{name}", fromlist=["*"])
