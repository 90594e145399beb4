"""The example programs, with the published weights."""

import subprocess
import sys

import matplotlib.cbook
import pytest

from manual.snippets import commands, needs_weights, run_command
from support import BUILD, ROOT

EXAMPLES = ROOT / "examples/models"


def run(program, *words):
    is_python = program.endswith(".py")
    start = [sys.executable, EXAMPLES / program] if is_python else [BUILD / "examples" / program]
    return subprocess.run([*start, *words, "--device", "cpu"], capture_output=True, text=True)


@pytest.mark.parametrize("program", ["generate.py", "generate"])
def test_gpt2_continues_a_well_known_prompt(program):
    """The greedy text is the one in Hugging Face's article "How to generate text"."""
    finished = run(program, "I enjoy walking with my cute dog", "--tokens", "16")
    ending = ", but I'm not sure if I'll ever be able to walk with my"
    assert finished.stdout == f"I enjoy walking with my cute dog{ending}\n", finished.stderr


def test_both_languages_find_as_many_tokens_in_a_hard_text():
    text = "It's  na\u00efve\t\u4e16\u754c 12345\u00b2 \U0001f56f\n\n<|endoftext|>DON'T\u00a0  "
    text += (EXAMPLES / "gpt2.py").read_text()
    python, cpp = (
        run(name, text).stderr.rpartition(": ")[2] for name in ("generate.py", "generate")
    )
    assert python.startswith("the prompt has")
    assert cpp == python


@pytest.mark.parametrize("program", ["classify.py", "classify"])
def test_resnet_sees_the_uniform_of_an_admiral(program):
    finished = run(program, matplotlib.cbook.get_sample_data("grace_hopper.jpg", False))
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


@pytest.mark.sweep
@pytest.mark.parametrize("command", list(filter(needs_weights, commands())))
def test_a_command_of_the_manual_succeeds(command, tmp_path):
    run_command(command, tmp_path)
