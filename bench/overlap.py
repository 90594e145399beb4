"""How well transfers overlap work: `python -m bench.overlap DEVICE [--library torch]`.

Chunks go to the GPU, through kernels, and back. Each stage is timed alone, and then all three: in
one stream, and in three that events join. At best the latter takes as long as the slowest stage.
"""

import argparse
import importlib
import time
from collections.abc import Callable
from typing import Any

from bench.timing import Contender, Pace, median_seconds, seconds_per_call, show_seconds

PACE = Pace(rounds=5, round_seconds=0.02, settle_seconds=0)
CHUNKS = 8


class Pipeline:
    def __init__(self, library: Any, device: str, chunk_bytes: int) -> None:
        self.gpu = library.get_device_module(device)
        shape = (CHUNKS, chunk_bytes // 4)
        self.source = library.rand(shape, pin_memory=True)
        self.target = library.empty(shape, pin_memory=True)
        self.remote = library.zeros(shape, device=device)
        self.streams = [self.gpu.Stream() for _ in range(3)]
        self.stages = self.upload, self.compute, self.download
        # As many kernels as take about the time of a transfer.
        self.kernels = 32
        transfer, work = (seconds_per_call(self.alone(stage)) for stage in self.stages[:2])
        self.kernels = max(1, round(self.kernels * transfer / work))

    def upload(self, chunk: int) -> None:
        self.remote[chunk].copy_(self.source[chunk], non_blocking=True)

    def compute(self, chunk: int) -> None:
        values = self.remote[chunk]
        for _ in range(self.kernels):
            values.neg_()

    def download(self, chunk: int) -> None:
        self.target[chunk].copy_(self.remote[chunk], non_blocking=True)

    def alone(self, *stages: Callable[[int], None]) -> Contender:
        return Contender(
            lambda: [stage(chunk) for chunk in range(CHUNKS) for stage in stages],
            self.gpu.synchronize,
        )

    def overlap(self) -> None:
        self.gpu.synchronize()
        for chunk in range(CHUNKS):
            for position, stream in enumerate(self.streams):
                if position > 0:
                    stream.wait_stream(self.streams[position - 1])
                with self.gpu.stream(stream):
                    self.stages[position](chunk)

    def seconds_to_queue(self) -> float:
        """What the host spends on an upload."""
        self.gpu.synchronize()
        start = time.perf_counter()
        self.upload(0)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--library", default="rushlight")
    parser.add_argument("--chunk-mib", type=int, default=64)
    arguments = parser.parse_args()
    library = importlib.import_module(arguments.library)
    pipeline = Pipeline(library, arguments.device, arguments.chunk_mib << 20)

    contenders = {stage.__name__: pipeline.alone(stage) for stage in pipeline.stages}
    contenders["one stream"] = pipeline.alone(*pipeline.stages)
    contenders["three streams"] = Contender(pipeline.overlap, pipeline.gpu.synchronize)
    seconds = dict(zip(contenders, median_seconds([*contenders.values()], PACE), strict=True))
    seconds["queueing an upload"] = sorted(pipeline.seconds_to_queue() for _ in range(9))[4]

    pipeline.target.zero_()
    pipeline.overlap()
    pipeline.gpu.synchronize()
    if not library.equal(pipeline.target, pipeline.source * (-1) ** pipeline.kernels):
        raise SystemExit("the overlapped pipeline gave wrong values")
    print(f"{arguments.library} on {pipeline.gpu.get_device_name()} ({arguments.device})")
    for name, value in seconds.items():
        rate = (
            f"{pipeline.source.nbytes / value / 1e9:.1f} GB/s"
            if name in ("upload", "download")
            else ""
        )
        print(f"{name:20}{show_seconds(value):>10}  {rate}")


if __name__ == "__main__":
    main()
