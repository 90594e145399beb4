"""Each stated limit holds in a process with little memory and time. See hostile_inputs.py."""

import json
import re

import hostile_inputs

from processes import python
from support import limits_address_space


@limits_address_space
def test_hostile_inputs_are_refused_within_a_cap_on_memory_and_time():
    outcomes = json.loads(python(hostile_inputs.__file__).stdout)
    unexpected = {
        name: outcomes[name]
        for name, (_, words) in hostile_inputs.CASES.items()
        if not re.search(words, outcomes[name]) or len(outcomes[name]) > 1000
    }
    assert unexpected == {}
