"""An Atheris program for the reader of `torch.save` files. It takes libFuzzer's arguments.

An input is a whole file, or after the letter P a pickle, which is put in an archive with storages.
"""

import contextlib
import gc
import io
import pickle
import pickletools
import random
import sys
import time

import atheris

with atheris.instrument_imports(include=["rushlight.serialization"]):
    import rushlight as torch
    import rushlight.serialization

from seeds import CHECKPOINT_WORDS, Settings

from pickles import archive_of

# This one was imported too early for the above.
for opcode, function in pickle._Unpickler.dispatch.items():
    pickle._Unpickler.dispatch[opcode] = atheris.instrument_func(function)


def tensors_in(loaded):
    level, seen = [loaded], set()
    while level:
        yield from (item for item in level if isinstance(item, torch.Tensor))
        seen.update(map(id, level))
        containers = (item for item in level if isinstance(item, list | tuple | dict))
        level = [*{id(x): x for x in gc.get_referents(*containers) if id(x) not in seen}.values()]


def facts(tensor):
    values = repr(tensor.detach().to_dense().tolist()) if not tensor.is_meta else None
    return tensor.dtype, tensor.shape, tensor.layout, values


def check_round_trip(tensor):
    """Reads every element, which must lie within its storage."""
    if all(size < 10 for size in tensor.shape) and tensor.dim() < 4:
        torch.save(tensor.detach(), stream := io.BytesIO())
        stream.seek(0)
        assert facts(torch.load(stream)) == facts(tensor)


def fuzz(data):
    content = archive_of(data[1:]) if data.startswith(b"P") else data
    start, loaded = time.process_time(), None
    try:
        if len(data) % 8 == 0:
            torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(content))
        loaded = torch.load(io.BytesIO(content), map_location="cpu" if len(data) % 2 else "meta")
    except (ValueError, pickle.UnpicklingError) as error:
        assert str(error).startswith("load: ") and str(error).isprintable()  # noqa: PT017, PT018
    assert time.process_time() - start < 10
    if tensors := [*tensors_in(loaded)]:
        check_round_trip(tensors[len(data) % len(tensors)])


def instructions_in(pickled):
    """What follows the last whole one counts as one more."""
    starts = []
    with contextlib.suppress(ValueError):
        starts += (position for _, _, position in pickletools.genops(pickled))
    return [pickled[a:b] for a, b in zip([0, *starts], [*starts, len(pickled)], strict=True)]


def mutate(data, max_size, seed):
    """Half of the changes to a pickle keep its instructions whole."""
    draw = random.Random(seed)
    if not data.startswith(b"P") or draw.random() < 0.5:
        return atheris.Mutate(data, max_size)
    steps = instructions_in(data[1:])
    place, source = draw.randrange(len(steps)), draw.randrange(len(steps))
    new = draw.choice(
        [
            [],
            [draw.choice(CHECKPOINT_WORDS)],
            [
                pickle.dumps(
                    draw.choice([-1, 1]) * 2 ** draw.randrange(66) + draw.randrange(-1, 2), 2
                )[2:-1]
            ],
            steps[source : source + draw.randint(1, 8)] * draw.choice([1, 1, 1, 2, 50]),
        ]
    )
    steps[place : place + draw.choice([0, 1, 1, 2])] = new
    return b"".join([b"P", *steps])[:max_size]


if __name__ == "__main__":
    torch.serialization.add_safe_globals([Settings])
    atheris.Setup(sys.argv, fuzz, custom_mutator=mutate)
    atheris.Fuzz()
