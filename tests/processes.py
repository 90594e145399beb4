"""Running scripts in interpreters of their own, for what could crash or hang one."""

import os
import subprocess
import sys
import textwrap


def start(script, device="cpu", **variables):
    """Starts Python with `torch` and `device` in scope. A variable that is None is removed."""
    environment = {k: str(v) for k, v in {**os.environ, **variables}.items() if v is not None}
    program = f"import rushlight as torch\ndevice = {device!r}\n{textwrap.dedent(script)}"
    command = [sys.executable, "-c", program]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(process):
    try:
        output, _ = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def run(script, device="cpu", **variables):
    return finish(start(script, device, **variables))
