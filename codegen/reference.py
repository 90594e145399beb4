"""Writes the operator reference, docs/operators.md.

The schema gives all but the dtypes of composite operators, which follow from those of their parts.
So the caller tries each operator, and passes in what it found.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from codegen.schema import Operator, by_family
from codegen.signature import Parameter

# Each chapter's families, by the names of their files.
CHAPTERS = {
    "Creation and copies": "factories ramps copies storage",
    "Random numbers": "random sampling",
    "Views": "views splits view_copies",
    "Joining and rearranging": "joins rearranging",
    "Indexing": "indexing gather scatter masks counting",
    "Element-wise arithmetic and logic": "arithmetic rounding bits comparisons selection",
    "Elementary functions": "elementary angles",
    "Special functions": "special bessel polynomials",
    "Reductions and scans": "reductions extremes statistics summaries norms scans differences rows",
    "Sorting and searching": "sorting searching sets",
    "Products": "linear_algebra contractions matrix_powers",
    "Linear algebra": "lu triangular qr spectral least_squares matrix_norms matrix_roots on_host",
    "Signals": "fft stft windows",
    "Sparse tensors": "sparse",
    "Activations and dropout": "activations dropout",
    "Images and convolutions": "convolution pooling images",
    "Layers": "linear normalization weight_norm embedding attention recurrent",
    "Losses": "losses class_losses",
    "Optimisers": "optim",
}

# A name stands for its dtypes if all of them are taken.
_INT = ["uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64"]
_FLOAT = ["float16", "bfloat16", "float32", "float64"]
_COMPLEX = ["complex64", "complex128"]
_GROUPS = {
    "all": ["bool", *_INT, *_FLOAT, *_COMPLEX],
    "int": _INT,
    "float": _FLOAT,
    "complex": _COMPLEX,
}
_FORMS = {"function": "f", "method": "m", "property": "p", "inplace": "i", "out": "o"}

_INTRODUCTION = """\
# Operator reference

`make reference` writes this page from `ops/*.toml`; do not edit it.

Signatures are in the schema's notation, in which `?` marks what may be `None`, an `Operand` is a
tensor or a number, and `TensorOptions` stands for `dtype`, `layout` and `device`. Python's
functions call `self` `input`, and reach some layers only through [`nn.functional`](nn.md). The
[C interface](c-interface.md) has its own spelling of each operator.

- **Forms:** `f` function, `m` method, `p` property, `i` in place as `name_`, `o` with `out`.
- **Dtypes:** those with which a call succeeded, as the dtype of its main tensors or of a factory's
  result. `int` is all eight integers, `float` all four floating-point dtypes, and `complex` both
  complex ones. Options may narrow them.
- **Devices:** `all` is `cpu`, `cuda`, `vulkan` and `meta`. `no meta` needs values. `via host` takes
  tensors of any device, and computes on the CPU.
- **Sparse:** whether it also takes [sparse tensors](sparse.md).

Every device takes the same dtypes, except that some Vulkan GPUs refuse float64 and complex128;
`supports_dtype(device, dtype)` tells beforehand. `make sweep` tries each row with each of its
dtypes on each device.
"""
_TABLE_HEAD = "| Operator | Forms | Dtypes | Devices | Sparse |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Support:
    dtypes: tuple[str, ...]
    on_meta: bool


def is_listed(operator: Operator) -> bool:
    """Aliases stand beside their originals."""
    is_public = not operator.name.startswith("_") or bool(operator.c_name)
    return is_public and bool(operator.forms) and operator.original is None


def page(operators: Iterable[Operator], support: Mapping[str, Support]) -> str:
    """`support` is by the operators' identifiers."""
    families = by_family(filter(is_listed, operators))
    links = (f"[{title}](#{title.lower().replace(' ', '-')})" for title in CHAPTERS)
    parts = [_INTRODUCTION, ",\n".join(links) + ".\n"]
    for title, names in CHAPTERS.items():
        members = [op for name in names.split() for op in families.pop(name, [])]
        members.sort(key=lambda op: (op.namespace, op.name.strip("_").lower()))
        rows = (_row(op, support[op.identifier]) for op in members)
        parts.append("\n".join([f"## {title}\n", _TABLE_HEAD, *rows, ""]))
    if families:
        raise ValueError(f"no chapter has {', '.join(families)}; add it to CHAPTERS in {__file__}")
    return "\n".join(parts)


def _row(op: Operator, support: Support) -> str:
    description = f"`{_signature(op)}`<br>{' '.join(op.doc.split())}"
    if op.aliases:
        description += f" Also {', '.join(f'`{alias}`' for alias in op.aliases)}."
    if not op.in_python:
        description += " Python spells it otherwise."
    cells = (
        description.replace("|", r"\|"),
        " ".join(letter for form, letter in _FORMS.items() if form in op.forms),
        ", ".join(_grouped(support.dtypes)),
        "via host" if op.host else "all" if support.on_meta else "no meta",
        "yes" if op.sparse else "",
    )
    return f"| {' | '.join(cells)} |"


def _signature(op: Operator) -> str:
    items = [_parameter(parameter) for parameter in op.parameters]
    if keywords := sum(parameter.keyword_only for parameter in op.parameters):
        items.insert(-keywords, "*")
    if op.returns == "tensors":
        results = "Tensor" if len(op.results) == 1 else f"({', '.join(op.results)})"
    else:
        results = "bool" if op.returns == "bool" else "Tensor[]"
    return f"{op.qualified_name}({', '.join(items)}) -> {results}"


def _parameter(parameter: Parameter) -> str:
    default = "" if parameter.default is None else f"={parameter.default}"
    return f"{parameter.type.name} {parameter.name}{default}"


def _grouped(dtypes: tuple[str, ...]) -> Iterator[str]:
    remaining = list(dtypes)
    while remaining:
        whole = (
            (name, members)
            for name, members in _GROUPS.items()
            if remaining[: len(members)] == members
        )
        name, members = next(whole, (remaining[0], remaining[:1]))
        yield name
        del remaining[: len(members)]
