"""Solves a batch of linear systems, a share on each rank: mpirun -n 4 python batched_solve.py"""

import argparse

import rushlight as torch
from rushlight import Tensor
from rushlight import distributed as dist


def own_share(whole: Tensor | None, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Deals out the tensor of rank 0 along its first dimension, as evenly as that allows."""
    ranks = dist.get_world_size()
    length = shape[0] // ranks + (dist.get_rank() < shape[0] % ranks)
    share = torch.empty(length, *shape[1:], device=device)
    dist.scatter(share, None if whole is None else whole.tensor_split(ranks))
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "vulkan"])
    parser.add_argument("--systems", type=int, default=10_001)
    parser.add_argument("--size", type=int, default=8)
    options = parser.parse_args()
    count, size = options.systems, options.size

    dist.init_process_group()
    gpus = torch.get_device_module(options.device).device_count()
    device = torch.device(options.device, dist.get_node_local_rank() % max(gpus, 1))

    a = b = truth = None
    if dist.get_rank() == 0:
        torch.manual_seed(0)
        a = torch.randn(count, size, size, device=device) + size * torch.eye(size, device=device)
        truth = torch.randn(count, size, 1, device=device)
        b = a @ truth

    own_a = own_share(a, (count, size, size), device)
    own_x = torch.linalg.solve(own_a, own_share(b, (count, size, 1), device))

    if truth is None:
        dist.gather(own_x)
    else:
        x = torch.empty_like(truth)
        dist.gather(own_x, shares := x.tensor_split(dist.get_world_size()))
        print(f"systems by rank: {[len(share) for share in shares]}")
        print(f"largest error: {(x - truth).abs().max().item():.1e}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
