import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight as torch
from rushlight import autograd


def variable(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def test_gradients_add_up_over_paths_and_passes():
    x = variable(3)
    y = x * x
    (y + y * x).backward(retain_graph=True)
    y.backward()
    assert x.grad.tolist() == [6 + 27 + 6]
    with pytest.raises(RuntimeError, match=r"MulBackward0: .* a second time"):
        y.backward()


def test_a_gradient_shares_memory_with_nothing():
    a, b, given = variable(1, 2), variable(3, 4), torch.ones(2, dtype=torch.float64)
    for _ in range(2):
        (a + b).backward(given)
    assert [t.tolist() for t in (a.grad, b.grad, given)] == [[2, 2], [2, 2], [1, 1]]


def test_grad_runs_only_what_leads_to_its_inputs():
    x, other = variable(2), variable(5)
    middle, side = x * 3, other * 1
    side.register_hook(lambda _: pytest.fail("this branch is not needed"))
    found = autograd.grad([middle * side, middle], [middle, x, x])
    assert [g.item() for g in found] == [6, 18, 18]
    assert x.grad is other.grad is None


def test_backward_into_chosen_inputs():
    a, b = variable(2), variable(5)
    (a * b).backward(inputs=[b, b])
    assert (a.grad, b.grad.item()) == (None, 2)


def test_unused_inputs():
    x, unused = variable(1), variable(1)
    with pytest.raises(RuntimeError, match="input 1 appears to not have been used"):
        autograd.grad(x * 2, [x, unused])
    assert autograd.grad(x * 2, unused, allow_unused=True) == (None,)
    assert autograd.grad(x * 2, unused, materialize_grads=True)[0].tolist() == [0]


def test_a_batch_of_gradients():
    x, unused, rows = variable(1, 2), variable(3), torch.tensor([[1.0, 0], [1, 1], [0, 2]]).double()
    found = autograd.grad(x * x, [x, unused], rows, allow_unused=True, is_grads_batched=True)
    assert (found[0].tolist(), found[1]) == ([[2, 0], [2, 4], [0, 8]], None)
    with pytest.raises(RuntimeError, match="one positive length"):
        autograd.grad([x * x, x * 2], x, [rows, rows[:2]], is_grads_batched=True)


def test_higher_orders():
    x = variable(2)
    y, found = x * x * x * x, []
    for _ in range(4):
        (y,) = autograd.grad(y, x, create_graph=True)
        found.append(y.item())
    assert found == [32, 48, 48, 24]


def test_hooks_and_retained_gradients():
    x, seen = variable(1), []
    y = x * 2
    y.retain_grad()
    y.register_hook(lambda g: g * 10)
    once = x.register_hook(lambda g: (seen.append(g.item()), once.remove())[1])
    for _ in range(2):
        y.backward(retain_graph=True)
    assert (seen, y.grad.item(), x.grad.item()) == ([20], 20, 40)


def test_an_error_in_a_hook_reaches_the_caller():
    x = variable(1)
    with x.register_hook(lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        x.sum().backward()
    with x.register_hook(lambda g: g.float()), pytest.raises(RuntimeError, match="hook returned"):
        x.sum().backward()
    x.sum().backward()
    assert (x.grad.item(), torch.is_grad_enabled()) == (1, True)


def test_the_graph_can_be_read():
    x = variable(1)
    y = x.sinh() * 2
    (sinh, _), (number, _) = y.grad_fn.next_functions
    assert (sinh.name(), number) == ("SinhBackward0", None)
    assert sinh.next_functions[0][0].name() == "AccumulateGrad"
    assert repr(y) == "tensor([2.3504], dtype=torch.float64, grad_fn=<MulBackward0>)"
    assert repr(x) == "tensor([1.], dtype=torch.float64, requires_grad=True)"
    assert not any(t.requires_grad for t in (y.detach(), y > 0, y.long(), torch.zeros_like(y)))


def test_grad_modes():
    x = variable(1)

    @torch.no_grad()
    def items():
        yield (x * 1).requires_grad
        with torch.enable_grad():
            yield (x * 1).requires_grad

    assert [(item, torch.is_grad_enabled()) for item in items()] == [(False, True), (True, True)]
    assert not torch.inference_mode(lambda: x * 1)().requires_grad
    with torch.set_grad_enabled(False):
        elsewhere = []
        thread = threading.Thread(target=lambda: elsewhere.append((x * 1).requires_grad))
        thread.start()
        thread.join()
        assert (elsewhere, x[0].requires_grad) == ([True], False)
    assert torch.is_grad_enabled()


def test_threads_add_to_one_leaf():
    x = torch.ones(3000, requires_grad=True)
    shared = x[:].view(30, 100)

    def work():
        for _ in range(100):
            (shared * 2).sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(x.grad.tolist()) == {800}


def test_a_gradient_may_be_read_and_cleared_during_another_threads_pass():
    x = torch.ones(1 << 16, requires_grad=True)

    def work():
        for _ in range(300):
            (x * 2).sum().backward()

    with ThreadPoolExecutor(1) as pool:
        passes = pool.submit(work)
        while not passes.done():
            seen = x.grad
            assert seen is None or seen[0].item() % 2 == 0
            x.grad = None
            time.sleep(0)
        passes.result()


def test_the_collector_sees_no_hook_that_running_work_may_come_to_share():
    x = variable(1)
    y = variable(2)
    y.register_hook(print)
    seen = []
    x.register_hook(lambda _: seen.extend(gc.get_referents(y)))
    x.backward()
    assert print not in seen
    assert print in gc.get_referents(y)


def test_graphs_are_freed_without_the_collector():
    gc.collect()
    before = torch.cpu.memory_allocated()
    x = variable(1, 2)
    y = x.exp() + 0
    y.add_(y * y)
    x.exp().sum().backward(create_graph=True)
    del x, y
    assert torch.cpu.memory_allocated() == before


def test_a_hook_that_holds_its_tensor_is_collected():
    def make():
        y = variable(1) * 2
        y.register_hook(lambda g: g * y)
        return weakref.ref(y)

    reference = make()
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.backward(), "backward: .* only for scalar outputs"),
        (lambda x: (x.sum() * 1j).backward(), "only for real scalar outputs"),
        (lambda x: x.backward(torch.ones(3)), r"shape \[3\]; expected it to match"),
        (lambda x: x.detach().sum().backward(), "does not require grad"),
        (lambda x: autograd.grad(x.sum(), x.detach()), "element 0 of inputs"),
        (lambda x: autograd.backward([x, x], [x]), "got 1 gradients; expected 2"),
        (lambda x: x.long().requires_grad_(), "only floating point and complex"),
        (lambda x: (x * 2).requires_grad_(False), "flags of leaf variables"),
        (lambda x: setattr(x, "grad", torch.ones(2)), "grad: the gradient is float32"),
        (lambda x: x.detach().register_hook(print), "doesn't require gradient"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(variable(1, 2))


def test_derivatives_of_whole_functions():
    functional = autograd.functional
    a, b = torch.tensor([1.0, 2.0]), torch.tensor(3.0)
    of_a, of_b = functional.jacobian(lambda a, b: a * a * b, (a, b))
    assert (of_a.tolist(), of_b.tolist()) == ([[6, 0], [0, 12]], [1, 4])

    def cubic(x):
        return x[0] * x[0] * x[1]

    v = torch.tensor([1.0, 10.0])
    assert functional.hessian(cubic, a).tolist() == [[4, 2], [2, 0]]
    assert [t.tolist() for t in functional.hvp(cubic, a, v)] == [2, [24, 2]]
    assert [t.tolist() for t in functional.vjp(cubic, a)] == [2, [4, 1]]
    assert [t.tolist() for t in functional.jvp(cubic, a, v)] == [2, 14]
    assert functional.jacobian(torch.ones_like, b).item() == 0
    with pytest.raises(RuntimeError, match="independent"):
        functional.jacobian(torch.ones_like, b, strict=True)


def test_a_hook_after_accumulation_sees_the_total_and_may_step_the_leaf(device):
    x = torch.ones(2, device=device, requires_grad=True)
    seen = []

    def step(leaf):
        seen.append(leaf.grad.tolist())
        leaf.sub_(leaf.grad)

    with x.register_post_accumulate_grad_hook(step):
        (x + 2 * x).sum().backward()
        x.sum().backward(inputs=[x])
        torch.autograd.grad(x.sum(), x)
    x.sum().backward()
    assert (seen, x.tolist()) == ([[3, 3], [4, 4]], [-6, -6])
    with pytest.raises(RuntimeError, match="expected a leaf"):
        (2 * x).register_post_accumulate_grad_hook(step)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_mode_is_a_class_that_also_decorates_bare(mode):
    class Derived(mode):
        pass

    assert isinstance(Derived(), mode)
    assert not mode(torch.is_grad_enabled)()
    assert not Derived(torch.is_grad_enabled)()
    assert torch.is_grad_enabled()


def test_the_rarer_arguments_that_pytorch_takes():
    x, other = (torch.tensor([1.0, 2.0], requires_grad=True) for _ in range(2))
    torch.autograd.backward(x * other, None, None, False, torch.tensor([1.0, 10.0]), [x])
    assert (x.grad.tolist(), other.grad) == ([1, 20], None)
    with pytest.raises(RuntimeError, match="grad_tensors and grad_variables"):
        torch.autograd.backward(x * 2, x, grad_variables=x)

    functional, forward = torch.autograd.functional, "forward-mode"
    slopes = functional.jacobian(torch.square, x, vectorize=True, strategy=forward)
    assert slopes.tolist() == [[2, 0], [0, 4]]
    bends = functional.hessian(torch.prod, x, vectorize=True, outer_jacobian_strategy=forward)
    assert bends.tolist() == [[0, 1], [1, 0]]
