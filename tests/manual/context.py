"""What the manual's Python takes for granted. test_snippets.py runs this before each page."""

import argparse  # noqa: F401

import rushlight as torch
import rushlight.nn.functional as F  # noqa: F401

x = torch.randn(3, 4)
signal = torch.randn(2048)
model = torch.nn.Linear(4, 2)
loader = [(x, torch.tensor([0, 1, 0]))] * 10
device = "cpu"


def train(batch):
    model(batch[0]).sum().backward()
