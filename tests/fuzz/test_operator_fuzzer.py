"""The calls that the operator fuzzer has found, and a seeded slice of it."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from operator_fuzzer import harness
from operator_fuzzer.worker import memory_cap

from support import ROOT, devices

_FINDINGS = re.findall(
    r"^(cpu|meta|any) (.+)\n  (.+)$",
    Path(__file__).with_name("operator_findings.txt").read_text(),
    re.MULTILINE,
)


@pytest.mark.parametrize(
    ("device", "line", "expected"),
    [
        pytest.param(device, line, expected, id=f"{device}-{number}")
        for number, (where, line, expected) in enumerate(_FINDINGS)
        for device in (devices() if where == "any" else [where])
    ],
)
def test_a_finding_stays_fixed(device, line, expected):
    with contextlib.nullcontext() if device in harness.GPUS else memory_cap():
        outcome = harness.describe(harness.run(line, device))
    assert re.match(expected, outcome)


def fuzz(*arguments, before=""):
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests/fuzz"), *sys.path])
    program = f"{before}\nimport runpy\nrunpy.run_module('operator_fuzzer', run_name='__main__')"
    return subprocess.run(
        [sys.executable, "-c", program, "--workers", "1", *arguments],
        env={**os.environ, "PYTHONPATH": paths, "RUSHLIGHT_EXACT_ALLOCATIONS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_seeded_slice_finds_nothing():
    result = fuzz("--devices", "cpu:3,meta:1", "--count", "8000", "--limit", "20")
    assert result.returncode == 0, result.stdout + result.stderr
    returned = [int(count) for count in re.findall(r"of which (\d+) returned", result.stdout)]
    assert len(returned) == 2
    assert sum(returned) > 4000


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("os.abort()", "Aborted"),
        ("any(iter(int, 1))", "too slow"),
        ("input.data.fill_(7)", "elements of an input have changed"),
        ("os.write(2, b'runtime error')", "something was printed"),
        ("exec('raise MemoryError')", "names no operator"),
    ],
)
def test_a_planted_fault_is_reported(fault, report):
    plant = f"import os, rushlight\nrushlight.nonzero = lambda input, as_tuple: {fault}"
    options = ("--devices", "cpu", "--only", r"torch\.nonzero", "--count", "2", "--limit", "0.1")
    result = fuzz(*options, before=plant)
    assert result.returncode == 1
    assert re.search(r"FINDING on cpu.*\ncall\(lambda a: torch.nonzero", result.stdout)
    assert report in result.stdout
