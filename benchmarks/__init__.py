"""Benchmarks against other samplers and against ourselves. Run `python -m benchmarks --help`."""
