"""Training as it is written for torchrun. It draws no random number, so libraries can be compared.

The argument is the path for a checkpoint.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.distributed_c10d import init_process_group
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.data.distributed import DistributedSampler

rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
init_process_group(dist.get_default_backend_for_device("cpu"), rank=rank, world_size=size)

points = torch.arange(3 * 45.0).view(-1, 3).square().sin()
dataset = TensorDataset(points, points.prod(1, keepdim=True))
sampler = DistributedSampler(dataset, shuffle=False)
module = nn.Sequential(nn.Linear(3, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))
with torch.no_grad():
    for parameter in module.parameters():
        parameter.copy_(torch.arange(parameter.numel()).add(rank).cos().view_as(parameter))
model = DistributedDataParallel(module, gradient_as_bucket_view=True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5)

losses = []
for epoch in range(3):
    sampler.set_epoch(epoch)
    model.train()
    for x, y in DataLoader(dataset, batch_size=8, sampler=sampler):
        optimizer.zero_grad()
        with model.no_sync():
            nn.functional.mse_loss(model(-x), -y).backward()
        nn.functional.mse_loss(model(x), y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    if rank == 0:
        torch.save(model.module.state_dict(), sys.argv[1])
    dist.barrier()
    model.module.load_state_dict(torch.load(sys.argv[1], map_location="cpu"))
    model.eval()
    with torch.no_grad():
        x, y = dataset[rank::size]
        loss = nn.functional.mse_loss(model(x), y)
    dist.all_reduce(loss, op=dist.ReduceOp.SUM)
    losses.append(loss.item() / dist.get_world_size())

if rank == 0:
    print(losses)
dist.destroy_process_group()
