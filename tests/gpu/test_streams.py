"""Streams and events: which work waits for which."""

import contextlib
import threading
import time

import numpy as np
import pytest

import rushlight as torch
from backlog import ROUNDS, STEPS, backlog, module_of, on_gpus


def join_by_stream(consumer, producer):
    consumer.wait_stream(producer)


def join_by_event(consumer, producer):
    consumer.wait_event(producer.record_event())


def join_by_timed_event(consumer, producer):
    event = torch.Event(producer.device, enable_timing=True)
    event.record(producer)
    event.wait(consumer)


def join_through_a_third(consumer, producer):
    third = torch.Stream(producer.device)
    third.wait_stream(producer)
    consumer.wait_stream(third)


def join_on_the_host(consumer, producer):
    producer.record_event().synchronize()


def join_by_an_idle_third(consumer, producer):
    third = torch.Stream(producer.device)
    third.wait_stream(producer)
    third.synchronize()


def join_by_polling(consumer, producer):
    while not producer.query():
        time.sleep(0.001)


def join_by_the_device(consumer, producer):
    module_of(producer.device).synchronize()


@on_gpus
@pytest.mark.parametrize("join", [f for name, f in [*globals().items()] if name[:5] == "join_"])
def test_a_stream_that_waits_sees_the_work_of_another(device, join):
    module = module_of(device)
    main, side, urgent = module.current_stream(), module.Stream(), module.Stream(priority=-1)
    for offset, (producer, consumer) in enumerate([(main, side), (side, main), (urgent, side)] * 2):
        with producer:
            x = backlog(device) + offset
        join(consumer, producer)
        with consumer:
            assert (x * 2).tolist() == [2 * (STEPS + offset)] * 8


def test_the_current_stream_belongs_to_a_block_and_a_thread(device):
    module = module_of(device)
    default, outer, inner = module.default_stream(), module.Stream(), module.Stream()
    seen = []
    with module.stream(outer):
        with contextlib.suppress(ZeroDivisionError), inner, module.stream(None):
            seen.append(module.current_stream())
            raise ZeroDivisionError
        seen.append(module.current_stream())
        thread = threading.Thread(target=lambda: seen.append(module.current_stream()))
        thread.start()
        thread.join()
    module.set_stream(inner)
    seen.append(module.current_stream())
    module.set_stream(default)
    assert seen == [inner, outer, default, inner]
    assert len({default, outer, inner}) == (1 if device == "cpu" else 3)
    assert isinstance(seen[0], module.Stream)
    assert isinstance(seen[0], torch.Stream)
    assert (default.stream_id, default.device) == (0, torch.ones(1, device=device).device)


@on_gpus
def test_a_wait_is_for_the_place_that_the_event_had(device):
    module = module_of(device)
    first, second, event = module.Stream(), module.Stream(), module.Event()
    assert (event.device, event.query()) == (None, True)
    for offset in ROUNDS:
        with first:
            x = backlog(device) + offset
            event.record()
        second.wait_event(event)
        event.record(module.default_stream())
        with second:
            assert x.tolist() == [STEPS + offset] * 8


def test_events_tell_milliseconds(device):
    module = module_of(device)
    start, end = module.Event(enable_timing=True), module.Event(True)
    before = time.perf_counter()
    start.record()
    start.synchronize()
    time.sleep(0.02)
    end.record(module.Stream())
    elapsed = start.elapsed_time(end)
    assert 19 < elapsed < 1001 * (time.perf_counter() - before)
    assert end.elapsed_time(start) == pytest.approx(-elapsed)
    assert end.query()


def test_misuse_is_an_error(device):
    module = module_of(device)
    timed, untimed = module.Event(enable_timing=True), module.Stream().record_event()
    with pytest.raises(ValueError, match="to be recorded"):
        timed.elapsed_time(timed)
    timed.record()
    with pytest.raises(ValueError, match="enable_timing"):
        timed.elapsed_time(untimed)
    with pytest.raises(TypeError, match="got Event; expected a rushlight Stream"):
        module.current_stream().wait_stream(timed)
    with pytest.raises(RuntimeError, match="expected one device"):
        torch.ones(1, device="meta").record_stream(module.Stream())
    with pytest.raises(NotImplementedError, match="interprocess"):
        module.Event(interprocess=True)


@on_gpus
def test_recorded_memory_is_not_reused_until_the_stream_has_passed(device):
    module = module_of(device)
    side = module.Stream()
    for _ in ROUNDS:
        module.synchronize()
        x = torch.ones(8, device=device)
        side.wait_stream(module.current_stream())
        with side:
            result = backlog(device) + x
        x.record_stream(side)
        del x
        assert torch.full((8,), -1.0, device=device).tolist() == [-1] * 8
        with side:
            assert result.tolist() == [STEPS + 1] * 8


