"""Continues a text with GPT-2."""

import argparse
import sys
import time

from tokenizers import Tokenizer

import gpt2
import rushlight as torch
from published import file_of

# These compile kernels, and trace and record the step.
WARM_UP_TOKENS = 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The lighthouse keeper")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--device", default=torch.accelerator.current_accelerator() or "cpu")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add")
    parser.add_argument("--temperature", type=float, default=0, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    torch.manual_seed(arguments.seed)
    config = gpt2.read_config(file_of(arguments.model, "config.json"))
    tokenizer = Tokenizer.from_file(str(file_of(arguments.model, "tokenizer.json"))).compile()
    prompt = tokenizer.encode(arguments.prompt).ids
    if not 0 < len(prompt) <= config.n_positions:
        raise ValueError(f"the prompt has {len(prompt)} tokens; expected 1 to {config.n_positions}")
    weights = torch.load(file_of(arguments.model, "model.safetensors"))
    model = gpt2.from_published(config, weights).to(arguments.device)

    print(arguments.prompt, end="", flush=True)
    # A character may span tokens, so they are decoded as a stream.
    text, times = tokenizer.decode_stream(skip_special_tokens=False), []
    tokens = model.generate(
        prompt, arguments.tokens, arguments.temperature, compiled=arguments.compile
    )
    for token in tokens:
        print(text.step(token) or "", end="", flush=True)
        times.append(time.perf_counter())
    print()
    if len(times) > WARM_UP_TOKENS:
        rate = (len(times) - WARM_UP_TOKENS) / (times[-1] - times[WARM_UP_TOKENS - 1])
        print(f"{rate:.0f} tokens/s on {arguments.device}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"generate.py: {error}")
