"""efficientnet-pytorch: the output and every gradient, in both modes."""

import torch
from efficientnet_pytorch import EfficientNet
from record import initialise, normal, report

device = "cuda" if torch.cuda.is_available() else "cpu"
options = {"image_size": 48, "dropout_rate": 0.0, "drop_connect_rate": 0.0}
model = initialise(EfficientNet.from_name("efficientnet-b0", num_classes=10, **options))
# In float32 the norms of so small a batch magnify rounding too much, in either library.
for training, dtype in ((False, torch.float32), (True, torch.float64)):
    model.to(device, dtype).train(training).zero_grad()
    images = normal(3, 3, 48, 48).to(device, dtype).requires_grad_()
    logits = model(images)
    logits.square().sum().backward()
    gradients = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    report(logits=logits, images=images.grad, parameters=gradients[::37])
