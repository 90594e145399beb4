"""What crosses the edge of a compiled function: histories, views, constants and other devices."""

import pytest
from compiling import NO_FALLBACK

import rushlight as torch
from rushlight import nn
from rushlight.compiler import CompileWarning, stats
from rushlight.testing import assert_close

pytestmark = NO_FALLBACK

# More than the sets of addresses that a GPU records launches for.
CALLS = 14


def assert_alike(function, use, device, traces=1):
    """`use(f, call)` makes arguments, calls `f` and gives all that is to be compared."""

    def outcomes(f):
        torch.manual_seed(0)
        with torch.device(device):
            return [use(f, call) for call in range(CALLS)]

    compiled = torch.compile(function)
    assert_close(outcomes(compiled), outcomes(function), rtol=1e-3, atol=1e-4)
    assert stats(compiled).traces == traces


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


def test_derivatives_by_an_argument_are_differentiated_again(device):
    net = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1)).to(device)

    def residual(x):
        u = net(x.requires_grad_())
        (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
        return (slope + u).square().mean()

    def use(f, call):
        x = torch.randn(5, 1)
        return torch.autograd.grad(f(x), [x, *net.parameters()])

    assert_alike(residual, use, device)


def test_views_at_any_offset_share_a_trace(device):
    def use(f, call):
        sequence, state = leaf(6, 3), leaf(3)
        for x in sequence * 2:
            state = f(x, state * 1)
        return torch.autograd.grad(state.sum(), sequence)

    assert_alike(lambda x, state: (x[1:].sum() * state).tanh(), use, device)


def test_an_argument_that_is_written_gets_the_history(device):
    def use(f, call):
        a, w = leaf(4), leaf(4)
        x = a * 2
        part = x[1:]
        return torch.autograd.grad(f(x, w).sum() + x.sum() + part.sum(), [a, w])

    assert_alike(lambda x, w: x.mul_(w).sin(), use, device)


def test_a_view_of_an_argument_sees_the_history_that_it_gains(device):
    def use(f, call):
        x, w = torch.randn(4), leaf(4)
        return torch.autograd.grad(f(x, x[1:], w).sum() + x.sum(), w)

    with pytest.warns(CompileWarning, match="require grad to a view"):
        assert_alike(lambda x, part, w: (x.add_(w), part * 2)[1], use, device)


def test_a_backward_pass_frees_only_what_it_used(device):
    def use(f, call):
        a, b = leaf(3), leaf(3)
        first, second = f(a, b)
        first.backward()
        second.backward()
        with pytest.raises(RuntimeError, match="second time"):
            first.backward()
        return a.grad, b.grad

    assert_alike(lambda a, b: (a.exp().sin().sum(), (a * b).sum()), use, device)


class Stashing(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.x = x
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient * ctx.x


def test_a_tensor_that_a_custom_function_stashes_is_never_stale(device):
    def use(f, call):
        x = leaf(3)
        return torch.autograd.grad(f(x).sum(), x)

    with pytest.warns(CompileWarning, match="keeps a tensor"):
        assert_alike(lambda x: Stashing.apply(x), use, device, traces=3)


def test_numbers_in_tensors_on_the_cpu_are_not_fixed(device):
    def function(x, real, whole):
        return x * real + whole, x > real, x.int() < whole, x.masked_fill(x > 0, real)

    def use(f, call):
        real = torch.tensor(call / 7 - 1, dtype=torch.float64, device="cpu")
        return f(torch.randn(9) * 9, real, torch.tensor(call, device="cpu"))

    assert_alike(function, use, device)


def test_constants_are_new_in_each_call(device):
    def function(x):
        return (
            x * torch.tensor([1.0, 2, 3]),
            torch.tensor([1, 2]).add_(1),
            torch.zeros(2),
            x[[2, 0]],
        )

    assert_alike(function, lambda f, call: [y.add_(call) for y in f(torch.randn(3))], device)


def test_results_alias_as_in_eager_mode(device):
    def function(x, out):
        y = x * 2
        return torch.add(x, 1, out=out), y, y[0], x[1], y

    def use(f, call):
        x, out = torch.randn(3, 3), torch.randn(3, 3)
        written, y, row, own_row, again = f(x, out)
        assert written is out
        assert again is y
        assert own_row._base is x
        return row.zero_(), own_row.zero_(), x, y, out

    assert_alike(function, use, device)


def test_transfers_are_replayed(device):
    def function(x):
        there = x.to(device)
        return (there.sin() @ there.T).cumsum(0).tanh().cpu() * 2

    assert_alike(function, lambda f, call: f(torch.randn(3, 3, device="cpu")), device)


def test_arguments_and_results_that_never_return_to_an_address(device):
    matrices, vectors = (
        torch.randn(CALLS, 4, 4, device=device),
        torch.randn(CALLS, 4, device=device),
    )

    def function(a, v):
        return ((a @ a + v).softmax(0) @ a * v).cumsum(1) @ a

    assert_alike(function, lambda f, call: f(matrices[call], vectors[call]), device)


def test_operators_that_look_at_values_do_so_in_each_replay(device):
    def function(a):
        return torch.linalg.solve(a, a[0]), torch.matrix_exp(a)

    def use(f, call):
        results = f(torch.eye(3) * (call + 1) / 3 + torch.randn(3, 3) / 30)
        if call == CALLS - 1:
            with pytest.raises(torch.linalg.LinAlgError, match="singular"):
                f(torch.zeros(3, 3))
        return results

    assert_alike(function, use, device)
