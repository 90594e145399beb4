"""Subclasses of Tensor, and `__torch_function__` on classes and modes."""

import copy
import pickle
import threading

import pytest

import rushlight as torch
from rushlight import Tensor, overrides


class Sub(Tensor):
    pass


class SubSub(Sub):
    pass


class Other(Tensor):
    pass


class OptedOut(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl


class Spy(Tensor):
    """Returns what it was asked, instead of computing it."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func, [type(argument) for argument in args], kwargs


class Diagonal:
    """No tensor, but it knows one function."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return "handled" if func in (torch.add, torch.cat, Tensor.mul) else NotImplemented


class Recorder(overrides.TorchFunctionMode):
    def __init__(self):
        self.names = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.names.append(func.__name__)
        return func(*args, **kwargs)


@pytest.mark.parametrize(
    "expression",
    [
        *("x + 1", "1 - x", "plain * x", "x @ x", "-x", "x < 0", "x == plain", "x ** 2", "2 // x"),
        *("x[0]", "plain[x > 0]", "x.T", "x.data", "x.detach()", "x.half()", "x.to(x.device)"),
        *("torch.sin(x)", "torch.add(plain, other=x)", "torch.cat([plain, x])", "x.sum()"),
        *("x.max(0).values", "x.unbind()[1]", "next(iter(x))", "x.new_tensor([1])", "x.new(2)"),
        *("x.type(torch.int8)", "copy.deepcopy(x)", "pickle.loads(pickle.dumps(x))"),
    ],
)
def test_results_keep_the_subclass_and_have_the_plain_values(device, expression):
    plain = torch.tensor([[1.0, -2.0], [3.0, 4.0]], device=device)
    scope = {"torch": torch, "copy": copy, "pickle": pickle, "plain": plain}
    result = eval(expression, scope | {"x": plain.as_subclass(Sub)})
    expected = eval(expression, scope | {"x": plain})
    assert (type(result), type(expected)) == (Sub, Tensor)
    assert result.shape == expected.shape
    assert "new(" in expression or result.tolist() == expected.tolist()


def test_the_most_derived_class_wins_and_unrelated_ones_do_not_mix():
    assert type(Sub([1]) + SubSub([2])) is type(torch.add(SubSub([1]), Sub([2]))) is SubSub
    with pytest.raises(TypeError, match=r"add: every __torch_function__.*\['Sub', 'Other'\]"):
        torch.add(Sub([1]), Other([2]))


def test_in_place_forms_and_other_results_pass_through():
    x = same = Sub([1, 2])
    x += 1
    x[0] = 5
    assert x is same is x.mul_(2)
    assert (x.tolist(), type(x.shape), x.numel(), x.dtype) == ([10, 6], torch.Size, 2, torch.float)
    assert (x == None) is False  # noqa: E711
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "text"


def test_a_class_can_opt_out_and_a_block_can_ignore_overrides():
    assert type(OptedOut([1]) + 1) is Tensor
    with torch.DisableTorchFunctionSubclass():
        assert type(Spy([1]) + 1) is Tensor
    assert type(Spy([1]) + 1) is tuple


def test_gradients_flow_through_as_subclass_and_stop_at_make_subclass():
    base = torch.ones(2, requires_grad=True)
    leaf = Tensor._make_subclass(Sub, base, True)
    (3 * base.as_subclass(Sub) * leaf).sum().backward()
    assert (type(leaf), leaf.is_leaf, leaf.data_ptr()) == (Sub, True, base.data_ptr())
    assert base.grad.tolist() == leaf.grad.tolist() == [3, 3]
    assert leaf.grad is leaf.grad


def test_a_custom_function_keeps_the_subclass():
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(lambda ctx, gradient: 2 * gradient)

    x = Sub([1, 2]).requires_grad_()
    y = Double.apply(x)
    y.mul_(3).sum().backward()
    assert (type(y), x.grad.tolist()) == (Sub, [6, 6])


@pytest.mark.parametrize(
    ("expression", "func", "arguments", "keywords"),
    [
        ("torch.sum(x, dim=0)", torch.sum, [Spy], {"dim": 0}),
        ("x.sum(0)", Tensor.sum, [Spy, int], {}),
        ("x + 1", Tensor.add, [Spy, int], {}),
        ("1.0 - x", Tensor.__rsub__, [Spy, float], {}),
        ("1 < x", Tensor.gt, [Spy, int], {}),
        ("x[0]", Tensor.__getitem__, [Spy, int], {}),
        ("x.shape", Tensor.shape.__get__, [Spy], {}),
        ("x.mT", Tensor.mT.__get__, [Spy], {}),
        ("x.tolist()", Tensor.tolist, [Spy], {}),
        ("torch.numel(x)", torch.numel, [Spy], {}),
    ],
)
def test_an_override_is_told_the_public_function(expression, func, arguments, keywords):
    assert eval(expression, {"torch": torch, "x": Spy([1])}) == (func, arguments, keywords)
    assert overrides.is_tensor_method_or_property(func) != expression.startswith("torch.")


def test_a_class_that_is_no_tensor_can_take_part():
    x = torch.ones(1)
    assert torch.add(x, Diagonal()) == torch.cat((x, Diagonal())) == x * Diagonal() == "handled"
    assert overrides.is_tensor_like(Diagonal())
    assert not overrides.is_tensor_like(1)
    with pytest.raises(TypeError, match="sin: every __torch_function__ returned NotImplemented"):
        torch.sin(Diagonal())


def test_a_function_of_a_program_can_be_made_overridable():
    @overrides.wrap_torch_function(lambda x, scale: (x,))
    def scaled(x, scale):
        return scale * x

    assert scaled(torch.ones(1), scale=2).tolist() == [2]
    assert scaled(Spy([1]), scale=2) == (scaled, [Spy], {"scale": 2})


def test_modes_nest_and_belong_to_their_thread():
    with Recorder() as outer:
        x = torch.ones(2)
        with Recorder() as inner:
            x + x
        thread = threading.Thread(target=x.sin)
        thread.start()
        thread.join()
        with torch.DisableTorchFunction():
            x.cos()
    x.exp()
    assert (outer.names, inner.names) == (["ones", "add"], ["add"])


def test_an_error_in_an_override_leaves_overrides_on():
    with pytest.raises(RuntimeError, match="add"):
        Sub([1, 2]) + Sub([1, 2, 3])
    assert type(Sub([1]) + 1) is Sub


def test_a_subclass_prints_under_its_name():
    assert repr(Sub([[1, 2], [3, 4]])) == "Sub([[1., 2.],\n     [3., 4.]])"


def test_hand_written_members_have_names_and_can_be_pickled():
    assert (Tensor.tolist.__name__, torch.numel.__name__) == ("tolist", "numel")
    for function in (Tensor.tolist, Tensor.new_tensor, torch.numel):
        assert pickle.loads(pickle.dumps(function)) is function
