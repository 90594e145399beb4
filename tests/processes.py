"""Running scripts in interpreters of their own, for what could crash or hang one."""

import os
import subprocess
import sys
import textwrap


def _environment(variables):
    return {k: str(v) for k, v in {**os.environ, **variables}.items() if v is not None}


def python(*words, under=(), folder=None, input=None, check=True, timeout=180, **variables):
    """Runs `python *words` to its end. `under` is a command in front of it, such as qemu."""
    finished = subprocess.run(
        [*under, sys.executable, *map(str, words)],
        cwd=folder,
        env=_environment(variables),
        input=input,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished


def start(script, device="cpu", **variables):
    """Starts Python with `torch` and `device` in scope. A variable that is None is removed."""
    program = f"import rushlight as torch\ndevice = {device!r}\n{textwrap.dedent(script)}"
    command = [sys.executable, "-c", program]
    return subprocess.Popen(command, env=_environment(variables), stdout=subprocess.PIPE, text=True)


def finish(process, timeout=180):
    try:
        output, _ = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def run(script, device="cpu", **variables):
    return finish(start(script, device, **variables))
