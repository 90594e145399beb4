"""Reads the C interface's declarations, as a compiler sees them."""

import functools
import re
import subprocess

from support import BUILD, ROOT


@functools.cache
def preprocessed():
    command = ["cc", "-E", "-P", f"-I{ROOT}/include", f"-I{BUILD}/generated/include"]
    text = subprocess.check_output([*command, "-"], input="#include <rushlight/c_api.h>", text=True)
    text = text.replace("_Bool", "bool")
    return " ".join(text[text.index("typedef int32_t RushlightStatus") :].split())


def prototypes():
    """Each function's name, with the types of its result and then of its parameters."""
    found = re.findall(r'visibility\("default"\)\)\) (.+?) (\w+)\((.*?)\);', preprocessed())
    return {
        name: [result, *(re.sub(r" \w+$|(?<=\(\*)\w+", "", p.strip()) for p in listed.split(","))]
        for result, name, listed in found
    }


def declarations():
    """A line for each function, constant and type that a compiled program relies on."""
    yield from (
        f"{types[0]} {name}({', '.join(types[1:])})" for name, types in prototypes().items()
    )
    yield from re.findall(r"RUSHLIGHT_\w+ = \d+", preprocessed())
    yield from re.findall(r"typedef (?:[^;{]|\{.*?\})+(?=;)", preprocessed())
    yield from re.findall(r"static inline (.+?\))", preprocessed())
