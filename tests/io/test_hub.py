import hashlib
import http.server
import threading

import pytest

import rushlight as torch
from rushlight.utils import model_zoo


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home/hub/checkpoints"


@pytest.fixture
def published(tmp_path):
    torch.save({"weight": torch.arange(3)}, path := tmp_path / "model.pth")
    digits = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    return path.rename(tmp_path / f"model-{digits}.pth")


def test_a_checkpoint_is_fetched_once(cache, published):
    assert model_zoo.load_url(published.as_uri(), check_hash=True)["weight"].tolist() == [0, 1, 2]
    published.unlink()
    assert torch.hub.load_state_dict_from_url(published.as_uri(), None, "meta")["weight"].is_meta
    assert list(cache.iterdir()) == [cache / published.name]


def test_a_wrong_hash_leaves_nothing(cache, published):
    with pytest.raises(RuntimeError, match="invalid hash value"):
        model_zoo.load_url(published.as_uri(), check_hash=True, file_name="model-00000000.pth")
    assert list(cache.iterdir()) == []


def test_a_download_that_breaks_off_leaves_nothing(cache, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 100\r\n\r\nPK")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RuntimeError, match="ended after 2 bytes; expected 100"):
            model_zoo.load_url(f"http://127.0.0.1:{server.server_port}/model.pth")
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize(
    "name", ["../model.pth", "a/../../model.pth", "{}/model2.pth", "..", "a\n", "a\0"]
)
def test_a_download_stays_in_the_cache(tmp_path, cache, published, name):
    with pytest.raises(ValueError, match="stays within"):
        model_zoo.load_url(published.as_uri(), file_name=name.format(tmp_path))
    assert list(tmp_path.iterdir()) == [published]


@pytest.mark.parametrize("ending", ["/", "/..", "/.?a"])
def test_a_url_must_name_a_file(tmp_path, cache, ending):
    with pytest.raises(ValueError, match="expected a file_name"):
        model_zoo.load_url(tmp_path.as_uri() + ending)
