"""Trains one classifier on several ranks: mpirun -n 2 python data_parallel.py

Each step takes the same 128 samples however many ranks share them, so 1, 2 and 4 ranks print the
same losses.
"""

import argparse

import rushlight as torch
from rushlight import Tensor, nn
from rushlight import distributed as dist
from rushlight.nn.parallel import DistributedDataParallel
from rushlight.utils.data import DataLoader, DistributedSampler, TensorDataset

SAMPLES, BATCH, ARMS = 1024, 128, 3


def spiral() -> TensorDataset:
    """Points, and the arm that each lies on."""
    torch.manual_seed(0)
    arm, radius = torch.arange(SAMPLES) % ARMS, torch.rand(SAMPLES)
    angle = 2 * torch.pi * arm / ARMS + 4 * radius + 0.2 * torch.randn(SAMPLES)
    return TensorDataset(radius[:, None] * torch.stack([angle.cos(), angle.sin()], 1), arm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "vulkan"])
    kind = parser.parse_args().device

    dist.init_process_group()
    gpus = torch.get_device_module(kind).device_count()
    device = torch.device(kind, dist.get_node_local_rank() % max(gpus, 1))

    sampler = DistributedSampler(dataset := spiral())
    loader: DataLoader[Tensor] = DataLoader(
        dataset, BATCH // dist.get_world_size(), sampler=sampler
    )
    layers = nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, ARMS)
    model = DistributedDataParallel(nn.Sequential(*layers).to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    for epoch in range(10):
        sampler.set_epoch(epoch)
        total = torch.zeros((), device=device)
        for points, arms in loader:
            loss = nn.functional.cross_entropy(model(points.to(device)), arms.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        dist.reduce(total, 0, dist.ReduceOp.AVG)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: loss {total.item() / len(loader):.5f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
