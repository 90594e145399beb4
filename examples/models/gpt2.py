"""GPT-2 (Radford et al., 2019), with the parameter names of its published weights."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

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


class Extension(NamedTuple):
    """Where new tokens go in a cache, and which of its places each one sees."""

    positions: Tensor
    mask: Tensor


class Cache:
    """The keys and values that each layer has seen, so that a new token costs one position.

    No shape changes as it fills, and its length is a tensor: one trace serves every token.
    """

    def __init__(self, model: "GPT2", batch: int = 1) -> None:
        config, weight = model.config, model.wte.weight
        shape = (2, batch, config.n_head, config.n_positions, config.n_embd // config.n_head)
        self.layers = [weight.new_zeros(shape) for _ in range(config.n_layer)]
        self.slots = torch.arange(config.n_positions, device=weight.device)
        self.length = self.slots.new_zeros(())

    def extend(self, count: int) -> Extension:
        positions = self.length + self.slots[:count]
        self.length += count
        return Extension(positions, self.slots <= positions[:, None])


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.n_head
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)

    def forward(self, x: Tensor, seen: Tensor | None, new: Extension | None) -> Tensor:
        batch, length, width = x.shape
        parts = self.c_attn(x).view(batch, length, 3, self.heads, -1)
        if seen is None or new is None:
            query, key, value = (part.transpose(1, 2) for part in parts.unbind(2))
            mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        else:
            parts = parts.permute(2, 0, 3, 1, 4)
            key, value = seen.index_copy_(3, new.positions, parts[1:]).unbind()
            mixed = F.scaled_dot_product_attention(parts[0], key, value, new.mask)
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

    def forward(self, x: Tensor, seen: Tensor | None, new: Extension | None) -> Tensor:
        x = x + self.attn(self.ln_1(x), seen, new)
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
        count = tokens.size(1)
        if count > self.config.n_positions:
            raise ValueError(
                f"there are {count} tokens; expected at most {self.config.n_positions}"
            )
        new = cache.extend(count) if cache else None
        x = self.wte(tokens) + (self.wpe(new.positions) if new else self.wpe.weight[:count])
        for index, block in enumerate(self.h):
            x = block(x, cache.layers[index] if cache else None, new)
        if cache:
            x = x[:, -1:]
        return F.linear(self.ln_f(x), self.wte.weight)

    def loss(self, tokens: Tensor) -> Tensor:
        """The mean cross-entropy of each token, given those before it."""
        return F.cross_entropy(self(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())

    @torch.no_grad()
    def generate(
        self, prompt: list[int], count: int, temperature: float = 0, *, compiled: bool = False
    ) -> Iterator[int]:
        """The next tokens, as far as there are positions. Temperature 0 takes the likeliest."""
        cache = Cache(self)

        def choose(tokens: Tensor) -> Tensor:
            logits: Tensor = self(tokens, cache)[:, -1]
            if temperature > 0:
                return torch.multinomial(F.softmax(logits / temperature, dim=-1), 1)
            return logits.argmax(dim=-1, keepdim=True)

        step = torch.compile(choose) if compiled else choose
        tokens = torch.tensor([prompt], device=self.wte.weight.device)
        for index in range(min(count, self.config.n_positions + 1 - len(prompt))):
            # No later call has the prompt's shape, so a trace of it would never be replayed.
            tokens = step(tokens) if index > 0 else choose(tokens)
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
