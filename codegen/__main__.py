"""Usage: python -m codegen SCHEMA_FOLDER OUTPUT_FOLDER"""

import sys
from collections.abc import Iterator
from pathlib import Path

from codegen import cpp_api, cpp_dispatch, cpp_maps, python_bindings, python_stubs
from codegen.schema import Operator, load_schema
from codegen.signature import SchemaError


def generate(operators: list[Operator]) -> Iterator[tuple[str, str]]:
    """Each file's path below the output folder, and its text."""
    yield "include/rushlight/generated/functions.h", cpp_api.functions_header(operators)
    yield "include/rushlight/generated/methods.inc", cpp_api.method_declarations(operators)
    yield "src/generated/map_function.h", cpp_maps.function_header(operators)
    yield "src/generated/map_bodies.h", cpp_maps.bodies_header(operators)
    for family in sorted({op.family for op in operators}):
        members = [op for op in operators if op.family == family]
        yield f"src/generated/{family}_parts.h", cpp_dispatch.parts_header(members)
        yield f"src/generated/{family}.cpp", cpp_dispatch.definitions(family, members)
    in_python = [op for op in operators if op.in_python and op.forms]
    yield "python/operators.cpp", python_bindings.source(in_python)
    for name, text in python_stubs.stubs(in_python):
        yield f"python/rushlight/_C/{name}", text


def write_if_changed(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that nothing that includes it is compiled again."""
    comment = "#" if path.suffix in (".py", ".pyi") else "//"
    text = f"{comment} Generated from the operator schema. Do not edit.\n\n{text}\n"
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main(arguments: list[str]) -> str | None:
    if len(arguments) != 2:
        return __doc__
    schema_folder, output_folder = map(Path, arguments)
    try:
        operators = load_schema(schema_folder)
    except SchemaError as error:
        return str(error)
    for path, text in generate(operators):
        write_if_changed(output_folder / path, text)
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
