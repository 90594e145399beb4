"""The operators that are compared, by their names in op_db."""

from pathlib import Path

SECTIONS = {
    section: Path(__file__).with_name(f"{section}_operators.txt").read_text().split()
    for section in ("core", "science", "nn")
}
SECTION_OF = {name: section for section, names in SECTIONS.items() for name in names}


def chosen(option):
    """The names that a list of operators and sections stands for; all if it is empty."""
    words = option.split(",") if option else SECTIONS
    names = {name for word in words for name in SECTIONS.get(word, [word])}
    assert names <= SECTION_OF.keys(), names - SECTION_OF.keys()
    return names
