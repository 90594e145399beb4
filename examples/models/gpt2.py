"""GPT-2 (Radford et al., 2019), with the parameter names of its published weights."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import rushlight as torch
from rushlight import Tensor, nn
from rushlight.nn import functional as F


@dataclass(frozen=True)
class Config:
    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_head: int = 12
    n_layer: int = 12


class Cache:
    """The keys and values that each layer has seen, so that a new token costs one position."""

    def __init__(self, model: "GPT2", batch: int = 1) -> None:
        config = model.config
        shape = (batch, config.n_head, config.n_positions, config.n_embd // config.n_head)
        empty = model.wte.weight.new_empty
        self.layers = [(empty(shape), empty(shape)) for _ in range(config.n_layer)]
        self.length = 0


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.n_head
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)

    def forward(self, x: Tensor, seen: tuple[Tensor, Tensor] | None, start: int) -> Tensor:
        batch, length, width = x.shape
        query, key, value = (
            part.view(batch, length, self.heads, -1).transpose(1, 2)
            for part in self.c_attn(x).split(width, dim=2)
        )
        if seen is not None:
            keys, values = seen
            end = start + length
            keys[:, :, start:end] = key
            values[:, :, start:end] = value
            key, value = keys[:, :, :end], values[:, :, :end]
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=length > 1)
        result: Tensor = self.c_proj(mixed.transpose(1, 2).reshape(batch, length, width))
        return result


class FeedForward(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.c_fc = nn.Linear(config.n_embd, 4 * config.n_embd)
        self.c_proj = nn.Linear(4 * config.n_embd, config.n_embd)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))
        return result


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(config.n_embd)
        self.attn = Attention(config)
        self.ln_2 = nn.LayerNorm(config.n_embd)
        self.mlp = FeedForward(config)

    def forward(self, x: Tensor, seen: tuple[Tensor, Tensor] | None, start: int) -> Tensor:
        x = x + self.attn(self.ln_1(x), seen, start)
        result: Tensor = x + self.mlp(self.ln_2(x))
        return result


class GPT2(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        self.wpe = nn.Embedding(config.n_positions, config.n_embd)
        self.h = nn.ModuleList(Block(config) for _ in range(config.n_layer))
        self.ln_f = nn.LayerNorm(config.n_embd)
        for parameter in self.parameters():
            if parameter.dim() == 2:
                nn.init.normal_(parameter, std=0.02)

    def forward(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        """The logits of what follows each token, or with a cache only the last."""
        start = cache.length if cache else 0
        end = start + tokens.size(1)
        if end > self.config.n_positions:
            raise ValueError(f"there are {end} tokens; expected at most {self.config.n_positions}")
        if start > 0 and end > start + 1:
            raise ValueError(f"got {end - start} tokens; a cache in use takes one at a time")

        x = self.wte(tokens) + self.wpe.weight[start:end]
        for index, block in enumerate(self.h):
            x = block(x, cache.layers[index] if cache else None, start)
        if cache:
            cache.length = end
            x = x[:, -1:]
        return F.linear(self.ln_f(x), self.wte.weight)

    def loss(self, tokens: Tensor) -> Tensor:
        """The mean cross-entropy of each token, given those before it."""
        return F.cross_entropy(self(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())

    @torch.no_grad()
    def generate(self, prompt: list[int], count: int, temperature: float = 0) -> Iterator[int]:
        """The next tokens, as far as there are positions. Temperature 0 takes the likeliest."""
        cache = Cache(self)
        tokens = torch.tensor([prompt], device=self.wte.weight.device)
        for _ in range(min(count, self.config.n_positions + 1 - len(prompt))):
            logits = self(tokens, cache)[:, -1]
            if temperature > 0:
                tokens = torch.multinomial(F.softmax(logits / temperature, dim=-1), 1)
            else:
                tokens = logits.argmax(dim=-1, keepdim=True)
            yield int(tokens)


def read_config(path: Path) -> Config:
    published = json.loads(path.read_text())
    return Config(**{field.name: published[field.name] for field in fields(Config)})


def from_published(config: Config, weights: dict[str, Tensor]) -> GPT2:
    """The published files keep the blocks' matrices transposed, and masks that we do not need."""
    with torch.device("meta"):
        model = GPT2(config)
    named = {name.removeprefix("transformer."): tensor for name, tensor in weights.items()}
    state = {
        name: named[name].t().contiguous() if name.startswith("h.") else named[name]
        for name in model.state_dict()
    }
    model.load_state_dict(state, assign=True)
    return model.eval()
