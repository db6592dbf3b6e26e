"""Speed and size, measured through the real stack: `python -m tests.benchmarks [names]`."""
