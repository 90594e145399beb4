"""Spoils one thing about a call."""

import math
import re

from operator_fuzzer.calls import OMITTED, Alias, Choice, leaves, map_leaves, replace
from operator_fuzzer.harness import SPARSE_LAYOUTS, TAMPERINGS, T
from operator_fuzzer.plausible import DTYPES

# Nothing lies between these two. A request is then either quick or beyond the memory cap, and a
# call that takes long has no excuse.
_SMALL_SIZES = (0, 0, 0, 1, 1, 1, 2, 3, 9, 16, 17, 33, 64, 65, 130, 257)
_HUGE_SIZES = (
    *(2**31 - 1, 2**31, 2**32, 2**32 + 1, 3037000500, 2**40, 2**59),
    *(2**61, 2**62, 2**62 + 1, 2**63 - 2, 2**63 - 1, 2**63 - 1),
)
_NEGATIVES = (-1, -1, -2, -3, -9, -65, -(2**31), -(2**31) - 1, -(2**62), -(2**63) + 1, -(2**63))
_FLOATS = (
    *(0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1 - 2**-53, 5e-324, 1e-40, 1e-10, 2.0**31, 2.0**63),
    *(-(2.0**63), 1e30, 3.5e38, 1.7e308, -1.7e308, math.inf, -math.inf, math.nan, math.nan),
)
_MISFITS = (None, True, 1, 0.5, 1j, complex(math.nan, math.inf), 2**63, 2**64, "", [], [[1]], T(()))
_LAYOUTS = (
    *("transposed", "stepped", "channels_last", "expanded", "broadcast", "overlapping", "far"),
    *("conj", "neg"),
)
_VIEWS = (
    *("{}", "{}", "{}", "{}[...]", "{}.transpose(0, -1)", "{}[1:]", "{}[:0]", "{}[0]"),
    *("{}.flatten()", "{}.conj()", "{}.real", "{}.view(torch.uint8)", "{}.view(torch.int32)"),
    "{}.as_strided({}.shape, [0] * {}.dim())",
)
_MOVES = re.compile(r"\.to\b")
_MODES = ("backward",) * 6 + ("twice", "twice", "thrice", "autocast", "compiled") + ("plain",) * 3


def _is_integer(value):
    return type(value) is int


def resized(call, old, new, with_numbers):
    def change(leaf):
        if isinstance(leaf, T):
            return replace(leaf, shape=tuple(new if n == old else n for n in leaf.shape))
        return new if with_numbers and _is_integer(leaf) and leaf == old else leaf

    return replace(call, values=map_leaves(change, call.values))


def largest_size(call, old):
    """About the largest that can take the place of `old` while the tensors' sizes still fit."""
    largest = 2**63 - 1
    for shape in (tensor.shape for tensor in call.tensors if old in tensor.shape):
        room = (2**63 - 1) // math.prod(n for n in shape if n not in (0, old))
        count = shape.count(old)
        largest = min(largest, room if count == 1 else int(room ** (1 / count)))
    return largest


