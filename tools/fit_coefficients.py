"""Usage: python tools/fit_coefficients.py [HEADER ...]

Writes the named headers of coefficients in src/math, or all. It needs mpmath and clang-format.
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import mpmath as mp
from coefficients import activations, airy, bessel, elementary, special
from coefficients.fitting import DOUBLE, FLOAT, Format

HEADERS = {
    "coefficients.h": ("Coefficients", "#include <cstdint>", elementary.members),
    "special_coefficients.h": ("SpecialCoefficients", "", special.members),
    "bessel_coefficients.h": ("BesselCoefficients", "", bessel.members),
    "airy_coefficients.h": ("AiryCoefficients", "", airy.members),
    "activation_coefficients.h": ("ActivationCoefficients", "", activations.members),
}


def write_header(
    name: str, struct: str, includes: str, members: Callable[[Format], list[str]]
) -> None:
    parts = [
        "#pragma once",
        "// Written by tools/fit_coefficients.py. Polynomials start at the constant term.",
        includes,
        "namespace rushlight::math {",
        f"template <class T>\nstruct {struct};",
        *(
            "\n".join([f"template <>\nstruct {struct}<{fmt.name}> {{", *members(fmt), "};"])
            for fmt in (FLOAT, DOUBLE)
        ),
        "}  // namespace rushlight::math\n",
    ]
    path = Path(__file__).parents[1] / "src" / "math" / name
    path.write_text("\n\n".join(parts), encoding="utf-8")
    subprocess.run(["clang-format", "-i", path], check=True)


def main(names: list[str]) -> str | None:
    if not set(names) <= HEADERS.keys():
        return f"{__doc__}\nThe headers are {', '.join(HEADERS)}."
    mp.mp.prec = 300
    for name in names or HEADERS:
        write_header(name, *HEADERS[name])
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
