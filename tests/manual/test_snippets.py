"""Runs the code of the README and the manual."""

import functools
import re
import sys
from pathlib import Path

import pytest

from manual.snippets import (
    PAGES,
    commands,
    needs_weights,
    on_a_device_here,
    page_of,
    run_command,
    snippets,
)
from processes import output_of
from support import BUILD, ROOT, devices

CONTEXT = (Path(__file__).parent / "context.py").read_text()
PYTHON_PAGES = sorted({snippet.page for snippet in snippets("python")})
COMPILED = snippets("c", "cpp", "toml")


def test_every_snippet_is_in_a_language_that_is_run():
    assert {s.language for s in snippets()} <= {"python", "c", "cpp", "toml", "sh", "cmake", "text"}


@pytest.mark.parametrize("page", PYTHON_PAGES)
def test_the_python_of_a_page_runs_from_top_to_bottom(page, tmp_path):
    found = [snippet for snippet in snippets("python") if snippet.page == page]
    source = "\n".join(snippet.text for snippet in found)
    if "accelerator" in source and devices() == ["cpu"]:
        pytest.skip("the CPU has no streams")
    context = "" if "import rushlight" in source else CONTEXT
    printed = output_of([sys.executable, "-c", context + on_a_device_here(source)], cwd=tmp_path)
    assert [line for s in found for line in s.output if line not in printed.splitlines()] == []


# tests/project/test_install.py builds the README's.
@pytest.mark.parametrize(
    "snippet", [s for s in COMPILED if s.is_program and s.page != "README.md"], ids=page_of
)
def test_a_whole_program_prints_what_it_says(snippet, tmp_path):
    (source := tmp_path / f"main.{snippet.language}").write_text(snippet.text)
    compiler = ["cc", "-std=c99"] if snippet.language == "c" else ["c++", "-std=c++20"]
    headers = [f"-I{ROOT}/include", f"-I{BUILD}/generated/include"]
    library = [f"-L{BUILD}/src", f"-Wl,-rpath,{BUILD}/src", "-lrushlight"]
    output_of([*compiler, source, *headers, *library, "-Wl,--allow-shlib-undefined"], cwd=tmp_path)
    assert output_of(["./a.out"], cwd=tmp_path).splitlines() == snippet.output != []


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(line, marks=[pytest.mark.sweep] * ("tests/" in line or "examples/" in line))
        for line in commands()
        if not needs_weights(line)
    ],
)
def test_a_command_succeeds(command, tmp_path):
    run_command(command, tmp_path)


def without_spaces(text):
    return re.sub(r"\s+", "", text)


@functools.cache
def built_sources():
    patterns = ("ops/*.toml", "src/**/*.h", "src/**/*.cpp", "tests/**/*.cpp", "examples/**/*.cpp")
    return [without_spaces(path.read_text()) for glob in patterns for path in ROOT.glob(glob)]


@pytest.mark.parametrize("snippet", [s for s in COMPILED if not s.is_program], ids=page_of)
def test_a_fragment_is_part_of_a_source_that_the_suite_runs(snippet):
    """Those that are not the library's own code are in the C++ tests of this folder."""
    text = re.sub(r"#include <(rushlight/.*)>", r'#include "\1"', snippet.text)
    parts = [without_spaces(part) for part in re.split(r"\n\n|\n(?=#include)", text)]
    assert any(all(part in source for part in parts) for source in built_sources())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert [page.name for page in manual if f"docs/{page.name}" not in readme.read_text()] == []
