"""The parts of `DataLoader`. Other code imports `collate` and `worker` by these names."""
