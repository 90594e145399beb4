import pytest

from processes import python
from support import ROOT

ENTRY = {
    "signature": '"(Tensor self) -> Tensor"',
    "kind": '"map"',
    "dtypes": '"int_to_float"',
    "grad.self": '"grad * (1 + out * out).conj()"',
    "doc": '"The tangent of each element."',
}


def generate(tmp_path, copies=1, **changes):
    lines = [f"{key} = {value}" for key, value in (ENTRY | changes).items() if value is not None]
    (tmp_path / "trig.toml").write_text("\n".join(["[[tan]]", *lines] * copies))
    return python("-m", "codegen", tmp_path, tmp_path / "out", folder=ROOT, check=False)


def test_one_entry_gives_every_form(tmp_path):
    assert generate(tmp_path).returncode == 0
    generated = tmp_path / "out/include/rushlight/generated"
    functions = (generated / "functions.h").read_text()
    assert "Tensor tan(const Tensor& self);" in functions
    assert "const Tensor& tan_out(const Tensor& out, const Tensor& self);" in functions
    methods = (generated / "methods.inc").read_text()
    assert "Tensor tan() const;" in methods
    assert "const Tensor& tan_() const;" in methods


def test_an_alias_has_every_form_and_a_namespaced_one_no_method(tmp_path):
    assert generate(tmp_path, aliases='["tangent", "special.tg"]').returncode == 0
    generated = tmp_path / "out/include/rushlight/generated"
    functions = (generated / "functions.h").read_text()
    assert "const Tensor& tangent_(const Tensor& self);" in functions
    assert "const Tensor& tg_out(const Tensor& out, const Tensor& self);" in functions
    methods = (generated / "methods.inc").read_text()
    assert "Tensor tangent() const;" in methods
    assert "tg" not in methods


def test_a_required_keyword_drops_earlier_defaults_in_cpp(tmp_path):
    signature = """\"(Tensor self, int[] a=[0,1], *, bool b, str c='left') -> Tensor[]\""""
    changes = {"signature": signature, "kind": '"composite"', "dtypes": None, "grad.self": None}
    assert generate(tmp_path, **changes).returncode == 0
    methods = (tmp_path / "out/include/rushlight/generated/methods.inc").read_text()
    assert 'std::vector<Tensor> tan(IntArrayRef a, bool b, std::string_view c = "left")' in methods


def test_the_sources_of_a_removed_family_are_removed(tmp_path):
    generate(tmp_path)
    stale = tmp_path / "out/src/generated/gone.cpp"
    stale.touch()
    generate(tmp_path)
    assert not stale.exists()
    assert (tmp_path / "out/src/generated/trig.cpp").exists()


def test_unchanged_files_are_not_written_again(tmp_path):
    generate(tmp_path)
    header = tmp_path / "out/src/generated/map_function.h"
    written = header.stat().st_mtime_ns
    assert generate(tmp_path, doc='"Another line."').returncode == 0
    assert header.stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("lists", "reason"),
    [
        ('gpu.float32 = ["tangent"]', "tangent: expected an operator"),
        ('cpu = {float32 = ["tan"], lower = ["tan"]}', "tan: it has two rules in cpu"),
        ('gpu.float8 = ["tan"]', "gpu: expected a table named one of cpu, gpu, with keys among"),
    ],
)
def test_a_mistake_in_the_lists_of_autocast_is_named(tmp_path, lists, reason):
    (tmp_path / "autocast.toml").write_text(lists)
    assert generate(tmp_path).stderr.startswith(f"autocast.toml: {reason}")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"kind": '"mop"'}, "kind is 'mop'; expected one of map"),
        ({"dtypes": None}, "a map needs dtypes"),
        ({"grad.self": None}, "it needs a derivative"),
        ({"grad.other": '"grad"'}, "grad names 'other'"),
        ({"doc": None}, "doc is missing"),
        ({"colour": '"red"'}, "a key is 'colour'"),
        ({"forms": '["static"]'}, "a form is 'static'"),
        ({"signature": '"Tensor self"'}, "expected '(parameters) -> results'"),
        ({"signature": '"(Tensr self) -> Tensor"'}, "self has type 'Tensr'"),
        ({"signature": '"(Tensor x, Tensor self) -> Tensor"'}, "must be a tensor named self"),
        ({"signature": '"(Tensor self, Tensor self) -> Tensor"'}, "'self' is used twice"),
        ({"signature": '"(Tensor self, Scalar a=None) -> Tensor"'}, "does not suit Scalar"),
        ({"signature": '"(Tensor self, Scalar a=1, Scalar b) -> Tensor"'}, "b has no default"),
        ({"signature": '"(Tensor self, int n) -> Tensor"'}, "Tensor, Operand or Scalar"),
        ({"signature": '"(Tensor self) -> Tensor[]"', "grad.self": '"grads"'}, "one tensor"),
        ({"signature": '"(Tensor self, int[] *n) -> Tensor"'}, "suits only Tensor[]"),
        ({"aliases": '"tangent"'}, "expected a list of names"),
        ({"sparse": "true"}, "sparse is True; expected one of kernel"),
        ({"sparse": '"same"'}, "only a primitive or composite can serve sparse"),
        ({"copies": 2}, "already defined in trig.toml"),
    ],
)
def test_a_mistake_names_file_operator_and_reason(tmp_path, changes, reason):
    result = generate(tmp_path, **changes)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{tmp_path / 'trig.toml'}: tan: ")
    assert reason in result.stderr
