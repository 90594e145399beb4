"""The code in the README and the manual."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import matplotlib.cbook

from distributed.jobs import SETTINGS
from processes import output_of
from support import BUILD, ROOT, devices

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@dataclass(frozen=True)
class Snippet:
    page: str
    language: str
    text: str

    @property
    def is_program(self):
        return "int main(" in self.text

    @property
    def output(self):
        """What it says that it prints: a comment beside or below a line that prints."""
        found = re.findall(r"(?:print\(|puts\(|std::cout ).*[);]\s+(?:#|//) (.*)", self.text)
        return [line for line in found if not line.endswith(".")]


def snippets(*languages):
    return [
        Snippet(page.name, language, text)
        for page in PAGES
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
        if not languages or language in languages
    ]


def page_of(snippet):
    return snippet.page


def on_a_device_here(text):
    """The manual names GPUs that this machine may lack."""
    return re.sub(r'(?<=")(cuda|vulkan)(?=")|(?<=--device )\w+', devices()[-1], text)


def commands():
    lines = (line for snippet in snippets("sh") for line in snippet.text.splitlines())
    # tests/packages configures, builds and installs.
    kept = (line for line in lines if line and not line.startswith("cmake "))
    return sorted({re.sub(r"\s+# .*", "", line) for line in kept})


def needs_weights(command):
    """tests/reference runs those."""
    return re.search(r"/(generate|classify)\b", command)


# What is appended to a command that would install packages, run this suite, or take minutes.
_SHORTENED = {
    r"\bmake ": "--dry-run",
    r"\bpytest tests/": "--collect-only",
    r"models/train\.py": "--steps 1",
}


def run_command(command, folder):
    """Runs it in what looks like a checkout, with the files that the manual makes up."""
    for path in (*ROOT.iterdir(), BUILD):
        name = "build" if path is BUILD else path.name
        if path is BUILD or name not in ("build", "tests"):
            (folder / name).symlink_to(path)
    if "tests/" in command:
        (folder / "tests").symlink_to(ROOT / "tests")
    else:
        (folder / "tests").mkdir()
        (folder / "tests/test_it.py").write_text(
            "import torch\ndef test_it(): assert torch.ones(1)"
        )
    (folder / "train.py").write_text("import torch\nassert torch.__name__ == 'rushlight'")
    (folder / "book.txt").write_text((ROOT / "LICENSE").read_text())
    shutil.copy(matplotlib.cbook.get_sample_data("grace_hopper.jpg", False), folder / "photo.jpg")

    extras = [extra for pattern, extra in _SHORTENED.items() if re.search(pattern, command)]
    output_of(
        " ".join([on_a_device_here(command), *extras]),
        shell=True,
        cwd=folder,
        env=os.environ | SETTINGS | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
    )
