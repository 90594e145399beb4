"""Answers `import torch.anything` with rushlight's module of that name."""

import importlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import rushlight
from rushlight._launcher import absent, inventory
from rushlight._launcher.pytorch_version import PYTORCH_VERSION

# One of our own modules may load these, which would bypass the finder. And `distributed` sets RANK
# and the like, which a script may read at once.
_LOADED_WITH_TORCH = ("_dynamo", "backends", "distributed", "jit", "nn")


class _TorchFinder:
    """A finder and loader. Our modules get a second name, and are not loaded twice."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "torch" or (module := _resolve(name)) is None:
            return None
        return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, placeholder: Any) -> None:
        _publish(placeholder.__name__, placeholder.__spec__.loader_state)

    def find_distributions(self, context: Any) -> Iterator[Any]:
        """Libraries ask `importlib.metadata` whether PyTorch is installed."""
        from importlib.metadata import Distribution

        class Torch(Distribution):
            def read_text(self, filename: str) -> str | None:
                return (
                    f"Name: torch\nVersion: {PYTORCH_VERSION}\n" if filename == "METADATA" else None
                )

            def locate_file(self, path: Any) -> Any:
                return path

        if str(context.name).lower() == "torch":
            yield Torch()


def install() -> None:
    """From now on `torch` is rushlight."""
    for name in _LOADED_WITH_TORCH:
        importlib.import_module(f"rushlight.{name}")
    sys.meta_path.insert(0, _TorchFinder())
    _publish("torch", rushlight)


def _ours(name: str) -> str:
    return "rushlight" + name.removeprefix("torch")


def _resolve(name: str) -> ModuleType | None:
    package, _, last = name.rpartition(".")
    if isinstance(sys.modules.get(package), absent.AbsentModule):
        return absent.AbsentModule(name)
    ours = inventory.ELSEWHERE.get(name, _ours(name))
    try:
        return importlib.import_module(ours)
    except ModuleNotFoundError as error:
        if error.name != ours:
            raise
    return absent.AbsentModule(name) if last in inventory.submodules_of(package) else None


def _publish(name: str, module: ModuleType) -> None:
    """Gives `name` to the module, and the names below it to its loaded submodules.

    Importing one of those later would replace a function of the same name in its package.
    """
    sys.modules[name] = module
    if name in inventory.ELSEWHERE or isinstance(module, absent.AbsentModule):
        return
    _offer_as_attributes(name, module)
    for loaded, submodule in [*sys.modules.items()]:
        package, _, last = loaded.rpartition(".")
        if package == _ours(name) and f"{name}.{last}" not in sys.modules:
            _publish(f"{name}.{last}", submodule)


def _offer_as_attributes(name: str, module: ModuleType) -> None:
    """PyTorch loads most submodules with their package, so scripts use them without an import."""
    submodules, classes = inventory.submodules_of(name), inventory.classes_of(name)
    if not submodules and not classes:
        return
    own_lookup = vars(module).get("__getattr__")

    def lookup(attribute: str) -> object:
        if attribute in submodules:
            return importlib.import_module(f"{name}.{attribute}")
        if attribute in classes:
            return absent.member_of(module, name, attribute)
        if own_lookup is None:
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        found = own_lookup(attribute)
        if isinstance(found, ModuleType):
            _publish(f"{name}.{attribute}", found)
        return found

    vars(module).setdefault("__path__", [])
    vars(module)["__getattr__"] = lookup
    # As `autograd.gradcheck`, which is a function and a module.
    for last in submodules & vars(module).keys():
        if not isinstance(vars(module)[last], ModuleType) and (found := _resolve(f"{name}.{last}")):
            sys.modules[f"{name}.{last}"] = found
