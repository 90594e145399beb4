"""Usage: python -m codegen SCHEMA_FOLDER OUTPUT_FOLDER"""

import sys
from collections.abc import Iterator
from pathlib import Path

from codegen import c_api, cpp_api, cpp_dispatch, cpp_maps, python_bindings, python_stubs
from codegen.autocast import with_autocast
from codegen.python_api import PYTHON_TAGS, with_self_first
from codegen.schema import AUTOCAST_FILE, Operator, by_family, load_schema, read_tables
from codegen.signature import TYPES, SchemaError


def generate(operators: list[Operator]) -> Iterator[tuple[str, str]]:
    """Each file's path below the output folder, and its text."""
    yield "include/rushlight/generated/functions.h", cpp_api.functions_header(operators)
    yield "include/rushlight/generated/methods.inc", cpp_api.method_declarations(operators)
    tags = [type_.tag for type_ in TYPES.values()]
    yield "src/generated/parameter_type.h", cpp_api.parameter_type_header("rushlight", tags)
    yield "src/generated/visit_argument.h", cpp_api.argument_visitor_header()
    for family, members in by_family(operators).items():
        yield f"src/generated/{family}_parts.h", cpp_dispatch.parts_header(members)
        yield f"src/generated/{family}.cpp", cpp_dispatch.definitions(family, members)

    maps = by_family(op for op in operators if op.kind == "map")
    yield "src/generated/map_function.h", cpp_maps.function_header(maps)
    for family, members in maps.items():
        yield f"src/generated/cpu/{family}.cpp", cpp_maps.cpu_source(family, members)
        yield f"src/generated/gpu/{family}.cpp", cpp_maps.gpu_source(family, members)

    in_c = by_family(op for op in operators if op.c_name)
    yield "include/rushlight/generated/c_operators.h", c_api.header(in_c)
    for family, members in in_c.items():
        yield f"src/generated/c_api/{family}.cpp", c_api.source(members)

    in_python = list(with_self_first(op for op in operators if op.in_python and op.forms))
    families = by_family(in_python)
    yield "python/parameter_type.h", cpp_api.parameter_type_header("rushlight::python", PYTHON_TAGS)
    yield "python/families.cpp", python_bindings.index(families)
    for family, members in families.items():
        yield f"python/{family}_operators.cpp", python_bindings.source(family, members)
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
        if (lists := schema_folder / AUTOCAST_FILE).exists():
            operators = with_autocast(operators, read_tables(lists))
    except SchemaError as error:
        return str(error)
    files = {output_folder / path: text for path, text in generate(operators)}
    for path, text in files.items():
        write_if_changed(path, text)
    # The build compiles every source that it finds there.
    for stale in set(output_folder.rglob("*.cpp")) - files.keys():
        stale.unlink()
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
