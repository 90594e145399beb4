"""Usage: PYTHONPATH=.:tests:tests/fuzz python -m operator_fuzzer, or `make fuzz-operators`."""

import argparse
import math
import os
import re
import sys

from operator_fuzzer import harness
from operator_fuzzer.supervisor import Campaign
from operator_fuzzer.targets import all_targets


def parse_options(arguments):
    parser = argparse.ArgumentParser(
        prog="operator_fuzzer",
        description="Calls every operator with hostile arguments. To repeat a finding, give its "
        "device and its --line. If it depends on the calls just before it, give its device and "
        "seed, its number as --first, and --count 1.",
    )
    add = parser.add_argument
    add("--devices", default="cpu:4,meta:1", help="their names, and their shares of the calls")
    add("--count", type=int, default=1_000_000, help="the calls on all devices together")
    add("--workers", type=int, default=len(os.sched_getaffinity(0)))
    add("--seed", type=int, default=0)
    add("--first", type=int, default=0, help="the number of the first call")
    add("--only", default="", help="a pattern for the names of targets")
    add("--limit", type=float, default=5, help="seconds of CPU time for one call")
    add("--seconds", type=float, default=math.inf, help="the most time to spend on each device")
    add("--verbose", action="store_true", help="print each call and its outcome")
    add("--line", help="make this one call, in this process and without limits")
    options = parser.parse_args(arguments)
    options.console = os.dup(1)
    return options


def main(arguments):
    options = parse_options(arguments)
    items = (item.partition(":") for item in options.devices.split(","))
    shares = {device: float(share or 1) for device, _, share in items}
    if options.line:
        for device in shares:
            print(device, harness.describe(harness.run(options.line, device)))
        return 0
    targets = [target for target in all_targets() if re.search(options.only, target.name)]
    findings = 0
    for device, share in shares.items():
        count = math.ceil(options.count * share / sum(shares.values()))
        campaign = Campaign(options, targets, device, count)
        campaign.run()
        print(campaign.summary())
        findings += campaign.findings
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
