"""Compiled modules and methods, and the names in `compiler`."""

import copy
import gc
import inspect
import pickle
import threading
import time
import weakref

import pytest
from compiling import NO_FALLBACK, assert_notices, eager_results, ramp, replayed, retraced

import rushlight as torch
from rushlight import compiler, nn
from rushlight.compiler import CompileWarning, stats
from rushlight.testing import assert_close

pytestmark = NO_FALLBACK


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.BatchNorm1d(4))
        self.register_buffer("shift", torch.ones(4))
        self.gain = 2.0

    def forward(self, x):
        return self.layers(x) * self.gain + self.shift


CHANGES = {
    "training": lambda net: net.train(),
    "a child's training": lambda net: net.layers[2].train(),
    "number": lambda net: setattr(net, "gain", 3.0),
    "a layer's option": lambda net: setattr(net.layers[2], "eps", 0.5),
    "parameter": lambda net: setattr(net.layers[0], "bias", nn.Parameter(net.shift + 1)),
    "no parameter": lambda net: setattr(net.layers[0], "bias", None),
    "buffer": lambda net: setattr(net, "shift", net.shift + 1),
    "swapped child": lambda net: net.layers.__setitem__(1, nn.Sigmoid()),
    "added child": lambda net: net.layers.append(nn.Sigmoid()),
    "forward": lambda net: setattr(net.layers[1], "forward", torch.sin),
    "hook": lambda net: net.layers[1].register_forward_hook(lambda _, args, y: y + 1),
    "pre-hook": lambda net: net.register_forward_pre_hook(lambda _, args: args[0] * 2),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_a_module_is_noticed(change, device):
    torch.manual_seed(0)
    net = Net().to(device).eval()
    assert_notices(net, lambda: change(net), ramp(device, 2, 3) / 6)


def test_a_hook_on_all_modules_is_noticed():
    handles = []
    register = nn.modules.module.register_module_forward_hook
    try:
        assert_notices(nn.Tanh(), lambda: handles.append(register(lambda m, a, y: y + 1)), ramp())
    finally:
        handles[0].remove()


def test_both_modes_keep_their_traces_and_statistics(device):
    net = Net().to(device)
    compiled = torch.compile(copy.deepcopy(net))
    for step in range(6):
        x = torch.randn(5, 3, device=device)
        assert_close(compiled.train(step % 2 == 0)(x), net.train(step % 2 == 0)(x))
    assert_close(compiled._orig_mod.state_dict(), net.state_dict())
    assert stats(compiled)[:3] == (2, 4, 0)


def test_a_lazy_module_settles():
    compiled = torch.compile(nn.LazyLinear(2))
    for _ in range(2):
        compiled(ramp())
    assert_close(replayed(compiled, ramp()), compiled._orig_mod(ramp()))


def test_the_wrapper_passes_everything_on():
    net = Net()
    compiled = torch.compile(net)
    assert isinstance(compiled, torch._dynamo.OptimizedModule)
    assert compiled._orig_mod is net
    assert compiled.layers is net.layers
    assert [*compiled.state_dict()] == [f"_orig_mod.{key}" for key in net.state_dict()]
    assert [*map(id, compiled.parameters())] == [*map(id, net.parameters())]
    compiled.gain, compiled.extra = 5, nn.Parameter(ramp())
    assert (net.gain, "extra" in net._parameters, "gain" in dir(compiled)) == (5, True, True)
    del compiled.extra
    assert not hasattr(net, "extra")
    assert not compiled.eval().training
    assert not net.layers.training
    assert net.train() is net
    assert compiled.training
    assert compiled
    assert len(torch.compile(net.layers)) == 3
    assert repr(compiled).startswith("OptimizedModule(\n  (_orig_mod): Net(")


def test_hooks_of_the_wrapper_run_in_each_call():
    compiled, seen = torch.compile(nn.ReLU()), []
    compiled.register_forward_hook(lambda _, args, y: seen.append(y.tolist()))
    compiled(ramp())
    replayed(compiled, -ramp())
    assert seen == [[1, 2, 3], [0, 0, 0]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_its_own_module_and_traces(duplicate):
    compiled, x = torch.compile(Net().eval()), ramp("cpu", 2, 3)
    before = compiled(x)
    other = duplicate(compiled)
    other.shift.add_(1)
    assert_close(retraced(other, x), before + 1)
    assert_close(replayed(compiled, x), before)


def test_a_module_compiles_in_place(device):
    net, x = Net().to(device).eval(), ramp(device, 2, 3)
    keys, expected = [*net.state_dict()], net(x)
    assert net.compile(mode="reduce-overhead") is None
    net(x)
    assert_close(replayed(net, x), expected)
    other = copy.deepcopy(net)
    other.shift.add_(1)
    assert_close(other(x), expected + 1)
    net.register_forward_hook(lambda _, args, y: -y)
    assert_close(retraced(net, x), -expected)
    assert [*net.state_dict()] == keys


class Scaler:
    def __init__(self, gain):
        self.gain = gain

    @torch.compile(dynamic=False)
    def apply(self, x):
        """Scales."""
        return x * self.gain


def test_a_method_is_guarded_by_its_object():
    double, triple = Scaler(2), Scaler(3)
    for _ in range(2):
        assert double.apply(ramp()).tolist() == [2, 4, 6]
        assert Scaler.apply(triple, ramp()).tolist() == [3, 6, 9]
    assert stats(double.apply)[:2] == (2, 2)


def test_a_compiled_function_looks_like_its_function():
    assert (Scaler.apply.__name__, Scaler.apply.__doc__) == ("apply", "Scales.")
    assert str(inspect.signature(Scaler(1).apply)) == "(x)"
    assert pickle.loads(pickle.dumps(Scaler.apply)) is Scaler.apply
    assert pickle.loads(pickle.dumps(torch.compile(torch.neg)))(ramp()).tolist() == [-1, -2, -3]


def test_an_inner_compiled_function_is_part_of_the_outer_one():
    scaler = Scaler(2)
    assert_notices(lambda x: scaler.apply(x) + 1, lambda: setattr(scaler, "gain", 3), ramp())


def test_cycles_through_traces_are_collected():
    class Trainer:
        def __init__(self):
            self.weight = nn.Parameter(ramp())
            self.optimizer = torch.optim.SGD([self.weight])
            self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self.rate)
            self.compiled = torch.compile(self.step)

        def rate(self, epoch):
            return 1

        def step(self, x, owner):
            self.optimizer.zero_grad()
            (self.weight * x).sum().backward()
            self.optimizer.step()
            self.scheduler.step()
            return owner

    trainer = Trainer()
    for _ in range(3):
        trainer.compiled(ramp(), trainer)
    assert stats(trainer.compiled).replays > 0
    references = [weakref.ref(trainer), weakref.ref(trainer.weight)]
    del trainer
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_trace_keeps_no_argument_or_result():
    compiled, x = torch.compile(lambda x: x * 2), ramp()
    references = [weakref.ref(x), weakref.ref(compiled(x)), weakref.ref(replayed(compiled, x))]
    del x
    assert [reference() for reference in references] == [None] * 3


def test_threads_share_a_function(device):
    compiled, results = torch.compile(lambda x: (x * 2 + 1).sum()), {}

    def work(number):
        x = torch.full((40_000 + number % 2,), float(number), device=device)
        results[number] = {compiled(x).item() / len(x) for _ in range(10)}

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: {number * 2 + 1} for number in range(4)}
    # How many of those met a trace that was in use depends on the threads' timing.
    assert replayed(compiled, torch.ones(40_000, device=device)).item() == 120_000


