"""Finds in bytecode which names a function uses, and how."""

import functools
import sys
from collections import Counter
from collections.abc import Hashable, Iterator
from opcode import hasname, opname
from types import CodeType
from typing import Any

_ATTRIBUTE_LOADS = frozenset({"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"})
_ATTRIBUTE_STORES = frozenset({"STORE_ATTR", "DELETE_ATTR"})
_GLOBAL_LOADS = frozenset({"LOAD_GLOBAL", "LOAD_NAME"})
_GLOBAL_STORES = frozenset({"STORE_GLOBAL", "DELETE_GLOBAL"})
_STORES = _ATTRIBUTE_STORES | _GLOBAL_STORES | {"STORE_DEREF", "DELETE_DEREF"}
_LOADS = (
    _ATTRIBUTE_LOADS | _GLOBAL_LOADS | {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
)
_OPERANDS = _GLOBAL_LOADS | {"LOAD_CONST", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_CHECK"}

# The methods of containers that tell nothing of what is in them.
_ADDING_METHODS = frozenset({"add", "append", "appendleft", "extend", "update"})

# How many flags lie below the index of a name, and the arguments of `+=` and the like.
_FLAG_BITS = {"LOAD_GLOBAL": 1, "LOAD_SUPER_ATTR": 2, "LOAD_ATTR": sys.version_info >= (3, 12)}
_IN_PLACE_OPERATORS = range(13, 26)


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Their kinds, with a name, a constant or a number. `dis` takes several times as long."""
    cells = (name for name in code.co_cellvars if name not in code.co_varnames)
    variables = (*code.co_varnames, *cells, *code.co_freevars)
    high_bits, words = 0, iter(code.co_code)
    for operation, low_bits in zip(words, words, strict=True):
        if (kind := opname[operation]) == "CACHE":
            continue
        number, high_bits = high_bits | low_bits, 0
        if kind == "EXTENDED_ARG":
            high_bits = number << 8
        elif kind == "LOAD_CONST":
            yield kind, code.co_consts[number]
        elif operation in hasname:
            yield kind, code.co_names[number >> _FLAG_BITS.get(kind, 0)]
        else:
            yield kind, variables[number] if kind.endswith("DEREF") else number


class Names:
    """What some code names. The constant key of a subscript counts as a name."""

    def __init__(self) -> None:
        self.attributes: set[Hashable] = set()
        self.globals: set[Hashable] = set()
        self.keys: set[Hashable] = set()
        self.strings: set[Hashable] = set()
        self.imports: set[Hashable] = set()
        self.mentioned: set[Hashable] = set()
        #: Those whose value it uses, other than for `+=` and the like on that very name.
        self.read: set[Hashable] = set()
        #: Of the containers among these, it reads items at constant keys, or anything.
        self.indexed: set[Hashable] = set()
        self.inspected: set[Hashable] = set()
        self.stored_attributes: set[Hashable] = set()
        self.stored_keys: set[Hashable] = set()

    def update(self, other: "Names") -> None:
        for kind, names in vars(self).items():
            names |= getattr(other, kind)


class _Scan:
    def __init__(self, code: CodeType) -> None:
        steps = [*_instructions(code)]
        self._kinds = [kind for kind, _ in steps] + [""] * 4
        self._values = [value for _, value in steps]
        self._reads: Counter[Hashable] = Counter()
        self._inspections: Counter[Hashable] = Counter()
        self.names = Names()
        self.computes_names = False
        for index, (kind, value) in enumerate(steps):
            if kind in _LOADS:
                self._load(index, value)
            elif kind in _STORES:
                self._store(index, value)
            elif kind == "LOAD_CONST" and isinstance(value, str | int):
                self._constant(index, value)
            elif kind == "IMPORT_NAME":
                self.names.imports |= {value, value.partition(".")[0]}
        self.names.read, self.names.inspected = set(+self._reads), set(+self._inspections)
        self.names.attributes |= self.names.strings
        self.names.keys |= self.names.strings

    def _load(self, index: int, name: str) -> None:
        if self._kinds[index] in _ATTRIBUTE_LOADS:
            self.names.attributes.add(name)
        elif self._kinds[index] in _GLOBAL_LOADS:
            self.names.globals.add(name)
        self._use(name, index + 1)
        if name in ("getattr", "hasattr"):
            self.computes_names |= not self._names_a_constant(self._after_operand(index + 1))
        self.computes_names |= name in ("vars", "__dict__", "attrgetter", "globals")

    def _store(self, index: int, name: str) -> None:
        self.names.mentioned.add(name)
        if self._kinds[index] in _ATTRIBUTE_STORES:
            self.names.attributes.add(name)
            self.names.stored_attributes.add(name)
        elif self._kinds[index] in _GLOBAL_STORES:
            self.names.globals.add(name)
        last = index - 1 - (self._kinds[index - 1] == "SWAP")
        if self._kinds[last] == "BINARY_OP" and self._values[last] in _IN_PLACE_OPERATORS:
            self._reads[name] -= 1
            self._inspections[name] -= 1

    def _constant(self, index: int, key: str | int) -> None:
        if self._stores_item(index + 1):
            self.names.mentioned.add(key)
            self.names.keys.add(key)
            self.names.stored_keys.add(key)
        elif self._kinds[index + 1] == "BINARY_SUBSCR":
            self.names.keys.add(key)
            self._use(key, index + 2)
        elif isinstance(key, str) and key.isidentifier():
            self.names.strings.add(key)
            self._reads[key] += 1
            self._inspections[key] += 1

    def _use(self, name: Hashable, index: int) -> None:
        """The value is on the stack when the instruction at `index` starts."""
        self.names.mentioned.add(name)
        self._reads[name] += 1
        is_call = self._kinds[index] in _ATTRIBUTE_LOADS
        if is_call and self._values[index] in _ADDING_METHODS:
            return
        if self._kinds[index : index + 2] == ["LOAD_CONST", "BINARY_SUBSCR"] and isinstance(
            self._values[index], str | int
        ):
            self.names.indexed.add(name)
        elif self._kinds[index] not in _OPERANDS or not self._stores_item(
            self._after_operand(index)
        ):
            self._inspections[name] += 1

    def _after_operand(self, index: int) -> int:
        """Skips a variable and its attributes."""
        if self._kinds[index] in _OPERANDS:
            index += 1
            while self._kinds[index] == "LOAD_ATTR":
                index += 1
        return index

    def _stores_item(self, index: int) -> bool:
        """Whether the container and the key on the stack are for `=`, or `+=` and the like."""
        kinds = self._kinds[index : index + 3]
        return kinds[0] == "STORE_SUBSCR" or kinds == ["COPY", "COPY", "BINARY_SUBSCR"]

    def _names_a_constant(self, index: int) -> bool:
        if self._kinds[index] != "LOAD_CONST":
            return False
        return self._kinds[index + 1 + (self._kinds[index + 1] == "LOAD_CONST")].endswith("CALL")


@functools.lru_cache(maxsize=1024)
def names_in(code: CodeType) -> tuple[Names, bool]:
    """And whether the code may also reach attributes by names that it computes."""
    scan = _Scan(code)
    return scan.names, scan.computes_names
