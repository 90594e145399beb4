"""A small transformer that predicts the next character."""

import math

import torch
from record import TEXT, initialise, report
from torch import nn
from torch.nn import TransformerEncoder, TransformerEncoderLayer

device = "cuda" if torch.cuda.is_available() else "cpu"
WIDTH, LENGTH = 32, 16


class Predictor(nn.Module):
    def __init__(self):
        super().__init__()
        angles = torch.arange(LENGTH)[:, None] * torch.exp(torch.arange(0, WIDTH, 2) * -0.3)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
        self.embedding = nn.Embedding(128, WIDTH)
        layer = TransformerEncoderLayer(WIDTH, 4, 64, dropout=0.0, batch_first=True)
        self.encoder = TransformerEncoder(layer, 2)
        self.head = nn.Linear(WIDTH, 128)

    def forward(self, tokens):
        mask = nn.Transformer.generate_square_subsequent_mask(LENGTH, device=tokens.device)
        x = self.embedding(tokens) * math.sqrt(WIDTH) + self.positions
        return self.head(self.encoder(x, mask))


batches = torch.tensor(list(TEXT[: 30 * 4 * (LENGTH + 1)]), device=device).view(30, 4, -1)
model = initialise(Predictor()).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=len(batches))
for batch in batches:
    loss = nn.functional.cross_entropy(model(batch[:, :-1]).transpose(1, 2), batch[:, 1:])
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    optimizer.step()
    scheduler.step()
    report(loss=loss)
