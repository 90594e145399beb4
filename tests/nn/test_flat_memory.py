"""A long training run holds no more at its end than near its start."""

import gc
import sys

import pytest

import rushlight as torch
from rushlight import nn
from support import IS_SANITIZED, devices, resident_bytes


class EveryKind(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, 8)
        self.convolution = nn.Sequential(
            nn.Conv1d(8, 8, 3, padding=1), nn.BatchNorm1d(8), nn.ReLU(True), nn.MaxPool1d(2)
        )
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.transformer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def forward(self, tokens):
        x = self.convolution(self.embedding(tokens).mT).mT
        return self.transformer(self.lstm(x)[0]).mean(1)


@pytest.mark.parametrize(
    "device", [pytest.param(d, marks=[] if d == "cpu" else pytest.mark.sweep) for d in devices()]
)
def test_memory_is_flat_over_1000_steps(device):
    model, memory = EveryKind().to(device), getattr(torch, device)
    optimizer = torch.optim.AdamW(model.parameters())

    def after(steps):
        for _ in range(steps):
            tokens = torch.randint(8, (4, 6), device=device)
            loss = nn.functional.cross_entropy(model(tokens), tokens[:, 0])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            loss.item()
        return memory.memory_allocated(), memory.memory_reserved(), sys.getallocatedblocks()

    # Without the collector, a cycle that a step leaves behind shows too.
    gc.collect()
    gc.disable()
    try:
        allocated, reserved, objects = after(100)
        resident = resident_bytes()
        allocated_later, reserved_later, objects_later = after(1000)
    finally:
        gc.enable()
    assert (allocated_later, reserved_later) == (allocated, reserved)
    assert objects_later - objects < 500
    # AddressSanitizer holds freed memory back, and looks for leaks itself.
    assert IS_SANITIZED or resident_bytes() - resident < 2**20
