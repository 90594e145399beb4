"""A call as data that can be mutated, and as the line of Python that harness.py runs."""

import dataclasses
import functools
import math
from dataclasses import dataclass

from operator_fuzzer.harness import T

_SEQUENCES = (list, tuple)
OMITTED = type("Omitted", (), {"__repr__": lambda self: "OMITTED"})()


@dataclass(frozen=True)
class Choice:
    """One of several expressions, such as the dtypes."""

    text: str
    others: tuple


@dataclass(frozen=True)
class Alias:
    """A view of the call's n-th tensor. `view` has {} in that tensor's place."""

    position: int
    view: str


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str  # A type of the schema, without its question mark.
    is_optional: bool = False  # Whether it accepts None.
    has_default: bool = False
    is_keyword: bool = False
    is_written: bool = False


@dataclass(frozen=True)
class Form:
    """A way to write a call: a callee, or an expression with a hole for each parameter."""

    text: str
    parameters: tuple

    def spell(self, arguments):
        if "{0}" in self.text:
            return self.text.format(*map(_enclosed, arguments))
        items, by_name = [], False
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            by_name |= parameter.is_keyword or argument == "OMITTED"
            if argument != "OMITTED":
                items.append(f"{parameter.name}={argument}" if by_name else argument)
        if self.text.startswith("."):
            return f"{_enclosed(items[0])}{self.text}({', '.join(items[1:])})"
        return f"{self.text}({', '.join(items)})"


@dataclass(frozen=True)
class Call:
    form: Form
    values: tuple
    mode: str = "plain"
    tampering: str | None = None

    @property
    def tensors(self):
        return [leaf for leaf in leaves(self.values) if type(leaf) is T]

    def spell(self):
        """The text of a function, and the tensors to call it with."""
        speller = _Speller(self.tensors)
        pairs = zip(self.form.parameters, self.values, strict=True)
        body = self.form.spell([speller.spell(value, p.is_written) for p, value in pairs])
        names = ", ".join(map(_name, range(len(speller.tensors))))
        return f"lambda{names and ' '}{names}: {body}", speller.tensors

    def line(self, function, tensors):
        """From what `spell` gives."""
        items = [function, *map(_describe, tensors)]
        if self.mode != "plain":
            items.append(f"mode={self.mode!r}")
        if self.tampering:
            items.append(f"tampering={self.tampering!r}")
        return f"call({', '.join(items)})"


def replace(original, **fields):
    """`dataclasses.replace`, without the checks that would take a tenth of the fuzzer's time."""
    copy = object.__new__(type(original))
    copy.__dict__.update(original.__dict__, **fields)
    return copy


def leaves(values):
    found = []
    for value in values:
        if type(value) in _SEQUENCES:
            found += leaves(value)
        else:
            found.append(value)
    return found


def map_leaves(function, values):
    return type(values)(
        [map_leaves(function, v) if type(v) in _SEQUENCES else function(v) for v in values]
    )


def _enclosed(expression):
    return f"({expression})" if expression[0] in "-0123456789" else expression


def _name(position):
    return "abcdefgh"[position] if position < 8 else f"t{position}"


_DEFAULTS = {field.name: field.default for field in dataclasses.fields(T)}
_POWERS = {2**n + d: f"2**{n}{d:+}" if d else f"2**{n}" for n in range(16, 65) for d in (-1, 0, 1)}


def _spell_plain(value):
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell_plain, value))}{',' * (len(value) == 1)})"
    if isinstance(value, complex) and not math.isfinite(abs(value)):
        return f"complex({value.real}, {value.imag})"
    return _POWERS.get(value, repr(value)) if type(value) is int else repr(value)


@functools.lru_cache(maxsize=1024)
def _describe(tensor):
    fields = (item for item in vars(tensor).items() if item[0] != "shape")
    named = (f", {name}={_spell_plain(v)}" for name, v in fields if v != _DEFAULTS[name])
    return f"T({_spell_plain(tensor.shape)}{''.join(named)})"


class _Speller:
    """Names the tensors in their order, and marks those that the call may write."""

    def __init__(self, tensors):
        self.tensors = tensors
        self._met = 0

    def spell(self, value, is_written):
        kind = type(value)
        if kind is T:
            self._met += 1
            return self._name(self._met - 1, is_written)
        if kind is Alias:
            return value.view.replace("{}", self._name(value.position, is_written))
        if kind in _SEQUENCES:
            items = ", ".join([self.spell(item, is_written) for item in value])
            return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
        return value.text if kind is Choice else _spell_plain(value)

    def _name(self, position, is_written):
        if not self.tensors:
            return "None"
        position %= len(self.tensors)
        if is_written:
            self.tensors[position] = replace(self.tensors[position], written=True)
        return _name(position)
