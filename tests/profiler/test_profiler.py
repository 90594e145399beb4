"""The profiler's calls, sums, schedules and traces. No test here expects a speed."""

import collections
import gzip
import json
import math
import threading
import time

import pytest

import rushlight as torch
from rushlight.profiler import ProfilerAction, ProfilerActivity, profile, record_function, schedule


def by_key(rows):
    return {row.key: row for row in rows}


def outermost(recorded):
    return [event.name for event in recorded.events() if event.cpu_parent is None]


def test_calls_nest_and_their_times_add_up(device):
    x = torch.ones(4, 4, device=device, requires_grad=True)
    with profile() as recorded, record_function("step"):
        time.sleep(0.002)
        (x @ x).sinh().sum().backward()
    step, *rest = recorded.events()
    names = [child.name for child in step.cpu_children]
    assert names[:3] == ["aten::matmul", "aten::sinh", "aten::sum"]
    assert "aten::cosh" in [c.name for c in by_key(rest)["SinhBackward0"].cpu_children]
    assert step.self_cpu_time_total >= 2000
    for event in rest:
        around = event.cpu_parent.time_range
        assert around.start <= event.time_range.start <= event.time_range.end <= around.end
    assert recorded.events().self_cpu_time_total == pytest.approx(step.cpu_time_total)
    own = sum(event.self_device_time_total for event in recorded.events())
    assert own == pytest.approx(step.device_time_total)
    assert (own > 0) == (device != "cpu")


def test_device_time_goes_to_the_call_that_queued_the_work(device):
    host = torch.ones(64, 64)
    with profile() as recorded:
        (host.to(device).t() * 2).cpu()
    rows = by_key(recorded.key_averages())
    kinds = [kernel.name for event in recorded.events() for kernel in event.kernels]
    assert kinds == ([] if device == "cpu" else ["upload", "kernel", "download"])
    assert rows["aten::t"].device_time_total == 0
    assert (rows["aten::mul"].self_cuda_time_total > 0) == (device != "cpu")
    with profile(activities=[ProfilerActivity.CPU]) as recorded:
        host.to(device) * 2
    assert recorded.key_averages().total_average().device_time_total == 0


def test_more_work_than_is_kept_pending_is_all_timed(device):
    x = torch.zeros(1, device=device)
    with profile() as recorded:
        for _ in range(1100):
            x.add_(1)
    assert x.item() == 1100
    assert [len(event.kernels) for event in recorded.events()] == [int(device != "cpu")] * 1100


def test_memory_is_what_a_call_takes_and_keeps(device):
    x, out = torch.ones(1000, device=device), torch.empty(0, device=device)
    with profile(profile_memory=True) as recorded, record_function("block"):
        kept = x.exp()
        x.sin()
        torch.cos(x, out=out)
        kept.neg_()
    usage = "cpu_memory_usage" if device == "cpu" else "device_memory_usage"
    rows = by_key(recorded.key_averages())
    totals = {key: getattr(row, usage) for key, row in rows.items()}
    taken = dict.fromkeys(["aten::exp", "aten::sin", "aten::cos"], 4000)
    assert totals == {"block": 8000, "aten::neg_": 0, **taken}
    assert getattr(rows["block"], f"self_{usage}") == -4000
    assert f"Self {device.upper()} Mem" in recorded.key_averages().table()


def test_sums_group_by_name_and_shapes():
    a, b = torch.ones(2, 3), torch.ones(3)
    with profile(record_shapes=True) as recorded:
        a + b, a + b, b + 1, torch.linalg.norm(b)
    assert outermost(recorded)[-1] == "aten::linalg_norm"
    added = by_key(recorded.key_averages())["aten::add"]
    assert (added.count, added.cpu_time * 3) == (3, pytest.approx(added.cpu_time_total))
    grouped = recorded.key_averages(group_by_input_shape=True)
    assert [(row.count, row.input_shapes) for row in grouped[:2]] == [
        (2, [[2, 3], [3], []]),
        (1, [[3], [], []]),
    ]
    assert "[[2, 3], [3], []]" in grouped.table()
    assert grouped.total_average().count == len(recorded.events())


