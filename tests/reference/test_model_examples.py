"""The example programs, with the published weights."""

import subprocess
import sys
from pathlib import Path

import matplotlib.cbook
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples/models"


def run(program, *words):
    command = [sys.executable, EXAMPLES / program, *words, "--device", "cpu"]
    return subprocess.run(command, capture_output=True, text=True)


def test_gpt2_continues_a_well_known_prompt():
    """The greedy text is the one in Hugging Face's article "How to generate text"."""
    finished = run("generate.py", "I enjoy walking with my cute dog", "--tokens", "16")
    ending = ", but I'm not sure if I'll ever be able to walk with my"
    assert finished.stdout == f"I enjoy walking with my cute dog{ending}\n", finished.stderr


def test_resnet_sees_the_uniform_of_an_admiral():
    finished = run("classify.py", matplotlib.cbook.get_sample_data("grace_hopper.jpg", False))
    assert "652  military uniform" in finished.stdout, finished.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["generate.py", "--model", EXAMPLES], "has no config.json"),
        (["generate.py", ""], "the prompt has 0 tokens"),
        (["classify.py", __file__], "cannot identify image"),
    ],
)
def test_a_mistake_gets_one_line(words, message):
    finished = run(*words)
    assert finished.returncode == 1
    assert message in finished.stderr
    assert "Traceback" not in finished.stderr
