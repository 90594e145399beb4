"""Guards on what a function reads beside its arguments."""

import contextvars
import functools
import io
import itertools
import random
import sys
import threading
import time
import types
import typing
from collections import Counter, OrderedDict, deque

import numpy as np
import pytest
from compiling import NO_FALLBACK, assert_notices, eager_results, ramp, replayed

import rushlight as torch
from rushlight.compiler import stats

pytestmark = NO_FALLBACK

scale = 2
calls = 0


class Box:
    shared = 1

    def __init__(self, **attributes):
        vars(self).update(attributes)

    @property
    def doubled(self):
        return self.value * 2


class Slot:
    __slots__ = ("value",)


def scaled(x):
    return x * scale


@pytest.mark.parametrize("value", [3, 2.0 + 1e-3, torch.tensor(5.0)])
def test_a_global_of_a_function_that_is_called(value, monkeypatch):
    rebind = functools.partial(monkeypatch.setitem, globals(), "scale", value)
    assert_notices(lambda x: scaled(x) + 1, rebind, ramp())


def test_a_global_function_and_a_shadowed_builtin(monkeypatch):
    rebind = functools.partial(monkeypatch.setitem, globals())
    assert_notices(lambda x: scaled(x), lambda: rebind("scaled", torch.neg), ramp())
    assert_notices(lambda x: x * len(x), lambda: rebind("len", lambda x: 7), ramp())


def test_a_captured_tensor_is_rebound(device):
    weight = ramp(device)

    def rebind():
        nonlocal weight
        weight = weight + 1

    assert_notices(lambda x: x * weight, rebind, ramp(device))


# How to hold a value, read it and change it.
PLACES = {
    "attribute": (lambda v: Box(value=v), lambda h: h.value, "h.value = v"),
    "property": (lambda v: Box(value=v), lambda h: h.doubled, "h.value = v"),
    "nested": (lambda v: Box(a=[{"k": (Box(b=v),)}]), lambda h: h.a[0]["k"][0].b, None),
    "absent": (lambda v: Box(), lambda h: getattr(h, "value", 1), "h.value = v"),
    "computed": (lambda v: Box(w1=v), lambda h: getattr(h, f"w{len('a')}"), "h.w1 = v"),
    "vars": (lambda v: Box(w1=v), lambda h: sum(vars(h).values()), "h.w2 = v"),
    "shadowing": (lambda v: Box(old=0), lambda h: h.shared, "del h.old; h.shared = v"),
    "class": (lambda v: type("Kind", (Box,), {})(), lambda h: h.shared, "type(h).shared = v"),
    "new class": (
        lambda v: Box(),
        lambda h: h.shared,
        "h.__class__ = type('Kind', (Box,), {'shared': v})",
    ),
    "new dict": (lambda v: Box(value=v), lambda h: h.value, "h.__dict__ = {'value': v}"),
    "slot": (lambda v: Slot(), lambda h: getattr(h, "value", 1), "h.value = v"),
    "module": (lambda v: types.ModuleType("m"), lambda h: getattr(h, "value", 1), "h.value = v"),
    "list": (lambda v: [1, v], lambda h: h[1], "h[1] = v"),
    "longer list": (lambda v: [v], sum, "h.append(v)"),
    "dict": (lambda v: {"k": v}, lambda h: h["k"], "h['k'] = v"),
    "larger dict": (lambda v: {}, lambda h: h.get("k", 1), "h['k'] = v"),
    "order": (lambda v: OrderedDict(a=v, b=9), lambda h: [*h.values()][0], "h.move_to_end('a')"),  # noqa: RUF015
    "deque": (lambda v: deque([v], 1), lambda h: h[0], "h.append(v)"),
    "set": (lambda v: {1}, len, "h.add(2)"),
    "partial": (lambda v: functools.partial(sum, [v]), lambda h: h(), "h.args[0][0] = v"),
    "default": (lambda v: lambda w=v: w, lambda h: h(), "h.__defaults__ = (v,)"),
    "keyword default": (lambda v: lambda *, w=v: w, lambda h: h(), "h.__kwdefaults__['w'] = v"),
    "thread": (lambda v: threading.local(), lambda h: getattr(h, "value", 1), "h.value = v"),
    "context": (lambda v: contextvars.ContextVar("c", default=v), lambda h: h.get(), "h.set(v)"),
}


@pytest.mark.parametrize("make", [float, torch.tensor], ids=["number", "tensor"])
@pytest.mark.parametrize(("hold", "read", "change"), PLACES.values(), ids=PLACES)
def test_a_change_to_state_is_noticed(hold, read, change, make):
    holder = hold(make(2.0))
    scope = {"h": holder, "v": make(5.0), "Box": Box}
    run = functools.partial(exec, change or "h.a[0]['k'][0].b = v", scope)
    assert_notices(lambda x: x * read(holder), run, ramp())


def test_a_module_that_the_function_imports(monkeypatch):
    module = types.ModuleType("settings_of_a_test")
    module.gain = 2
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def function(x):
        from settings_of_a_test import gain

        return x * gain

    assert_notices(function, lambda: setattr(module, "gain", 3), ramp())


def test_arrays_are_guarded_by_their_contents(device):
    array = np.arange(6, dtype=np.float32)[::2]
    assert_notices(
        lambda x: x + torch.tensor(array, device=device), lambda: array.fill(7), ramp(device)
    )


def test_an_array_whose_copy_is_broadcast():
    class Uncopied(np.ndarray):
        def copy(self, order):
            return self

    array = np.broadcast_to(np.float32([1, 2, 3]), (300, 3)).view(Uncopied)
    compiled = torch.compile(lambda x: x + torch.tensor(array)[-1])
    for _ in range(4):
        assert compiled(torch.ones(3)).tolist() == [2, 3, 4]