def test_the_table_sorts_and_cuts():
    with profile() as recorded:
        for name in ["once", "\xe9" * 70, "\xe9" * 70, "thrice", "thrice", "thrice"]:
            with record_function(name):
                pass
    sums = recorded.key_averages()
    lines = sums.table(sort_by="count", row_limit=2, max_name_column_width=10).splitlines()
    assert [line.split()[0] for line in lines[3:-2]] == ["thrice", "\xe9" * 7 + "..."]
    assert len({len(line) for line in lines[:-1]}) == 1
    assert lines[-1].startswith("Self CPU time total: ")
    slowest = max(sums, key=lambda row: row.cpu_time_total)
    assert sums.table(sort_by="cpu_time_total").splitlines()[3].startswith(slowest.key[:50])
    assert "once" in sums.table(sort_by="self_cuda_time_total", row_limit=-1)
    with pytest.raises(ValueError, match="sort_by is 'speed'; expected one of count, cpu_time"):
        sums.table(sort_by="speed")


def test_the_trace_has_nested_slices_on_a_track_for_each_stream(device, tmp_path):
    name = 'a "b" \\ \n\x01 \u2603'
    x = torch.ones(64, device=device)
    side = getattr(torch, device).Stream()
    with profile(record_shapes=True, profile_memory=True) as recorded, record_function(name):
        kept = x.exp()
        side.wait_stream(getattr(torch, device).current_stream())
        with getattr(torch, device).stream(side):
            kept.mul_(2)
    recorded.export_chrome_trace(tmp_path / "trace.json")
    recorded.export_chrome_trace(tmp_path / "trace.json.gz")
    written = (tmp_path / "trace.json").read_bytes()
    assert gzip.decompress((tmp_path / "trace.json.gz").read_bytes()) == written

    phases = collections.defaultdict(list)
    for event in json.loads(written)["traceEvents"]:
        phases[event["ph"]].append(event)
    tracks = {e["tid"]: e["args"]["name"] for e in phases["M"] if e["name"] == "thread_name"}
    block, exp, mul, *work = phases["X"]
    assert [e["name"] for e in (block, exp, mul)] == [name, "aten::exp", "aten::mul_"]
    assert (tracks[block["tid"]], exp["args"]) == ("host", {"Input Dims": [[64]]})
    assert block["ts"] < exp["ts"] < exp["ts"] + exp["dur"] < mul["ts"] < block["ts"] + block["dur"]
    assert [e["args"] for e in phases["C"]] == [{"bytes": 256}]
    if device == "cpu":
        assert work == []
        return
    assert [e["name"] for e in work] == ["aten::exp", "aten::mul_"]
    assert tracks[work[0]["tid"]] == "stream 0" != tracks[work[1]["tid"]]
    assert exp["ts"] < work[0]["ts"] < work[1]["ts"]
    assert [e["id"] for e in phases["s"]] == [e["id"] for e in phases["f"]] == [1, 2]


def test_a_schedule_picks_the_steps():
    plan = schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=2, skip_first_wait=1)
    assert [plan(step).value for step in range(12)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 0, 0]
    seen = []

    def on_ready(ready):
        steps = [event for event in ready.events() if event.cpu_parent is None]
        seen.append((ready.step_num, [step.trace_name[-2:] for step in steps]))
        assert by_key(ready.key_averages())["ProfilerStep*"].count == len(steps)

    with profile(schedule=plan, on_trace_ready=on_ready) as recorded:
        for _ in range(7):
            recorded.step()
        assert recorded.current_action is ProfilerAction.RECORD
    assert seen == [(5, ["#3", "#4"]), (7, ["#7"])]
    with pytest.raises(ValueError, match="active=0"):
        schedule(wait=1, warmup=1, active=0)


def test_cycles_accumulate_and_go_to_a_folder(tmp_path):
    handler = torch.profiler.tensorboard_trace_handler(tmp_path / "log", "worker")
    plan = schedule(wait=1, warmup=0, active=1)
    with profile(schedule=plan, on_trace_ready=handler, acc_events=True) as recorded:
        for _ in range(4):
            torch.ones(1)
            recorded.step()
    assert by_key(recorded.key_averages())["aten::ones"].count == 2
    assert len(list(tmp_path.glob("log/worker.*.pt.trace.json"))) == 2


