"""The C++ examples `generate` and `classify`, with made-up weights, against the Python models."""

import dataclasses
import functools
import http.server
import importlib
import json
import subprocess
import threading

import matplotlib.cbook
import pytest

import rushlight as torch
from support import BUILD, ROOT

PROGRAMS = BUILD / "examples"

# GPT-2 spells a space as this letter.
SPACE = "\u0120"
TOKENS = ["a", "b", "'", "s", SPACE, "ab", "ba", f"{SPACE}ab", "'s", "aba", "<|end|>"]
MERGES = ["b a", ["a", "b"], f"{SPACE} ab", "' s", "a ba"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder of the model "some/model" on a local server that stands for Hugging Face."""
    monkeypatch.syspath_prepend(ROOT / "examples/models")
    (folder := tmp_path / "served/some/model/resolve/main").mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder
        server.shutdown()


def run(program, *words):
    command = [PROGRAMS / program, "--model", "some/model", "--device", "cpu", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def publish_gpt2(folder):
    gpt2 = importlib.import_module("gpt2")
    config = gpt2.Config(len(TOKENS), n_positions=24, n_embd=16, n_head=2, n_layer=2)
    torch.manual_seed(0)
    weights = {
        name: torch.randn(tensor.t().shape if name.startswith("h.") else tensor.shape)
        for name, tensor in gpt2.GPT2(config).state_dict().items()
    }
    # Large biases would make every position choose the same token.
    weights |= {name: tensor / 10 for name, tensor in weights.items() if name.endswith("bias")}
    tokenizer = {
        "model": {"vocab": {text: number for number, text in enumerate(TOKENS)}, "merges": MERGES},
        "added_tokens": [{"content": TOKENS[-1], "id": len(TOKENS) - 1}],
    }
    torch.save(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(dataclasses.asdict(config)))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return gpt2.from_published(config, weights)


def test_generate_fetches_a_model_once_and_fills_its_positions(hub, device):
    prompt = ["aba", SPACE, f"{SPACE}ab", "'s", "<|end|>", "b", "ba"]
    added = [
        TOKENS[token] for token in publish_gpt2(hub).generate([*map(TOKENS.index, prompt)], 99)
    ]
    assert len(set(added)) > 2
    for fetches in (3, 0):
        finished = run("generate", "".join(prompt).replace(SPACE, " "), "--device", device)
        assert finished.stdout == "".join(prompt + added).replace(SPACE, " ") + "\n", (
            finished.stderr
        )
        assert finished.stderr.count("Fetching") == fetches


def test_classify_agrees_with_the_python_example(hub):
    classify = importlib.import_module("classify")
    torch.manual_seed(0)
    model = classify.ResNet18(1000).eval().requires_grad_(False)
    model.fc.weight *= 100
    torch.save(model.state_dict(), hub / "model.safetensors")
    image = matplotlib.cbook.get_sample_data("Minduka_Present_Blue_Pack.png", asfileobj=False)
    best = model(classify.read_image(image))[0].softmax(0).topk(5)

    finished = run("classify", image)
    rows = [line.split("%") for line in finished.stdout.splitlines()]
    assert [int(number) for _, number in rows] == best.indices.tolist(), finished.stderr
    assert [float(share) for share, _ in rows] == pytest.approx(
        (100 * best.values).tolist(), abs=0.06
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["generate", "--model", "some/other"], "could not be fetched from Hugging Face"),
        (["generate", "--model", ROOT], "has no config.json"),
        (["generate", ""], "the prompt has 0 tokens"),
        (["generate", b"\xff"], "not UTF-8"),
        (["generate", "--tokens", "-1"], "expected a number from 0"),
        (["generate", "--top-k", "5"], "'--top-k' is unexpected"),
        (["classify", __file__], "cannot read"),
    ],
)
def test_a_mistake_is_explained(hub, tmp_path, words, message):
    publish_gpt2(hub)
    finished = run(*words)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert message in finished.stderr
    assert list(tmp_path.rglob("*.part")) == []
