"""examples/models/train.py, stopped and resumed."""

import rushlight as torch
from processes import python
from support import ROOT

TRAIN = ROOT / "examples/models/train.py"
STEPS = 30
STOP = 3

# Ctrl-C comes inside a step: after the optimiser's, and before the schedule's.
INTERRUPTED = f"""
import itertools, signal, sys
from rushlight.optim.optimizer import register_optimizer_step_post_hook
sys.path.insert(0, {str(TRAIN.parent)!r})
import train
steps = itertools.count(1)
def interrupt(*_):
    if next(steps) == {STOP}:
        signal.raise_signal(signal.SIGINT)
register_optimizer_step_post_hook(interrupt)
train.main()
"""


def options(checkpoint, steps=STEPS):
    return ["--device", "cpu", "--steps", steps, "--checkpoint", checkpoint]


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    whole, broken = tmp_path / "whole.pt", tmp_path / "broken.pt"
    assert f"step {STEPS} of" in python(TRAIN, *options(whole)).stdout
    python("-c", INTERRUPTED, *options(broken))
    assert torch.load(broken)["schedule"]["last_epoch"] == STOP
    assert f"step {STEPS} of" in python(TRAIN, *options(broken)).stdout

    expected, actual = (torch.load(path)["model"] for path in (whole, broken))
    assert all(torch.equal(actual[name], expected[name]) for name in expected)


def test_the_checkpoint_of_another_run_is_left_alone(tmp_path):
    checkpoint = tmp_path / "run.pt"
    python(TRAIN, *options(checkpoint, steps=1))
    before = checkpoint.read_bytes()
    on_other_text = python(TRAIN, TRAIN, *options(checkpoint, steps=1), check=False)
    assert "name another --checkpoint" in on_other_text.stderr
    assert checkpoint.read_bytes() == before
