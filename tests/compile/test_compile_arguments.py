"""Arguments that are no tensors, containers, and how results are put together."""

import enum
import math
from collections import OrderedDict, namedtuple
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
from compiling import NO_FALLBACK, eager_results, ramp, replayed, retraced

import rushlight as torch
from rushlight.compiler import CompileWarning, stats
from rushlight.overrides import TorchFunctionMode
from rushlight.testing import assert_close

pytestmark = NO_FALLBACK

Pair = namedtuple("Pair", "first second")
Side = enum.Enum("Side", "LEFT RIGHT")


@dataclass(frozen=True)
class Frozen:
    first: object
    second: object


@dataclass(slots=True)
class Slotted:
    first: object
    second: object


@dataclass
class Output(OrderedDict):
    """As the outputs of `transformers` are."""

    first: object
    second: object

    def __post_init__(self):
        self.update(vars(self))


@pytest.mark.parametrize(
    ("make", "other"),
    [
        (lambda: 1, 1.0),
        (lambda: 1, True),
        (lambda: int("1000"), 1001),
        (lambda: float("0"), -0.0),
        (lambda: float("nan"), math.inf),
        (lambda: complex(1, 0.0), complex(1, -0.0)),
        (lambda: "".join("ab"), "ba"),
        (lambda: None, ...),
        (lambda: slice(1, 1000), slice(1.0, 1000)),
        (lambda: range(3), range(4)),
        (lambda: torch.Size([1, 2]), (1, 2)),
        (lambda: [1, 2], (1, 2)),
        (lambda: [[1], 2], [1, [2]]),
        (lambda: {"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (lambda: {1: 1}, {True: 1}),
        (lambda: torch.device("cpu"), torch.device("meta")),
        (lambda: torch.float32, torch.float16),
        (lambda: np.float32(2), np.float32(3)),
        (lambda: np.float64(2), 2.0),
        (lambda: Side.LEFT, Side.RIGHT),
        (lambda: Frozen(1, 2), Frozen(1, 3)),
    ],
)
def test_an_equal_value_replays_and_any_other_does_not(make, other):
    compiled = torch.compile(lambda x, value: (x + 1, repr(value)))
    compiled(ramp(), make())
    assert retraced(compiled, ramp(), other)[1] == repr(other)
    assert replayed(compiled, ramp(), make())[1] == repr(make())


def test_keywords_are_told_apart(device):
    compiled = torch.compile(lambda a, b=2, c=3: a * b + c)
    x = ramp(device)
    for _ in range(2):
        assert compiled(x, b=5).tolist() == [8, 13, 18]
        assert compiled(x, c=5).tolist() == [7, 9, 11]
        assert compiled(c=x, a=x + 1).tolist() == [5, 8, 11]
    assert stats(compiled)[:2] == (3, 3)


CONTAINERS = {
    "tuple": lambda a, b: (a, b),
    "list": lambda a, b: [a, b],
    "dict": lambda a, b: {"a": a, "b": b},
    "ordered": lambda a, b: OrderedDict(a=a, b=b),
    "named": Pair,
    "frozen": Frozen,
    "slotted": Slotted,
    "output": Output,
}


def items_of(container):
    if hasattr(container, "first"):
        return container.first, container.second
    return tuple(container.values() if isinstance(container, dict) else container)


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_go_in_and_come_out(make, device):
    def function(outer):
        inner, scale = items_of(outer)
        a, b = items_of(inner)
        return make(make(a * scale, None), a - b)

    compiled = torch.compile(function)
    x = ramp(device)
    first = compiled(make(make(x, x * 2), 3))
    second = replayed(compiled, make(make(x + 1, x), 3))
    assert type(second) is type(items_of(second)[0]) is type(make(1, 2))
    assert repr(second) == repr(function(make(make(x + 1, x), 3)))
    assert repr(first) == repr(function(make(make(x, x * 2), 3)))


def test_the_named_results_of_operators_are_rebuilt(device):
    compiled = torch.compile(lambda x: x.max(0))
    compiled(ramp(device))
    result = replayed(compiled, -ramp(device))
    assert isinstance(result, torch.return_types.max)
    assert (result.values.item(), result.indices.item()) == (-1, 0)


def test_each_result_has_containers_of_its_own():
    compiled = torch.compile(lambda x: {"sizes": [len(x)], "shape": x.shape})
    compiled(ramp())["sizes"].append(0)
    replayed(compiled, ramp())["sizes"].append(0)
    assert replayed(compiled, ramp()) == {"sizes": [3], "shape": (3,)}


def test_an_object_from_outside_is_returned_itself():
    settings, options = SimpleNamespace(), [1]
    compiled = torch.compile(lambda x, given: (x + 1, settings, options, given))
    compiled(ramp(), print)
    result = replayed(compiled, ramp(), print)
    assert [*map(id, result[1:])] == [id(settings), id(options), id(print)]


def test_a_result_that_cannot_be_rebuilt_is_made_by_the_function():
    compiled = torch.compile(lambda x: [SimpleNamespace(y=x + 1)])
    results = eager_results(compiled, "returns a new .*SimpleNamespace", ramp())
    assert len({id(result[0]) for result in results}) == len(results)
    assert all(result[0].y.tolist() == [2, 3, 4] for result in results)


def test_the_attributes_of_an_object_are_guarded(device):
    settings = SimpleNamespace(scale=2, shift=ramp(device))
    compiled = torch.compile(lambda x, settings: x * settings.scale + settings.shift)
    x = ramp(device)
    compiled(x, settings)
    settings.scale, settings.unread = 3, 1
    assert retraced(compiled, x, settings).tolist() == [4, 8, 12]
    settings.unread = 2
    assert replayed(compiled, x, settings).tolist() == [4, 8, 12]


def test_a_tensor_keeps_its_class_and_attributes():
    def function(x):
        return x * getattr(x, "scale", 1) + isinstance(x, torch.nn.Parameter)

    compiled, marked = torch.compile(function), ramp()
    marked.scale = 2
    for x in [ramp(), torch.nn.Parameter(ramp(), requires_grad=False), marked] * 2:
        assert_close(compiled(x), function(x))
    marked.scale = 3
    assert retraced(compiled, marked).tolist() == [3, 6, 9]


def test_a_parameter_that_is_looked_up_is_recognised():
    first, second = (torch.nn.Parameter(ramp()) for _ in range(2))
    gains = {first: 2, second: 3}

    def gain_of(param):
        return gains[param] + (param is first) * 10

    compiled = torch.compile(lambda param: param * gain_of(param))
    assert [compiled(param)[0].item() for param in (first, second) * 2] == [12, 3, 12, 3]
    assert stats(compiled)[:2] == (2, 2)


def test_any_tensor_is_found_in_the_functions_own_table():
    gains = {ramp(): 2, ramp(): 3}
    compiled = torch.compile(lambda x: x * gains[x])
    assert [compiled(x)[0].item() for x in [*gains] * 2] == [2, 3, 2, 3]


def test_parameters_that_are_only_given_share_a_trace():
    compiled = torch.compile(lambda param: param * 2)
    compiled(torch.nn.Parameter(ramp()))
    assert replayed(compiled, torch.nn.Parameter(-ramp())).tolist() == [-2, -4, -6]


@dataclass
class Cursor:
    total: object
    seen: list = field(default_factory=list)
    position: int = 0


def test_changes_to_containers_reach_the_caller(device):
    @torch.compile
    def advance(cursor, x):
        cursor.total = cursor.total + x[cursor.position]
        cursor.seen.append(x)
        cursor.position += 1

    x = ramp(device)
    cursor = Cursor(x.new_zeros(()))
    seen = cursor.seen
    with pytest.warns(CompileWarning):  # noqa: PT031
        for _ in range(12):
            advance(cursor, x)
            cursor.position %= 3
    assert cursor.total.item() == 24
    assert cursor.seen is seen
    assert [item is x for item in seen] == [True] * 12


def test_a_change_before_an_exception_reaches_the_caller():
    @torch.compile
    def fail(items):
        items.reverse()
        raise KeyError("late")

    a, b = ramp(), ramp()
    items = [a, b]
    with pytest.raises(KeyError, match="late"):
        fail(items)
    assert (items[0] is b, items[1] is a) == (True, True)


def test_a_function_that_only_changes_a_container_is_never_replayed():
    compiled = torch.compile(lambda x, log: log.append(len(x)))
    with pytest.warns(CompileWarning, match="changes a container"):  # noqa: PT031
        for _ in range(12):
            log = []
            compiled(ramp(), log)
            assert log == [3]


def test_a_list_that_holds_itself_runs_eagerly():
    items = [ramp()]
    items += [items, items]
    compiled = torch.compile(lambda items: items[1][0] * 2)
    assert eager_results(compiled, "nested too deeply", items)[-1].tolist() == [2, 4, 6]


class Tagged(torch.Tensor):
    pass


def test_tensors_with_overrides_run_eagerly():
    tagged = ramp().as_subclass(Tagged)
    given, captured = torch.compile(lambda x: x + 1), torch.compile(lambda x: x + tagged)
    made = torch.compile(lambda x: x.as_subclass(Tagged))
    for compiled, x in ((given, tagged), (captured, ramp()), (made, ramp())):
        assert {*map(type, eager_results(compiled, "__torch_function__", x))} == {Tagged}
    given(ramp())
    assert type(replayed(given, ramp())) is torch.Tensor


def test_a_function_mode_sees_every_call():
    class Doubling(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **kwargs or {}) * 2

    compiled, x = torch.compile(torch.neg), ramp()
    compiled(x)
    with pytest.warns(CompileWarning, match="TorchFunctionMode"), Doubling():
        result = compiled(x)
    assert result.tolist() == [-2, -4, -6]
    assert replayed(compiled, x).tolist() == [-1, -2, -3]