@on_gpus
def test_streams_events_and_recorded_memory_leak_nothing(device):
    module = module_of(device)

    def churn(count):
        events = [module.Event(enable_timing=i % 2 == 0) for i in range(count)]
        for event in events:
            stream = module.Stream()
            event.record(stream)
            torch.empty(1000, device=device).record_stream(stream)
        del events, event
        module.empty_cache()
        stats = module.memory_stats()
        return stats["handles.current"], stats["reserved_bytes.all.current"]

    assert churn(64) == churn(1000)


@on_gpus
def test_a_fault_in_a_side_stream_is_raised_by_its_wait(device):
    side = module_of(device).Stream()
    for index in (7, 9):
        with side:
            torch.ones(3, device=device)[torch.tensor([index], device=device)]
        with pytest.raises(IndexError, match=str(index)):
            side.synchronize()
    side.synchronize()


# On lavapipe, compiling its kernels takes seconds.
@pytest.mark.sweep
@on_gpus
def test_threads_share_libraries_and_tables_across_streams(device):
    size = 48 if "llvmpipe" in module_of(device).get_device_name() else 600
    matrices = np.random.default_rng(0).standard_normal((4, size, size), dtype=np.float32)
    results = {}

    def work(index):
        with module_of(device).Stream():
            a = torch.from_numpy(matrices[index]).to(device)
            for _ in range(5):
                product, spectrum = a @ a.T, torch.fft.fft(a)
                solution = torch.linalg.solve(product + size * torch.eye(size, device=device), a)
            results[index] = [each.cpu().numpy() for each in (product, spectrum, solution)]

    threads = [threading.Thread(target=work, args=(i,)) for i in range(len(matrices))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for index, a in enumerate(matrices.astype(np.float64)):
        expected = a @ a.T, np.fft.fft(a), np.linalg.solve(a @ a.T + size * np.eye(size), a)
        for got, wanted in zip(results[index], expected, strict=True):
            assert np.abs(got - wanted).max() < 1e-5 * np.abs(wanted).max()


class Slow(torch.autograd.Function):
    """Multiplies by STEPS, late, and notes the stream of its backward pass."""

    @staticmethod
    def forward(ctx, x, seen):
        ctx.seen = seen
        return x * backlog(x.device)

    @staticmethod
    def backward(ctx, gradient):
        ctx.seen.append(module_of(gradient.device).current_stream())
        return gradient * backlog(gradient.device), None


@on_gpus
@pytest.mark.parametrize("returns_gradient", [False, True])
def test_a_backward_pass_follows_the_streams_of_its_forward(device, returns_gradient):
    module = module_of(device)
    main, sides = module.current_stream(), [module.Stream(), module.Stream()]
    for scale in (1.0, 2.0, 3.0):
        x, seen, branches = torch.ones(8, device=device, requires_grad=True), [], []
        shared = x * scale
        for side in sides:
            side.wait_stream(main)
            with side:
                branches.append(Slow.apply(shared, seen))
            main.wait_stream(side)
        output, late = branches[0] + branches[1], backlog(device) * scale
        if returns_gradient:
            (gradient,) = torch.autograd.grad(output, branches[0], late, retain_graph=True)
            assert gradient.tolist() == [STEPS * scale] * 8
            (gradient,) = torch.autograd.grad(output, x, late)
        else:
            output.backward(late)
            gradient = x.grad
        assert gradient.tolist() == [2 * (STEPS * scale) ** 2] * 8
        assert (seen, module.current_stream()) == (sides[::-1], main)


@on_gpus
def test_a_backward_pass_that_raises_restores_the_stream(device):
    module = module_of(device)
    with module.Stream():
        y = torch.ones((), device=device, requires_grad=True) * 2
    y.register_hook(lambda gradient: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.backward()
    assert module.current_stream() == module.default_stream()


@on_gpus
def test_a_compiled_function_runs_in_the_current_stream(device):
    module = module_of(device)
    compiled = torch.compile(lambda x: (x.cumsum(0) + x).flip(0).cumsum(0)[:1] * x)
    streams = [module.default_stream(), module.Stream(), module.Stream()]
    for scale in ROUNDS:
        results = []
        for offset, stream in enumerate(streams):
            with stream:
                results.append(compiled((backlog(device) + offset) * scale))
        module.synchronize()
        expected = [[9 * ((STEPS + offset) * scale) ** 2] * 8 for offset in range(len(streams))]
        assert [result.tolist() for result in results] == expected


@on_gpus
def test_a_compiled_function_that_changes_the_stream_runs_eagerly(device):
    module = module_of(device)
    side = module.Stream()

    @torch.compile
    def in_side_stream(x):
        side.wait_stream(module.current_stream())
        with side:
            y = x + backlog(device)
        module.current_stream().wait_stream(side)
        return y

    with pytest.warns(UserWarning, match="waits for a stream"):
        results = [in_side_stream(torch.full((8,), i, device=device)).tolist() for i in ROUNDS]
    assert results == [[STEPS + i] * 8 for i in ROUNDS]