def test_an_exception_leaves_the_function_usable():
    compiled = torch.compile(lambda a, b: a @ b)
    with pytest.raises(RuntimeError, match="matmul"):
        compiled(ramp(), ramp("cpu", 4))
    assert not compiler.is_compiling()
    compiled(ramp(), ramp())
    assert replayed(compiled, ramp(), ramp()).item() == 14


def test_reset_forgets_traces():
    compiled = torch.compile(lambda x: x + compiler.is_compiling())
    assert compiled(ramp()).tolist() == [2, 3, 4]
    compiler.reset()
    assert stats(compiled).cached == 0
    retraced(compiled, ramp())


def test_stances():
    compiled = torch.compile(lambda x: x + compiler.is_compiling())
    compiled(ramp())
    with compiler.set_stance("force_eager"):
        assert compiled(ramp()).tolist() == [1, 2, 3]
    decorated = compiler.set_stance("force_eager")(compiled)
    assert replayed(compiled, ramp()).tolist() == [2, 3, 4]
    assert decorated(ramp()).tolist() == [1, 2, 3]
    with compiler.set_stance("fail_on_recompile"):
        replayed(compiled, ramp())
        with pytest.raises(RuntimeError, match="fail_on_recompile"):
            compiled(ramp("cpu", 4))


def test_a_disabled_function_runs_in_each_call():
    log = []
    note = compiler.disable(recursive=False)(lambda: log.append(1))
    eager_results(torch.compile(lambda x: (note(), x + 1)), "compiler.disable", ramp(), calls=3)
    assert len(log) == 3


def test_fullgraph_makes_an_error_of_the_warning():
    compiled = torch.compile(lambda x: x * x.sum().item(), fullgraph=True)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="fullgraph"):
            compiled(ramp())


def test_the_warning_is_a_user_warning():
    assert issubclass(CompileWarning, UserWarning)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: torch.compile(3), TypeError, "got int"),
        (lambda: torch.compile(abs, mode="fast"), RuntimeError, "mode is 'fast'"),
        (lambda: torch.compile(abs, mode="default", options={}), RuntimeError, "both"),
        (lambda: torch.compile(abs, full=True), TypeError, "full"),
        (lambda: compiler.set_stance("calm"), RuntimeError, "calm"),
        (lambda: stats(abs), TypeError, "expected a compiled function"),
    ],
)
def test_bad_options_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_what_the_collector_runs_is_no_part_of_the_function():
    def read_clock(phase, info):
        time.perf_counter()

    compiled = torch.compile(lambda x: x * len([[] for _ in range(10_000)]))
    gc.callbacks.append(read_clock)
    try:
        compiled(ramp())
    finally:
        gc.callbacks.remove(read_clock)
    assert gc.isenabled()
    assert replayed(compiled, ramp()).tolist() == [10_000, 20_000, 30_000]
