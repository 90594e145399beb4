"""Benchmarks beside PyTorch; docs/performance.md has the results."""
