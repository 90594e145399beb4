"""`Module`: its members, hooks, state and conversions; parameters and containers."""

import copy
import pickle

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn.modules import module as module_file


class Scale(nn.Module):
    def __init__(self, factor=2.0):
        super().__init__()
        self.factor = nn.Parameter(torch.tensor([factor]))
        self.register_buffer("count", torch.tensor(0))
        self.scratch = nn.Buffer(torch.zeros(1), persistent=False)

    def forward(self, x, shift=0):
        return x * self.factor + shift


def pair():
    return nn.Sequential(Scale(2.0), Scale(3.0))


def test_members_follow_assignments_and_direct_writes():
    layer = Scale()
    layer._parameters["factor"] = replacement = nn.Parameter(torch.ones(1))
    assert layer.factor is replacement
    layer.count = nn.Parameter(torch.ones(1))
    layer.scratch = Scale()
    assert [*layer._buffers] == []
    assert [*dict(layer.named_parameters())] == ["factor", "count", "scratch.factor"]
    assert layer.get_parameter("scratch.factor") is layer.scratch.factor
    layer.factor = None
    del layer.count
    assert layer.factor is None
    assert not hasattr(layer, "count")
    assert {"factor", "scratch"} <= set(dir(layer))


def test_a_subclass_may_wrap_attribute_lookup_and_calls():
    class Wrapper(Scale):
        def __getattr__(self, name):
            return 7 if name == "seven" else super().__getattr__(name)

        def __call__(self, x):
            return super().__call__(x, shift=self.seven)

    assert Wrapper()(1).item() == 9


def test_a_module_may_take_on_a_mixin():
    class Negated:
        def forward(self, x):
            return -super().forward(x)

    layer = Scale()
    layer.__class__ = type("NegatedScale", (Negated, Scale), {})
    assert layer(1).item() == -2


class Forgetful(nn.Module):
    def __init__(self):
        self.child = Scale()


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (Forgetful, AttributeError),
        (lambda: nn.Module.__new__(nn.Module)(), AttributeError),
        (lambda: nn.Module()(1), NotImplementedError),
        (lambda: nn.Module(1), TypeError),
        (lambda: setattr(Scale(), "factor", torch.ones(1)), TypeError),
        (lambda: setattr(Scale(), "count", 1), TypeError),
        (lambda: Scale().register_buffer("factor", None), KeyError),
        (lambda: Scale().add_module("a.b", None), KeyError),
        (lambda: pair().get_submodule("0.factor"), AttributeError),
        (lambda: pair().set_submodule("2", Scale(), strict=True), AttributeError),
        (lambda: pair()[2], IndexError),
        (lambda: pair().append(3), TypeError),
        (lambda: Scale().to(torch.int64), TypeError),
        (lambda: Scale().to("cpu", copy=True), TypeError),
        (lambda: Scale().to("meta").to("cpu"), NotImplementedError),
        (lambda: Scale().train("cpu"), ValueError),
        (lambda: nn.factory_kwargs({"dtype": 0, "factory_kwargs": {"dtype": 0}}), TypeError),
        (lambda: nn.LazyLinear(2).weight + 1, ValueError),
    ],
)
def test_bad_use(call, error):
    with pytest.raises(error):
        call()


def test_forward_hooks_run_in_order_and_replace_values():
    layer = Scale()
    layer.register_forward_pre_hook(lambda _, args: args[0] + 1)
    layer.register_forward_pre_hook(
        lambda _, args, kwargs: ((args[0] * 10,), {"shift": 5}), prepend=True, with_kwargs=True
    )
    with layer.register_forward_hook(lambda _, a, kwargs, y: y * kwargs["shift"], with_kwargs=True):
        assert layer(1).item() == (11 * 2 + 5) * 5
    assert layer(1).item() == 11 * 2 + 5


def test_global_hooks_and_hooks_that_always_run():
    layer, seen = Scale(), []
    with module_file.register_module_forward_hook(lambda _, args, y: -y):
        assert layer(1).item() == -2
    with module_file.register_module_buffer_registration_hook(lambda _, name, x: x + 1):
        assert Scale().count == 1
    layer.register_forward_hook(lambda *_: seen.append("plain"))
    layer.register_forward_hook(lambda _, args, y: seen.append(y), always_call=True)
    with pytest.raises(TypeError):
        layer(None)
    assert seen == [None]


@pytest.mark.parametrize("input_needs_grad", [True, False])
def test_full_backward_hooks(input_needs_grad):
    layer, seen = Scale(), []
    layer.register_full_backward_pre_hook(lambda _, outputs: (outputs[0] * 10,))

    def hook(_, inputs, outputs):
        seen.extend(None if x is None else x.item() for x in (*inputs, *outputs))
        return (inputs[0] + 1, None) if input_needs_grad else None

    layer.register_full_backward_hook(hook)
    x = torch.ones(1, requires_grad=input_needs_grad)
    layer(x, 3).backward()
    assert seen == [20 if input_needs_grad else None, None, 10]
    assert x.grad == (21 if input_needs_grad else None)


