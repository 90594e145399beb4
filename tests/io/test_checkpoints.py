"""The format of `torch.save`. tests/reference/test_pytorch_files.py exchanges it with PyTorch."""

import collections
import dataclasses
import functools
import io
import os
import pickle
import zipfile

import pytest

import rushlight as torch
from pickles import code, named, old_file_of, tensor
from rushlight.serialization import get_safe_globals, get_unsafe_globals_in_checkpoint, safe_globals


def saved(obj, **options):
    stream = io.BytesIO()
    torch.save(obj, stream, **options)
    stream.seek(0)
    return stream


def rewritten(obj, member, change):
    """A checkpoint with valid checksums in which one member is changed, or with None dropped."""
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(saved(obj)) as old,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            content = change(old.read(name)) if name.endswith(member) else old.read(name)
            if content is not None:
                new.writestr(name, content)
    stream.seek(0)
    return stream


@dataclasses.dataclass
class Settings:
    rate: float


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_plain_containers_survive(protocol):
    plain = [
        *(None, True, 2**80, 1.5, 1j, "\u00e9", b"", b"\xff", bytearray(b"a"), {1}, frozenset({2})),
        *(collections.Counter("aab"), collections.defaultdict(list, a=[1]), collections.deque([1])),
        *(
            torch.Size([2]),
            torch.bfloat16,
            torch.device("cpu"),
            torch.sparse_csr,
            torch.channels_last,
        ),
    ]
    loaded = torch.load(saved(plain, pickle_protocol=protocol))
    assert [(type(item), item) for item in loaded] == [(type(item), item) for item in plain]


def test_views_return_to_their_device_and_share_memory(device):
    base = torch.arange(12, dtype=torch.int32, device=device).view(3, 4)
    stream = saved([base.T, base[1], base.view(torch.uint8), base[:0], base[0].expand(2, 4)])
    transposed, row, as_bytes, empty, expanded = torch.load(stream)
    assert (transposed.device, transposed.stride(), empty.shape) == (base.device, (1, 4), (0, 4))
    transposed += 100
    assert (row.tolist(), as_bytes[0, 4].item()) == ([104, 105, 106, 107], 101)
    assert (expanded.stride(), expanded[1, 3].item()) == ((0, 1), 103)
    stream.seek(0)
    assert torch.load(stream, {str(base.device): "meta"})[0].is_meta


def test_tied_parameters_and_attributes_survive():
    weight = torch.nn.Parameter(torch.ones(2), requires_grad=False)
    weight.note = "tied"
    first, second = torch.load(saved([weight, weight]))
    assert first is second
    assert (type(first), first.requires_grad, first.note) == (torch.nn.Parameter, False, "tied")


@pytest.mark.parametrize("weights_only", [None, True, False])
def test_code_in_a_file_is_never_run(tmp_path, weights_only):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"trap": Trap()}, path := tmp_path / "file.pt")
    with pytest.raises(pickle.UnpicklingError, match=r"file\.pt.*mkdir.*not allowed"):
        torch.load(path, weights_only=weights_only, pickle_module=pickle)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "program",
    [
        b"ctorch\nTensor\nN}Vadd\nNs\x86b.",
        b"ctorch._utils\n_rebuild_tensor_v2\n}V_function\nNsb.",
        b"\x82\x01.",
    ],
    ids=["changes a class", "changes a function", "extension"],
)
def test_a_pickle_cannot_reach_beyond_its_own_objects(program):
    with pytest.raises(pickle.UnpicklingError, match="refused"):
        torch.load(rewritten(None, "data.pkl", lambda _: program))


def test_a_module_is_refused_with_advice_until_it_is_allowed():
    stream = saved(model := torch.nn.Sequential(torch.nn.Linear(2, 3)))
    names = ["torch.nn.modules.container.Sequential", "torch.nn.modules.linear.Linear"]
    assert get_unsafe_globals_in_checkpoint(stream) == names
    with pytest.raises(pickle.UnpicklingError, match=r"Sequential.*state_dict.*safe_globals"):
        torch.load(io.BytesIO(stream.getvalue()))
    with safe_globals([torch.nn.Sequential, torch.nn.Linear]):
        assert torch.equal(torch.load(stream)(torch.ones(2)), model(torch.ones(2)))


