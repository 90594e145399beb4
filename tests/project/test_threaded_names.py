"""`make sanitize-threads` picks its tests by name, so a test that starts threads must say so."""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]
TEST = re.compile(r"^TEST(?:_[FP])?\((.*?)\) \{$(.*?)^\}$", re.MULTILINE | re.DOTALL)
STARTS_THREADS = re.compile(r"std::(j?thread|async)\b|in_threads\(")


def test_a_cpp_test_that_starts_threads_has_the_word_in_its_name():
    names = [
        name
        for path in TESTS.rglob("*_test.cpp")
        # Those replace operator new, which ThreadSanitizer does not allow.
        if path.parent.name != "faults"
        for name, body in TEST.findall(path.read_text())
        if STARTS_THREADS.search(body)
    ]
    assert names
    assert [name for name in names if "Thread" not in name] == []
