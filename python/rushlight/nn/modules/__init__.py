"""The layers, each in the module where PyTorch has it."""
