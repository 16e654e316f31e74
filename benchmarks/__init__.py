"""Measurements of accuracy, error limits, privacy and speed. `docs/figures.md` has their results."""