def test_the_older_backward_hook_sees_the_last_operation():
    layer, x = Scale(), torch.ones(1, requires_grad=True)
    layer.register_backward_hook(lambda _, inputs, outputs: (outputs[0] * 5, None))
    layer(x).mul_(3).backward()
    assert x.grad == 2 * 5 * 3


def test_a_state_dict_shares_memory_and_loads():
    model, state = pair(), pair().state_dict()
    assert [*state] == ["0.factor", "0.count", "1.factor", "1.count"]
    assert state._metadata == {path: {"version": 1} for path in ("", "0", "1")}
    state["1.factor"].fill_(5)
    assert repr(model.load_state_dict(state)) == "<All keys matched successfully>"
    assert model(1) == 10
    empty = pair().to("meta")
    empty.load_state_dict(state, assign=True)
    assert empty[1].factor.data_ptr() == state["1.factor"].data_ptr()
    assert isinstance(empty[1].factor, nn.Parameter)


def test_loading_reports_every_mismatch():
    state = pair().state_dict() | {"0.scratch": 0, "2.factor": 0, "1.count.x": 0}
    del state["1.factor"]
    missing, unexpected = pair().load_state_dict(state, strict=False)
    assert (missing, sorted(unexpected)) == (["1.factor"], ["0.scratch", "1.count.x", "2.factor"])
    with pytest.raises(RuntimeError, match=r"(?s)Missing.*Unexpected.*size mismatch for 0\.factor"):
        pair().load_state_dict(state | {"0.factor": torch.ones(2)})


def test_state_hooks_and_extra_state():
    class Tagged(Scale):
        def get_extra_state(self):
            return "tag"

        def set_extra_state(self, state):
            self.tag = state

    layer = Tagged()
    layer.register_state_dict_post_hook(lambda _, state, *__: state.update(old=state.pop("factor")))
    layer._register_load_state_dict_pre_hook(lambda state, *_: state.update(factor=state["old"]))
    layer.register_load_state_dict_post_hook(lambda _, keys: keys.unexpected_keys.remove("old"))
    layer.load_state_dict(state := layer.state_dict())
    assert (layer.tag, [*state]) == ("tag", ["count", "_extra_state", "old"])


def test_conversions_keep_parameters_ties_and_gradients(device):
    model = pair()
    model[1].factor = factor = model[0].factor
    model(1).backward()
    assert model.to(device, torch.float16) is model
    assert [*model.parameters()] == [factor]
    assert (factor.device.type, factor.dtype, model[0].count.dtype) == (
        device,
        torch.float16,
        torch.int64,
    )
    model(torch.ones(1).to(factor)).backward()
    assert factor.grad.tolist() == [8]
    model.to("meta").to_empty(device=device).zero_grad()
    assert (factor.tolist(), model[0].factor.grad) == ([2], None)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_ties_and_drop_gradients(duplicate):
    model = pair().append(nn.LazyLinear(2))
    model[1].factor = model[0].factor
    model[:2](1).backward()
    twin = duplicate(model)
    assert twin[0].factor is twin[1].factor is not model[0].factor
    assert (type(twin[0].factor), twin[0].factor.grad) == (nn.Parameter, None)
    assert twin(torch.ones(1)).shape == (2,)
    assert (type(twin[2]), type(model[2])) == (nn.Linear, nn.LazyLinear)


@pytest.mark.parametrize("kind", [nn.ModuleList, lambda items: nn.Sequential(*items)])
def test_sequences_of_modules_act_as_lists(kind):
    plain = [Scale(float(factor)) for factor in range(5)]
    ours, extra = kind(plain), Scale()
    for each in (plain, ours):
        del each[1:4:2]
        each.insert(-1, extra)
        each[0] = each.pop(1)
        each += each
    assert [*ours] == plain
    assert [*ours[::-2]] == plain[::-2]
    assert [*ours._modules] == [str(position) for position in range(len(plain))]


def test_data_parallel_prefixes_keys_and_moves_arguments(device):
    model = nn.DataParallel(Scale()).to(device)
    assert [*model.state_dict()] == ["module.factor", "module.count"]
    assert model(torch.ones(2), shift=torch.ones(2)).tolist() == [3, 3]


def test_parameter_containers_register_tensors():
    table = nn.ParameterDict({"b": torch.ones(1), "a": "text"}) | {"c": torch.ones(2)}
    assert ([*table], [*table.state_dict()]) == (["a", "b", "c"], ["b", "c"])
    assert table.popitem()[0] == "c"
    assert [*nn.ParameterList(table.values()).state_dict()] == ["1"]