def test_an_equal_number_and_unread_state_are_no_change(monkeypatch):
    box = Box(value=float("0.5"), unread=0)
    compiled = torch.compile(lambda x: scaled(x) * box.value)
    compiled(ramp())
    box.value, box.unread, box.new = float("0.5"), 1, 2
    for name in ("value", "new_global"):
        monkeypatch.setitem(globals(), name, 1)
    assert replayed(compiled, ramp()).tolist() == [1, 2, 3]


def test_counters_and_logs_cause_no_trace(monkeypatch):
    monkeypatch.setitem(globals(), "calls", 0)
    local, box, log, listed, counts = 0, Box(count=0, log=[]), [], [0], Counter()
    mixed = {"calls": 0, "scale": 2, "shapes": []}

    @torch.compile
    def function(x, name="f"):
        global calls
        nonlocal local
        calls += 1
        local += 1
        box.count += 1
        box.last = len(x)
        box.log.append(1)
        log.append(x.shape)
        listed[0] += 1
        counts[name] += 1
        mixed["calls"] += 1
        mixed["shapes"].append(x.shape)
        return x * mixed["scale"]

    for _ in range(3):
        function(ramp())
    assert stats(function)[:3] == (1, 2, 0)
    mixed["scale"] = 3
    assert function(ramp()).tolist() == [3, 6, 9]


def counts_in_attribute(x, state):
    state.t += 1
    return x * state.t


def moves_a_position(x, state):
    start = state.t
    state.t = start + 1
    return x * (start + 1)


def counts_in_callee(x, state):
    state.t += 1
    return x * (lambda: state.t)()


def counts_by_length(x, state):
    state.log.append(0)
    return x * len(state.log)


def counts_in_item(x, state):
    state.table["n"] += 1
    return x * state.table["n"]


def counts_through_alias(x, state):
    table = state.table
    table["n"] += 1
    return x * sum(table.values())


def counts_by_setattr(x, state):
    for name in "t":
        setattr(state, name, getattr(state, name) + 1)
        return x * getattr(state, name)


def counts_in_array(x, state):
    state.array += 1
    return x * float(state.array[0])


def takes_from_iterator(x, state):
    return x * next(state.iterator)


def counts_on_itself(x, state):
    counts_on_itself.t = getattr(counts_on_itself, "t", 0) + 1
    return x * counts_on_itself.t


def reads_a_file(x, state):
    return x * int(state.file.readline())


def rebinds_a_tensor(x, state):
    state.t = state.t + x
    return state.t * 1


@pytest.mark.parametrize(
    "function",
    [
        *(counts_in_attribute, moves_a_position, counts_in_callee, counts_by_length),
        *(counts_in_item, counts_through_alias, counts_by_setattr, counts_in_array),
        *(takes_from_iterator, counts_on_itself, reads_a_file, rebinds_a_tensor),
    ],
)
def test_state_that_is_changed_and_read_is_never_stale(function):
    state = Box(t=0, log=[], table={"n": 0}, array=np.zeros(1), iterator=itertools.count(1))
    state.file = io.StringIO("\n".join(map(str, range(1, 13))))
    vars(counts_on_itself).clear()
    results = eager_results(torch.compile(function), "eagerly", torch.ones(()), state)
    assert [result.item() for result in results] == [*range(1, 13)]


def test_state_that_settles_is_replayed(device):
    tables = {}

    @torch.compile
    def function(x):
        if len(x) not in tables:
            tables[len(x)] = torch.arange(len(x), device=x.device)
        return x + tables[len(x)]

    function(ramp(device))
    function(ramp(device))
    assert replayed(function, ramp(device)).tolist() == [1, 3, 5]


def test_state_that_is_restored_is_replayed():
    box = Box(value=1)

    def function(x):
        before, box.value = box.value, 10
        result = x * box.doubled + before
        box.value = before
        return result

    assert_notices(function, lambda: setattr(box, "value", 2), ramp())


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (lambda: random.uniform(0, 1), "Python's random"),
        (lambda: np.random.rand(), "NumPy's random"),
        (functools.partial(np.random.default_rng(0).uniform, 0, 1), "NumPy's random"),
        (lambda: time.perf_counter_ns() % 1000003, "clock"),
    ],
)
def test_what_differs_from_call_to_call_runs_eagerly(source, reason):
    np.random.seed(0)
    results = eager_results(torch.compile(lambda x: x * source()), reason, torch.ones(()))
    assert len({result.item() for result in results}) > 6


def test_a_random_number_that_is_not_drawn_does_no_harm():
    np.random.seed(0)
    compiled = torch.compile(
        lambda x, noisy: x + random.random() + np.random.rand() if noisy else x
    )
    compiled(ramp(), False)
    assert replayed(compiled, ramp(), False).tolist() == [1, 2, 3]


def test_an_array_too_large_to_compare_runs_eagerly():
    array = np.ones(1 << 18)
    eager_results(torch.compile(lambda x: x * float(array[0])), "`array`, an array of", ramp())


def test_another_profiler_goes_on():
    seen = []

    def profiler(frame, event, argument):
        seen.append((event, frame.f_code))

    compiled, outer = torch.compile(scaled), sys.getprofile()
    sys.setprofile(profiler)
    try:
        compiled(ramp())
        assert sys.getprofile() is profiler
        scaled(ramp())
    finally:
        sys.setprofile(outer)
    assert seen.count(("call", scaled.__code__)) == 2
    replayed(compiled, ramp())


def test_an_object_whose_dictionary_has_no_name():
    variable = typing.TypeVar("variable")
    variable.factor = 2
    assert_notices(
        lambda x: typing.cast(variable, x) * variable.factor,
        lambda: setattr(variable, "factor", 3),
        ramp(),
    )
