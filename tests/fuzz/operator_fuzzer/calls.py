"""A call as data that can be mutated, and as the line of Python that harness.py runs."""

import dataclasses
import math
from dataclasses import dataclass

from operator_fuzzer.harness import T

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
        return [leaf for leaf in leaves(self.values) if isinstance(leaf, T)]

    def __str__(self):
        speller = _Speller(self.tensors)
        pairs = zip(self.form.parameters, self.values, strict=True)
        body = self.form.spell([speller.spell(value, p.is_written) for p, value in pairs])
        names = ", ".join(map(_name, range(len(speller.tensors))))
        items = [f"lambda{names and ' '}{names}: {body}", *speller.descriptions()]
        if self.mode != "plain":
            items.append(f"mode={self.mode!r}")
        if self.tampering:
            items.append(f"tampering={self.tampering!r}")
        return f"call({', '.join(items)})"


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def map_leaves(function, value):
    if isinstance(value, list | tuple):
        return type(value)(map_leaves(function, item) for item in value)
    return function(value)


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


class _Speller:
    """Names the tensors in their order, and notes which of them the call may write."""

    def __init__(self, tensors):
        self.tensors = tensors
        self._written = {position for position, spec in enumerate(tensors) if spec.written}
        self._met = 0

    def spell(self, value, is_written):
        if isinstance(value, T):
            self._met += 1
            return self.spell(Alias(self._met - 1, "{}"), is_written)
        if isinstance(value, Alias):
            if not self.tensors:
                return "None"
            position = value.position % len(self.tensors)
            if is_written:
                self._written.add(position)
            return value.view.replace("{}", _name(position))
        if isinstance(value, list | tuple):
            items = ", ".join(self.spell(item, is_written) for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
        return value.text if isinstance(value, Choice) else _spell_plain(value)

    def descriptions(self):
        for position, spec in enumerate(self.tensors):
            fields = {**vars(spec), "written": position in self._written}
            shape = _spell_plain(fields.pop("shape"))
            named = (f", {k}={_spell_plain(v)}" for k, v in fields.items() if v != _DEFAULTS[k])
            yield f"T({shape}{''.join(named)})"
