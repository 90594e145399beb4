"""pytorch-crf: likelihoods, their gradients and the best paths."""

import torch
from record import initialise, normal, report
from torchcrf import CRF

device = "cuda" if torch.cuda.is_available() else "cpu"
model = initialise(CRF(5, batch_first=True)).to(device)
emissions = normal(3, 9, 5).to(device).requires_grad_()
tags = normal(3, 9, 5).argmax(2).to(device)
mask = (torch.arange(9) < torch.tensor([[9], [4], [1]])).to(device)

for reduction in ("none", "mean", "token_mean"):
    report(**{reduction: model(emissions, tags, mask, reduction)})
(model(emissions, tags, mask) + model(emissions, tags)).backward()
report(emissions=emissions.grad, **{name: p.grad for name, p in model.named_parameters()})
for paths in (model.decode(emissions, mask), model.decode(emissions)):
    report(paths=[tag for path in paths for tag in path])