class Mutator:
    """`draw` is what the call was made from. `is_free` says that a tensor's size costs nothing."""

    def __init__(self, draw, is_free=False):
        self._draw = draw
        self._random = draw.random
        self._pick = draw.random.choice
        self._is_free = is_free

    def vary(self, call):
        """Often adds what leaves a call valid, but lets later mutations reach further."""
        if self._random.random() < 0.3:
            call = self._mode(call)
        # No lack of memory stops a huge size if the result is empty.
        return self._size_everywhere(call, 0) if self._random.random() < 0.15 else call

    def mutate(self, call):
        ways = (self._argument,) * 8 + (self._size_everywhere,) * 3 + (self._mode,)
        mutant = self._pick((*ways, self._all_tensors, self._empty_and_huge))(call)
        # Most work on a vast tensor would be cut short, which costs a new process.
        tensors = mutant.tensors
        is_costly = not self._is_free and any(tensor.is_vast for tensor in tensors)
        is_wasted = is_costly or (not tensors and call.tensors)
        return self.mutate(call) if is_wasted and self._random.random() < 0.97 else mutant

    def _mode(self, call):
        if self._random.random() < 0.25:
            mode, tampering = self._pick(("data", "hooks")), self._pick(list(TAMPERINGS))
            return replace(call, mode=mode, tampering=tampering)
        return replace(call, mode=self._pick(_MODES), tampering=None)

    def _size(self):
        return self._pick(_HUGE_SIZES if self._random.random() < 0.3 else _SMALL_SIZES)

    def _size_everywhere(self, call, size=None):
        """Changes a size in all its places, so that the arguments still agree."""
        sizes = [n for tensor in call.tensors for n in tensor.shape if n > 0]
        sizes = sizes or [leaf for leaf in leaves(call.values) if _is_integer(leaf)]
        if not sizes:
            return call
        old = self._pick(sizes)
        new = self._size() if size is None else size
        with_numbers = self._random.random() < 0.6
        if new in _HUGE_SIZES and self._random.random() < 0.6:
            # Other sizes of 1 leave room for the largest of all.
            for other in sorted({*sizes} - {old}) if self._random.random() < 0.6 else ():
                call = resized(call, other, 1, with_numbers)
            new = largest_size(call, old)
        return resized(call, old, new, with_numbers)

    def _empty_and_huge(self, call):
        return self._size_everywhere(self._size_everywhere(call, 0), self._pick(_HUGE_SIZES))

    def _all_tensors(self, call):
        """Changes all tensors, or all of one dtype, in the same way."""
        if not call.tensors:
            return self._argument(call)
        model, dtype, layout = self._pick(call.tensors), self._pick(DTYPES), self._pick(_LAYOUTS)
        leading, sparse = self._pick(((0,), (1,), (2,), (1,) * 6)), self._pick(SPARSE_LAYOUTS)
        change = self._pick(
            (
                lambda t: replace(t, dtype=dtype) if t.dtype == model.dtype else t,
                lambda t: replace(t, dtype=dtype) if t.dtype == model.dtype else t,
                lambda t: replace(t, fill="special") if t.dtype == model.dtype else t,
                lambda t: replace(t, layout=sparse) if t.dtype == model.dtype else t,
                lambda t: replace(t, layout=layout),
                lambda t: replace(t, shape=leading + t.shape),
                lambda t: replace(t, shape=t.shape[1:]),
                lambda t: replace(t, shape=(1,) * (64 - len(model.shape)) + t.shape),
            )
        )
        values = map_leaves(lambda leaf: change(leaf) if isinstance(leaf, T) else leaf, call.values)
        return replace(call, values=values)

    def _argument(self, call):
        if not call.values:
            return call
        position = self._random.randrange(len(call.values))
        value, parameter = call.values[position], call.form.parameters[position]
        if value is OMITTED or value is None:
            value = self._draw.value(parameter)
        changed = self._value(value) if self._random.random() < 0.98 else self._pick(_MISFITS)
        if _is_integer(changed) and (parameter.kind == "Device" or _MOVES.search(call.form.text)):
            # It would name a GPU, and starting one takes more time and memory than a call has.
            return call
        return replace(
            call, values=(*call.values[:position], changed, *call.values[position + 1 :])
        )

    def _value(self, value):
        match value:
            case bool():
                return not value
            case int():
                return self._integer(value)
            case float() | complex():
                return self._pick(_FLOATS) if self._random.random() < 0.8 else self._integer(1)
            case list() | tuple():
                return type(value)(self._sequence(list(value)))
            case slice():
                return slice(
                    *self._one_changed([value.start or 0, value.stop or 9, value.step or 1])
                )
            case Choice():
                return replace(value, text=self._pick(value.others))
            case T():
                return self._tensor(value)
        return self._pick(_MISFITS)

    def _integer(self, value):
        nearby = (value - 1, value + 1, -value, value * 2)
        return self._pick(self._pick((nearby, _SMALL_SIZES, _HUGE_SIZES, _HUGE_SIZES, _NEGATIVES)))

    def _one_changed(self, items):
        position = self._random.randrange(len(items))
        return [*items[:position], self._value(items[position]), *items[position + 1 :]]

    def _sequence(self, items):
        if not items:
            return [self._integer(0)]
        if self._random.random() < 0.65:
            return self._one_changed(items)
        many = 3 if isinstance(items[0], T | list | tuple) else 65
        same = [self._value(items[0])] * len(items)
        return self._pick(([], items[1:], items + items[:1], items[::-1], items[:1] * many, same))

    def _tensor(self, tensor):
        fields = self._pick(
            (
                *(lambda: {"shape": self._shape(tensor.shape)},) * 4,
                *(lambda: {"layout": self._pick(_LAYOUTS)},) * 3,
                *(lambda: {"fill": self._fill(tensor)},) * (6 if tensor.dtype[0] in "ib" else 2),
                *(lambda: {"dtype": self._pick(DTYPES)},) * 2,
                lambda: {"device": self._pick(("cpu", "other"))},
                lambda: self._sparse(tensor),
                *(dict,) * 2,
            )
        )()
        if fields:
            return replace(tensor, **fields)
        return Alias(self._random.randrange(8), self._pick(_VIEWS))

    def _shape(self, shape):
        at = self._random.randrange(len(shape) + 1)
        before, after = shape[:at], shape[at + 1 :]
        return self._pick(
            (
                *((*before, self._size(), *after),) * 3,
                (*before, self._pick((0, 1, 2)), *shape[at:]),
                (*before, *after),
                (*before, 0, self._pick(_HUGE_SIZES), *after[1:]),
                (*before, self._pick(_HUGE_SIZES), 0, *after[1:]),
                (1,) * (self._pick((7, 63, 64)) - len(shape)) + shape,
                (),
                (0,),
            )
        )

    def _fill(self, tensor):
        if tensor.dtype == "bool" or self._random.random() < 0.1:
            return "bytes"
        if "int" not in tensor.dtype:
            return self._pick(("special", "special", (self._pick(_FLOATS),), (0,), "rising"))
        values = list(tensor.fill) if isinstance(tensor.fill, tuple) else [0, 1, 0]
        bad = self._pick(self._pick((_SMALL_SIZES, _HUGE_SIZES, _NEGATIVES)))
        values[self._random.randrange(len(values))] = bad
        return self._pick((tuple(values), tuple(values), (bad,)))

    def _sparse(self, tensor):
        bad = self._pick((0, 9, *_NEGATIVES, *_HUGE_SIZES))
        bad_index = self._random.randrange(2), bad, self._random.random() < 0.5
        is_sparse = tensor.layout in SPARSE_LAYOUTS
        return {
            "layout": tensor.layout if is_sparse else self._pick(SPARSE_LAYOUTS),
            "bad_index": bad_index if is_sparse or self._random.random() < 0.3 else None,
        }
