"""The shared library exports its public interface and nothing else."""

import re

from outside import run

from support import BUILD, ROOT, loaded_library


def exported_names():
    """Without their parameters, and with the types of virtual tables in place of those."""
    listing = run("nm", "-D", "--defined-only", "--just-symbols", "--demangle", loaded_library())
    assert "rushlight::sinh(" in listing
    return {
        re.sub(r"^.* (for|to) |\[abi:\w+\]|operator\W.*|\(.*", "", line)
        for line in listing.splitlines()
    }


def test_nothing_of_other_libraries_is_exported():
    assert {
        name for name in exported_names() if not re.search(r"(^| )rushlight(::|_)", name)
    } == set()


def test_every_exported_name_is_in_a_public_header():
    headers = [*(ROOT / "include").rglob("*.h"), *(BUILD / "generated/include").rglob("*.*")]
    code = re.sub(r"//.*", "", "".join(header.read_text() for header in headers))
    public = set(re.findall(r"\w+", code))
    names = exported_names()
    assert {
        name for name in names if not public >= set(re.findall(r"\b[A-Za-z_]\w*", name))
    } == set()
