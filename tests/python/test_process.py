"""Other libraries, forks, exits and Ctrl-C, each in a process of its own."""

import signal
import textwrap
import time

import pytest

from backlog import on_gpus
from processes import finish, run, start
from side_by_side import run_side_by_side

#: `work` has functions that between them take each of the library's locks, or call back to Python.
WORK = """
import os, sys, threading, time

matrix = torch.randn(120, 120, device=device)
model = torch.nn.Sequential(torch.nn.Linear(120, 120), torch.nn.ReLU(inplace=True)).to(device)
view = model[0].weight.t()
shared = torch.zeros(100_000, device=device)
compiled = torch.compile(lambda x: (x * 2).sin().sum())

def busy(*_):
    sum(i * i for i in range(2000))

class Busy(torch.nn.Module):
    forward = busy

class Subclass(torch.Tensor):
    @classmethod
    def __torch_function__(cls, *_, **__):
        busy()

def with_hook():
    leaf = torch.ones(3, device=device, requires_grad=True)
    leaf.register_hook(busy)
    leaf.sum().backward()

work = [
    lambda: (model(matrix) + view).sum().backward(),
    lambda: torch.linalg.svd(matrix),
    lambda: torch.fft.fft(torch.randn(3000 + int(time.time() * 1000) % 99, device=device)),
    lambda: repr(shared.add_(1)),
    lambda: compiled(matrix),
    with_hook,
    Busy(),
    lambda subclass=matrix.as_subclass(Subclass): subclass + 1,
]

def start_daemons(functions):
    def repeat(function, has_run):
        while True:
            function()
            has_run.set()

    events = [threading.Event() for _ in functions]
    for arguments in zip(functions, events):
        threading.Thread(target=repeat, args=arguments, daemon=True).start()
    for event in events:
        event.wait()
"""


def with_work(script):
    return WORK + textwrap.dedent(script)


@pytest.mark.parametrize("names", [("numpy", "rushlight"), ("rushlight", "numpy")], ids="-".join)
def test_numpy_may_be_imported_before_or_after(names):
    run_side_by_side("cpu", names)


def test_a_child_can_do_all_that_other_threads_were_doing():
    script = """
        import signal

        sys.setswitchinterval(1e-4)
        start_daemons(work[:5] + work[:2])
        for _ in range(5):
            if os.fork() == 0:
                signal.alarm(120)
                for function in work:
                    function()
                model[0].weight.grad.data = shared.resize_(200_000)[:14400].view(120, 120)
                os._exit(0)
            assert os.wait()[1] == 0
    """
    run(with_work(script), PYTHONWARNINGS="ignore")


def test_a_fork_during_the_first_use_of_a_device_does_not_hang_the_child(device):
    script = """
        import os, signal, threading

        def compute():
            return torch.fft.fft(torch.rand(5000, device=device).exp()).abs().sum().item()

        first = threading.Thread(target=compute)
        first.start()
        for _ in range(5):
            if os.fork() == 0:
                signal.alarm(120)
                try:
                    torch.empty(1, device=device) if device != "cpu" else compute()
                except RuntimeError as error:
                    os._exit("'spawn'" not in str(error) or device == "cpu")
                os._exit(0)
            assert os.wait()[1] == 0
        first.join()
    """
    run(script, device, PYTHONWARNINGS="ignore")


def test_daemon_threads_may_be_anywhere_at_the_exit(device):
    script = """
        class Late:
            def __del__(self, shared=shared, sleep=time.sleep, write=os.write):
                # The daemons run into the end of the interpreter meanwhile.
                sleep(0.1)
                shared.zero_()
                write(1, b"done")

        sys.late = Late()
        start_daemons(work if device == "cpu" else work[3:])
    """
    assert run(with_work(script), device) == "done"


def test_daemon_threads_may_be_inside_lapack_at_the_exit():
    script = """
        torch.set_num_threads(2)
        matrix = torch.randn(300, 300)
        start_daemons([work[1], work[1], lambda: torch.linalg.eig(matrix[:150, :150])])
    """
    run(with_work(script))


def interrupted(script, device="cpu"):
    """What the script prints after `ready()`, which has it sent Ctrl-C a moment later."""
    frame = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)

def ready():
    print("ready", flush=True)

try:
{}
except KeyboardInterrupt:
    print("stopped", *report())
    assert (torch.ones(5000, device=device) * 2).sum().item() == 10_000
"""
    process = start(frame.format(textwrap.indent(textwrap.dedent(script), "    ")), device)
    assert process.stdout.readline() == "ready\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    return finish(process).split()


@pytest.mark.parametrize("function", ["step", "torch.compile(step)"])
def test_ctrl_c_stops_a_loop(device, function):
    script = f"""
        step, report = lambda x: (x + 1).cos(), list
        call, x = {function}, torch.ones(3000, device=device)
        for _ in range(3):
            call(x).cpu()
        ready()
        while True:
            x = call(x)
    """
    assert interrupted(script, device) == ["stopped"]


def test_ctrl_c_stops_a_backward_pass_midway():
    script = """
        leaf = torch.ones(100, requires_grad=True)
        result, report = leaf, lambda: [leaf.grad]
        rows = torch.zeros(1, dtype=torch.int64)
        for _ in range(20_000):
            # Forward this touches 100 elements, and backward it fills 4 million.
            result = result.expand(40_000, 100).index_select(0, rows)[0]
        ready()
        result.sum().backward()
    """
    assert interrupted(script) == ["stopped", "None"]


def test_ctrl_c_stops_a_loop_over_a_loader_whose_worker_is_stuck():
    script = """
        import time

        class Stuck(torch.utils.data.IterableDataset):
            def __iter__(self):
                yield 0
                time.sleep(1000)

        report = list
        workers = {"num_workers": 1, "multiprocessing_context": "fork"}
        for _ in torch.utils.data.DataLoader(Stuck(), **workers):
            ready()
    """
    assert interrupted(script) == ["stopped"]


@on_gpus
def test_ctrl_c_stops_each_kind_of_wait_for_a_gpu(device):
    script = """
        import signal, threading, time

        signal.signal(signal.SIGINT, signal.default_int_handler)
        module = getattr(torch, device)
        stream, end = module.current_stream(), module.Event()

        def is_cut_short(wait):
            try:
                threading.Timer(0.02, signal.pthread_kill, (main, signal.SIGINT)).start()
                wait()
                time.sleep(100)
            except KeyboardInterrupt:
                return not end.query()

        # Until the work outlasts all four. Integers take one launch for each product, whereas
        # many launches would hold the thread back until little is left to wait for.
        size, main, stopped, seconds = 64, threading.get_ident(), [False], 0
        while not all(stopped) and seconds < 20:
            size += size // 2
            x = torch.ones(size, size, dtype=torch.int32, device=device)
            for _ in range(8):
                product = x @ x
            end.record()
            start = time.monotonic()
            waits = module.synchronize, product.cpu, end.synchronize, stream.synchronize
            stopped = [*map(is_cut_short, waits)]
            assert product[0, 0].item() == size
            seconds = time.monotonic() - start
        print(*stopped)
    """
    assert run(script, device).split() == ["True"] * 4
