import pytest

import rushlight as torch
from rushlight.autograd import Function, GradcheckError, grad, gradcheck, gradgradcheck
from rushlight.autograd.function import once_differentiable


def variable(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def function(forward, backward):
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), members).apply


class ScaledExp(Function):
    @staticmethod
    def forward(x, factor=2):
        return (x * factor).exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.factor = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0] * ctx.factor, None


class Square(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        sign = x.sgn()
        ctx.mark_non_differentiable(sign)
        return x * x, "label", sign, x * 3

    @staticmethod
    def backward(ctx, of_square, of_label, _, of_triple):
        assert (ctx.needs_input_grad, of_label) == ((True,), None)
        return 2 * ctx.saved_tensors[0] * of_square + 3 * of_triple


@pytest.mark.parametrize(
    "apply", [ScaledExp.apply, lambda x: ScaledExp.apply(x, factor=3), Square.apply]
)
def test_both_styles_to_second_order(apply):
    assert gradcheck(apply, variable(0.5, -1))
    assert gradgradcheck(apply, variable(0.5, -1))


def test_outputs():
    square, label, sign, _ = Square.apply(variable(2))
    assert (square.grad_fn.name(), label, sign.requires_grad) == ("SquareBackward", "label", False)
    with torch.no_grad():
        assert not ScaledExp.apply(variable(1)).requires_grad


def test_gradcheck_finds_a_wrong_gradient():
    wrong = function(lambda _, x: x * x, lambda _, g: g)
    with pytest.raises(GradcheckError, match="Jacobian mismatch"):
        gradcheck(wrong, variable(2))
    assert not gradcheck(lambda x: x.detach() * 2, variable(2), raise_exception=False)
    unconjugated = function(lambda _, z: z * 1j, lambda _, g: g * 1j)
    assert not gradcheck(unconjugated, variable(2).cdouble(), raise_exception=False)


def test_writing_an_input_in_place():
    def double(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    x = variable(1, 1)
    y = x * 1
    function(double, lambda _, g: 2 * g)(y[:1])
    assert grad(y.sum(), x)[0].tolist() == [2, 1]


def test_an_output_on_the_inputs_memory():
    reverse = function(lambda _, x: x, lambda _, g: -g)
    x = variable(1)
    assert (grad(reverse(x), x)[0].item(), x.is_leaf) == (-1, True)
    with pytest.raises(RuntimeError, match="shares memory with its input"):
        reverse(x * 1).mul_(2)
    y = x * 1
    z = reverse(y)
    y.mul_(2)
    with pytest.raises(RuntimeError, match="shares memory with its input"):
        z.sum()


def test_a_backward_pass_within_one():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    def recompute(ctx, gradient):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            x.sin().backward(gradient)
        return x.grad

    assert gradcheck(function(forward, recompute), variable(1, 2))


def test_once_differentiable():
    x = variable(1)
    y = function(lambda _, x: 2 * x, once_differentiable(lambda _, g: 2 * g))(x)
    (slope,) = grad(y * y, x, create_graph=True)
    assert slope.item() == 8
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.backward()


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda _, g: (g, g), RuntimeError, "CustomBackward returned an incorrect number"),
        (lambda _, g: g[:1], RuntimeError, r"invalid gradient of shape \[1\]"),
        (lambda _, g: 1.0, TypeError, "a gradient is of type float"),
    ],
)
def test_a_bad_backward_pass(backward, error, message):
    with pytest.raises(error, match=message):
        function(lambda _, x: x * 1, backward)(variable(1, 2)).sum().backward()


def test_a_function_that_is_written_for_both_modes():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            return x * x

        @staticmethod
        def vjp(ctx, gradient):
            return 2 * ctx.saved_variables[0] * gradient

    x = torch.tensor([3.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(Square.apply, x, check_undefined_grad=False)
    with pytest.raises(NotImplementedError, match="no forward mode"):
        torch.autograd.gradcheck(Square.apply, x, check_forward_ad=True)
