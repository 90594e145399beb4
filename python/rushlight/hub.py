"""Fetching published checkpoints into the cache that PyTorch uses."""

import hashlib
import os
import re
import sys
import urllib.parse
import urllib.request
from typing import Any

from rushlight import serialization
from rushlight.serialization._locations import MapLocation
from rushlight.serialization._streams import open_output

__all__ = ["download_url_to_file", "get_dir", "load_state_dict_from_url", "set_dir"]

_chosen_dir: str | None = None


def get_dir() -> str:
    """What `set_dir` set, or `hub` in `$TORCH_HOME`, which is `$XDG_CACHE_HOME/torch` at first."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.environ.get("TORCH_HOME") or os.path.join(cache, "torch")
    return _chosen_dir or os.path.join(os.path.expanduser(home), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Sets the folder of the cache."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Fetches a file. It appears only if it is whole and its SHA-256 starts with `hash_prefix`."""
    request = urllib.request.Request(url, headers={"User-Agent": "rushlight.hub"})
    digest, received = hashlib.sha256(), 0
    shows_progress = progress and sys.stderr is not None and sys.stderr.isatty()
    with urllib.request.urlopen(request) as response, open_output(os.path.expanduser(dst)) as write:
        promised = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(1 << 20):
            write(chunk)
            digest.update(chunk)
            received += len(chunk)
            if shows_progress:
                total = f" of {promised / 1e6:.0f}" if promised else ""
                print(f"\r{received / 1e6:.0f}{total} MB", end="", file=sys.stderr, flush=True)
        if shows_progress:
            print(file=sys.stderr)
        if received < promised:
            raise RuntimeError(f"{url} ended after {received} bytes; expected {promised}")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(
                f"invalid hash value: {url} has the SHA-256 {digest.hexdigest()}; "
                f"expected one that starts with {hash_prefix}"
            )


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    map_location: MapLocation = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """`load` of a file that is fetched unless `model_dir`, or `checkpoints` in `get_dir()`, has it.

    With `check_hash`, the SHA-256 of a download `name-<digits>.suffix` must start with those.
    """
    folder = os.path.expanduser(model_dir or os.path.join(get_dir(), "checkpoints"))
    name = file_name or os.path.basename(urllib.parse.urlparse(url).path)
    if {"", ".", ".."} & {*name.split("/")} or not name.isprintable():
        raise ValueError(
            f"load_state_dict_from_url: the file would be named {name!r}; "
            f"expected a file_name of printable characters that stays within {folder!r}"
        )
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        print(f'Downloading: "{url}" to {path}', file=sys.stderr)
        digits = re.search(r"-([0-9a-f]+)\.", name) if check_hash else None
        download_url_to_file(url, path, digits[1] if digits else None, progress)
    return serialization.load(path, map_location)
