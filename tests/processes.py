"""Running commands, and scripts that could crash or hang an interpreter in one of their own."""

import os
import resource
import subprocess
import sys
import textwrap


def memory_in_use():
    """This process's bytes of address space, and those that are resident."""
    with open("/proc/self/statm") as file:
        return [int(pages) * resource.getpagesize() for pages in file.read().split()[:2]]


def output_of(command, **options):
    """What a command prints, which must succeed. The options are those of `subprocess.run`."""
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def _environment(variables):
    """Scripts can import this module and its neighbours."""
    folders = filter(None, [os.environ.get("PYTHONPATH"), os.path.dirname(__file__)])
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join(folders), **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}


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
