"""Simulated hospitals, for the demo, the tests and the benchmarks. Nothing here is evidence about real ones."""
