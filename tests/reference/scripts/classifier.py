"""A convolutional classifier of scikit-learn's digits, as PyTorch's tutorials would write it."""

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from record import initialise, report
from sklearn.datasets import load_digits
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(inplace=True),
            nn.Conv2d(8, 16, 3, padding=1),
            nn.MaxPool2d(2),
        )
        self.head = nn.Linear(16 * 4 * 4, 10)

    def forward(self, x):
        return F.log_softmax(self.head(torch.flatten(F.relu(self.features(x)), 1)), dim=1)


digits = load_digits()
images = torch.from_numpy(digits.images[:640]).float().unsqueeze(1) / 16
loader = DataLoader(TensorDataset(images, torch.tensor(digits.target[:640])), batch_size=32)

model = initialise(Net()).to(device)
optimizer = optim.SGD(model.parameters(), lr=0.02, momentum=0.9, weight_decay=1e-4)
scheduler = StepLR(optimizer, step_size=1, gamma=0.7)
for _epoch in range(2):
    model.train()
    for data, target in loader:
        optimizer.zero_grad()
        loss = F.nll_loss(model(data.to(device)), target.to(device))
        loss.backward()
        optimizer.step()
        report(loss=loss)
    scheduler.step()

model.eval()
with torch.no_grad():
    report(logits=model(images[:8].to(device)))
