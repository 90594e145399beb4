"""Draws calls that are likely to succeed, from a recipe and the parameters' types and names."""

import functools
import math

from operator_fuzzer.calls import OMITTED, Call, Choice, Form, leaves, replace
from operator_fuzzer.harness import T

DTYPES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
_USUAL_DTYPES = ("float32",) * 6 + ("float64", "complex64", "int64", "int64", "float16", "bool")
# The first of each are the likelier.
CHOICES = {
    "ScalarType": tuple(f"torch.{name}" for name in ("float32", "float64", *DTYPES)),
    "Device": ("device", "device", "'cpu'", "'meta'", "device + ':15'"),
    "Layout": ("torch.strided", "torch.sparse_coo", "torch.sparse_csr", "torch.sparse_csc"),
    "MemoryFormat": tuple(
        f"torch.{name}"
        for name in ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")
    ),
    "Generator": ("torch.Generator(device)", "None", "torch.Generator()"),
}
_WORDS = {
    "approximate": "none tanh",
    "compute_mode": "use_mm_for_euclid_dist donot_use_mm_for_euclid_dist",
    "driver": "gels gelsy gelsd gelss gesvd",
    "indexing": "ij xy",
    "interpolation": "linear lower higher midpoint nearest",
    "mode": "constant reflect replicate circular",
    "norm": "forward backward ortho",
    "ord": "fro nuc",
    "p": "fro nuc",
    "pad_mode": "reflect constant replicate circular",
    "padding": "valid same",
    "padding_mode": "zeros border reflection",
    "reduce": "sum prod mean amax amin add multiply",
    "reduction": "mean sum none batchmean",
    "rounding_mode": "floor trunc",
    "side": "left right",
    "UPLO": "L U",
}
_SIZE_NAMES = "bcijkn"


def choice(options, random):
    """The earlier an option, the likelier."""
    return Choice(options[int(random.random() ** 3 * len(options))], options)


class Draw:
    """What the arguments of one call share, and the words that recipes are written in."""

    def __init__(self, random, rank):
        self.random = random
        self.dtype = random.choice(_USUAL_DTYPES)
        # Distinct, so that a mutation can tell which sizes belong together.
        sizes = random.sample(range(2, 9), len(_SIZE_NAMES))
        self.shape = tuple(random.sample(sizes, random.choice((1, 2, 2, 2, 3, 3, 4))))
        self.words = {
            **dict(zip(_SIZE_NAMES, sizes, strict=True)),
            "r": rank,
            "s": self.shape,
            "batch": tuple(sizes[: random.choice((0, 0, 1, 2))]),
            "space": tuple(random.choices((4, 6, 9, 10), k=rank)),
            "prod": math.prod,
            "one": lambda *options: random.choice(options),
            "text": self.text,
            "code": lambda *options: Choice(random.choice(options), options),
            "DTYPES": CHOICES["ScalarType"],
            "X": self.tensor,
            "W": functools.partial(self.tensor, written=True),
            "I": lambda fill, *shape: T(shape, "int64", fill),
            "B": lambda *shape: T(shape, "bool", 2),
            "U": functools.partial(self.tensor, fill="unit"),
            "D": functools.partial(self.tensor, fill="definite"),
            "S": self.sparse,
            "arguments": lambda *leading, **named: (leading, named),
        }

    def tensor(self, *shape, **fields):
        return T(shape, **{"dtype": self.dtype, **fields})

    def sparse(self, *shape, layouts="coo uncoalesced csr csc"):
        return self.tensor(*shape, layout=self.random.choice(layouts.split()))

    def text(self, words):
        options = tuple(map(repr, words.split()))
        return Choice(self.random.choice(options), options)

    def dim(self):
        return self.random.randrange(-len(self.shape), len(self.shape))

    def value(self, parameter):
        """A value of the parameter's type."""
        kind, name, random = parameter.kind, parameter.name, self.random
        is_dim = "dim" in name or name.startswith("axis")
        if kind == "Tensor" or (kind == "Operand" and random.random() < 0.8):
            if name in ("mask", "condition"):
                return T(self.shape, "bool", 2)
            return self.tensor(*self.shape, fill=random.choice(("normal", "normal", "unit")))
        if kind in CHOICES:
            return choice(CHOICES[kind], random)
        match kind:
            case "Tensor[]":
                return [self.tensor(*self.shape)] * random.randint(1, 3)
            case "int":
                return self.dim() if is_dim else random.choice((0, 1, 1, 2, 2, 3))
            case "int[]" if is_dim:
                return random.sample(range(len(self.shape)), random.randint(1, len(self.shape)))
            case "int[]":
                return (
                    list(self.shape) if name in ("size", "shape", "s") else [random.randint(1, 2)]
                )
            case "float[]":
                return [1.0, 2.0]
            case "bool":
                return random.random() < 0.5
            case "str":
                return self.text(_WORDS.get(name, "sum"))
        return random.choice((0.25, 0.5, 1.0) if kind == "float" else (0.5, 1, 1, 2, 3))

    def argument(self, parameter):
        """As `value`, but often nothing where nothing is needed."""
        is_rare = parameter.kind == "Tensor" or parameter.is_keyword
        if parameter.has_default and self.random.random() < (0.85 if is_rare else 0.6):
            return OMITTED
        if parameter.is_optional and is_rare and not parameter.has_default:
            return None
        return self.value(parameter)


@functools.cache
def _compiled(recipe):
    return compile(f"arguments({recipe})", "<recipe>", "eval")


def _outputs(count, draw):
    dtypes = [draw.dtype, *(draw.random.choice((draw.dtype, "int64", "int32")),) * (count - 1)]
    if draw.random.random() < 0.3:
        dtypes[0] = draw.random.choice(("bool", "int64", "float32", "complex64"))
    outputs = tuple(T(draw.random.choice(((0,), draw.shape)), dtype) for dtype in dtypes)
    return outputs if count > 1 else outputs[0]


def _marked_if_written(parameter, value):
    """So that the call may also write whatever a mutation puts in the value's place."""
    is_written = any(isinstance(leaf, T) and leaf.written for leaf in leaves([value]))
    return replace(parameter, is_written=True) if is_written else parameter


def plausible_call(target, random):
    """The call, and the `Draw` that can supply its omitted arguments."""
    draw = Draw(random, target.rank)
    form = random.choice(target.forms)
    leading, named = eval(_compiled(random.choice(target.recipes)), draw.words)
    values = []
    for position, parameter in enumerate(form.parameters):
        if position < len(leading):
            values.append(leading[position])
        elif parameter.name in named:
            values.append(named[parameter.name])
        elif parameter.kind == "out":
            values.append(_outputs(target.results, draw))
        elif parameter.kind == "Device" and parameter.is_keyword:
            values.append(Choice("device", CHOICES["Device"]))
        else:
            values.append(draw.argument(parameter))
    parameters = tuple(map(_marked_if_written, form.parameters, values))
    return Call(Form(form.text, parameters), tuple(values)), draw
