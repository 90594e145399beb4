"""What a compiled function learns of tensors from outside, or does to them, beside their values."""

from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import pytest
from compiling import NO_FALLBACK, assert_notices, eager_results, ramp, replayed, retraced

import rushlight as torch
from processes import run
from rushlight.compiler import CompileWarning
from rushlight.testing import assert_close

pytestmark = NO_FALLBACK


def leaf(device):
    return ramp(device).requires_grad_()


def assert_eager_calls_give(expected, call, reason):
    with pytest.warns(CompileWarning, match=reason):
        assert [call().tolist() for _ in range(3)] == [expected] * 3


@pytest.mark.parametrize(
    "ask",
    [
        lambda w: w.shape[0],
        lambda w: w.size(0),
        lambda w: w.stride(0),
        lambda w: w.numel(),
        lambda w: w.ndim,
        len,
        lambda w: w.dtype.itemsize,
        lambda w: w.is_floating_point(),
        lambda w: w.device.type == "cpu",
        lambda w: w.is_contiguous(),
    ],
)
def test_a_captured_tensor_that_no_operator_gets_is_guarded(ask):
    captured = torch.zeros(3)

    def change():
        captured.data = torch.zeros(5, 4, dtype=torch.int8, device="meta")[:, ::2]

    assert_notices(lambda x: x * ask(captured), change, ramp())


def test_a_captured_tensor_may_be_asked_whether_it_requires_grad():
    captured = torch.zeros(3)
    assert_notices(lambda x: x * captured.requires_grad, captured.requires_grad_, ramp())


def test_an_offset_that_is_read_is_guarded():
    compiled = torch.compile(lambda x: x + x.storage_offset())
    for offset in (1, 1, 2, 2):
        assert compiled(torch.zeros(5)[offset:][:2]).tolist() == [offset] * 2


def test_the_storage_of_an_argument_may_have_any_size():
    compiled = torch.compile(lambda x: torch.empty(0).set_(x.untyped_storage()) * 1)
    eager_results(compiled, "storage", torch.ones(3)[:3])
    assert compiled(torch.ones(5)[:3]).shape == (5,)


@pytest.mark.parametrize("is_captured", [False, True])
def test_a_leaf_that_is_frozen_for_a_while_gets_its_gradient(device, is_captured):
    weight = leaf(device)

    def function(*given):
        w = given[0] if given else weight
        frozen = w.requires_grad_(False) * 2
        return (frozen * w.requires_grad_()).sum()

    compiled = torch.compile(function)
    arguments = () if is_captured else (weight,)
    compiled(*arguments)
    replayed(compiled, *arguments).backward()
    assert_close(weight.grad, 2 * ramp(device))


def test_a_backward_pass_reaches_the_base_of_each_view(device):
    compiled = torch.compile(lambda row: (row * 2).sum().backward())

    def gradient():
        base = ramp(device, 2, 1)
        row = base[0]
        base.requires_grad_().grad = torch.zeros_like(base)
        compiled(row)
        return base.grad

    assert_eager_calls_give([[2], [0]], gradient, "called outside")


def test_an_argument_retains_its_gradient_in_each_call(device):
    compiled = torch.compile(lambda x: (x.retain_grad(), x * 2)[1])

    def gradient():
        x = leaf(device) * 1
        compiled(x).sum().backward()
        return x.grad

    assert_eager_calls_give([2, 2, 2], gradient, "retains")


def test_the_node_of_an_argument_is_hooked_in_each_call(device):
    def function(x):
        x.grad_fn.register_prehook(lambda gradients: (gradients[0] * 3,))
        return x * 2

    compiled = torch.compile(function)

    def gradient():
        x = leaf(device)
        compiled(x * 1).sum().backward()
        return x.grad

    assert_eager_calls_give([6, 6, 6], gradient, "hook")


def test_a_view_is_told_from_a_detached_alias(device):
    compiled = torch.compile(lambda a, b, w: (a.mul_(w), b * w)[1])

    def gradient(alias):
        a, w = torch.ones(3, device=device), leaf(device)
        compiled(a, alias(a), w).sum().backward()
        return w.grad

    assert [gradient(torch.detach).tolist() for _ in range(2)] == [[1, 2, 3]] * 2
    assert_eager_calls_give([2, 4, 6], lambda: gradient(lambda a: a[:]), "to a view")


def test_one_leaf_given_twice_is_told_from_two_in_one_memory(device):
    compiled = torch.compile(lambda a, b: (a + 2 * b).sum().backward())
    a, b = leaf(device), leaf(device)
    compiled(a, a.detach().requires_grad_())
    retraced(compiled, b, b)
    assert b.grad.tolist() == [3, 3, 3]


def test_a_view_made_without_grad_mode_gains_no_history(device):
    compiled = torch.compile(lambda x: x[:2])
    for follows in (True, True, False, False):
        base = ramp(device)
        with torch.set_grad_enabled(follows):
            view = base[:]
        result = compiled(view)
        base.mul_(leaf(device))
        assert result.requires_grad == follows


def test_only_the_argument_that_is_written_gets_a_new_version(device):
    compiled = torch.compile(lambda a, b: a.add_(b))
    compiled(*ramp(device, 2, 3))
    a, b = ramp(device), ramp(device)
    before = a._version, b._version
    replayed(compiled, a, b)
    assert (a._version, b._version) == (before[0] + 1, before[1])


def test_a_thread_that_the_function_starts_works_in_each_call():
    def function(x):
        thread = Thread(target=x.add_, args=(1,))
        thread.start()
        thread.join()

    x = torch.zeros(1)
    eager_results(torch.compile(function), "starts a thread", x, calls=3)
    assert x.item() == 3


def test_a_pool_of_threads_works_in_each_call():
    x = torch.zeros(1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(x.add_, 1).result()
        eager_results(
            torch.compile(lambda x: pool.submit(x.add_, 1).result()), "thread", x, calls=3
        )
    assert x.item() == 4


def test_the_first_calls_keep_the_order_of_kernels_and_libraries(device):
    """In a new process no kernel is loaded, so launches wait while NVIDIA's routines do not."""
    program = """
        x, w, b = (torch.randn(shape).to(device) for shape in ((64, 128), (128, 256), (256,)))
        function = lambda x: torch.fft.rfft(torch.addmm(b, x.sin().cos(), w).tanh()).abs()
        compiled = torch.compile(function)
        for result in [compiled(x), compiled(x)]:
            torch.testing.assert_close(result, function(x), rtol=1e-3, atol=1e-3)
    """
    run(program, device)
