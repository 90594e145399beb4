"""Runs the parsers' fuzzers one after the other, each for some seconds of CPU time."""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from seeds import TARGETS

HERE = Path(__file__).parent


def command_for(name, programs, folder):
    """Writes the fuzzer's seeds and dictionary. Its corpus keeps what earlier runs found."""
    make_seeds, words, most_bytes = TARGETS[name]
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make_seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    # libFuzzer takes words of up to 64 bytes.
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words if len(word) <= 64)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    script = HERE / f"{name}_fuzzer.py"
    # Clang may link libFuzzer's C++ library ahead of the sanitizer's, which has to come first.
    runtime = (programs.parents[1] / "asan.so").resolve()
    program = ["env", f"LD_PRELOAD={runtime}", programs / f"{name}_fuzzer"]
    return [
        *([sys.executable, script] if script.exists() else program),
        *(f"-dict={folder}/words", f"-max_len={most_bytes}", f"-artifact_prefix={folder}/"),
        *("-print_final_stats=1", "-report_slow_units=600", corpus),
    ]


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(name, programs, folder, seconds):
    """Whether it found nothing."""
    command, spent = command_for(name, programs, folder), 0
    with (folder / "log").open("w") as log:
        fuzzer = subprocess.Popen(command, stdout=log, stderr=log)
        while fuzzer.returncode is None:
            if (spent := cpu_seconds(fuzzer)) >= seconds:
                fuzzer.send_signal(signal.SIGUSR1)  # libFuzzer then ends in good order.
            with contextlib.suppress(subprocess.TimeoutExpired):
                fuzzer.wait(1)
    report = (folder / "log").read_text(errors="replace")
    if fuzzer.returncode != 0:
        print(report[-6000:], f"{name}: FAILED after {spent:.0f} s; see {folder}", flush=True)
        return False
    count = re.search(r"number_of_executed_units: (\d+)", report)[1]
    print(f"{name}: no finding in {count} inputs and {spent:.0f} s of CPU time", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--programs", type=Path, default="build-address/tests/fuzz")
    parser.add_argument("--corpora", type=Path, default="build-address/corpora")
    options = parser.parse_args()
    passed = [
        run(name, options.programs, options.corpora / name, options.seconds)
        for name in options.targets or TARGETS
    ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
