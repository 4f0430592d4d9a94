"""Helpers of ./dev, shared with the tests and the benchmarks."""
