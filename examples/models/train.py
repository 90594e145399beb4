"""Trains a small GPT-2 on the bytes of a text. Ctrl-C stops it, and the same command resumes."""

import argparse
import hashlib
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from tqdm import tqdm

import rushlight as torch
from gpt2 import GPT2, Config
from rushlight import nn, optim

CONFIG = Config(vocab_size=256, n_positions=64, n_embd=96, n_head=4, n_layer=3)
BATCH = 16
SAVE_EVERY = 100
MANUAL = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))


class Run:
    """All that a step depends on, so that a resumed run equals one that never stopped."""

    def __init__(self, text: bytes, steps: int, device: str) -> None:
        if len(text) <= CONFIG.n_positions:
            raise ValueError(f"the text has {len(text)} bytes; expected over {CONFIG.n_positions}")
        torch.manual_seed(0)
        self.task = f"{steps} steps on a text with SHA-256 {hashlib.sha256(text).hexdigest()}"
        tokens = torch.frombuffer(bytearray(text), dtype=torch.uint8).to(device, torch.int64)
        self.windows = tokens.unfold(0, CONFIG.n_positions + 1, 1)
        self.model = GPT2(CONFIG).to(device)
        self.optimizer = optim.AdamW(self.model.parameters(), lr=3e-3)
        self.schedule = optim.lr_scheduler.CosineAnnealingLR(self.optimizer, T_max=steps)
        self.generator = torch.Generator().manual_seed(0)

    @property
    def steps_done(self) -> int:
        return self.schedule.last_epoch

    def step(self) -> float:
        starts = torch.randint(len(self.windows), (BATCH,), generator=self.generator)
        loss = self.model.loss(self.windows[starts])
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.schedule.step()
        return float(loss.detach())

    def _parts(self) -> dict[str, Any]:
        return {"model": self.model, "optimizer": self.optimizer, "schedule": self.schedule}

    def save(self, path: Path) -> None:
        states = {name: part.state_dict() for name, part in self._parts().items()}
        torch.save({**states, "generator": self.generator.get_state(), "task": self.task}, path)

    def resume(self, path: Path) -> None:
        saved = torch.load(path, map_location="cpu")
        if not isinstance(saved, dict) or saved.get("task") != self.task:
            raise ValueError(f"{path} is not of this text and --steps; name another --checkpoint")
        for name, part in self._parts().items():
            part.load_state_dict(saved[name])
        self.generator.set_state(saved["generator"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*", type=Path, default=MANUAL, help="by default, docs/")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    parser.add_argument("--device", default=torch.accelerator.current_accelerator() or "cpu")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    steps, checkpoint = arguments.steps, arguments.checkpoint
    run = Run(b"\n".join(path.read_bytes() for path in arguments.text), steps, arguments.device)
    if checkpoint.exists():
        run.resume(checkpoint)

    # A signal only asks, since a step that is half done cannot be saved.
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with tqdm(total=steps, initial=run.steps_done, unit="step") as bar:
        while run.steps_done < steps and not stop.is_set():
            bar.set_postfix(loss=f"{run.step():.3f}", refresh=False)
            bar.update()
            if run.steps_done % SAVE_EVERY == 0:
                run.save(checkpoint)
    run.save(checkpoint)

    print(f"Saved step {run.steps_done} of {steps} in {checkpoint}.")
    if run.steps_done >= steps:
        sample = bytes(run.model.generate(list(b"The "), CONFIG.n_positions, temperature=0.7))
        print("The " + sample.decode(errors="replace"))


if __name__ == "__main__":
    try:
        main()
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"train.py: {error}")
