"""Gives both libraries the same numbers, and prints what a script found as lines of JSON."""

import json
from pathlib import Path

import numpy as np
import torch

TEXT = (Path(__file__).parents[3] / "LICENSE").read_bytes()
_generator = np.random.default_rng(0)


def normal(*shape):
    return torch.from_numpy(_generator.standard_normal(shape, dtype=np.float32))


def initialise(model):
    """Vectors that start equal, as those of norms do, are left so."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() > 1:
                parameter.copy_(normal(*parameter.shape) / parameter[0].numel() ** 0.5)
            elif parameter.min() < parameter.max():
                parameter.copy_(normal(*parameter.shape) / 10)
    return model


def report(**tensors):
    for name, tensor in tensors.items():
        print(json.dumps([name, torch.as_tensor(tensor).flatten().tolist()]))
