"""An LSTM that predicts the next character, with truncated backpropagation."""

import torch
from record import TEXT, initialise, report
from torch import nn

device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
torch.backends.cudnn.allow_tf32 = False


class Predictor(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Embedding(128, 16)
        self.lstm = nn.LSTM(16, 32, num_layers=2)
        self.decoder = nn.Linear(32, 128)

    def forward(self, tokens, hidden):
        self.lstm.flatten_parameters()
        output, hidden = self.lstm(self.encoder(tokens), hidden)
        return self.decoder(output), hidden


columns = torch.LongTensor(list(TEXT[:2400])).view(8, -1).t().contiguous().to(device)
model = initialise(Predictor()).to(device)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
hidden = None
for start in range(0, len(columns) - 10, 10):
    model.zero_grad()
    output, hidden = model(columns[start : start + 10], hidden)
    hidden = tuple(state.detach() for state in hidden)
    loss = criterion(output.view(-1, 128), columns[start + 1 : start + 11].view(-1))
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    optimizer.step()
    report(loss=loss)
