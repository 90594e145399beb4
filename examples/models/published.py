"""Finds the files of a published model, in a folder or on Hugging Face."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """Where downloads are kept. The C++ examples use it too."""
    return Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "rushlight" / "models"


def file_of(model: str, name: str) -> Path:
    """A file of `model`, which is a folder or a name such as "openai-community/gpt2"."""
    is_folder = Path(model).is_dir()
    folder = Path(model) if is_folder else cache_folder() / model
    if (folder / name).is_file():
        return folder / name
    if is_folder:
        raise FileNotFoundError(f"the folder {model} has no {name}")

    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name, local_dir=folder))
    except Exception as error:
        raise FileNotFoundError(
            f"{model} is no folder, and its {name} could not be fetched from Hugging Face: {error}"
        ) from error
