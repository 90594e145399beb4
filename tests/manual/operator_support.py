"""Finds by trial which dtypes each operator takes. As a program, it writes the reference."""

import functools
import itertools
import random
import re
import warnings
from dataclasses import replace

from operator_fuzzer import harness
from operator_fuzzer.calls import OMITTED, Choice, map_leaves
from operator_fuzzer.plausible import DTYPES, plausible_call
from operator_fuzzer.targets import all_targets

from codegen import reference
from codegen.schema import load_schema
from support import ROOT

PAGE = ROOT / "docs/operators.md"
OPERATORS = [op for op in load_schema(ROOT / "ops") if reference.is_listed(op)]

# Those that Python reaches through a wrapper or through syntax.
_WRAPPED = {
    "_unique2": "call(lambda a: torch.unique(a), T((5,), '{}'))",
    "slice": "call(lambda a: a[1:], T((3,), '{}'))",
    "sparse_coo_tensor": "call(lambda a: torch.sparse_coo_tensor([[1]], a), T((1,), '{}'))",
    "stft": "call(lambda a: torch.stft(a, 4, return_complex=True), T((9,), '{}'))",
    "unique_consecutive": "call(lambda a: torch.unique_consecutive(a), T((5,), '{}'))",
    "unique_dim": "call(lambda a: torch.unique(a, dim=0), T((5, 2), '{}'))",
}
_DRAWS = 400
_ENOUGH_CALLS = 6


def error_of(line, device):
    with warnings.catch_warnings(action="ignore"):
        outcome = harness.run(line, device)
    return outcome if isinstance(outcome, Exception) else None


def _with_dtype(call, old, new):
    """The main tensors are those of the dtype `old`, or else those of the first tensor's."""
    dtypes = [tensor.dtype for tensor in call.tensors]
    main = old if old in dtypes else next(iter(dtypes), None)

    def converted(leaf):
        return replace(leaf, dtype=new) if getattr(leaf, "dtype", "") == main else leaf

    def argument(parameter, value):
        if parameter.kind == "ScalarType" and not dtypes:
            return Choice(f"torch.{new}", ())
        if parameter.kind in ("ScalarType", "Generator") and parameter.has_default:
            return OMITTED
        if parameter.name == "requires_grad":
            return OMITTED
        return map_leaves(converted, [value])[0]

    changed = replace(call, values=tuple(map(argument, call.form.parameters, call.values)))
    return changed.line(*changed.spell())


def _working_calls(target):
    """Functions from a dtype to a call, which succeeds with at least one."""
    plainest = min(target.forms, key=lambda form: sum(p.is_written for p in form.parameters))
    target, generator = replace(target, forms=(plainest,)), random.Random(0)
    for _ in range(_DRAWS):
        call, draw = plausible_call(target, generator)
        spell = functools.partial(_with_dtype, call, draw.dtype)
        # Indices and masks would be taken for main tensors, and a GPU may lack float64.
        if draw.dtype in ("int64", "bool") or re.search("float64|complex128", spell("")):
            continue
        if any(not error_of(spell(dtype), "cpu") for dtype in ("float32", "complex64", "int64")):
            yield spell


@functools.cache
def _targets():
    return {target.name: target for target in all_targets()}


@functools.cache
def witnesses(op):
    """For each dtype that the CPU takes, a call that shows it."""
    if op.in_python:
        target = _targets()[f"{op.qualified_name}/{op.overload}".rstrip("/")]
        spellings = list(itertools.islice(_working_calls(target), _ENOUGH_CALLS))
    else:
        spellings = [_WRAPPED[op.name].format]
    found = {}
    for dtype in DTYPES:
        lines = (spell(dtype) for spell in spellings)
        if line := next((line for line in lines if not error_of(line, "cpu")), None):
            found[dtype] = line
    return found


def current_page():
    support = {}
    for op in OPERATORS:
        calls = witnesses(op)
        assert calls, f"no call of {op.identifier} succeeded; give it a recipe"
        on_meta = any(not error_of(line, "meta") for line in calls.values())
        support[op.identifier] = reference.Support(tuple(calls), on_meta)
    return reference.page(OPERATORS, support)


if __name__ == "__main__":
    PAGE.write_text(current_page())