def test_the_older_spelling_and_decorators():
    @record_function("countdown")
    def countdown(n):
        return n and countdown(n - 1)

    countdown(1)
    with torch.autograd.profiler.profile() as recorded:
        countdown(2)
    assert [len(event.cpu_children) for event in recorded.function_events] == [1, 1, 0]
    assert recorded.table(top_level_events_only=True).count("countdown") == 1
    with torch.autograd.profiler.profile(enabled=False) as nothing:
        assert nothing is None


def test_blocks_may_fail_or_end_in_any_order():
    before, first, second, after = map(record_function, ["before", "first", "second", "after"])
    before.__enter__()
    with profile() as recorded:
        with pytest.raises(RuntimeError, match=r"^mm: "):
            torch.mm(torch.ones(1), torch.ones(1))
        first.__enter__(), second.__enter__()
        before.__exit__(), first.__exit__()
        after.__enter__()
        second.__exit__()
        torch.zeros(1)
    with profile() as later:
        after.__exit__()
    assert outermost(recorded)[-3:] == ["aten::mm", "first", "after"]
    assert [event.name for event in by_key(recorded.events())["after"].cpu_children] == [
        "aten::zeros"
    ]
    assert later.events() == []


def test_a_profile_may_stop_inside_an_operator():
    x = torch.ones(1, requires_grad=True)
    recorded = profile()

    def pack(tensor):
        recorded.stop()
        with profile() as inner:
            torch.zeros(1)
        assert outermost(inner) == ["aten::zeros"]
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor), recorded:
        x.sin()
    assert outermost(recorded) == ["aten::sin"]


def test_a_profile_belongs_to_one_thread():
    others = []

    def work():
        with profile() as own:
            torch.zeros(1)
        others.extend(outermost(own))

    with profile() as recorded:
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        torch.ones(1)
        with pytest.raises(RuntimeError, match="being profiled already"):
            profile().start()
        with pytest.raises(RuntimeError, match="key_averages: the profile has no results yet"):
            recorded.key_averages()
    assert (outermost(recorded), others) == (["aten::ones"], ["aten::zeros"])

    profile().start()  # Dropped without a stop.
    with profile() as recorded:
        torch.ones(1)
    assert outermost(recorded) == ["aten::ones"]


def test_compiled_functions_show_their_operators_and_then_their_passes(device):
    x = torch.ones(8, 8, device=device)
    compiled = torch.compile(lambda x: ((x + 1) * 2 @ x).sin().exp())
    with profile() as recorded:
        for call in range(6):
            with record_function(str(call)):
                result = compiled(x)
    assert result[0, 0].item() == pytest.approx(math.exp(math.sin(32)))
    first, last = (by_key(recorded.events())[call] for call in "05")
    assert {"aten::add", "aten::exp"} <= {event.name for event in first.cpu_children}
    names = {event.name for event in last.cpu_children}
    assert names <= {"compiled.fused", "compiled.graph", "aten::mm"}
    assert names - {"aten::mm"}
    assert (last.device_time_total > 0) == (device != "cpu")


def test_a_compiled_function_that_profiles_runs_eagerly():
    @torch.compile
    def profiled(x):
        with profile() as recorded:
            x.neg()
        return outermost(recorded)

    with pytest.warns(UserWarning, match="starts a profile"):
        assert profiled(torch.ones(1)) == profiled(torch.ones(1)) == ["aten::neg"]

    outlasting = profile()
    with pytest.warns(UserWarning, match="starts a profile"):
        torch.compile(outlasting.start)()
    with pytest.raises(RuntimeError, match="began in a compiled function"):
        outlasting.stop()


def test_limits_are_told():
    x = torch.ones(1)
    with pytest.warns(UserWarning, match="last 7 records"), profile(max_records=3) as recorded:
        [x.neg_() for _ in range(10)]
    assert len(recorded.events()) == 3
    with pytest.warns(UserWarning, match="with_stack will record nothing"):
        profile(with_stack=True)
    with pytest.raises(ValueError, match="activities"):
        profile(activities=["cpu"])
