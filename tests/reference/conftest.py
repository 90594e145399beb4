"""Options of the comparison with PyTorch's samples, and its summary."""

import os
import random
from collections import defaultdict

import pytest

from sections import SECTION_OF

# Otherwise PyTorch's idle threads spin, on the cores that the other workers need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_addoption(parser):
    parser.addoption("--ops", default="", help="only these of op_db, as in add,sum or science")
    parser.addoption("--share", type=float, default=1, help="a seeded share of the op_db tests")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    share = config.getoption("--share")
    items[:] = [
        item
        for item in items
        if item.path.name not in ("test_op_db.py", "test_autocast_dtypes.py")
        or random.Random(item.name).random() < share
    ]


def pytest_terminal_summary(terminalreporter):
    """For each device and section, the operators that passed every test that ran."""
    tried, failed = defaultdict(set), defaultdict(set)
    for outcome in ("passed", "failed"):
        for report in terminalreporter.stats.get(outcome, []):
            for key, value in report.user_properties:
                if key == "operator":
                    device, name = value
                    group = f"{device}, {SECTION_OF[name]}"
                    tried[group].add(name)
                    failed[group] |= {name} if outcome == "failed" else set()
    for group, names in sorted(tried.items()):
        agreeing = len(names - failed[group])
        terminalreporter.write_line(
            f"{group}: {agreeing} of {len(names)} operators agree with op_db "
            f"({agreeing / len(names):.1%}) {' '.join(sorted(failed[group]))}"
        )