def test_allowing_and_taking_back():
    torch.serialization.add_safe_globals([Settings])
    try:
        with safe_globals([Settings, (Settings, "old.Name")]):
            renamed = rewritten(
                Settings(2),
                "data.pkl",
                lambda s: s.replace(b"test_checkpoints\nSettings", b"old\nName"),
            )
            assert torch.load(renamed) == Settings(2)
        assert get_safe_globals() == [Settings]
        assert torch.load(saved(Settings(0.5))) == Settings(0.5)
    finally:
        torch.serialization.clear_safe_globals()
    with pytest.raises(pickle.UnpicklingError, match="Settings"):
        torch.load(saved(Settings(0.5)))


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("data/0", lambda s: s[:-4], "has 24 bytes; expected 7 elements"),
        ("data/0", lambda s: None, "lacks the member"),
        ("byteorder", lambda s: b"big", "big-endian"),
        ("data.pkl", lambda s: s[:-9], "truncated"),
        ("data.pkl", lambda s: s.replace(b"K\7\x85", b"K\x08\x85"), "as_strided"),
        ("data.pkl", lambda s: s.replace(b"\3\0\0\0cpu", b"\7\0\0\0cuda:99"), "map_location='cpu'"),
        ("data.pkl", lambda s: b"\x96" + (2**50).to_bytes(8, "little"), "truncated"),
        ("data.pkl", lambda s: b"cbuiltins\nbytearray\nJ\xff\xff\xff\x7f\x85R.", "damaged"),
    ],
)
def test_an_inconsistent_file_is_named_with_its_fault(tmp_path, member, change, message):
    path = tmp_path / "bad.pt"
    path.write_bytes(rewritten(torch.ones(7), member, change).getvalue())
    with pytest.raises(RuntimeError, match=message) as raised:
        torch.load(path)
    assert str(path) in str(raised.value)


def test_sparse_indices_are_checked():
    stream = rewritten(torch.ones(1).to_sparse(), "data/0", lambda _: (5).to_bytes(8, "little"))
    with pytest.raises(RuntimeError, match=r"<BytesIO>.*ind"):
        torch.load(stream)


def test_a_file_of_another_kind_is_quoted():
    with pytest.raises(ValueError, match="starts with b'version https://git-lfs"):
        torch.load(io.BytesIO(b"version https://git-lfs.github.com/spec/v1"))


def test_saving_needs_only_write_even_if_that_takes_a_part():
    class Trickle(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += data[:50]
            return len(data[:50])

    torch.save(torch.arange(40), stream := Trickle())
    assert torch.load(io.BytesIO(stream.taken)).tolist() == [*range(40)]
    with pytest.raises(io.UnsupportedOperation, match="cannot seek"):
        torch.load(stream)


def test_an_interrupted_save_leaves_the_old_file(tmp_path):
    class Interrupting:
        def __reduce__(self):
            raise KeyboardInterrupt

    torch.save("old", path := tmp_path / "file")
    with pytest.raises(KeyboardInterrupt):
        torch.save([torch.ones(1), Interrupting()], path)
    assert (list(tmp_path.iterdir()), torch.load(path)) == ([path], "old")


def test_ordinary_sharing_and_nesting_are_within_the_limits():
    key, loop = tuple(range(100)), []
    loop.append(loop)
    table = collections.defaultdict(list, {(i, -1): collections.deque([i]) for i in range(2000)})
    nested = functools.reduce(lambda inner, _: (inner,), range(100), ())
    plain = [[{key: i} for i in range(2000)], table, {nested}, slice(1, None)]
    *loaded, found = torch.load(saved([*plain, loop]))
    assert (loaded, found[0] is found) == (plain, True)


def test_the_old_format_may_hold_the_source_of_a_class():
    source = code(("module", named("test_checkpoints.Settings"), "a.py", "class"), pickle.BINPERSID)
    program = code((tensor(), code(source, (), pickle.NEWOBJ)), pickle.STOP)
    with safe_globals([Settings]):
        values, made = torch.load(io.BytesIO(old_file_of(program)))
    assert (values.tolist(), type(made)) == ([1, 2, 3, 4], Settings)
