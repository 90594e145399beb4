"""Runs a PyTorch program with `torch` resolved to rushlight."""

import argparse
import builtins
import os
import runpy
import sys

from rushlight import _launcher

_USAGE = "python -m rushlight [option ...] (script.py | -m module | -c code) [argument ...]"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m rushlight", _USAGE, __doc__, allow_abbrev=False)
    parser.add_argument(
        "--device", help='what the program\'s "cuda" means: vulkan, vulkan:1, cuda:1 or cpu'
    )
    parser.add_argument(
        "--placeholders",
        action="store_true",
        help="lets the program name missing dtypes and classes, as transformers does on import",
    )
    program = parser.add_mutually_exclusive_group(required=True)
    program.add_argument("script", nargs="?", help="runs a file, or with - the standard input")
    program.add_argument("-m", dest="module", help="runs a module, such as pytest")
    program.add_argument("-c", dest="code", help="runs a string of Python")
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The launcher's words up to the program's name, and the program's own."""
    for position, word in enumerate(arguments):
        is_joined = word.startswith(("-m", "-c")) and len(word) > 2
        is_name = word == "-" or not word.startswith("-")
        if is_joined or (is_name and arguments[position - 1 : position] != ["--device"]):
            return arguments[: position + 1], arguments[position + 1 :]
    return arguments, []


def main() -> None:
    parser = _parser()
    own, passed_on = _split(sys.argv[1:])
    options = parser.parse_args(own)
    if options.script not in (None, "-") and not os.path.exists(options.script):
        parser.error(f"there is no file {options.script!r}")
    try:
        _launcher.install(options.device, options.placeholders)
    except RuntimeError as error:
        parser.error(f"--device {options.device}: {error}")
    _launcher.extend_to_child_processes(options.device, options.placeholders)

    sys.argv = [options.script or options.module or "-c", *passed_on]
    if options.script == "-":
        _run_code(sys.stdin.buffer.read(), "<stdin>")
    elif options.script is not None:
        _run_script(options.script)
    elif options.module is not None:
        runpy.run_module(options.module, run_name="__main__", alter_sys=True)
    else:
        _run_code(options.code, "<string>")


def _run_code(code: str | bytes, source: str, **members: object) -> None:
    # Unlike runpy's, this module outlives its last line, for threads and exit handlers.
    module = sys.modules["__main__"] = type(sys)("__main__")
    vars(module).update(members, __builtins__=builtins)
    exec(compile(code, source, "exec"), vars(module))


def _run_script(path: str) -> None:
    # Python put the working folder first, where a script expects its own.
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or path.endswith((".pyc", ".pyz", ".zip")):
        runpy.run_path(path, run_name="__main__")
        return
    with open(path, "rb") as file:
        code = file.read()
    path = os.path.abspath(path)
    _run_code(code, path, __file__=path)


if __name__ == "__main__":
    main()
