"""examples/models/train.py, stopped and resumed."""

import signal
import subprocess
import sys

import rushlight as torch
from support import ROOT

TRAIN = ROOT / "examples/models/train.py"
STEPS = 30


def start(checkpoint, *text, steps=STEPS):
    options = ["--device", "cpu", "--steps", str(steps), "--checkpoint", checkpoint]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, TRAIN, *text, *options], text=True, **pipes)


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    whole, broken = tmp_path / "whole.pt", tmp_path / "broken.pt"
    assert f"step {STEPS} of" in start(whole).communicate()[0]

    run = start(broken)
    bar = ""
    while "loss=" not in bar:
        bar += run.stderr.read(1) or "loss="
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert run.returncode == 0
    assert 0 < torch.load(broken)["schedule"]["last_epoch"] < STEPS

    assert f"step {STEPS} of" in start(broken).communicate()[0]
    expected, actual = (torch.load(path)["model"] for path in (whole, broken))
    assert all(torch.equal(actual[name], expected[name]) for name in expected)


def test_the_checkpoint_of_another_run_is_left_alone(tmp_path):
    checkpoint = tmp_path / "run.pt"
    start(checkpoint, steps=1).communicate()
    before = checkpoint.read_bytes()
    assert "name another --checkpoint" in start(checkpoint, TRAIN, steps=1).communicate()[1]
    assert checkpoint.read_bytes() == before
